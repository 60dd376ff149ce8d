import { neededFirst, pushTo } from '../base/groups.js'
import { isObject, type Json } from '../base/json.js'
import { commitOf } from '../format/chunks.js'
import { idOf, isId } from '../format/ids.js'
import { compareIds, type StoredRecord } from '../format/record.js'

// A message or a journal entry names the nodes around it: by clock where it shares their writer, and otherwise by id.
const LINKS = ['up', 'join', 'instead'] as const

function idsOf(refs: unknown, { writer }: StoredRecord): string[] {
  if (!Array.isArray(refs)) return []
  return refs.map((ref) => (Number.isSafeInteger(ref) ? idOf(writer, ref) : ref)).filter(isId)
}

export function linksIn(record: StoredRecord, field: (typeof LINKS)[number]): string[] {
  return isObject(record.value) ? idsOf(record.value[field], record) : []
}

/** The records without which a request cannot be built from a journal entry, a piece or a summary. */
export function namedBy(record: StoredRecord): string[] {
  const { type, value } = record
  if (type === 'piece') return idsOf(value, record)
  if (type === 'summary' && isObject(value) && isObject(value.cut)) return idsOf(value.cut.kept, record)
  if (type !== 'journal' || !isObject(value)) return []
  const { blocks, summaries } = isObject(value.base) ? value.base : { blocks: [], summaries: [] }
  const seen = Array.isArray(value.seen) ? undefined : value.seen
  return [blocks, summaries, [value.add, value.aside, seen]].flatMap((refs) => idsOf(refs, record))
}

/**
 * The record's value, naming other records by the ids that they have now. An ancestor is named by its earlier id too,
 * as its copy may yet be refused while another replica's stands.
 */
export function valueWithLinks(record: StoredRecord, current: (id: string) => string): Json | undefined {
  const { type, value } = record
  if (type !== 'message' || !isObject(value)) return value
  const links = LINKS.filter((field) => field in value).map((field) => {
    const ids = linksIn(record, field).flatMap((id) => (field === 'up' ? [current(id), id] : current(id)))
    return [field, [...new Set(ids)]]
  })
  return Object.freeze({ ...value, ...Object.fromEntries(links) })
}

function referencesOf(record: StoredRecord): string[] {
  if (record.type === 'message') return LINKS.flatMap((field) => linksIn(record, field))
  return [...record.replaces, ...(record.fields.kept ?? [])]
}

/** Commit by commit, with its chunks, each after those that it may name. */
export function byCommit(records: readonly StoredRecord[]): StoredRecord[][] {
  const commits = new Map<string, StoredRecord[]>()
  const byId = new Map(records.map((record) => [record.id, record]))
  for (const record of records) pushTo(commits, commitOf(record), record)
  const namedBy = (commit: string) =>
    (commits.get(commit) ?? []).flatMap(referencesOf).flatMap((id) => byId.get(id)?.commit ?? [])
  const ordered = neededFirst(commits.keys(), (commit) => namedBy(commit).reverse())
  return ordered.map((commit) => (commits.get(commit) as StoredRecord[]).sort(compareIds))
}
