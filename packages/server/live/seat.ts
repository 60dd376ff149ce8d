import { type Json, type PresentPeer, quote } from '../../core/index.js'
import { presenceLimits } from '../../protocol/index.js'
import type { Topics } from './topics.js'

/** After a reconnection the old socket may linger, with the same `id`. The higher `clock` is the later word. */
export interface Attendance {
  readonly peer: PresentPeer
  readonly clock: number
}

/** One connection's, or one in-process memory's, place among those who are present in a space. */
export interface Seat {
  /** With undefined, it goes on seeing the others but is not seen. */
  show(attendance: Attendance | undefined): void
  /** A peer is the same object until it is shown again. */
  others(): PresentPeer[]
  /** Whether the one who sits here has since spoken on another connection. */
  isReplaced(): boolean
  leave(): void
}

export const whyNoSeat = (space: string): string =>
  `Space ${quote(space)} already has ${presenceLimits.peers} peers present on this server, which is the limit.`

/** Undefined if the space has no seat left. */
export function takeSeat(topics: Topics, space: string, changed: () => void): Seat | undefined {
  const topic = `presence\n${space}`
  if (topics.count(topic) >= presenceLimits.peers) return undefined
  const membership = topics.join(topic, changed)
  const all = () => membership.values() as unknown as Attendance[]
  let own: Attendance | undefined
  return {
    show(attendance) {
      own = attendance ?? own
      membership.set(attendance as unknown as Json | undefined)
    },
    others() {
      const latest = new Map<string, Attendance>()
      for (const one of all()) {
        const { id } = one.peer
        if (id !== own?.peer.id && one.clock >= (latest.get(id)?.clock ?? 0)) latest.set(id, one)
      }
      return Array.from(latest.values(), ({ peer }) => peer)
    },
    isReplaced: () => all().some(({ peer, clock }) => peer.id === own?.peer.id && clock > own.clock),
    leave: membership.leave,
  }
}
