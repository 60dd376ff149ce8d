import { pushTo } from '../base/groups.js'
import { isObject, type Json } from '../base/json.js'
import { idOf, isId } from '../format/ids.js'
import type { StoredRecord } from '../format/record.js'

// A message or a journal entry names the nodes around it: by clock where it shares their writer, and otherwise by id.
const LINKS = ['up', 'join', 'instead'] as const

export function linksIn({ value, writer }: StoredRecord, field: (typeof LINKS)[number]): string[] {
  const refs = isObject(value) ? value[field] : undefined
  if (!Array.isArray(refs)) return []
  return refs.map((ref) => (Number.isSafeInteger(ref) ? idOf(writer, ref) : ref)).filter(isId)
}

/** The record's value, naming other records by the ids that they have now. */
export function valueWithLinks(record: StoredRecord, current: (id: string) => string): Json | undefined {
  const { type, value } = record
  if (type !== 'message' || !isObject(value)) return value
  const links = LINKS.filter((field) => field in value).map((field) => [field, linksIn(record, field).map(current)])
  return Object.freeze({ ...value, ...Object.fromEntries(links) })
}

function referencesOf(record: StoredRecord): string[] {
  if (record.type === 'message') return LINKS.flatMap((field) => linksIn(record, field))
  return [...record.replaces, ...(record.fields.kept ?? [])]
}

/** Commit by commit, each after those that it may name. */
export function byCommit(records: readonly StoredRecord[]): StoredRecord[][] {
  const commits = new Map<string, StoredRecord[]>()
  const byId = new Map(records.map((record) => [record.id, record]))
  const placed = new Set<string>()
  for (const record of records) pushTo(commits, record.commit, record)
  const ordered: StoredRecord[][] = []
  const namedBy = (commit: string) =>
    (commits.get(commit) ?? []).flatMap(referencesOf).flatMap((id) => byId.get(id)?.commit ?? [])
  for (const first of commits.keys()) {
    const path = placed.has(first) ? [] : [{ commit: first, named: namedBy(first) }]
    placed.add(first)
    for (let step = path[0]; step; step = path[path.length - 1]) {
      const next = step.named.pop()
      if (next === undefined) {
        ordered.push((commits.get(step.commit) as StoredRecord[]).sort((a, b) => a.clock - b.clock))
        path.pop()
      } else if (!placed.has(next)) {
        placed.add(next)
        path.push({ commit: next, named: namedBy(next) })
      }
    }
  }
  return ordered
}
