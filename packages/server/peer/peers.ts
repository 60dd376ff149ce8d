import { getOrAdd, type Ledger } from '../../core/index.js'
import type { Host } from '../host.js'
import type { Room } from '../room/room.js'
import { Mirror } from './mirror.js'
import { Peer } from './peer.js'

/** A peer holds its own copy of each record that it wrote. Past this many, it is let go with its last handle. */
const MOST_OWN_RECORDS = 500

const isSpent = (peer: Peer) => peer.isStopped || (peer.isIdle && peer.ledger.held.count > MOST_OWN_RECORDS)

/** A mirror, and its peers by actor. */
interface Group {
  readonly peers: Map<string, { readonly peer: Peer; usedAt: number }>
  usedAt: number
  sweptAt: number
}

/** The peers of one room. They share one mirror, but for those whose handles were open when an earlier one diverged. */
export class Peers {
  private readonly groups = new Map<Mirror, Group>()
  private readonly room: Room
  private readonly host: Host

  constructor(room: Room, host: Host) {
    this.room = room
    this.host = host
  }

  get isEmpty(): boolean {
    return !this.groups.size
  }

  all(): Peer[] {
    return [...this.groups.values()].flatMap(({ peers }) => Array.from(peers.values(), ({ peer }) => peer))
  }

  /** One for each of the room's members that could be let go with no loss. */
  idleLedgers(): Ledger[] {
    return this.idleMirrors().map(({ ledger }) => ledger)
  }

  /** Give it a handle at once, or it may be let go. */
  of(actor: string): Peer {
    const { groups, room, host } = this
    const now = host.clock.now()
    const mirror = [...groups.keys()].find((one) => !one.isStopped && !one.hasDiverged) ?? new Mirror(room, host)
    const group = getOrAdd(groups, mirror, () => ({ peers: new Map(), usedAt: now, sweptAt: now }))
    let peer = group.peers.get(actor)?.peer
    if (!peer || isSpent(peer)) {
      peer?.stop()
      peer = new Peer(mirror, actor, host)
    }
    group.peers.set(actor, { peer, usedAt: now })
    group.usedAt = now
    return peer
  }

  tick(now: number): void {
    const { idleMs } = this.host.limits
    for (const [mirror, group] of this.groups) {
      for (const [actor, entry] of group.peers) {
        if (!entry.peer.isIdle) entry.usedAt = group.usedAt = now
        else if (isSpent(entry.peer) || now - entry.usedAt >= idleMs) {
          entry.peer.stop()
          group.peers.delete(actor)
        }
      }
      if (!group.peers.size && (mirror.isStopped || now - group.usedAt >= idleMs)) this.drop(mirror)
      else if (now - group.sweptAt >= idleMs) {
        group.sweptAt = now
        mirror.sweep()
      }
    }
  }

  dropIdle(): void {
    for (const mirror of this.idleMirrors()) this.drop(mirror)
  }

  stop(): void {
    for (const mirror of this.groups.keys()) this.drop(mirror)
  }

  private idleMirrors(): Mirror[] {
    return [...this.groups.keys()].filter((one) => !one.isStopped && [...one.followers].every(({ isIdle }) => isIdle))
  }

  private drop(mirror: Mirror): void {
    mirror.stop()
    this.groups.delete(mirror)
  }
}
