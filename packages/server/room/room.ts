import { type Ask, asError, type Cursor, type FactweaveError, Ledger, type SyncPoint } from '../../core/index.js'
import { type Admitted, admit, type Rejected, type Upload } from '../admission/admit.js'
import { dateStoredMarkers } from '../admission/dating.js'
import { SERVER_ACTOR } from '../auth/grant.js'
import type { Host } from '../host.js'
import type { Entry, Log } from '../store/store.js'
import { type Answer, answerAsk } from './archive.js'
import { Broadcast } from './broadcast.js'
import { dueForCompaction, entryFor, follow, type Progress, rolledBack, START } from './space-log.js'

/** One who follows a room. It is called only when the ledger holds just what is on disk. */
export interface Member {
  changed(broadcast: Broadcast): void
  /** Ends each batch, after its tasks. */
  settled(): void
  /** The ledger was thrown away. What the member was sent still holds, unless the store was restored. */
  reset(reason: 'restored' | 'unavailable'): void
}

/** Tasks end in order, each after the room has caught up with all that the store held when it was queued. */
export interface Task {
  readonly upload?: Upload
  /** Is not sent its own commits. */
  readonly sender?: Member
  done(outcome: Admitted | Rejected | undefined): void
  failed(error: FactweaveError): void
}

/** One exchange with the store. */
interface Batch {
  tasks: Task[] | undefined
  readonly outcomes: Map<Task, Admitted | Rejected>
  readonly broadcast: Broadcast
  progress: Progress
  /** How many of the broadcast's commits came from the store. */
  followed: number
  bytes: number
}

/** A space in memory. It goes to the store in batches, and each batch serves every task that has gathered. */
export class Room {
  readonly space: string
  readonly members = new Set<Member>()
  ledger: Ledger
  /** While set, the ledger may hold what is not on disk. Nobody may read it, nor encode its records. */
  isAhead = false
  /** When the store last confirmed `point`. */
  confirmedAt = 0
  private epoch: string | undefined
  private progress = START
  private queue: Task[] = []
  private running: Promise<void> | undefined
  private readonly host: Host

  constructor(space: string, host: Host) {
    this.space = space
    this.host = host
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

  enqueue(task: Task): void {
    this.queue.push(task)
    this.running ??= this.run()
  }

  /**
   * Answers in order with the room's tasks. It may give only the first part of the ranges, so ask again for the rest.
   * The records are the caller's own, as of that moment.
   */
  ask(ask: Ask): Promise<Answer> {
    return new Promise((resolve, failed) => this.enqueue({ done: () => resolve(answerAsk(this.ledger, ask)), failed }))
  }

  /** Catches up with what other processes wrote. */
  poll(): void {
    if (!this.queue.length) this.enqueue({ done() {}, failed() {} })
  }

  async idle(): Promise<void> {
    while (this.running) await this.running
  }

  unload(): void {
    if (this.epoch !== undefined) this.host.emit({ type: 'unloaded', space: this.space })
    this.epoch = undefined
    this.progress = START
    this.ledger = this.newLedger()
  }

  private newLedger(): Ledger {
    return new Ledger((error) => this.host.emit({ type: 'error', space: this.space, error }))
  }

  private async run(): Promise<void> {
    while (this.queue.length) await this.runBatch()
    this.running = undefined
  }

  private async runBatch(): Promise<void> {
    const { host, space, ledger } = this
    const before = ledger.cursor()
    const began = performance.now()
    const { progress } = this
    const batch: Batch = {
      tasks: undefined,
      outcomes: new Map(),
      broadcast: new Broadcast(),
      progress,
      followed: 0,
      bytes: 0,
    }
    let isRestored = false
    const catchUp = (log: Log) => {
      isRestored = log.epoch !== this.epoch || log.seq < progress.seq
      if (!isRestored) this.catchUp(batch, log)
      return !isRestored
    }
    try {
      if (this.epoch === undefined) return this.load(await host.store.read(space, 0))
      if (this.queue.some((task) => task.upload)) {
        await host.store.write(space, progress.seq, (log) => (catchUp(log) ? this.admitAll(batch, log) : undefined))
      } else {
        batch.tasks = this.queue.splice(0)
        catchUp(await host.store.read(space, progress.seq))
      }
    } catch (cause) {
      return this.recover(batch.tasks ?? this.queue.splice(0), cause, before)
    } finally {
      this.isAhead = false
    }
    if (isRestored) {
      this.queue = [...(batch.tasks ?? []), ...this.queue]
      this.reset('restored')
    } else this.settle(batch, before.start, performance.now() - began)
  }

  private load(log: Log): void {
    ;[, this.progress] = follow(this.ledger, START, log, this.space)
    if (dateStoredMarkers(this.ledger, this.host.startedAt, this.host.clock.now()))
      this.progress = dueForCompaction(this.progress)
    this.epoch = log.epoch
    this.announce()
  }

  private announce(): void {
    this.host.emit({ type: 'loaded', space: this.space, ledger: this.ledger, bytes: this.progress.bytes })
  }

  private catchUp(batch: Batch, log: Log): void {
    this.isAhead = true
    if (!log.updates.length) return
    const [applied, progress] = follow(this.ledger, batch.progress, log, this.space)
    batch.broadcast.add(applied.commits, applied.removed)
    batch.followed = applied.commits.length
    const now = this.host.clock.now()
    // A node of an earlier release may share the store.
    const hasMarker = applied.commits.some(({ records }) => records.some(({ type }) => type === 'erase'))
    batch.progress = hasMarker && dateStoredMarkers(this.ledger, -Infinity, now) ? dueForCompaction(progress) : progress
  }

  /** Runs under the space's lock. */
  private admitAll(batch: Batch, log: Log): Entry | undefined {
    const { host, ledger } = this
    const { broadcast } = batch
    const now = host.clock.now()
    const before = ledger.cursor()
    const removedBefore = broadcast.removed.length
    batch.tasks = this.queue.splice(0)
    const space = {
      ledger,
      writer: host.writerOf(this.space, SERVER_ACTOR),
      schema: host.schemaOf(this.space),
      limits: host.limits,
      now,
      random: host.random,
      isHealing: log.restoredAt !== undefined && now - log.restoredAt < host.limits.healingMs,
      storedBytes: batch.progress.bytes,
    }
    for (const task of batch.tasks) {
      if (!task.upload) continue
      const outcome = admit(space, task.upload)
      batch.outcomes.set(task, outcome)
      if ('reason' in outcome) continue
      broadcast.add(outcome.accepted, outcome.removed, task.sender)
      broadcast.add(outcome.issued, [])
      if (outcome.accepted.length) space.storedBytes += task.upload.update.length
    }
    if (!before.isBehind) return undefined
    const admitted = {
      commits: broadcast.commits.slice(batch.followed),
      removed: broadcast.removed.slice(removedBefore),
    }
    const [entry, progress] = entryFor(ledger, batch.progress, before.start, admitted)
    batch.progress = progress
    batch.bytes = entry.update.length
    return entry
  }

  private settle(batch: Batch, start: number, durationMs: number): void {
    const { host, space, ledger } = this
    const { broadcast, bytes } = batch
    const { commits, removed } = broadcast
    this.progress = batch.progress
    this.confirmedAt = host.clock.now()
    if (commits.length) {
      for (const member of this.members) member.changed(broadcast)
      const admitted = batch.followed ? commits.slice(batch.followed) : commits
      const { seq } = this.progress
      host.emit({ type: 'changed', space, seq, ledger, start, commits, admitted, removed, bytes, durationMs })
    }
    for (const task of batch.tasks ?? []) {
      const outcome = batch.outcomes.get(task)
      if (outcome && 'refusals' in outcome) this.report(outcome, task.upload?.rights?.grant.actor)
      task.done(outcome)
    }
    for (const member of this.members) member.settled()
  }

  private report({ refusals, leftOut }: Admitted, actor: string | undefined): void {
    const { host, space } = this
    for (const refusal of refusals) host.emit({ type: 'refused', space, actor, ...refusal })
    if (leftOut) host.emit({ type: 'left_out', space, actor, commits: leftOut })
  }

  /** Takes the ledger back to what is known to be on disk. If the write did land, the next batch reads it. */
  private recover(tasks: Task[], cause: unknown, before: Cursor): void {
    const { host, space } = this
    const error = asError(cause, 'storage_failed', 'The store failed')
    host.emit({ type: 'error', space, error })
    if (before.isRevised) this.reset('unavailable')
    else if (before.isBehind) {
      this.ledger = rolledBack(this.ledger, before.start)
      host.emit({ type: 'unloaded', space })
      this.announce()
    }
    this.isAhead = false
    for (const task of tasks) task.failed(error)
    for (const member of this.members) member.settled()
  }

  private reset(reason: 'restored' | 'unavailable'): void {
    this.unload()
    for (const member of [...this.members]) member.reset(reason)
  }
}
