import { FactweaveError, getOrAdd, type Replica, within } from '../../core/index.js'
import { switchboardOf } from '../../prompt/live/switchboard.js'

const WAIT_MS = 2000

/** By connection, as the next one may have another grant. */
const answers = new WeakMap<object, Promise<boolean>>()

/**
 * Whether the server would take a vector. A device is not told its grant, and a refused write would alarm the app. So
 * it renews a lease that nobody holds, which changes nothing, and needs the same rights.
 */
export async function mayStore(replica: Replica): Promise<boolean> {
  const { status, line } = replica.link
  if (status.connection === 'local') return true
  const socket = line?.socket
  if (!socket || status.connection === 'closed') return false
  const ask = () =>
    switchboardOf(replica)
      .request({ op: 'renew', thread: 'vectors', lease: 'none' })
      .then(
        () => true,
        (error: unknown) => {
          if (!(error instanceof FactweaveError && error.code === 'forbidden')) answers.delete(socket)
          return false
        },
      )
  return within('the server', getOrAdd(answers, socket, ask), { timeoutMs: WAIT_MS }).catch(() => false)
}
