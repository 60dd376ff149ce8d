import { checkName, checkObject, checkSpelling, type Memory, replicaOf, type Schema } from '../core/index.js'
import { JOURNAL, MESSAGE } from './messages/record-types.js'
import { fillTail } from './tail/fetch-tail.js'
import { failOffline } from './tail/tail.js'
import { handleOn, stateOf } from './thread.js'
import type { LoadThreadOptions, Thread } from './types.js'

/** Opens a conversation, after fetching what this device lacks of its latest part. */
export async function loadThread<S extends Schema, T extends Schema = Schema>(
  memory: Memory<S>,
  id: string,
  options: LoadThreadOptions<T> = {},
): Promise<Thread<S, T>> {
  const replica = replicaOf(memory)
  checkName(id, 'A thread id')
  const { isNew, signal, timeoutMs } = checkObject(options, "loadThread's options, such as { shared },")
  checkSpelling(options, ['shared', 'schema', 'isNew', 'timeoutMs'])
  const state = stateOf(replica, id, options, !!replica.link.isPartial)
  const { tail, branch } = state
  if (!tail) return handleOn(state)
  replica.link.used?.(id)
  const holds = (types: string[]) => types.some((type) => replica.ledger.records(type, id).length)
  if (isNew && holds([MESSAGE, JOURNAL])) tail.useHeld()
  else if (isNew) tail.takeAsWhole()
  else if (!(await fillTail(replica, branch, tail, { signal, timeoutMs })) && !holds([MESSAGE, JOURNAL]))
    failOffline(id, 'The thread')
  return handleOn(state)
}
