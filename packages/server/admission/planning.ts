import {
  bareIdIn,
  bucketOf,
  type Commit,
  compareSaid,
  EraseMarkers,
  type Ledger,
  NAMED_BY_A_CLEAR,
  type StoredRecord,
  subjectsOf,
} from '../../core/index.js'
import type { Lacks } from './lacks.js'
import type { Sieve } from './sieve.js'

/** Loads what it takes to plan the rest of an erasure whose writer lacked history. */
export class Planning {
  readonly buckets = new Set<number>()
  hasLatest = false
  private readonly markers = new EraseMarkers()

  constructor({ records }: Commit) {
    for (const record of records) if (record.type === 'erase') this.markers.add(record)
  }

  async load(lacks: Lacks, ledger: Ledger, sieve: Sieve, fill: (records: StoredRecord[]) => void): Promise<void> {
    const all = () => ledger.elidedIn()
    // A plan reads what names a message by its bare id, and of what is erased only the messages and what cites one.
    const matters = (record: StoredRecord) =>
      ((record.type === 'message' || !!record.fields.ev) && this.markers.kills(record)) ||
      subjectsOf(record).some((subject) => bareIdIn(subject) !== undefined && lacks.buckets.has(bucketOf(subject)))
    for await (const records of sieve.inBuckets(lacks.buckets, (position) => ledger.isElided(position), all))
      fill(records.filter(matters))
    for (const bucket of lacks.buckets) this.buckets.add(bucket)
    if (!lacks.wantsLatest) return
    let latest: StoredRecord[] = []
    for await (const records of sieve.read(all())) {
      const messages = records.filter((record) => record.type === 'message' && !ledger.isErased(record))
      latest = latest.concat(messages).sort(compareSaid).slice(-NAMED_BY_A_CLEAR)
    }
    fill(latest)
    this.hasLatest = true
  }
}
