import {
  type Ask,
  asError,
  FactweaveError,
  idOf,
  isDeletion,
  quote,
  SERVER_ACTOR,
  type StoredRecord,
  type SyncPoint,
  unseal,
  type Vector,
} from '../../core/index.js'
import type { Admitted } from '../admission/admit.js'
import { dateStoredMarkers } from '../admission/dating.js'
import type { Steps } from '../admission/steps.js'
import type { Host } from '../host.js'
import { deletedError, isDeleted } from '../store/marks.js'
import type { SpaceReader } from '../store/store-index.js'
import { Answerer } from './answerer.js'
import type { Answer, PlainAsk } from './archive.js'
import { Batch } from './batch.js'
import { type Change, type Keeper, keeperOf, type Progress, START, type Tail } from './keeper.js'
import { RoomLedger } from './room-ledger.js'
import { type Member, type ResetReason, type Task, takeBatch } from './task.js'

export type { Member, Task }

const isDeletedError = (cause: unknown) => cause instanceof FactweaveError && cause.code === 'deleted'

/** A space in memory. It goes to the store in batches, and each batch serves every task that has gathered. */
export class Room {
  readonly space: string
  readonly members = new Set<Member>()
  ledger: RoomLedger
  /** While set, the ledger may hold what is not on disk. Nobody may read it, nor encode its records. */
  isAhead = false
  /** When the store last confirmed `point`, and when the ledger was last needed. */
  confirmedAt = 0
  usedAt = 0
  /** As the ledger has them, or had before the room dozed. */
  tombstones = 0
  loadedBytes = 0
  /** The one life of its space that it serves, once a caller or the store has said which. */
  life: number | undefined
  /** That life is over. */
  isDeleted = false
  /** The store's, from when the room loads until it unloads. */
  epoch: string | undefined
  private progress = START
  /** Set while it dozes: it has let go of its ledger, and keeps its members, who have been told up to here. */
  private told: Vector | undefined
  /** Markers whose offsets the next write is to store. */
  private redated: StoredRecord[] = []
  private queue: Task[] = []
  private running: Promise<void> | undefined
  private readonly keeper: Keeper
  private readonly answerer: Answerer
  private readonly host: Host
  private readonly onLoaded: () => void

  /** `onLoaded` is called once a room that had to be loaded has nothing left to do. */
  constructor(space: string, host: Host, onLoaded: () => void) {
    this.onLoaded = onLoaded
    this.space = space
    this.host = host
    this.keeper = keeperOf(host.store, space)
    this.answerer = new Answerer(this, this.keeper, (cause) => this.blame(cause))
    this.ledger = this.newLedger()
  }

  get point(): SyncPoint {
    return { seq: this.progress.seq, epoch: this.epoch ?? '' }
  }

  get storedBytes(): number {
    return this.progress.bytes
  }

  get isBusy(): boolean {
    return !!this.running
  }

  /** Outside a task, the ledger stands for the space only while this holds. */
  get isLoaded(): boolean {
    return this.epoch !== undefined && !this.told
  }

  get isPinned(): boolean {
    for (const { readsLedger } of this.members) if (readsLedger) return true
    return false
  }

  enqueue(task: Task): void {
    if (this.isDeleted) {
      queueMicrotask(() => task.failed(deletedError()))
      return
    }
    this.queue.push(task)
    this.running ??= this.run()
  }

  /**
   * Answers after the room's earlier tasks. It may give only the first part of the ranges, so ask again for the rest.
   * The records are the caller's own, as of that moment.
   */
  ask(ask: Ask | PlainAsk): Promise<Answer> {
    return new Promise((resolve, reject) => this.answer(ask, resolve, reject))
  }

  /** The same, in a task: the members have then been told all that the answer holds, and nothing in it has died. */
  answer(ask: Ask | PlainAsk, done: (answer: Answer) => void, failed: (error: FactweaveError) => void): void {
    this.answerer.answer(ask, done, failed)
  }

  /** Catches up with what other processes wrote. */
  poll(): void {
    if (!this.queue.length) this.enqueue({ isLight: true, done() {}, failed() {} })
  }

  async idle(): Promise<void> {
    while (this.running) await this.running
  }

  /** Lets go of the ledger until it is next needed. The members notice nothing. */
  doze(told: Vector = this.ledger.vector()): void {
    if (!this.isLoaded) return
    this.told = told
    this.drop()
  }

  unload(): void {
    this.answerer.forgetVectors()
    if (this.isLoaded) this.drop()
    this.epoch = this.told = undefined
    this.progress = START
  }

  close(): void {
    this.answerer.close()
    this.unload()
  }

  /** Call it when its space has been deleted. */
  end(): void {
    if (this.isDeleted) return
    this.isDeleted = true
    this.reset('deleted')
    this.members.clear()
    for (const task of this.queue.splice(0)) task.failed(deletedError())
    this.host.forget(this.space)
  }

  private drop(): void {
    this.answerer.forgetVectors()
    this.ledger = this.newLedger()
    this.redated = []
    this.host.emit({ type: 'unloaded', space: this.space })
  }

  private newLedger(): RoomLedger {
    const ledger = new RoomLedger((error) => this.host.emit({ type: 'error', space: this.space, error }))
    ledger.mayElide = !!this.keeper.reader
    return ledger
  }

  private async run(): Promise<void> {
    const wasLoaded = this.isLoaded
    while (this.queue.length) await this.runBatch()
    this.running = undefined
    if (this.isLoaded && !wasLoaded) this.onLoaded()
  }

  private async runBatch(): Promise<void> {
    const { keeper, ledger, progress, queue } = this
    const before = ledger.cursor()
    const { removals } = ledger
    const batch = new Batch()
    try {
      if (!this.isLoaded) await this.load(batch)
      else if (queue.some((task) => task.upload)) {
        const written = await keeper.write(progress, (tail, reader) => this.admitAll(batch, tail, reader))
        if (written) {
          ;[batch.progress, batch.bytes] = written
          this.redated = []
        }
      } else {
        batch.tasks = queue.splice(0)
        this.catchUp(batch, await keeper.follow(progress))
      }
    } catch (cause) {
      if (this.isDeleted || isDeletedError(cause)) return this.abandon(batch)
      const told = before.isBehind ? ledger.vector(before.start) : undefined
      return this.recover(batch.tasks ?? this.queue.splice(0), cause, told, ledger.removals > removals)
    } finally {
      this.isAhead = false
    }
    if (this.isDeleted) return this.abandon(batch)
    if (batch.progress) return this.settle(batch, batch.progress, before.start)
    this.queue = [...(batch.tasks ?? []), ...this.queue]
    this.reset('restored')
  }

  private abandon({ tasks = [] }: Batch): void {
    this.end()
    for (const task of tasks) task.failed(deletedError())
  }

  /** Throws if its life is over, so that nothing of one life is ever read or written as part of another. */
  private checkLife({ life = 0 }: Tail): void {
    this.life ??= life
    if (this.isDeleted || isDeleted(life) || life > this.life) throw deletedError()
  }

  private isRestored({ epoch, seq }: Tail): boolean {
    return this.epoch !== undefined && (epoch !== this.epoch || seq < this.progress.seq)
  }

  /** A room that dozes stays so if nothing needs its ledger and nothing has changed. */
  private async load(batch: Batch): Promise<void> {
    const { host, keeper, space, told, progress } = this
    if (told && this.queue.every(({ isLight }) => isLight) && !this.isPinned) {
      batch.tasks = this.queue.splice(0)
      const tail = await keeper.follow(progress)
      this.checkLife(tail)
      if (this.isRestored(tail)) return
      batch.progress = progress
      if (tail.seq === progress.seq) return
      this.queue = [...batch.tasks, ...this.queue]
      batch.tasks = batch.progress = undefined
    }
    const tail = await keeper.follow(START)
    this.checkLife(tail)
    if (this.isRestored(tail)) return
    const ledger = this.newLedger()
    await ledger.open(tail.updates)
    if (this.isDeleted) return
    this.ledger = ledger
    this.redated = dateStoredMarkers(ledger, host.startedAt, host.clock.now())
    if (told && tail.seq > progress.seq) {
      const news = ledger.since(told)
      const kills = news.some(({ records }) => records.some((one) => isDeletion(one) || one.type === 'refusal'))
      batch.broadcast.add(news, [], kills ? ledger.deleted(told) : [])
      batch.followed = news.length
    }
    batch.progress = tail
    this.epoch = tail.epoch
    this.told = undefined
    this.usedAt = host.clock.now()
    host.emit({ type: 'loaded', space, ledger, bytes: tail.bytes })
  }

  private catchUp(batch: Batch, tail: Tail): void {
    this.checkLife(tail)
    if (this.isRestored(tail)) return
    this.isAhead = true
    batch.progress = tail
    if (!tail.updates.length) return
    const { commits } = batch.follow(this.ledger.merge(tail.updates.map(unseal)))
    // A node of an earlier release may share the store.
    if (commits.some(({ records }) => records.some(({ type }) => type === 'erase')))
      this.redated.push(...dateStoredMarkers(this.ledger, -Infinity, this.host.clock.now()))
  }

  /** Runs under the space's lock. */
  private *admitAll(batch: Batch, tail: Tail, reader: SpaceReader | undefined): Steps<Change | undefined> {
    this.catchUp(batch, tail)
    if (!batch.progress) return undefined
    const { host, ledger } = this
    const now = host.clock.now()
    const change = yield* batch.admit(takeBatch(this.queue), {
      ledger,
      reader,
      writer: host.writerOf(this.space, SERVER_ACTOR),
      schema: host.schemaOf(this.space),
      limits: host.limits,
      now,
      random: host.random,
      isHealing: tail.restoredAt !== undefined && now - tail.restoredAt < host.limits.healingMs,
      isRevoked: (lease) => host.leases.isRevokedHere(this.space, lease),
      storedBytes: tail.bytes,
      loadedBytes: ledger.held.length,
    })
    return change && { ...change, ledger, redated: this.redated }
  }

  private settle(batch: Batch, { seq, bytes: stored, entries }: Progress, start: number): void {
    const { host, space, ledger } = this
    const { broadcast, bytes, tasks = [] } = batch
    const { commits, removed } = broadcast
    const durationMs = performance.now() - batch.began
    this.progress = { seq, bytes: stored, entries }
    this.confirmedAt = host.clock.now()
    if (commits.length || tasks.some(({ isLight }) => !isLight)) this.usedAt = this.confirmedAt
    if (broadcast.dead.length) this.answerer.forgetVectors()
    if (commits.length) {
      for (const member of this.members) member.changed(broadcast)
      const admitted = batch.followed ? commits.slice(batch.followed) : commits
      host.emit({ type: 'changed', space, seq, ledger, start, commits, admitted, removed, bytes, durationMs })
    }
    ledger.shed()
    if (this.isLoaded) [this.tombstones, this.loadedBytes] = [ledger.tombstones, ledger.held.length]
    for (const task of tasks) {
      const outcome = batch.outcomes.get(task)
      if (outcome && 'refusals' in outcome) this.report(outcome, task.upload?.rights?.grant.actor)
      task.done(outcome)
    }
    for (const member of this.members) member.settled()
    // A quote goes with the record before it. Where another node has buried that, only the store can tell.
    if (broadcast.buried.some(([writer, clock, length]) => ledger.get(idOf(writer, clock + length))?.type === 'quote'))
      if (batch.tasks && !this.isPinned) this.doze()
  }

  private report({ refusals, leftOut }: Admitted, actor: string | undefined): void {
    const { host, space } = this
    for (const refusal of refusals) host.emit({ type: 'refused', space, actor, ...refusal })
    if (leftOut) host.emit({ type: 'left_out', space, actor, commits: leftOut })
  }

  private blame(cause: unknown): FactweaveError {
    let error = asError(cause, 'storage_failed', 'The store failed')
    if (error.code === 'deleted') this.end()
    if (error.code === 'malformed')
      error = new FactweaveError(
        'storage_failed',
        `The stored log of ${quote(this.space)} cannot be read. ${error.message}`,
      )
    this.host.emit({ type: 'error', space: this.space, error })
    return error
  }

  /** Drops a ledger that has gone beyond `told`. If the write did land, the next batch reads it. */
  private recover(tasks: Task[], cause: unknown, told: Vector | undefined, hasRemoved: boolean): void {
    const error = this.blame(cause)
    // What waits for a slow reader shares its records with the ledger, and some are now marked as gone.
    if (hasRemoved) this.reset('unavailable')
    else if (told) this.doze(told)
    this.isAhead = false
    for (const task of tasks) task.failed(error)
    for (const member of this.members) member.settled()
  }

  private reset(reason: ResetReason): void {
    this.unload()
    for (const member of [...this.members]) member.reset(reason)
  }
}
