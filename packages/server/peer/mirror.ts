import { type Commit, covers, Outbox, type Position, SharedLedger, type SyncPoint } from '../../core/index.js'
import type { Host } from '../host.js'
import type { Broadcast } from '../room/broadcast.js'
import type { Member, Room } from '../room/room.js'
import type { ResetReason } from '../room/task.js'
import { Loader } from './loader.js'

/** What a mirror needs of its peers. */
export interface Follower {
  readonly isIdle: boolean
  /** Whether it has yet to show the mirror's records to anyone. */
  readonly isOpening: boolean
  /** The mirror has taken in commits, or has moved on in the store's log. */
  moved(): void
  /** It has caught up with a room that was loaded afresh. */
  rejoined(): void
  requestRound(): void
  stop(): void
  /** The space was deleted. */
  discard(): void
}

/**
 * The one ledger of a space that all its peers read. Unlike the room's own, it holds only what has been on disk, and
 * it outlasts a restore, after which it heals the store as a device would.
 */
export class Mirror implements Member {
  readonly room: Room
  readonly ledger: SharedLedger
  readonly loader: Loader
  readonly followers = new Set<Follower>()
  /** What a restore has taken from the store. */
  readonly lost = new Outbox()
  /** Stands for one unbroken time of following the room. */
  term: object | undefined
  covered: { readonly point: SyncPoint; readonly at: number } | undefined
  private hasJoined = false

  constructor(room: Room, host: Host) {
    this.room = room
    this.ledger = new SharedLedger((error) => host.emit({ type: 'error', space: room.space, error }))
    this.loader = new Loader(room, this.ledger)
    room.members.add(this)
  }

  get isStopped(): boolean {
    return !this.room.members.has(this)
  }

  /** Whether it holds what the store has lost, and cannot put that back. New handles must not share it. */
  get hasDiverged(): boolean {
    return this.lost.stuck.size > 0
  }

  isLost(position: Position): boolean {
    const { commits, stuck, vector } = this.lost
    return (commits.has(position.writer) || stuck.has(position.writer)) && !covers(vector, position)
  }

  /** Call it in a task of the room. The first time may take several, so that other work runs between them. */
  join(): void {
    const { lost, room, ledger, hasJoined } = this
    if (this.term || (!hasJoined && this.loader.takeSlice())) return
    this.term = {}
    this.hasJoined = true
    if (hasJoined) {
      lost.vector = room.ledger.vector()
      lost.retreat(lost.vector, ledger)
      lost.takeStuck()
    }
    this.loader.catchUp(!hasJoined)
    if (hasJoined) for (const follower of [...this.followers]) follower.rejoined()
  }

  /** Notes that the store has these commits. */
  acknowledge(commits: readonly Commit[]): void {
    if (this.lost.commits.size || this.hasDiverged) this.lost.acknowledge(commits)
  }

  changed({ commits }: Broadcast): void {
    if (!this.term) return
    this.acknowledge(commits)
    this.loader.take(commits.filter(({ writer, clock, size }) => clock + size > this.ledger.clockOf(writer)))
    for (const follower of this.followers) follower.moved()
    // A round fills them, and is tried again if the store fails.
    if (this.loader.hasGaps) [...this.followers].find(({ isIdle }) => !isIdle)?.requestRound()
  }

  settled(): void {
    const { point, confirmedAt: at } = this.room
    const { covered } = this
    if (!this.term || this.loader.hasGaps) return
    if (at === covered?.at && point.seq === covered.point.seq && point.epoch === covered.point.epoch) return
    this.covered = { point, at }
    for (const follower of this.followers) follower.moved()
  }

  reset(reason: ResetReason): void {
    this.term = undefined
    if (reason === 'deleted') {
      for (const follower of [...this.followers]) follower.discard()
      return
    }
    // What was only cached must not undo a restore.
    if ([...this.followers].every(({ isIdle, isOpening }) => isIdle || isOpening)) this.stop()
    for (const follower of [...this.followers]) {
      if (follower.isIdle) follower.stop()
      else follower.requestRound()
    }
  }

  /** Unloads the history that no handle has needed since the last sweep, if the store is sure to have it. */
  sweep(): void {
    if (this.term && !this.hasDiverged && !this.lost.commits.size) this.loader.sweep()
  }

  stop(): void {
    for (const follower of [...this.followers]) follower.stop()
    this.room.members.delete(this)
  }
}
