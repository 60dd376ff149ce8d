import {
  type Applied,
  type Commit,
  Emitter,
  encodeDated,
  type FactweaveError,
  guardOwnWrites,
  idOf,
  isDeletion,
  Ledger,
  LOCAL,
  offsetOf,
  positionOf,
  type Status,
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
export class Peer implements Member {
  readonly room: Room
  readonly ledger: Ledger
  readonly writer: Writer
  readonly statuses: Emitter<Status>
  status: Status
  handles = 0
  /** Rounds with the room are numbered: the last that began, that succeeded and that failed. */
  readonly rounds = { begun: 0, succeeded: 0, failed: 0 }
  private unsent: Commit[] = []
  /** The ids of guarded commits that the store has yet to decide. */
  private readonly swaps = new Set<string>()
  private isFollowing = false
  private isWanted = false
  private isInRound = false
  private retryMs = FIRST_RETRY_MS
  private cancelRetry: (() => void) | undefined
  private readonly host: Host

  constructor(room: Room, actor: string, host: Host) {
    this.room = room
    this.host = host
    this.writer = host.writerOf(room.space, actor)
    this.ledger = new Ledger((error) => host.emit({ type: 'error', space: room.space, error }))
    this.statuses = new Emitter(this.ledger.report)
    const unknown = { lastError: undefined, covered: undefined, coveredAt: undefined }
    this.status = { connection: 'connecting', unsaved: 0, unsent: 0, ...unknown }
    this.ledger.subscribe((applied) => this.applied(applied))
  }

  /** Nothing would be lost by forgetting it. */
  get isIdle(): boolean {
    return !this.handles && !this.unsent.length
  }

  isUnsent(commit: string): boolean {
    const { writer, clock } = positionOf(commit)
    const first = this.unsent.find((unsent) => unsent.writer === writer)
    return !!first && clock >= first.clock
  }

  /** Returns the number of a round that has yet to begin. It sends what is unsent, and catches up with the store. */
  requestRound(): number {
    if (!this.isWanted && !this.isInRound) void Promise.resolve().then(() => this.round())
    this.isWanted = true
    return this.rounds.begun + 1
  }

  changed({ commits }: Broadcast): void {
    if (!this.isFollowing) return
    this.take(commits.filter(({ writer, clock, size }) => clock + size > this.ledger.clockOf(writer)))
  }

  settled(): void {
    const { point, confirmedAt } = this.room
    const isNews = confirmedAt !== this.status.coveredAt || point.seq !== this.status.covered?.seq
    if (this.isFollowing && isNews) this.update({ covered: point, coveredAt: confirmedAt })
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

  private applied(applied: Applied): void {
    const { commits, origin } = applied
    if (origin === LOCAL) this.stamp(commits)
    guardOwnWrites(this.ledger, applied, {
      writer: this.writer,
      // A copy would escape the compare-and-swap.
      mayReissue: ({ commit }) => !this.swaps.has(commit),
      isUnsent: ({ commit }) => this.isUnsent(commit),
    })
    if (origin === FROM_ROOM || !commits.length) return
    for (const commit of commits) {
      this.unsent.push(commit)
      if (origin === LOCAL && commit.records.some(({ type }) => type === 'guard'))
        this.swaps.add(idOf(commit.writer, commit.clock))
    }
    this.update({})
    if (!this.cancelRetry) this.requestRound()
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
    if (commits.length) this.ledger.merge([encodeDated(commits)], FROM_ROOM)
  }

  private round(): void {
    const { room, rounds, isFollowing } = this
    const number = ++rounds.begun
    const sent = isFollowing ? [...this.unsent] : []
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
          const { point, confirmedAt } = room
          this.update({ connection: 'connected', lastError: undefined, covered: point, coveredAt: confirmedAt })
        } else this.isWanted = true
        this.isInRound = false
        if (this.isWanted) this.round()
      },
      failed: (error) => this.fail(number, error),
    })
  }

  /** False if it takes another round before the room has all that this peer has. */
  private finish(sent: readonly Commit[], outcome: Admitted | Rejected | undefined): boolean {
    const { ledger, room } = this
    if (!this.isFollowing) {
      // After a restore this holds more than the peer's own commits, and heals the store as a device would.
      this.unsent = ledger.since(room.ledger.vector())
      this.isFollowing = true
      const isLevel = !this.unsent.length
      this.take(room.ledger.since(ledger.vector()))
      return isLevel
    }
    for (const { writer, clock } of this.unsent.splice(0, sent.length)) this.swaps.delete(idOf(writer, clock))
    const wasRefused = outcome && 'refusals' in outcome && outcome.refusals.length > 0
    if (wasRefused && sent.some(({ records }) => records.some(isDeletion)))
      ledger.revive(room.ledger.snapshot(), FROM_ROOM)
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
    this.update({ connection: 'offline', lastError })
  }

  private update(changes: Partial<Status>): void {
    const { length } = this.unsent
    // A writer's first record is a commit that the app never made.
    const unsent = this.unsent[0]?.clock === 0 ? length - 1 : length
    this.status = { ...this.status, ...changes, unsent, unsaved: unsent }
    this.statuses.emit(this.status)
  }
}
