import type { Replica, WaitOptions } from '../../core/index.js'
import { Branch } from '../conversation/branch.js'
import { Tree } from '../conversation/tree.js'
import { failOffline, Tail } from './tail.js'

/** Has the ledger hold what `loadThread` would fetch. Rejects with `not_loaded` if no server is in reach. */
export async function fetchTail(replica: Replica, threadId: string, options: WaitOptions = {}): Promise<void> {
  if (!replica.link.isPartial) return
  const tail = new Tail(replica, new Branch(new Tree(replica.ledger, threadId)))
  if (!(await tail.fill(options))) failOffline(threadId, 'The thread')
}
