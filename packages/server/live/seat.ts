import { type Json, type PresentPeer, quote } from '../../core/index.js'
import { presenceLimits } from '../../protocol/index.js'
import type { Topics } from './topics.js'

/** After a reconnection the old socket may linger, with the same `id`. The higher `clock` is the later word. */
export type Attendance = PresentPeer & { readonly clock: number }

/** One connection's, or one in-process memory's, place among those who are present in a space. */
export interface Seat {
  /** With undefined, it goes on seeing the others but is not seen. */
  show(attendance: Attendance | undefined): void
  others(): PresentPeer[]
  leave(): void
}

export const whyNoSeat = (space: string): string =>
  `Space ${quote(space)} already has ${presenceLimits.peers} peers present on this server, which is the limit.`

/** Undefined if the space has no seat left. */
export function takeSeat(topics: Topics, space: string, changed: () => void): Seat | undefined {
  const topic = `presence\n${space}`
  if (topics.count(topic) >= presenceLimits.peers) return undefined
  const membership = topics.join(topic, changed)
  let ownId: string | undefined
  return {
    show(attendance) {
      ownId = attendance?.id ?? ownId
      membership.set(attendance as Json | undefined)
    },
    others() {
      const latest = new Map<string, Attendance>()
      for (const one of membership.values() as unknown as Attendance[])
        if (one.id !== ownId && one.clock >= (latest.get(one.id)?.clock ?? 0)) latest.set(one.id, one)
      return Array.from(latest.values(), ({ clock, ...peer }) => peer)
    },
    leave: membership.leave,
  }
}
