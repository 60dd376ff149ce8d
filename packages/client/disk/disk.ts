import {
  type Applied,
  asError,
  type Commit,
  encodeChecked,
  FactweaveError,
  type Ledger,
  type Position,
  randomText,
  type SpaceStorage,
  type Storage,
  salvage,
  type Unsubscribe,
} from '../../core/index.js'
import { backOff, type Platform } from '../platform.js'
import type { Refusals } from '../refusals/refusals.js'
import type { Bookmark } from './bookmark.js'
import type { Recovery } from './recovery.js'

export const FROM_DISK = Symbol('disk')

/** A log is rewritten once its rows cost more than its contents: each row counts as this many bytes. */
const ROW_BYTES = 512
const SLACK_BYTES = 256 * 1024

/** A process that has nothing else to do stays for this many retries of what is unsaved. */
const RETRIES_BEFORE_EXIT = 2
/** The longest pause between retries, in which nothing is saved. A large space waits longer, as a retry rewrites it all. */
const RETRY_MS = 3000
const LARGE_SPACE = 10_000

export interface DiskOptions {
  storage: Storage
  space: string
  ledger: Ledger
  refusals: Refusals
  recovery: Recovery
  platform: Platform
  bookmark: Bookmark
  changed(): void
}

/** Keeps a ledger and a storage in step, one call at a time. What fails is tried again, in order. */
export class Disk {
  /** Unsaved commits, less writers' first records, which are no writes of the app's. */
  count = 0
  /** A new error for each pass that fails. Unset once one succeeds. */
  failure: FactweaveError | undefined
  /** Set when the storage reports a loss, until the log has been written afresh. */
  isDamaged = false
  private readonly options: DiskOptions
  private readonly storage: SpaceStorage
  private readonly firstUnsaved = new Map<number, number>()
  private readonly unsaved: Commit[] = []
  /** History that was fetched, and is yet to be saved. No receipt waits for it. */
  private readonly loaded: Commit[] = []
  /** Damaged rows that are yet to be searched. */
  private readonly remains: Uint8Array[] = []
  private tail: Promise<unknown> = Promise.resolve()
  private nextPass: Promise<void> | undefined
  private cancelRetry: Unsubscribe | undefined
  private failures = 0
  private isStale = true
  private isStopped = false
  /** The log holds records that have since been removed. */
  private needsPurge = false
  /** The log may lack records that an append would not bring. */
  private needsRewrite = false
  /** Damage may have cost an erasure or a prune, and left the tombstones that it made. */
  private mayLackDeletion = false
  private largestRow = 0
  private logBytes = 0

  constructor(options: DiskOptions) {
    this.options = options
    this.storage = options.storage.open(options.space, {
      changed: () => {
        this.isStale = true
        this.flush()
      },
      damaged: (error) => this.damaged(error),
      salvage: (bytes) => this.remains.push(bytes),
    })
  }

  applied({ commits, removed, revived, loaded, unloaded, start, origin }: Applied): void {
    if (origin !== FROM_DISK) {
      for (const commit of commits) this.unsaved.push(commit)
      for (const piece of loaded) this.loaded.push(piece)
      this.track(commits)
    }
    this.needsPurge ||= removed.some(({ arrival }) => origin === FROM_DISK || arrival < start)
    const { waiting, isErased } = this.options.ledger
    // Records that wait behind a gap are in the log too, though no erasure lists them as removed.
    if (waiting.length && commits.some(({ records }) => records.some(({ type }) => type === 'erase')))
      this.needsPurge ||= waiting.some(({ records }) => records.some(isErased))
    this.needsRewrite ||= revived.length + unloaded.length > 0 && origin !== FROM_DISK
    // Another tab has copied records that are whole here, so the log has lost the ones before them.
    if (origin === FROM_DISK && start) this.needsRewrite ||= commits.some((commit) => this.holdsOriginal(commit, start))
  }

  lacks({ writer, clock }: Position): boolean {
    const first = this.firstUnsaved.get(writer)
    return first !== undefined && first <= clock
  }

  /** Does whatever is due, unless a retry is already set. */
  flush(): void {
    const { refusals, bookmark, recovery } = this.options
    // A failing storage must not keep stranded writes from the server.
    if (this.failure && !this.isStopped) recovery.run()
    const isDue =
      this.unsaved.length ||
      this.loaded.length ||
      this.isStale ||
      refusals.isDirty ||
      bookmark.isDue ||
      this.isRewriteDue
    if (isDue && !this.failure && !this.isStopped) this.pass()
  }

  /** Brings both sides up to date now. Never rejects: see `failure`. */
  pass(read = false): Promise<void> {
    this.isStale ||= read
    this.nextPass ??= this.run(async () => {
      this.nextPass = undefined
      if (this.isStopped) return
      this.cancelRetry?.()
      try {
        await this.work()
        this.failure = undefined
        this.failures = 0
      } catch (cause) {
        if (this.isStopped) return
        this.needsRewrite ||= !this.isStale
        this.failure = asError(cause, 'storage_failed', 'The storage failed')
        this.retryLater()
        this.options.ledger.report(this.failure)
      }
      this.options.changed()
    })
    return this.nextPass
  }

  /** Gives a task the storage to itself. */
  run<T>(task: (storage: SpaceStorage) => Promise<T>): Promise<T> {
    const result = this.tail.then(() => task(this.storage))
    this.tail = result.catch(() => {})
    return result
  }

  /** No pass starts after this. */
  stop(): void {
    this.isStopped = true
    this.cancelRetry?.()
  }

  private get isRewriteDue(): boolean {
    const { refusals, recovery } = this.options
    const hasGrown = this.logBytes > 3 * this.largestRow + SLACK_BYTES
    return hasGrown || this.needsPurge || this.needsRewrite || refusals.revivedUnsaved.length > 0 || recovery.isDue
  }

  private holdsOriginal({ records }: Commit, start: number): boolean {
    const { ledger } = this.options
    return records.some(({ fields }) => fields.was?.some((id) => (ledger.get(id)?.arrival ?? start) < start))
  }

  private retryLater(): void {
    const { platform, ledger } = this.options
    const mayExit = !this.count || this.failures >= RETRIES_BEFORE_EXIT
    const pause = backOff(platform, this.failures++, ledger.cursor().start < LARGE_SPACE ? RETRY_MS : undefined)
    this.cancelRetry = platform.after(pause, () => this.pass(), mayExit)
  }

  private damaged(error: FactweaveError): void {
    this.isDamaged = this.needsRewrite = this.mayLackDeletion = true
    const warning =
      'An erasure that was not yet synced may be among what was lost: if what it took comes back, erase it again.'
    this.options.ledger.report(new FactweaveError(error.code, `${error.message} ${warning}`, { cause: error.cause }))
  }

  private async work(): Promise<void> {
    const { refusals } = this.options
    if (this.isStale) await this.read()
    await this.options.bookmark.noteLife(this.storage)
    let failure: unknown
    if (this.isRewriteDue) {
      // Appends may work where a rewrite has no room, and they matter more.
      failure = await this.rewrite().catch((cause) => cause)
    }
    while (refusals.isDirty) await refusals.save(this.storage)
    const count = this.unsaved.length
    if ((count || this.loaded.length) && !this.isStopped) {
      // If the append fails, the rewrite that follows brings what was loaded.
      const update = encodeChecked(this.unsaved.concat(this.loaded.splice(0)))
      await this.storage.append(update)
      this.grow(update)
      this.saved(count)
    }
    if (failure) throw failure
    if (!this.unsaved.length && !this.isStopped) await this.options.bookmark.write(this.storage)
  }

  private async read(): Promise<void> {
    this.isStale = false
    try {
      const done = await this.options.bookmark.read(this.storage)
      if (this.isStopped) return
      const rows = await this.storage.read()
      if (this.isStopped) return
      this.take(rows)
      done()
    } catch (error) {
      this.isStale = true
      throw error
    }
  }

  private take(rows: Uint8Array[]): void {
    const { ledger, recovery, refusals, platform } = this.options
    const waiting = ledger.behindGaps()
    const updates = rows.concat(this.remains.splice(0).map(salvage))
    const apply = (some: Uint8Array[]) => {
      const { start } = ledger.merge(some, FROM_DISK)
      // A row may hold a record that is a tombstone here. If another tab fetched it back, a rewrite must not
      // lose it again. If it is dead, the ledger removes it once more, and that has the row purged.
      if (start) for (const update of some) ledger.revive(update, FROM_DISK)
    }
    for (const update of updates) this.grow(update)
    try {
      apply(updates)
    } catch {
      for (const update of updates) {
        try {
          apply([update])
        } catch (cause) {
          this.damaged(asError(cause, 'storage_failed', 'A stored row was skipped'))
        }
      }
    }
    recovery.loaded(waiting, this.isDamaged)
    if (this.mayLackDeletion && ledger.deleted(ledger.vector()).length)
      refusals.reviveFor(`damage ${randomText(platform.random)}`)
    this.mayLackDeletion = false
  }

  private async rewrite(): Promise<void> {
    const { ledger, refusals, recovery } = this.options
    for (let isPostponed = true; isPostponed && !this.isStopped; ) {
      while (refusals.isDirty) await refusals.save(this.storage)
      isPostponed = false
      const isPurge = this.needsPurge
      let done = () => {}
      try {
        await this.storage.compact(
          (unread) => {
            if (ledger.isForgotten) throw new Error('The memory was cleared.')
            this.take(unread)
            recovery.run()
            isPostponed = refusals.isDirty
            if (isPostponed) throw new Error('A refusal must be noted first.')
            const whole = ledger.encodeAll(encodeChecked)
            const [count, revived] = [this.unsaved.length, refusals.revivedUnsaved.length]
            // Damage that was set aside may hold what these updates have just erased, so that takes a second round.
            this.needsPurge &&= !isPurge
            this.needsRewrite = false
            this.loaded.length = 0
            done = () => {
              this.isDamaged = false
              this.logBytes = this.largestRow = whole.length
              refusals.revivalsSaved(revived)
              this.saved(count)
            }
            return whole
          },
          { keepDamaged: !isPurge },
        )
        done()
        isPostponed = this.needsPurge
      } catch (error) {
        this.needsRewrite = true
        this.needsPurge ||= isPurge
        if (!isPostponed) throw error
      }
    }
  }

  private grow({ length }: Uint8Array): void {
    this.logBytes += length + ROW_BYTES
    this.largestRow = Math.max(this.largestRow, length)
  }

  private saved(count: number): void {
    this.unsaved.splice(0, count)
    this.firstUnsaved.clear()
    this.count = 0
    this.track(this.unsaved)
    this.options.changed()
  }

  private track(commits: readonly Commit[]): void {
    for (const { writer, clock } of commits) {
      if (!this.firstUnsaved.has(writer)) this.firstUnsaved.set(writer, clock)
      if (clock) this.count++
    }
  }
}
