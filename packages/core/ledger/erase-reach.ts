import type { StoredRecord } from '../format/record.js'
import { SYSTEM_TYPES } from '../format/record-format.js'
import { subjects, subjectsOf } from '../format/subjects.js'
import { bucketOf } from './erase-markers.js'
import type { Ledger } from './ledger.js'

/** What erasing some subjects takes with it: once a claim goes, so does whatever repeats its key or derives from it. */
export function reachOf(ledger: Ledger, erased: readonly string[]): { subjects: string[]; records: StoredRecord[] } {
  if (erased.includes(subjects.everything)) {
    const records = ledger.allRecords().filter((record) => !SYSTEM_TYPES.has(record.type))
    return { subjects: [...new Set(erased)], records }
  }
  const all = new Set(erased)
  const isHit = (subject: string) => all.has(subject) || subject === subjects.everything
  for (;;) {
    const { size } = all
    const candidates = ledger.inBuckets([subjects.everything, ...all].map(bucketOf))
    const records = candidates.filter((record) => subjectsOf(record).some(isHit))
    for (const { type, key, topic } of records) if (type === 'claim') all.add(subjects.derived(key, topic))
    if (all.size === size) return { subjects: [...all], records }
  }
}
