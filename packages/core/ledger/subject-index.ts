import { pushTo } from '../base/groups.js'
import type { StoredRecord } from '../format/record.js'
import { SYSTEM_TYPES } from '../format/record-format.js'
import { subjectsOf } from '../format/subjects.js'
import type { Followed } from './cursor.js'
import { bucketOf } from './erase-markers.js'

const bucketsOf = (record: StoredRecord) => (SYSTEM_TYPES.has(record.type) ? [] : subjectsOf(record).map(bucketOf))

/**
 * Erasable records by the buckets of their subjects, which is all that a marker tells of what it matches.
 * It takes records in only when asked for some, so opening and writing pay nothing for it.
 */
export class SubjectIndex {
  private readonly buckets = new Map<number, StoredRecord[]>()
  /** The ledger's size when records were last taken in. */
  private size = 0

  /** In order of arrival. */
  within(buckets: readonly number[], ledger: Followed): StoredRecord[] {
    for (const record of ledger.arrivedSince(this.size)) this.add(record)
    this.size = ledger.size
    return this.find(buckets)
  }

  /** Among those that it has taken in. */
  find(buckets: readonly number[]): StoredRecord[] {
    const found = new Set([...new Set(buckets)].flatMap((bucket) => this.buckets.get(bucket) ?? []))
    return [...found].filter((record) => !record.gone).sort((a, b) => a.arrival - b.arrival)
  }

  sweep(removed: ReadonlySet<StoredRecord>): void {
    if (!this.buckets.size) return
    for (const bucket of new Set([...removed].flatMap(bucketsOf))) {
      const left = this.buckets.get(bucket)?.filter((record) => !removed.has(record))
      if (left?.length) this.buckets.set(bucket, left)
      else this.buckets.delete(bucket)
    }
  }

  /** For a record that has appeared among earlier arrivals. */
  insert(record: StoredRecord): void {
    if (record.arrival < this.size) this.add(record)
  }

  add(record: StoredRecord): void {
    for (const bucket of bucketsOf(record)) pushTo(this.buckets, bucket, record)
  }
}
