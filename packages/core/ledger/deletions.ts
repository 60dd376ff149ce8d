import { rangesIn } from '../format/commits.js'
import type { RemovalCause, StoredRecord } from '../format/record.js'
import { isContent, type Range, SYSTEM_TYPES, type SystemValues } from '../format/record-format.js'
import { subjects } from '../format/subjects.js'
import { bucketOf } from './erase-markers.js'
import type { Holdings } from './holdings.js'
import type { Doc } from './record-doc.js'

/** Carries out a ledger's erase, prune and refusal records. */
export class Deletions {
  /** Prune and refusal records that name records yet to arrive. */
  private unfinished: StoredRecord[] = []
  private readonly ledger: Holdings
  private readonly store: Doc

  constructor(ledger: Holdings, store: Doc) {
    this.ledger = ledger
    this.store = store
  }

  /** Whether no record could remove another. */
  get isEmpty(): boolean {
    return this.ledger.markers.isEmpty && !this.unfinished.length
  }

  add(record: StoredRecord): void {
    if (record.type === 'erase') this.ledger.markers.add(record)
    // Refusals go first, as a refused prune must not act.
    else if (record.type === 'refusal') this.unfinished.unshift(record)
    else if (record.type === 'prune') this.unfinished.push(record)
  }

  /** Has these act again, as tombstones have been undone. */
  repeat(refusalsAndPrunes: StoredRecord[]): void {
    this.unfinished = refusalsAndPrunes
  }

  /** Returns the records that it has taken out of the store. `hasOlder` is whether any is held beside those added. */
  enforce(added: readonly StoredRecord[], hasOlder: boolean): StoredRecord[] {
    const { ledger, store } = this
    const removed: StoredRecord[] = []
    const named: Range[] = []
    this.unfinished = this.unfinished.filter((order) => {
      if (order.gone) return false
      const refusing = order.type === 'refusal'
      const cause = refusing ? 'refused' : (order.value as SystemValues['prune']).erases ? 'erased' : 'pruned'
      const ranges = rangesIn(order)
      for (const record of ranges.flatMap((range) => store.records(range))) {
        if (record.gone) continue
        if (refusing ? record.type !== 'writer' : !SYSTEM_TYPES.has(record.type)) this.remove(record, cause, removed)
      }
      for (const range of ranges) named.push(range)
      return ranges.some(([writer, clock, length]) => clock + length > store.clockOf(writer))
    })
    store.bury(named)
    if (removed.some(({ type }) => type === 'erase')) ledger.markers.sweep()
    for (const record of hasOlder ? this.exposedBy(added) : added) {
      if (!record.gone && ledger.markers.kills(record)) this.remove(record, 'erased', removed)
    }
    return removed
  }

  /** Takes the record and its quote out of the store, and adds them to `removed`. */
  remove(held: StoredRecord, cause: RemovalCause, removed: StoredRecord[]): void {
    const record = this.store.remove(held)
    if (!record) return
    record.gone = cause
    removed.push(record)
    if (cause === 'refused' && isContent(record)) this.ledger.reissues.refuse(record)
    if (record.quote && !record.quote.gone) this.remove(record.quote, cause, removed)
  }

  /** The records that may have died: those just added, and older ones that a marker among them could match. */
  private exposedBy(added: readonly StoredRecord[]): readonly StoredRecord[] {
    const markers = added.filter(({ type }) => type === 'erase').map(({ value }) => value as SystemValues['erase'])
    if (!markers.length) return added
    if (markers.some(({ all }) => all)) return this.store.allRecords()
    const buckets = markers.flatMap(({ tags }) => tags.map(([bucket]) => bucket))
    return this.ledger.inBuckets([bucketOf(subjects.everything), ...buckets]).concat(added)
  }
}
