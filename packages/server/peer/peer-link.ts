import {
  type Ask,
  Emitter,
  type Found,
  fail,
  isHistory,
  type Line,
  LOCAL,
  type Position,
  positionOf,
  type Status,
  type SyncLink,
  type SyncPoint,
  type Unsubscribe,
  type WaitOptions,
  within,
} from '../../core/index.js'
import { Need } from './loader.js'
import type { Peer } from './peer.js'

/** One handle's share of a peer. The server's disk is its only disk, so saved means synced. */
export class PeerLink implements SyncLink {
  line: Line | undefined
  private closedStatus: Status | undefined
  private closing: Promise<void> | undefined
  private readonly statuses: Emitter<Status>
  /** What to undo at close, as the peer's ledger outlives the handle. */
  private readonly stops = new Set<Unsubscribe>()
  private readonly need = new Need()
  private readonly refreshes = new Set<Promise<void>>()
  private readonly peer: Peer
  private readonly onClosed: () => void

  constructor(peer: Peer, onClosed: () => void, isWhole = false) {
    this.peer = peer
    this.onClosed = onClosed
    peer.handles++
    this.statuses = new Emitter(peer.ledger.report)
    this.own(peer.onStatus((status) => this.statuses.emit(status)))
    this.own(peer.deletion.subscribe(() => void this.close()))
    this.need.isWhole = isWhole
    peer.loader.hold(this.need)
    if (isWhole) return
    this.own(
      peer.ledger.subscribe(({ commits, origin }) => {
        if (origin !== LOCAL) return
        for (const { records } of commits) for (const record of records) if (isHistory(record)) this.used(record.topic)
      }),
    )
  }

  get isOnDemand(): boolean {
    return !this.need.isWhole
  }

  get isPartial(): boolean {
    return !this.need.isWhole || this.peer.ledger.elided > 0
  }

  get status(): Status {
    return this.closedStatus ?? this.peer.status
  }

  onStatus(listener: (status: Status) => void): Unsubscribe {
    return this.statuses.subscribe(listener)
  }

  /** Ends a subscription when the handle closes, if not before. */
  own(stop: Unsubscribe): Unsubscribe {
    this.stops.add(stop)
    return () => {
      this.stops.delete(stop)
      stop()
    }
  }

  async saved(commit: string, options?: WaitOptions): Promise<void> {
    await this.synced(commit, options)
  }

  async synced(commit: string, options?: WaitOptions): Promise<SyncPoint> {
    const { peer } = this
    if (peer.deleted) throw peer.deleted
    if (peer.status.lastError && peer.isUnsent(positionOf(commit))) peer.requestRound()
    const { failed } = peer.rounds
    const check = (unsent?: Position) => this.outcome(!unsent, failed)
    return peer.waitForReceipt(commit, check, options).catch((error) => {
      if (peer.deleted) throw peer.deleted
      const refusal = peer.ledger.refusalOf(commit)
      if (refusal?.code === 'stale_read') fail('stale_read', refusal.message)
      throw error
    })
  }

  async sync(options?: WaitOptions): Promise<SyncPoint> {
    this.assertOpen()
    const point = await this.round(options)
    if (this.need.isWhole && this.peer.ledger.elided) await within('the history', this.loadAll(), options)
    if (this.refreshes.size) await within('the history', Promise.all(this.refreshes), options)
    return point
  }

  async ask(ask: Ask, options?: WaitOptions): Promise<Found> {
    this.assertOpen()
    return within('history from the store', this.peer.loader.ask(ask, this.need), options)
  }

  onStale(refresh: () => Promise<void>): Unsubscribe {
    const { loader, ledger } = this.peer
    const run = () => {
      const running = refresh()
        .catch((error) => void (this.closedStatus || ledger.report(error)))
        .finally(() => this.refreshes.delete(running))
      this.refreshes.add(running)
    }
    return this.own(loader.elisions.subscribe(run))
  }

  used(thread: string): void {
    this.need.topics.add(thread)
  }

  connect(): void {}

  disconnect(): void {
    fail('invalid_argument', 'A memory opened in the server has no connection to drop. Close it instead.')
  }

  /** Rejects if the store fails. The commits then stay queued, for as long as the server runs. */
  close(): Promise<void> {
    this.closing ??= this.finish()
    return this.closing
  }

  private async finish(): Promise<void> {
    const { peer } = this
    this.closedStatus = { ...peer.status, connection: 'closed' }
    for (const stop of this.stops) stop()
    this.statuses.emit(this.closedStatus)
    try {
      if (this.closedStatus.unsent) await this.round()
    } catch (error) {
      if (!peer.deleted) throw error
    } finally {
      peer.handles--
      peer.loader.release(this.need)
      this.onClosed()
    }
  }

  private assertOpen(): void {
    if (this.peer.deleted) throw this.peer.deleted
    if (this.closedStatus) fail('closed', 'This memory is closed.')
  }

  /** A restore may come in between, and leave the store without some of it until the peer has healed that. */
  private async loadAll(): Promise<void> {
    const { loader } = this.peer
    try {
      await loader.loadAll()
    } catch {
      await this.round()
      await loader.loadAll()
    }
  }

  private round(options?: WaitOptions): Promise<SyncPoint> {
    const { peer } = this
    const round = peer.requestRound()
    return peer.wait('the store', () => this.outcome(peer.rounds.succeeded >= round, round - 1), options)
  }

  /** A wait that is not done fails as soon as a round after `failedBefore` does. */
  private outcome(isDone: boolean, failedBefore: number): SyncPoint | undefined {
    if (this.peer.deleted) throw this.peer.deleted
    const { covered, lastError } = this.peer.status
    // With gaps, what is covered may not include the write yet.
    if (isDone && !this.peer.loader.hasGaps) return covered
    if (lastError && this.peer.rounds.failed > failedBefore) throw lastError
    return undefined
  }
}
