// What an erasure takes beside its target's own subjects. That depends on the messages, so a replica that lacks some
// plans only what no elided message could change, and the server plans the rest with these same functions.

import { compareSaid, type StoredRecord } from '../format/record.js'
import { subjects, subjectsOfThread, threadScope } from '../format/subjects.js'
import {
  citedAs,
  cites,
  mayMean,
  mayMeanElided,
  placesOf,
  recordsCitedAs,
  repeats,
  subjectsSinglingOut,
  threadsMeant,
  UNIQUE_ID_LENGTH,
} from '../ledger/citations.js'
import { bucketOf } from '../ledger/erase-markers.js'
import { reachOf } from '../ledger/erase-reach.js'
import type { Ledger } from '../ledger/ledger.js'
import type { KeyErasure } from '../replica/erase-key.js'

export interface Plan extends KeyErasure {
  /** Ids that are cited without their thread, and left for the server to place. */
  readonly cited?: readonly string[]
}

export interface Planner {
  readonly ledger: Ledger
  /** Whether a message that matters may be elided. */
  readonly isPartial: boolean
  readonly citingFacts?: boolean | undefined
}

/** A marker stays for good, so one that clears a space names only this many messages and notes. */
export const NAMED_BY_A_CLEAR = 1000

export const marking = (erased: readonly string[]): Plan => ({ subjects: erased, strays: [] })

export const joined = (plans: readonly Plan[]): Plan => ({
  subjects: plans.flatMap((plan) => plan.subjects),
  strays: plans.flatMap((plan) => plan.strays),
  cited: plans.flatMap((plan) => plan.cited ?? []),
})

export const byBareId = (id: string, citingFacts = false): string[] => [
  subjects.message(id),
  ...(citingFacts ? [subjects.citing(id)] : []),
]

/**
 * Reaches what names a thread's message by its id alone, as the first release and `subjectOf.message` do. The bare id
 * also kills what has yet to arrive, but in every thread, so the marker gets it only where it can mean no other.
 */
export function unplaced({ ledger, isPartial, citingFacts }: Planner, thread: string, id: string): Plan {
  const bare = byBareId(id, citingFacts)
  const naming = ledger
    .inBuckets(bare.map(bucketOf))
    .filter((record) => repeats(record, id) || (citingFacts && cites(record, id)))
  const ours = naming.filter(
    (record) => mayMean(ledger, record, thread, id) && !(isPartial && mayMeanElided(ledger, record, id)),
  )
  if (!isPartial && ours.length === naming.length && id.length >= UNIQUE_ID_LENGTH) return marking(bare)
  return { subjects: [subjectsOfThread(thread).message(id)], strays: ours }
}

export function ofMessage(planner: Planner, thread: string, id: string): Plan {
  const own = subjectsOfThread(thread)
  const placed = marking([own.message(id), ...(planner.citingFacts ? [own.citing(id)] : [])])
  return joined([placed, unplaced(planner, thread, id)])
}

export function ofThread(planner: Planner, thread: string): Plan {
  const own = [subjects.thread(thread), subjects.scope(threadScope(thread))]
  if (planner.citingFacts) own.push(subjectsOfThread(thread).citingAny)
  const ids = new Set(planner.ledger.records('message', thread).flatMap((record) => citedAs(record) ?? []))
  return joined([marking(own), ...Array.from(ids, (id) => unplaced(planner, thread, id))])
}

/** A clear names the latest messages, so that whoever goes on to quote one can tell that it was erased. */
export function namedByAClear(ledger: Ledger): string[] {
  const latest = [...ledger.recordsOf('message'), ...ledger.recordsOf('note')]
    .sort(compareSaid)
    .slice(-NAMED_BY_A_CLEAR)
  const nameOf = (record: StoredRecord) =>
    subjectsSinglingOut({ id: citedAs(record) ?? '', threads: record.topic ? [record.topic] : [] }).slice(0, 1)
  return latest.flatMap(nameOf)
}

const isNote = (ledger: Ledger, id: string) => recordsCitedAs(ledger, id).some(({ type }) => type === 'note')

/** The messages and notes that the records cite, of those whose ids are wanted. */
export function citedBy(planner: Planner, records: readonly StoredRecord[], isWanted = (_id: string) => true): Plan {
  const { ledger, isPartial } = planner
  const plans = new Map<string, Plan>()
  for (const record of records) {
    for (const id of record.fields.ev?.messages?.filter(isWanted) ?? []) {
      const isLeft = isPartial && !placesOf(record, id).length
      if (isLeft) plans.set(subjects.citing(id), { ...marking([]), cited: [id] })
      if (isLeft && mayMeanElided(ledger, record, id) && !isNote(ledger, id)) continue
      const threads = threadsMeant(ledger, record, id)
      if (!threads.length) plans.set(subjects.message(id), marking(byBareId(id)))
      for (const thread of threads) {
        const name = subjectsOfThread(thread).message(id)
        if (!plans.has(name)) plans.set(name, ofMessage(planner, thread, id))
      }
    }
  }
  return joined([...plans.values()])
}

/** Leaves among the strays only what the marker misses, and has the marker take what derives from them. */
export function settle(ledger: Ledger, plan: Plan): Plan & { records: StoredRecord[] } {
  const claims = plan.strays.filter(({ type }) => type === 'claim')
  const erased = plan.subjects.concat(claims.map(({ key, topic }) => subjects.derived(key, topic)))
  const reached = new Set(reachOf(ledger, erased).records)
  const strays = [...new Set(plan.strays)].filter((record) => !reached.has(record))
  return { subjects: erased, strays, records: [...reached, ...strays] }
}
