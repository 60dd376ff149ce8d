import { checkFields } from '../arguments.js'
import { reachOf } from '../erase-reach.js'
import { fail } from '../errors.js'
import { checkName } from '../ids.js'
import { isObject } from '../json.js'
import type { KeyOf } from '../key-types.js'
import { replicaOf, subjectsToErase } from '../memory.js'
import { countTypes } from '../record.js'
import type { Replica } from '../replica.js'
import type { Schema } from '../schema.js'
import { subjects, threadScope } from '../subjects.js'
import type { Memory, Receipt } from '../types.js'

export type EraseTarget<S extends Schema = Schema> =
  | { key: KeyOf<S>; member?: unknown }
  /** A message or a note, by its id. */
  | { message: string }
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

/** The ids of a thread's own messages. */
function messagesOf({ ledger }: Replica, thread: string): string[] {
  return ledger.index
    .records('message', thread)
    .flatMap(({ value }) => (isObject(value) && typeof value.id === 'string' ? value.id : []))
}

function subjectsFor(replica: Replica, target: EraseTarget, options: EraseOptions): string[] {
  const ofMessage = (id: string) => [subjects.message(id), ...(options.citingFacts ? [subjects.citing(id)] : [])]
  const named = ['key', 'message', 'thread', 'space'].filter((name) => isObject(target) && name in target)
  if (named.length !== 1)
    fail('invalid_argument', 'Say what to erase with one of { key }, { message }, { thread } and { space }.')
  checkFields(target, 'key' in target ? ['key', 'member'] : named, "erase()'s target")
  if ('message' in target) return ofMessage(checkName(target.message, 'A message id'))
  if ('thread' in target) {
    const thread = checkName(target.thread, 'A thread id')
    return [
      subjects.thread(thread),
      subjects.scope(threadScope(thread)),
      ...messagesOf(replica, thread).flatMap(ofMessage),
    ]
  }
  if ('space' in target) {
    if (target.space !== replica.options.space)
      fail('invalid_argument', "To erase a whole space, give this memory's own space name.")
    return [subjects.everything]
  }
  const own = subjectsToErase(replica, target.key, target.member)
  if (!options.citedMessages) return own
  const cited = reachOf(replica.ledger, own.slice(0, 1)).records.flatMap((record) => record.fields.ev?.messages ?? [])
  return [...own, ...cited.map(subjects.message)]
}

/** Deletes records for good, on every replica, with whatever repeats them. It leaves a marker that holds no content. */
export function erase<S extends Schema>(
  memory: Memory<S>,
  target: EraseTarget<S>,
  options: EraseOptions = {},
): Erasure {
  const replica = replicaOf(memory)
  checkFields(options, ['dryRun', 'citedMessages', 'citingFacts'], "erase()'s options")
  const erased = subjectsFor(replica, target, options)
  const { records } = reachOf(replica.ledger, erased)
  const keys = new Set(records.filter((record) => replica.owns(record)).map(({ key }) => key))
  const receipt = options.dryRun ? undefined : replica.commit((draft) => draft.erase(erased))
  return { receipt, keys: [...keys].sort(), records: countTypes(records) }
}
