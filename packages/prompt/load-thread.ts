import {
  awaitFirstSync,
  checkName,
  checkObject,
  checkSpelling,
  type Memory,
  replicaOf,
  type Schema,
} from '../core/index.js'
import { failOffline } from './tail/tail.js'
import { handleOn, stateOf } from './thread.js'
import type { LoadThreadOptions, Thread } from './types.js'

function partialState<T extends Schema>(memory: { readonly space: string }, id: string, options: LoadThreadOptions<T>) {
  const replica = replicaOf(memory)
  checkName(id, 'A thread id')
  checkObject(options, "loadThread's options, such as { shared },")
  checkSpelling(options, ['shared', 'schema', 'isNew', 'timeoutMs'])
  return stateOf(replica, id, options, !!replica.link.isPartial)
}

/** A handle on what the device holds of a thread. If that is nothing, and the thread is not new, it cannot append yet. */
export function heldThread<S extends Schema, T extends Schema = Schema>(
  memory: Memory<S>,
  id: string,
  options: LoadThreadOptions<T>,
): Thread<S, T> {
  const state = partialState(memory, id, options)
  const { tail, branch } = state
  tail?.useHeld()
  if (options.isNew && branch.isBlind) tail?.takeAsWhole()
  return handleOn(state)
}

/** Opens a conversation, after fetching what this device lacks of its latest part. */
export async function loadThread<S extends Schema, T extends Schema = Schema>(
  memory: Memory<S>,
  id: string,
  options: LoadThreadOptions<T> = {},
): Promise<Thread<S, T>> {
  if (!options?.isNew) await awaitFirstSync(replicaOf(memory), { ...options })
  const state = partialState(memory, id, options)
  const { replica, tail, branch } = state
  const { isNew, signal, timeoutMs } = options
  replica.link.used?.(id)
  if (isNew) return heldThread(memory, id, options)
  const isOffline = tail && !(await tail.fill({ signal, timeoutMs }))
  const thread: Thread<S, T> = handleOn(state)
  // The one message that a list or a search has fetched would show as an empty thread.
  if (isOffline && (branch.isBlind || (thread.hasEarlier && !thread.messages.length))) failOffline(id, 'The thread')
  return thread
}
