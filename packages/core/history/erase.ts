import { checkFields } from '../base/arguments.js'
import { fail } from '../base/errors.js'
import { canonical, isObject } from '../base/json.js'
import { checkName, hashText } from '../format/ids.js'
import { countTypes } from '../format/record.js'
import type { SystemValues } from '../format/record-format.js'
import { subjects } from '../format/subjects.js'
import { messagesCitedAs, UNIQUE_ID_LENGTH } from '../ledger/citations.js'
import { tagsOf } from '../ledger/erase-markers.js'
import { reachOf } from '../ledger/erase-reach.js'
import { urlsIn } from '../ledger/files.js'
import type { Ledger } from '../ledger/ledger.js'
import { erasureOfKey, stagePrune } from '../replica/erase-key.js'
import { replicaOf } from '../replica/memory.js'
import type { Replica } from '../replica/replica.js'
import type { Memory, Receipt } from '../replica/types.js'
import type { Schema } from '../schema/declaration.js'
import type { KeyOf } from '../schema/key-types.js'
import {
  byBareId,
  citedBy,
  joined,
  marking,
  namedByAClear,
  ofMessage,
  ofThread,
  type Plan,
  settle,
} from './erase-plan.js'
import { mayLackHistory } from './load-history.js'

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
  /** Makes a retry harmless: the same erasure under the same key spares what was written after its first try. */
  idempotencyKey?: string | undefined
}

export interface Erasure {
  /** Undefined in a dry run. */
  readonly receipt: Receipt | undefined
  /** Keys that lose claims, sorted. */
  readonly keys: readonly string[]
  /** How many of this replica's records go, by type. Other replicas also lose those that never reached this one. */
  readonly records: Readonly<Record<string, number>>
  /** The URLs of the attachments among those, other than `data:` URLs. What they lead to is the app's to delete. */
  readonly urls: readonly string[]
  /** Set where history is not loaded. The erasure takes that too, but this report leaves it out. See `loadAndErase`. */
  readonly partial?: true
  /** Set where an earlier try had this `idempotencyKey`. The report is then empty, as nothing is known of what went. */
  readonly repeated?: true
}

export function planFor(replica: Replica, target: EraseTarget, { citedMessages, citingFacts }: EraseOptions): Plan {
  const { ledger } = replica
  const planner = { ledger, isPartial: mayLackHistory(replica) }
  const named = ['key', 'message', 'thread', 'space'].filter((name) => isObject(target) && name in target)
  if (named.length !== 1 && named.join() !== 'message,thread') {
    const targets = '{ key }, { message }, { thread }, { thread, message } and { space }'
    fail('invalid_argument', `Say what to erase with one of ${targets}.`)
  }
  checkFields(target, 'key' in target ? ['key', 'member'] : named, "erase()'s target")
  if ('thread' in target) {
    const thread = checkName(target.thread, 'A thread id')
    return 'message' in target
      ? ofMessage({ ...planner, citingFacts }, thread, checkName(target.message, 'A message id'))
      : ofThread({ ...planner, citingFacts }, thread)
  }
  if ('message' in target) return marking(byBareId(checkName(target.message, 'A message id'), citingFacts))
  if ('space' in target) {
    if (target.space !== replica.options.space)
      fail('invalid_argument', "To erase a whole space, give this memory's own space name.")
    return marking([subjects.everything, ...namedByAClear(ledger)])
  }
  const own = erasureOfKey(replica, target.key, target.member)
  if (!citedMessages) return own
  const direct = own.subjects.filter((subject) => !subjects.isDerived(subject))
  return { ...joined([own, citedBy(planner, reachOf(ledger, direct).records.concat(own.strays))]), mend: own.mend }
}

/** What the marker of a replica that lacks history tells the server, which completes it. */
function restOf(ledger: Ledger, target: EraseTarget, options: EraseOptions, { cited = [] }: Plan) {
  const isOfOne = 'thread' in target && 'message' in target
  const isHeld = isOfOne && messagesCitedAs(ledger, target.message).some(({ topic }) => topic === target.thread)
  const unheld = isOfOne && !isHeld && target.message
  return (salt: string): SystemValues['erase']['rest'] => ({
    ...('thread' in target && options.citingFacts && { citing: true }),
    ...(unheld && { unheld: tagsOf(byBareId(unheld, options.citingFacts), salt) }),
    ...(unheld && unheld.length >= UNIQUE_ID_LENGTH && { unique: true }),
    ...(cited.length > 0 && { cited: tagsOf(cited.map(subjects.message), salt) }),
  })
}

/** A marker is never deleted, so it holds only a hash. The target is in it, so that a reused key skips no erasure. */
function tokenOf(target: EraseTarget, { idempotencyKey, dryRun, citedMessages, citingFacts }: EraseOptions) {
  if (idempotencyKey === undefined || dryRun) return undefined
  const key = checkName(idempotencyKey, 'idempotencyKey')
  return hashText(JSON.stringify([key, canonical(target, "erase()'s target"), !!citedMessages, !!citingFacts]))
}

/** Deletes records for good, on every replica, with whatever repeats them. It leaves a marker that holds no content. */
export function erase<S extends Schema>(
  memory: Memory<S>,
  target: EraseTarget<S>,
  options: EraseOptions = {},
): Erasure {
  const replica = replicaOf(memory)
  checkFields(options, ['dryRun', 'citedMessages', 'citingFacts', 'idempotencyKey'], "erase()'s options")
  const { ledger } = replica
  const plan = planFor(replica, target, options)
  const token = tokenOf(target, options)
  const first = token && ledger.records('erase').find(({ fields }) => fields.once === token)
  if (first) return { receipt: replica.receipt(first.commit), keys: [], records: {}, urls: [], repeated: true }
  const { subjects: erased, strays, records } = settle(ledger, plan)
  const isPartial = mayLackHistory(replica)
  const hasRest = isPartial && ('thread' in target || 'space' in target || ('key' in target && options.citedMessages))
  const keys = replica.keysOf(records)
  const receipt = options.dryRun
    ? undefined
    : replica.commit((draft) => {
        draft.erase(erased, hasRest ? restOf(ledger, target, options, plan) : undefined, { idempotencyKey: token })
        stagePrune(draft, strays, true)
        plan.mend?.(draft)
      })
  return {
    receipt,
    keys: [...keys].sort(),
    records: countTypes(records),
    urls: urlsIn(records),
    ...(isPartial && { partial: true }),
  }
}
