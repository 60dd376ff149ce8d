import { checkFields } from '../base/arguments.js'
import { fail } from '../base/errors.js'
import { isObject } from '../base/json.js'
import { checkName } from '../format/ids.js'
import { compareSaid, countTypes, type StoredRecord } from '../format/record.js'
import { subjects, subjectsOfThread, threadScope } from '../format/subjects.js'
import {
  citedAs,
  cites,
  mayMean,
  repeats,
  subjectsSinglingOut,
  threadsMeant,
  UNIQUE_ID_LENGTH,
} from '../ledger/citations.js'
import { bucketOf } from '../ledger/erase-markers.js'
import { reachOf } from '../ledger/erase-reach.js'
import type { Ledger } from '../ledger/ledger.js'
import { replicaOf, subjectsToErase } from '../replica/memory.js'
import type { Replica } from '../replica/replica.js'
import type { Memory, Receipt } from '../replica/types.js'
import type { Schema } from '../schema/declaration.js'
import type { KeyOf } from '../schema/key-types.js'
import { stagePrune } from './prunable.js'

export type EraseTarget<S extends Schema = Schema> =
  | { key: KeyOf<S>; member?: unknown }
  /** A note, or the messages with this id in every thread. */
  | { message: string }
  | { thread: string; message: string }
  | { thread: string }
  /** All that the space holds. The name must be the memory's own, as a check. */
  | { space: string }

export interface EraseOptions {
  /** Reports what would go, and changes nothing. */
  dryRun?: boolean | undefined
  /** With a key or a member: also the messages and notes that its claims cite. */
  citedMessages?: boolean | undefined
  /** With a message or a thread: also the claims that cite it. Otherwise they lose only their quotes. */
  citingFacts?: boolean | undefined
}

export interface Erasure {
  /** Undefined in a dry run. */
  readonly receipt: Receipt | undefined
  /** Keys that lose claims, sorted. */
  readonly keys: readonly string[]
  /** How many of this replica's records go, by type. Other replicas also lose those that never reached this one. */
  readonly records: Readonly<Record<string, number>>
}

/** The subjects for the marker, and the records that must go by id as no subject singles them out. */
interface Plan {
  readonly subjects: readonly string[]
  readonly strays: readonly StoredRecord[]
}

/** A marker stays for good, so one that clears a space names only this many messages and notes. */
const NAMED_BY_A_CLEAR = 1000

const marking = (erased: readonly string[]): Plan => ({ subjects: erased, strays: [] })

const joined = (plans: readonly Plan[]): Plan => ({
  subjects: plans.flatMap((plan) => plan.subjects),
  strays: plans.flatMap((plan) => plan.strays),
})

const byBareId = (id: string, citingFacts = false) => [
  subjects.message(id),
  ...(citingFacts ? [subjects.citing(id)] : []),
]

/**
 * Reaches what names a thread's message by its id alone, as the first release and `subjectOf.message` do. The bare id
 * also kills what has yet to arrive, but in every thread, so the marker gets it only where it can mean no other.
 */
function unplaced(ledger: Ledger, thread: string, id: string, citingFacts: boolean | undefined): Plan {
  const bare = byBareId(id, citingFacts)
  const naming = ledger
    .inBuckets(bare.map(bucketOf))
    .filter((record) => repeats(record, id) || (citingFacts && cites(record, id)))
  const ours = naming.filter((record) => mayMean(ledger, record, thread, id))
  if (ours.length === naming.length && id.length >= UNIQUE_ID_LENGTH) return marking(bare)
  return { subjects: [subjectsOfThread(thread).message(id)], strays: ours }
}

function ofMessage(ledger: Ledger, thread: string, id: string, citingFacts?: boolean): Plan {
  const own = subjectsOfThread(thread)
  const placed = marking([own.message(id), ...(citingFacts ? [own.citing(id)] : [])])
  return joined([placed, unplaced(ledger, thread, id, citingFacts)])
}

function ofThread(ledger: Ledger, thread: string, citingFacts: boolean | undefined): Plan {
  const own = [subjects.thread(thread), subjects.scope(threadScope(thread))]
  if (citingFacts) own.push(subjectsOfThread(thread).citingAny)
  const ids = new Set(ledger.records('message', thread).flatMap((record) => citedAs(record) ?? []))
  return joined([marking(own), ...Array.from(ids, (id) => unplaced(ledger, thread, id, citingFacts))])
}

/** It names the latest messages too, so that whoever goes on to quote one can tell that it was erased. */
function ofSpace(ledger: Ledger): Plan {
  const latest = [...ledger.recordsOf('message'), ...ledger.recordsOf('note')]
    .sort(compareSaid)
    .slice(-NAMED_BY_A_CLEAR)
  const nameOf = (record: StoredRecord) =>
    subjectsSinglingOut({ id: citedAs(record) ?? '', threads: record.topic ? [record.topic] : [] }).slice(0, 1)
  return marking([subjects.everything, ...latest.flatMap(nameOf)])
}

function citedBy(ledger: Ledger, records: readonly StoredRecord[]): Plan[] {
  const plans = new Map<string, Plan>()
  for (const record of records) {
    for (const id of record.fields.ev?.messages ?? []) {
      const threads = threadsMeant(ledger, record, id)
      if (!threads.length) plans.set(subjects.message(id), marking(byBareId(id)))
      for (const thread of threads) {
        const name = subjectsOfThread(thread).message(id)
        if (!plans.has(name)) plans.set(name, ofMessage(ledger, thread, id))
      }
    }
  }
  return [...plans.values()]
}

function planFor(replica: Replica, target: EraseTarget, { citedMessages, citingFacts }: EraseOptions): Plan {
  const { ledger } = replica
  const named = ['key', 'message', 'thread', 'space'].filter((name) => isObject(target) && name in target)
  if (named.length !== 1 && named.join() !== 'message,thread') {
    const targets = '{ key }, { message }, { thread }, { thread, message } and { space }'
    fail('invalid_argument', `Say what to erase with one of ${targets}.`)
  }
  checkFields(target, 'key' in target ? ['key', 'member'] : named, "erase()'s target")
  if ('thread' in target) {
    const thread = checkName(target.thread, 'A thread id')
    return 'message' in target
      ? ofMessage(ledger, thread, checkName(target.message, 'A message id'), citingFacts)
      : ofThread(ledger, thread, citingFacts)
  }
  if ('message' in target) return marking(byBareId(checkName(target.message, 'A message id'), citingFacts))
  if ('space' in target) {
    if (target.space !== replica.options.space)
      fail('invalid_argument', "To erase a whole space, give this memory's own space name.")
    return ofSpace(ledger)
  }
  const own = subjectsToErase(replica, target.key, target.member)
  return joined([marking(own), ...(citedMessages ? citedBy(ledger, reachOf(ledger, own.slice(0, 1)).records) : [])])
}

/** Leaves among the strays only what the marker misses, and has the marker take what derives from them. */
function settle(ledger: Ledger, plan: Plan): Plan & { records: StoredRecord[] } {
  const claims = plan.strays.filter(({ type }) => type === 'claim')
  const erased = plan.subjects.concat(claims.map(({ key, topic }) => subjects.derived(key, topic)))
  const reached = new Set(reachOf(ledger, erased).records)
  const strays = [...new Set(plan.strays)].filter((record) => !reached.has(record))
  return { subjects: erased, strays, records: [...reached, ...strays] }
}

/** Deletes records for good, on every replica, with whatever repeats them. It leaves a marker that holds no content. */
export function erase<S extends Schema>(
  memory: Memory<S>,
  target: EraseTarget<S>,
  options: EraseOptions = {},
): Erasure {
  const replica = replicaOf(memory)
  checkFields(options, ['dryRun', 'citedMessages', 'citingFacts'], "erase()'s options")
  const { subjects: erased, strays, records } = settle(replica.ledger, planFor(replica, target, options))
  const keys = new Set(records.filter((record) => replica.owns(record)).map(({ key }) => key))
  const receipt = options.dryRun
    ? undefined
    : replica.commit((draft) => {
        draft.erase(erased)
        stagePrune(draft, strays, true)
      })
  return { receipt, keys: [...keys].sort(), records: countTypes(records) }
}
