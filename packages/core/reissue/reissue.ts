import { pushTo } from '../base/groups.js'
import type { StoredRecord } from '../format/record.js'
import { type Fields, retryToken } from '../format/record-format.js'
import { subjectsOfThread } from '../format/subjects.js'
import { citedAs } from '../ledger/citations.js'
import type { Ledger } from '../ledger/ledger.js'
import type { Staging } from '../replica/staging.js'
import { valueWithLinks } from './references.js'

/** A guard was for its own commit, and the next turn writes a journal afresh. */
export const NEVER_COPIED = ['guard', 'journal', 'piece']

/**
 * Stages one commit's records again, with their provenance and having seen every marker. What they name is
 * followed to its own copies. `changesTo` gives the fields in which a copy is to differ.
 */
export function stageCopies(
  ledger: Ledger,
  staging: Staging,
  records: readonly StoredRecord[],
  changesTo?: (record: StoredRecord) => Partial<Fields>,
): void {
  const staged = new Map<string, string[]>()
  const copiesOf = (id: string) => [...ledger.reissues.ofRecord(id), ...(staged.get(id) ?? [])]
  const withCopies = (ids: readonly string[]) => [...new Set(ids.flatMap((id) => [id, ...copiesOf(id)]))]
  const current = (id: string) => staged.get(id)?.[0] ?? ledger.find(id)?.id ?? id

  for (const record of records) {
    if (NEVER_COPIED.includes(record.type)) continue
    const { was = [], wasIn = [], kept, once } = record.fields
    const fields: Fields = { ...record.fields, c: undefined, saw: undefined, ...changesTo?.(record) }
    fields.v = valueWithLinks(record, current)
    fields.session = record.session
    fields.was = [...was, record.id]
    fields.wasIn = [...wasIn, record.commit]
    // The first release lists only a message's bare id, and its erasure then names the record, which this is not.
    const said = record.type === 'message' && citedAs(record)
    if (said)
      fields.about = [...new Set([...(fields.about ?? []), ...subjectsOfThread(record.topic).repeating([said])])]
    if (record.type === 'claim') {
      const [original = record.id] = was
      // Of the commits that share an idempotency key only one counts, so a copy cannot share it with what stayed behind.
      const left = once ? ledger.claims(record.topic, record.key).filter(({ commit }) => commit === record.commit) : []
      // But under another key, an amount that is copied for its quote would count beside a more trusted try of it.
      const mayCountTwice = record.source !== 'stated' && ['increment', 'append'].includes(record.op)
      const isSplit = left.some((claim) => claim !== record || !mayCountTwice)
      fields.once = once && !isSplit ? once : retryToken(original)
      // A replica that lacks the marker still holds the original, and must not count both.
      // Nor may it count beside an earlier copy that kept the original's key.
      const countsApart = (copy?: StoredRecord) => copy && copy.fields.once !== fields.once
      const apart = [record, ...ledger.reissues.ofRecord(original).map((id) => ledger.get(id))].filter(countsApart)
      const earlier = fields.once === retryToken(original) ? [original, ...apart.flatMap((copy) => copy?.id ?? [])] : []
      const replaced = [...new Set(withCopies(record.supersedes).concat(earlier))]
      fields.rep = replaced.length ? replaced : undefined
      fields.kept = kept && withCopies(kept)
    }
    const copy = staging.draft(fields)
    copy.offset = record.offset
    staging.push(copy)
    for (const id of fields.was) pushTo(staged, id, copy.id)
  }
}
