import {
  type Applied,
  asError,
  type Commit,
  covers,
  Emitter,
  encodeDated,
  FactweaveError,
  idOf,
  isDeletion,
  LOCAL,
  Outbox,
  type Overlay,
  offsetOf,
  type Position,
  rewriteStuck,
  type Status,
  type StoredRecord,
  SyncState,
  type Writer,
} from '../../core/index.js'
import type { Admitted, Rejected } from '../admission/admit.js'
import type { Host } from '../host.js'
import type { Room } from '../room/room.js'
import { deletedError } from '../store/marks.js'
import { FROM_ROOM, type Loader } from './loader.js'
import type { Follower, Mirror } from './mirror.js'

/** A record that looks older than this when it lands was timed by another clock than the server's. */
const LONGEST_COMMIT_MS = 1000
const FIRST_RETRY_MS = 100
const LAST_RETRY_MS = 5_000

/** Holds only what the mirror lacks, so that it costs nothing for the space's other writers. */
class PeerOutbox extends Outbox {
  private readonly mirror: Mirror

  constructor(mirror: Mirror) {
    super()
    this.mirror = mirror
  }

  override lacks = ({ writer, clock, size }: Commit): boolean =>
    clock + size > Math.max(this.vector.get(writer) ?? 0, this.mirror.ledger.clockOf(writer))

  override isStuck(position: Position): boolean {
    return this.mirror.lost.isStuck(position)
  }
}

/**
 * One actor's replica of a space in this process, shared by all its handles. Its ledger is an overlay on the mirror's,
 * so its writes show to nobody else before they are on disk.
 */
export class Peer extends SyncState<Overlay> implements Follower {
  readonly mirror: Mirror
  readonly room: Room
  readonly loader: Loader
  readonly writer: Writer
  handles = 0
  /** Set once its space has been deleted, which `deletion` announces. */
  deleted: FactweaveError | undefined
  readonly deletion = new Emitter<void>((error) => this.report(error))
  /** Rounds with the room are numbered: the last that began, that succeeded and that failed. */
  readonly rounds = { begun: 0, succeeded: 0, failed: 0 }
  protected readonly outbox: Outbox
  /** Why the last round failed, if it did. */
  private lastError: FactweaveError | undefined
  /** The ids of guarded commits that the store has yet to decide. */
  private readonly swaps = new Set<string>()
  private isWanted = false
  private isInRound = false
  private retryMs = FIRST_RETRY_MS
  private cancelRetry: (() => void) | undefined
  private readonly host: Host

  constructor(mirror: Mirror, actor: string, host: Host) {
    super((report) => mirror.ledger.overlay(report))
    this.mirror = mirror
    this.room = mirror.room
    this.loader = mirror.loader
    this.host = host
    this.writer = host.writerOf(mirror.room.space, actor)
    this.outbox = new PeerOutbox(mirror)
    mirror.followers.add(this)
  }

  /** Nothing would be lost by forgetting it. */
  get isIdle(): boolean {
    return !this.handles && !this.hasUnsent
  }

  get isOpening(): boolean {
    return !this.rounds.succeeded && !this.hasUnsent
  }

  get isStopped(): boolean {
    return !this.mirror.followers.has(this)
  }

  private get hasUnsent(): boolean {
    return this.outbox.commits.size > 0 || this.mirror.lost.commits.size > 0
  }

  /** Returns the number of a round that has yet to begin. It sends what is unsent, and catches up with the store. */
  requestRound(): number {
    this.isWanted = true
    this.touch()
    return this.rounds.begun + 1
  }

  moved(): void {
    const { outbox, mirror } = this
    for (const writer of outbox.commits.keys()) outbox.advance([[writer, mirror.ledger.clockOf(writer)]])
    this.touch()
  }

  rejoined(): void {
    const { ledger, mirror, outbox } = this
    outbox.vector.clear()
    outbox.commits.clear()
    outbox.add(ledger.since(mirror.ledger.vector()))
    const stuck = [...mirror.lost.stuck].flatMap(([writer, clock]) => ledger.pieces([writer, clock, Infinity]))
    if (stuck.length) rewriteStuck(this, stuck)
  }

  stop(): void {
    this.cancelRetry?.()
    this.mirror.followers.delete(this)
  }

  discard(): void {
    this.stop()
    this.deleted = this.lastError = deletedError()
    this.outbox.commits.clear()
    this.mirror.lost.commits.clear()
    this.deletion.emit()
    this.ledger.forget()
    this.touch()
  }

  override isUnsent = (position: Position): boolean => {
    const { mirror, outbox } = this
    const isKnown = position.clock < mirror.ledger.clockOf(position.writer) || covers(outbox.vector, position)
    return !isKnown || mirror.isLost(position)
  }

  /** A copy would escape the compare-and-swap. */
  mayReissue({ commit }: StoredRecord): boolean {
    return !this.swaps.has(commit) && !this.isStopped
  }

  protected flush(): void {
    if (this.isWanted && !this.isInRound && !this.deleted) this.round()
  }

  protected readStatus(): Status {
    const { lastError, mirror } = this
    const unsent = this.outbox.count() + mirror.lost.count()
    const connection = lastError ? 'offline' : this.rounds.succeeded ? 'connected' : 'connecting'
    const { point: covered, at: coveredAt } = mirror.covered ?? {}
    return { connection, unsaved: unsent, unsent, lastError, covered, coveredAt }
  }

  protected report(error: FactweaveError): void {
    if (!this.isStopped) this.host.emit({ type: 'error', space: this.room.space, error })
  }

  protected applied({ origin }: Applied, unsent: readonly Commit[]): void {
    if (origin === LOCAL) {
      this.stamp(unsent)
      for (const { writer, clock, records } of unsent)
        if (records.some(({ type }) => type === 'guard')) this.swaps.add(idOf(writer, clock))
    }
    if (unsent.length && !this.cancelRetry && !this.isStopped) this.requestRound()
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
    const { room, rounds, mirror, loader } = this
    const { term } = mirror
    const number = ++rounds.begun
    const sent = term ? [...mirror.lost.commits.values(), ...this.outbox.commits.values()].flat() : []
    this.cancelRetry?.()
    this.cancelRetry = undefined
    this.isWanted = false
    this.isInRound = true
    const update = sent.length ? encodeDated(sent) : undefined
    room.enqueue({
      upload: update && { update, rights: undefined, leftOut: new Set(), swaps: this.swaps },
      done: (outcome) => {
        if (this.isStopped) return this.fail(number, new FactweaveError('not_loaded', 'The space was loaded afresh.'))
        const isSameTerm = !!term && term === mirror.term
        // Only a restore can open a gap between a peer and its room. Sending anything else again would never end.
        if (outcome && 'reason' in outcome && isSameTerm) return this.fail(number, outcome.error)
        mirror.join()
        if (isSameTerm) this.finish(sent, outcome)
        const reached = isSameTerm || !this.hasUnsent ? mirror.term : undefined
        if (!loader.hasGaps) return this.conclude(number, reached)
        const filling = mirror.term
        loader.fillGaps().then(
          () => this.conclude(number, reached),
          (cause) => {
            if (filling === mirror.term) this.fail(number, asError(cause, 'storage_failed', 'The store failed'))
            else this.conclude(number, undefined)
          },
        )
      },
      failed: (error) => this.fail(number, error),
    })
  }

  private finish(sent: readonly Commit[], outcome: Admitted | Rejected | undefined): void {
    this.mirror.acknowledge(sent)
    this.outbox.acknowledge(sent)
    for (const { writer, clock } of sent) this.swaps.delete(idOf(writer, clock))
    const wasRefused = outcome && 'refusals' in outcome && outcome.refusals.length > 0
    if (wasRefused && sent.some(({ records }) => records.some(isDeletion))) this.ledger.takeBack(FROM_ROOM)
  }

  /** `reached` is the mirror's term in which the room had all that this peer had. */
  private conclude(number: number, reached: object | undefined): void {
    if (this.deleted) return
    const { mirror } = this
    this.retryMs = FIRST_RETRY_MS
    if (reached && reached === mirror.term && !this.loader.hasGaps) {
      this.rounds.succeeded = number
      this.lastError = undefined
      mirror.settled()
      this.touch()
    } else this.isWanted = true
    this.isInRound = false
    if (this.isWanted) this.round()
  }

  private fail(number: number, lastError: FactweaveError): void {
    if (this.deleted) return
    this.isInRound = false
    this.rounds.failed = number
    if (this.isWanted) this.round()
    else if (!this.isIdle && !this.isStopped) {
      this.cancelRetry = this.host.clock.after(this.retryMs, () => this.requestRound())
      this.retryMs = Math.min(2 * this.retryMs, LAST_RETRY_MS)
    }
    this.lastError = lastError
    this.touch()
  }
}
