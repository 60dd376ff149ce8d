import {
  type Applied,
  type Commit,
  encodeDated,
  type FactweaveError,
  idOf,
  isDeletion,
  LOCAL,
  Outbox,
  offsetOf,
  type Status,
  type StoredRecord,
  type SyncPoint,
  SyncState,
  type Writer,
} from '../../core/index.js'
import type { Admitted, Rejected } from '../admission/admit.js'
import type { Host } from '../host.js'
import type { Broadcast } from '../room/broadcast.js'
import type { Member, Room } from '../room/room.js'

const FROM_ROOM = Symbol('room')
/** A record that looks older than this when it lands was timed by another clock than the server's. */
const LONGEST_COMMIT_MS = 1000
const FIRST_RETRY_MS = 100
const LAST_RETRY_MS = 5_000

/**
 * One actor's replica of a space in this process, shared by all its handles. It has a ledger of its own,
 * so that its writes show to nobody else before they are on disk.
 */
export class Peer extends SyncState implements Member {
  readonly room: Room
  readonly writer: Writer
  handles = 0
  /** Rounds with the room are numbered: the last that began, that succeeded and that failed. */
  readonly rounds = { begun: 0, succeeded: 0, failed: 0 }
  protected readonly outbox = new Outbox()
  /** Why the last round failed, if it did. */
  private lastError: FactweaveError | undefined
  private covered: SyncPoint | undefined
  private coveredAt: number | undefined
  /** The ids of guarded commits that the store has yet to decide. */
  private readonly swaps = new Set<string>()
  private isFollowing = false
  private isWanted = false
  private isInRound = false
  private retryMs = FIRST_RETRY_MS
  private cancelRetry: (() => void) | undefined
  private readonly host: Host

  constructor(room: Room, actor: string, host: Host) {
    super()
    this.room = room
    this.host = host
    this.writer = host.writerOf(room.space, actor)
  }

  /** Nothing would be lost by forgetting it. */
  get isIdle(): boolean {
    return !this.handles && !this.outbox.commits.size
  }

  /** Returns the number of a round that has yet to begin. It sends what is unsent, and catches up with the store. */
  requestRound(): number {
    this.isWanted = true
    this.touch()
    return this.rounds.begun + 1
  }

  changed({ commits }: Broadcast): void {
    if (!this.isFollowing) return
    this.take(commits.filter(({ writer, clock, size }) => clock + size > this.ledger.clockOf(writer)))
  }

  settled(): void {
    const { point, confirmedAt } = this.room
    if (!this.isFollowing || (confirmedAt === this.coveredAt && point.seq === this.covered?.seq)) return
    this.covered = point
    this.coveredAt = confirmedAt
    this.touch()
  }

  reset(): void {
    this.isFollowing = false
    if (this.isIdle) this.stop()
    else this.requestRound()
  }

  stop(): void {
    this.cancelRetry?.()
    this.room.members.delete(this)
  }

  /** A copy would escape the compare-and-swap. */
  mayReissue({ commit }: StoredRecord): boolean {
    return !this.swaps.has(commit)
  }

  protected flush(): void {
    if (this.isWanted && !this.isInRound) this.round()
  }

  protected readStatus(): Status {
    const unsent = this.outbox.count()
    const { lastError, covered, coveredAt } = this
    const connection = lastError ? 'offline' : this.rounds.succeeded ? 'connected' : 'connecting'
    return { connection, unsaved: unsent, unsent, lastError, covered, coveredAt }
  }

  protected report(error: FactweaveError): void {
    this.host.emit({ type: 'error', space: this.room.space, error })
  }

  protected applied({ origin }: Applied, unsent: readonly Commit[]): void {
    if (origin === LOCAL) {
      this.stamp(unsent)
      for (const { writer, clock, records } of unsent)
        if (records.some(({ type }) => type === 'guard')) this.swaps.add(idOf(writer, clock))
    }
    if (unsent.length && !this.cancelRetry) this.requestRound()
  }

  /** A handle may time its records by a clock of its own. */
  private stamp(commits: readonly Commit[]): void {
    const now = Math.floor(this.host.clock.now())
    for (const record of commits.flatMap(({ records }) => records)) {
      const age = now - record.recordedAt
      const ms = age >= 0 && age < LONGEST_COMMIT_MS ? 0 : age
      if (!record.fields.was) record.offset = offsetOf(ms, ms, ms)
    }
  }

  private take(commits: readonly Commit[]): void {
    this.outbox.acknowledge(commits)
    if (commits.length) this.ledger.merge([encodeDated(commits)], FROM_ROOM)
  }

  private round(): void {
    const { room, rounds, isFollowing } = this
    const number = ++rounds.begun
    const sent = isFollowing ? [...this.outbox.commits.values()].flat() : []
    this.cancelRetry?.()
    this.cancelRetry = undefined
    this.isWanted = false
    this.isInRound = true
    const update = sent.length ? encodeDated(sent) : undefined
    room.enqueue({
      upload: update && { update, rights: undefined, leftOut: new Set(), swaps: this.swaps },
      done: (outcome) => {
        // Only a restore can open a gap between a peer and its room. Sending anything else again would never end.
        if (outcome && 'reason' in outcome && this.isFollowing) return this.fail(number, outcome.error)
        this.retryMs = FIRST_RETRY_MS
        if (this.finish(sent, outcome)) {
          rounds.succeeded = number
          this.lastError = undefined
          this.covered = room.point
          this.coveredAt = room.confirmedAt
          this.touch()
        } else this.isWanted = true
        this.isInRound = false
        if (this.isWanted) this.round()
      },
      failed: (error) => this.fail(number, error),
    })
  }

  /** False if it takes another round before the room has all that this peer has. */
  private finish(sent: readonly Commit[], outcome: Admitted | Rejected | undefined): boolean {
    const { ledger, room, outbox } = this
    if (!this.isFollowing) {
      // After a restore this holds more than the peer's own commits, and heals the store as a device would.
      outbox.retreat(room.ledger.vector(), ledger)
      outbox.advance(room.ledger.vector())
      this.isFollowing = true
      const isLevel = !outbox.commits.size
      this.take(room.ledger.since(ledger.vector()))
      return isLevel
    }
    outbox.acknowledge(sent)
    for (const { writer, clock } of sent) this.swaps.delete(idOf(writer, clock))
    const wasRefused = outcome && 'refusals' in outcome && outcome.refusals.length > 0
    if (wasRefused && sent.some(({ records }) => records.some(isDeletion)))
      ledger.revive(room.ledger.encodeAll(), FROM_ROOM)
    return true
  }

  private fail(number: number, lastError: FactweaveError): void {
    this.isInRound = false
    this.rounds.failed = number
    if (this.isWanted) this.round()
    else if (!this.isIdle && this.room.members.has(this)) {
      this.cancelRetry = this.host.clock.after(this.retryMs, () => this.requestRound())
      this.retryMs = Math.min(2 * this.retryMs, LAST_RETRY_MS)
    }
    this.lastError = lastError
    this.touch()
  }
}
