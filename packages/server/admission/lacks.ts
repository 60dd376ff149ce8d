import { fail, HISTORY_TYPES, type Ledger, positionOf, type Range } from '../../core/index.js'

/** The history that a decision asked for, and that was not at hand. */
export class Lacks {
  readonly ranges: Range[] = []
  readonly subjects = new Set<string>()
  readonly buckets = new Set<number>()
  wantsLatest = false
  /** Whether the decision would have written anything. */
  wouldWrite = false

  get isEmpty(): boolean {
    return !this.ranges.length && !this.subjects.size && !this.buckets.size && !this.wantsLatest
  }
}

/** What is known to be at hand. */
export interface Known {
  lacksIn(range: Range): boolean
  /** All that a decision could want of these subjects is loaded. */
  readonly subjects: ReadonlySet<string>
  /** Of each of these threads, a message is loaded if any is left. */
  readonly threads: ReadonlySet<string>
  /** Only the plan of an erasure may read by bucket, or ask for the latest messages. */
  readonly planning: { readonly buckets: ReadonlySet<number>; readonly hasLatest: boolean } | undefined
}

const unloaded = (what: string) => fail('not_loaded', `Admission read ${what} without loading it, and was stopped.`)

/**
 * A view of a partial ledger that acts as a whole one, and never passes off what is elided as absent. On trial, that is with `lacks`, it notes
 * what it was asked for and writes nothing. In earnest it throws.
 */
export function watched(ledger: Ledger, known: Known, lacks?: Lacks): Ledger {
  const need = (range: Range) => {
    if (known.lacksIn(range)) (lacks ?? unloaded('a record')).ranges.push(range)
  }
  const get = (id: string) => {
    const record = ledger.get(id)
    if (!record) need([positionOf(id).writer, positionOf(id).clock, 1])
    return record
  }
  const everything = () => unloaded('all history')
  const { planning } = known
  const forPlan = () => (planning && lacks) || everything()
  const reads: Partial<Ledger> = {
    get,
    find: (id) => get(id) ?? ledger.find(id),
    within(range) {
      need(range)
      return ledger.within(range)
    },
    nearSubjects(subjects, size) {
      // What came with the upload is all here.
      for (const subject of size ? [] : subjects)
        if (!known.subjects.has(subject)) (lacks ?? unloaded('a subject')).subjects.add(subject)
      return ledger.nearSubjects(subjects, size)
    },
    records: (type, topic = '') =>
      !HISTORY_TYPES.has(type) || (type === 'message' && known.threads.has(topic))
        ? ledger.records(type, topic)
        : unloaded('a thread'),
    topics: (type) => (HISTORY_TYPES.has(type) ? everything() : ledger.topics(type)),
    recordsOf(type) {
      if (HISTORY_TYPES.has(type) && !(type === 'message' && planning?.hasLatest))
        (type === 'message' ? forPlan() : everything()).wantsLatest = true
      return ledger.recordsOf(type)
    },
    inBuckets(buckets) {
      for (const bucket of buckets) if (!planning?.buckets.has(bucket)) forPlan().buckets.add(bucket)
      return ledger.inBuckets(buckets)
    },
    allRecords: everything,
    pieces: everything,
    add(commits, origin) {
      if (lacks) lacks.wouldWrite = true
      return ledger.add(lacks ? [] : commits, origin)
    },
  }
  return Object.assign(Object.create(ledger, { elided: { value: 0 } }) as Ledger, reads)
}
