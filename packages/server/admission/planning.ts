import {
  bareIdIn,
  bucketOf,
  type Commit,
  citedAs,
  compareSaid,
  EraseMarkers,
  EraseOrder,
  type Ledger,
  NAMED_BY_A_CLEAR,
  placesOf,
  type StoredRecord,
  type SystemValues,
  subjects,
  subjectsOf,
} from '../../core/index.js'
import { isLongBefore } from './dating.js'
import type { Lacks } from './lacks.js'
import type { Sieve } from './sieve.js'

/** A thread with more messages than this is not loaded to be erased. */
const LONG_THREAD = 100

type Fill = (records: StoredRecord[]) => void

const idsNamedBy = (record: StoredRecord) => subjectsOf(record).flatMap((subject) => bareIdIn(subject) ?? [])

/** Loads what it takes to plan the rest of an erasure whose writer lacked history. */
export class Planning {
  readonly buckets = new Set<number>()
  hasLatest = false
  readonly first: StoredRecord
  /** The threads, by id, of the erased messages that the plan leaves to `restOfPlain`. */
  readonly plain = new Map<string, string>()
  private isLong = false
  private readonly markers = new EraseMarkers()
  private readonly tags: SystemValues['erase']['tags']
  private readonly upload: readonly Commit[]

  constructor({ records }: Commit, upload: readonly Commit[]) {
    const markers = records.filter(({ type }) => type === 'erase')
    for (const marker of markers) this.markers.add(marker)
    this.first = markers[0] as StoredRecord
    this.tags = markers.flatMap(({ value }) => (value as SystemValues['erase']).tags)
    this.upload = upload
  }

  /** Of a long thread, it loads only the messages that something else names, with all that names them. */
  async begin(ledger: Ledger, sieve: Sieve, fill: Fill): Promise<void> {
    const { first, markers, plain } = this
    const { rest, all: isClear } = first.value as SystemValues['erase']
    if (isClear || rest?.cited || rest?.unheld) return
    const all = () => ledger.elidedIn()
    const inBuckets = (buckets: number[]) => sieve.inBuckets(buckets, (position) => ledger.isElided(position), all)
    const isNamed = (subject: string) => markers.naming([subject]).length > 0
    for await (const records of inBuckets(this.tags.map(([bucket]) => bucket))) {
      for (const record of records) {
        const id = record.type === 'message' && citedAs(record)
        if (id && isNamed(subjects.thread(record.topic)) && markers.kills(record) && !ledger.isErased(record))
          plain.set(id, record.topic)
      }
    }
    this.isLong = plain.size > LONG_THREAD
    if (!this.isLong) return plain.clear()

    const order = new EraseOrder(ledger, [], 0)
    const special = new Set<string>()
    const goesForGood = (record: StoredRecord) =>
      (order.wasSeenBy(first, record) || isLongBefore(first, record)) &&
      (record.type !== 'claim' || isNamed(subjects.derived(record.key, record.topic))) &&
      markers.kills(record)
    const note = (record: StoredRecord, isSafe: boolean) => {
      const { about = [] } = record.fields
      const ids = (rest?.citing ? idsNamedBy(record) : about.flatMap((one) => bareIdIn(one) ?? [])).filter((id) =>
        plain.has(id),
      )
      const goes = ids.length > 0 && isSafe && goesForGood(record)
      for (const id of ids) {
        const threads = citedAs(record) === id ? [record.topic] : placesOf(record, id)
        if (!goes || threads.some((thread) => thread !== plain.get(id))) special.add(id)
      }
    }
    for await (const records of sieve.read(all())) for (const record of records) note(record, true)
    for (const record of ledger.allRecords()) {
      note(record, record.type !== 'message')
      if (record.type === 'message' && markers.kills(record)) special.add(citedAs(record) ?? '')
    }
    for (const { records } of this.upload)
      for (const record of records) for (const id of idsNamedBy(record)) special.add(id)
    for (const id of special) plain.delete(id)
    const buckets = [...special].flatMap((id) => [subjects.message(id), subjects.citing(id)]).map(bucketOf)
    const matters = (record: StoredRecord) => idsNamedBy(record).some((id) => special.has(id))
    for await (const records of inBuckets(buckets)) fill(records.filter(matters))
  }

  async load(lacks: Lacks, ledger: Ledger, sieve: Sieve, fill: Fill): Promise<void> {
    const all = () => ledger.elidedIn()
    // A plan reads what names a message by its bare id, and of what is erased only the messages and what cites one.
    const matters = (record: StoredRecord) =>
      ((record.type === 'message' || !!record.fields.ev) && this.markers.kills(record)) ||
      subjectsOf(record).some((subject) => bareIdIn(subject) !== undefined && lacks.buckets.has(bucketOf(subject)))
    for await (const records of sieve.inBuckets(
      this.isLong ? [] : lacks.buckets,
      (position) => ledger.isElided(position),
      all,
    ))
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
