import {
  checkName,
  checkObject,
  checkSpelling,
  FactweaveError,
  type Memory,
  replicaOf,
  type Schema,
} from '../core/index.js'
import { JOURNAL, MESSAGE } from './messages/record-types.js'
import { fetchTail } from './tail/fetch-tail.js'
import { handleOn } from './thread.js'
import type { LoadThreadOptions, Thread } from './types.js'

/** Opens a conversation, after fetching what this device lacks of its latest part. */
export async function loadThread<S extends Schema, T extends Schema = Schema>(
  memory: Memory<S>,
  id: string,
  options: LoadThreadOptions<T> = {},
): Promise<Thread<S, T>> {
  const replica = replicaOf(memory)
  checkName(id, 'A thread id')
  const { shared, schema, isNew, signal, timeoutMs } = checkObject(options, "loadThread's options, such as { shared },")
  checkSpelling(options, ['shared', 'schema', 'isNew', 'timeoutMs'])
  replica.link.used?.(id)
  if (replica.link.isPartial && !isNew)
    await fetchTail(replica, id, { signal, timeoutMs }).catch((error) => {
      const isHeld = [MESSAGE, JOURNAL].some((type) => replica.ledger.records(type, id).length)
      if (!(isHeld && error instanceof FactweaveError && error.code === 'not_loaded')) throw error
    })
  return handleOn(replica, id, { shared, schema })
}
