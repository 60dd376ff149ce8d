import {
  type Applied,
  asError,
  type Commit,
  covers,
  encodeDated,
  type FactweaveError,
  giveUp,
  idOf,
  isContent,
  isDeletion,
  isWrittenHere,
  LOCAL,
  Outbox,
  offsetOf,
  type Position,
  reissueStranded,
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
import { Mirror } from './mirror.js'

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
  readonly mirror: Mirror
  handles = 0
  /** Set once it holds what a restore has taken from the store, and cannot put that back. New handles must not share it. */
  hasDiverged = false
  /** Rounds with the room are numbered: the last that began, that succeeded and that failed. */
  readonly rounds = { begun: 0, succeeded: 0, failed: 0 }
  protected readonly outbox = new Outbox()
  /** Why the last round failed, if it did. */
  private lastError: FactweaveError | undefined
  private covered: SyncPoint | undefined
  private coveredAt: number | undefined
  /** The ids of guarded commits that the store has yet to decide. */
  private readonly swaps = new Set<string>()
  /** The ids of its commits that can never be sent. Their copies carry their receipts. */
  private readonly stranded = new Set<string>()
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
    this.mirror = new Mirror(room, this.ledger)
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
    const news = commits.filter(({ writer, clock, size }) => clock + size > this.ledger.clockOf(writer))
    this.outbox.acknowledge(news)
    this.mirror.take(news)
    if (this.mirror.hasGaps) this.requestRound()
  }

  settled(): void {
    const { point, confirmedAt } = this.room
    if (!this.isFollowing || this.mirror.hasGaps) return
    if (confirmedAt === this.coveredAt && point.seq === this.covered?.seq) return
    this.covered = point
    this.coveredAt = confirmedAt
    this.touch()
  }

  reset(): void {
    this.isFollowing = false
    if (this.isIdle) this.stop()
    else this.requestRound()
  }

  sweep(): void {
    if (this.isFollowing && !this.hasDiverged && !this.outbox.commits.size) this.mirror.sweep()
  }

  stop(): void {
    this.cancelRetry?.()
    this.room.members.delete(this)
  }

  override isUnsent = (position: Position): boolean =>
    !covers(this.outbox.vector, position) && !this.stranded.has(idOf(position.writer, position.clock))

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
        const isLevel = this.finish(sent, outcome)
        if (!this.mirror.hasGaps) return this.conclude(number, isLevel)
        this.mirror.fillGaps().then(
          () => this.conclude(number, isLevel),
          (cause) =>
            this.isFollowing
              ? this.fail(number, asError(cause, 'storage_failed', 'The store failed'))
              : this.conclude(number, false),
        )
      },
      failed: (error) => this.fail(number, error),
    })
  }

  private conclude(number: number, isLevel: boolean): void {
    this.retryMs = FIRST_RETRY_MS
    if (isLevel && this.isFollowing && !this.mirror.hasGaps) {
      this.rounds.succeeded = number
      this.lastError = undefined
      this.covered = this.room.point
      this.coveredAt = this.room.confirmedAt
      this.touch()
    } else this.isWanted = true
    this.isInRound = false
    if (this.isWanted) this.round()
  }

  /** False if it takes another round before the room has all that this peer has. */
  private finish(sent: readonly Commit[], outcome: Admitted | Rejected | undefined): boolean {
    const { ledger, room, outbox } = this
    if (!this.isFollowing) {
      // After a restore this holds more than the peer's own commits, and heals the store as a device would.
      outbox.retreat(room.ledger.vector(), ledger)
      outbox.advance(room.ledger.vector())
      this.isFollowing = true
      const stranded = this.strand()
      this.mirror.catchUp()
      this.writeAgain(stranded)
      return !outbox.commits.size
    }
    outbox.acknowledge(sent)
    for (const { writer, clock } of sent) this.swaps.delete(idOf(writer, clock))
    const wasRefused = outcome && 'refusals' in outcome && outcome.refusals.length > 0
    if (wasRefused && sent.some(({ records }) => records.some(isDeletion))) this.mirror.revive()
    return true
  }

  /** Takes out of the outbox what cannot be sent: each writer's commits from its first elided clock on. */
  private strand(): Commit[] {
    const { commits } = this.outbox
    return [...commits].flatMap(([writer, own]) => {
      const first = own.findIndex(({ elided }) => elided)
      if (first === 0) commits.delete(writer)
      return first < 0 ? [] : own.splice(first)
    })
  }

  /** This actor's own writes among them go under a new id. The others' are left to their devices. */
  private writeAgain(stranded: readonly Commit[]): void {
    if (!stranded.length) return
    const { ledger, writer } = this
    this.hasDiverged = true
    writer.restart()
    const own = stranded.flatMap(({ records }) => records).filter((record) => isWrittenHere(record) && !record.gone)
    for (const { commit } of own) this.stranded.add(commit)
    reissueStranded(
      ledger,
      own.filter((record) => this.mayReissue(record)),
      () => writer,
    )
    const news = giveUp(
      ledger,
      own.filter((record) => isContent(record) && !this.mayReissue(record)),
      writer,
    )
    if (news) ledger.report(news)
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
