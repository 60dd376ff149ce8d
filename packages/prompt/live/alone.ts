import { hashText, liveLimits, type Replica } from '../../core/index.js'
import { shortId, switchboardOf } from './switchboard.js'

const RENEW_MS = liveLimits.leaseMs / 5

const running = new WeakMap<object, Set<string>>()

/**
 * Does a job under a lease, as a reply is made, so that no other peer does it meanwhile. Undefined if another has it.
 * With no server in reach, it only keeps the callers of this memory apart.
 */
export async function alone<T>(replica: Replica, job: string, work: () => Promise<T>): Promise<T | undefined> {
  const board = switchboardOf(replica)
  const own = running.get(board) ?? new Set()
  if (own.has(job)) return undefined
  running.set(board, own.add(job))
  const name = { thread: `job\n${hashText(job)}`, lease: shortId(replica) }
  let stopRenewing: (() => void) | undefined
  const keep = () => {
    stopRenewing = board.after(RENEW_MS, () => {
      board.tell({ op: 'renew', ...name })
      keep()
    })
  }
  try {
    if (board.isOnline) {
      const { tries } = await board.request({ op: 'take', ...name, turn: name.lease, ms: liveLimits.leaseMs })
      if (!tries) return undefined
      keep()
    }
    return await work()
  } finally {
    stopRenewing?.()
    // If this fails, the lease lapses.
    if (stopRenewing) await board.request({ op: 'release', ...name, isDone: true }).catch(() => {})
    own.delete(job)
  }
}
