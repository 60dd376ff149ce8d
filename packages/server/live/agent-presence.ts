import { type Attend, fail, type Json, randomText, type Unsubscribe } from '../../core/index.js'
import type { Host } from '../host.js'
import { type Seat, takeSeat, whyNoSeat } from './seat.js'

/** How often a present agent's grant is checked again. */
const RECHECK_MS = 2_500

interface Agent {
  space: string
  actor: string | undefined
  session: string | undefined
  /** Throws once the agent's grant no longer holds. Left out where it has none. */
  checkGrant: (() => void) | undefined
  /** Calls `stop` when the agent's memory closes. */
  onClose(stop: Unsubscribe): void
}

/** How a memory from `server.open` takes part in presence. */
export function agentPresence(host: Host, { space, actor, session, checkGrant, onClose }: Agent): Attend {
  return (show) => {
    checkGrant?.()
    const seat: Seat =
      takeSeat(host.topics, space, () => show(seat.others())) ?? fail('limit_exceeded', whyNoSeat(space))
    const id = randomText(host.random)
    let cancelCheck: Unsubscribe | undefined
    const set = (state: Json | undefined) => {
      checkGrant?.()
      seat.show({ peer: { id, kind: 'agent', actor, session, state }, clock: 0 })
    }
    const leave = () => {
      cancelCheck?.()
      seat.leave()
      show([])
    }
    const watchGrant = () => {
      try {
        checkGrant?.()
        cancelCheck = host.clock.after(RECHECK_MS, watchGrant)
      } catch {
        leave()
      }
    }
    set(undefined)
    show(seat.others())
    onClose(leave)
    if (checkGrant) watchGrant()
    return set
  }
}
