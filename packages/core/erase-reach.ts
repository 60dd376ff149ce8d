import type { Ledger } from './ledger.js'
import type { StoredRecord } from './record.js'
import { SYSTEM_TYPES } from './record-format.js'
import { subjects, subjectsOf } from './subjects.js'

/** What erasing some subjects takes with it: once a claim goes, so does whatever repeats its key or derives from it. */
export function reachOf(ledger: Ledger, erased: readonly string[]): { subjects: string[]; records: StoredRecord[] } {
  const erasable = ledger.store.allRecords().filter((record) => !SYSTEM_TYPES.has(record.type))
  if (erased.includes(subjects.everything)) return { subjects: [subjects.everything], records: erasable }
  const all = new Set(erased)
  const isHit = (subject: string) => all.has(subject) || subject === subjects.everything
  for (;;) {
    const { size } = all
    const records = erasable.filter((record) => subjectsOf(record).some(isHit))
    for (const { type, key, topic } of records) if (type === 'claim') all.add(subjects.derived(key, topic))
    if (all.size === size) return { subjects: [...all], records }
  }
}
