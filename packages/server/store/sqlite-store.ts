import { join } from 'node:path'
import { asError, FactweaveError, type Unsubscribe } from '../../core/index.js'
import { logIndex } from '../indexing/log-index.js'
import type { Tables } from '../indexing/tables.js'
import { deletedError, isDeleted, mayRestore, withDeletions } from './marks.js'
import { SqliteDeletions } from './sqlite-deletions.js'
import { SqliteFile } from './sqlite-file.js'
import { sqliteServices } from './sqlite-services.js'
import { SqliteTables } from './sqlite-tables.js'
import type { Entry, Hint, Log, Revocation, SpaceLog, Store } from './store.js'
import { withIndex } from './store-index.js'

/** How long to wait for a lock that another process holds. The event loop runs meanwhile. */
const LOCK_WAIT_MS = 10_000
const LOCK_RETRY_MS = 2
/** How often to look for commits by other processes. */
const WATCH_MS = 50

interface Job {
  readonly writes: boolean
  /** Runs before any job of the transaction has decided, so that a damaged log spoils only the job that reads it. */
  readonly readAhead?: ((file: SqliteFile) => unknown) | undefined
  readonly usesIndex?: boolean
  run(file: SqliteFile): unknown
  resolve(result: unknown): void
  reject(error: unknown): void
}

/** The caller's own error, which spoils no other job of the transaction. */
class Declined {
  readonly error: unknown

  constructor(error: unknown) {
    this.error = error
  }
}

const isBusy = (error: unknown) => /^SQLITE_(BUSY|LOCKED)/.test(String((error as { code?: string })?.code))
const pause = (ms: number) => new Promise((resolve) => setTimeout(resolve, ms))

/** Runs all the jobs that gather in one turn of the event loop in one transaction, and so with one fsync. */
class SqliteStore implements Store {
  private file: SqliteFile | undefined
  private jobs: Job[] = []
  private running: Promise<void> | undefined
  private closing: Promise<void> | undefined
  private era: ReturnType<SqliteFile['era']> | undefined
  /** How often the present transaction has written to each space. */
  private readonly written = new Map<string, number>()
  /** A crash may have come between an erasure and the clearing, so a start assumes that one did. */
  private holdsErased = true
  private readonly watchers = new Set<(hint: Hint) => void>()
  private timer: NodeJS.Timeout | undefined
  private dataVersion: number | undefined
  private readonly path: string
  declare readonly deletions: SqliteDeletions

  constructor(path: string) {
    this.path = path
    // Its own, as `withIndex` needs, and not enumerable, as a method is not.
    for (const name of ['read', 'write'] as const)
      Object.defineProperty(this, name, { value: this[name].bind(this), writable: true, configurable: true })
    withIndex(this, logIndex(this.transact.bind(this), sqliteServices(this.submit.bind(this))))
    const deletions = new SqliteDeletions({
      path,
      submit: this.submit.bind(this),
      changed: (space) => this.noteWrite(space),
      emptyWal: () => !!this.file && !this.file.isInTransaction && this.file.emptyWal(),
    })
    withDeletions(this, deletions)
  }

  read(space: string, afterSeq: number): Promise<Log> {
    return this.submitOnLog(false, space, afterSeq, (log) => log)
  }

  write(space: string, afterSeq: number, decide: (log: Log) => Entry | undefined): Promise<void> {
    return this.submitOnLog(true, space, afterSeq, (log, file) => {
      if (isDeleted(log.life)) return new Declined(deletedError())
      let entry: Entry | undefined
      try {
        entry = decide(log)
      } catch (error) {
        return new Declined(error)
      }
      if (!entry) return undefined
      this.noteWrite(space)
      if (entry.compacts) file.deleteLog(space)
      file.insert(space, log.seq + 1, entry.update)
      if (entry.erases) this.holdsErased = true
      return undefined
    })
  }

  watch(listener: (hint: Hint) => void): Unsubscribe {
    // A server is starting. A crash may have come between a deletion and its sweep; if this fails, the next one does it.
    if (!this.watchers.size) this.deletions.sweep().catch(() => {})
    this.watchers.add(listener)
    return () => void this.watchers.delete(listener)
  }

  spaces(): Promise<string[]> {
    return this.submit(false, (file) => file.spaces())
  }

  async restore(spaces: AsyncIterable<SpaceLog> | Iterable<SpaceLog>): Promise<void> {
    await this.submit(false, () => {})
    // Its transaction spans many turns of the event loop, so it needs a connection of its own.
    const file = await this.patiently(() => new SqliteFile(this.path))
    try {
      await this.patiently(() => file.begin(true))
      file.beginEra()
      for await (const { space, seq, updates, life } of spaces) {
        if (!mayRestore({ life }, file.marks.lifeOf(space) ?? 0)) continue
        for (const [index, update] of updates.entries()) file.insert(space, seq - updates.length + index + 1, update)
      }
      file.commit()
      this.holdsErased = true
    } catch (cause) {
      file.rollback()
      throw this.failure(cause)
    } finally {
      file.close()
    }
  }

  revoke(revocation: Revocation): Promise<void> {
    return this.submit(true, (file) => file.revoke(revocation))
  }

  revocations(): Promise<readonly Revocation[]> {
    return this.submit(false, (file) => file.revocations())
  }

  close(): Promise<void> {
    this.closing ??= Promise.all([this.running, this.deletions.sweeping]).then(() => {
      clearInterval(this.timer)
      this.file?.close()
    })
    return this.closing
  }

  private noteWrite(space: string): void {
    this.written.set(space, (this.written.get(space) ?? 0) + 1)
  }

  private transact<Prepared, Result>(
    space: string,
    writes: boolean,
    prepare: (tables: Tables) => Promise<Prepared>,
    finish: (prepared: Prepared) => Result | Promise<Result>,
  ): Promise<Result> {
    let prepared: Prepared
    let seen: number | undefined
    const hooks = {
      changed: () => this.noteWrite(space),
      erases: () => {
        this.holdsErased = true
      },
    }
    const readAhead = async (file: SqliteFile) => {
      this.era ??= file.era()
      prepared = await prepare(new SqliteTables(file, space, this.era, hooks))
      seen = this.written.get(space)
    }
    const run = async (file: SqliteFile) => {
      if (writes && this.written.get(space) !== seen) await readAhead(file)
      return finish(prepared)
    }
    return this.submit(writes, run, readAhead, true)
  }

  private logOf(file: SqliteFile, space: string, afterSeq: number): Log {
    this.era ??= file.era()
    const { epoch, restoredAt } = this.era
    const seq = file.lastSeq(space)
    const life = file.marks.lifeOf(space)
    return { epoch, restoredAt, life, seq, updates: seq > afterSeq ? file.entries(space, afterSeq) : [] }
  }

  private submitOnLog<T>(
    writes: boolean,
    space: string,
    afterSeq: number,
    use: (log: Log, file: SqliteFile) => T | Declined,
  ): Promise<T> {
    let log: Log
    const read = (file: SqliteFile) => {
      log = this.logOf(file, space, afterSeq)
    }
    const run = (file: SqliteFile) => {
      if (this.written.has(space)) read(file)
      return use(log, file)
    }
    return this.submit(writes, run, read)
  }

  private submit<T>(
    writes: boolean,
    run: (file: SqliteFile) => T | Declined | Promise<T>,
    readAhead?: Job['readAhead'],
    usesIndex = false,
  ): Promise<T> {
    if (this.closing) return Promise.reject(new FactweaveError('closed', 'The store is closed.'))
    return new Promise((resolve, reject) => {
      this.jobs.push({ writes, run, readAhead, usesIndex, resolve: resolve as Job['resolve'], reject })
      this.running ??= this.drain()
    })
  }

  private async drain(): Promise<void> {
    for (let blockedAt: number | undefined; this.jobs.length; ) {
      await (blockedAt ? pause(LOCK_RETRY_MS) : new Promise(setImmediate))
      const jobs = this.jobs.splice(0)
      const blocked = await this.attempt(jobs)
      // Readers need no lock, so they do not wait with the writers.
      if (!blocked) blockedAt = undefined
      else {
        // The wait for this process's own sweep has no limit.
        if (!blockedAt || this.deletions.isRewriting) blockedAt = Date.now()
        const reads = jobs.filter((job) => !job.writes)
        const waiting =
          reads.length < jobs.length && !(await this.attempt(reads)) ? jobs.filter((job) => job.writes) : jobs
        if (Date.now() - blockedAt < LOCK_WAIT_MS) this.jobs = waiting.concat(this.jobs)
        else {
          for (const job of waiting) job.reject(this.failure(blocked))
          blockedAt = undefined
        }
      }
    }
    this.running = undefined
  }

  /** Settles the jobs or queues them again, unless the lock is taken: then it runs none, and returns that error. */
  private async attempt(jobs: readonly Job[]): Promise<unknown> {
    if (!jobs.length) return undefined
    const writes = jobs.some((job) => job.writes)
    const results: unknown[] = []
    let hasBegun = false
    let current: Job | undefined
    try {
      const file = this.connect()
      if (jobs.some((job) => job.usesIndex)) file.prepareIndex()
      file.begin(writes)
      hasBegun = true
      this.era = undefined
      this.written.clear()
      for (current of jobs) await current.readAhead?.(file)
      for (current of jobs) results.push(await current.run(file))
      current = undefined
      file.commit()
      this.clearErased(file)
      for (const [index, job] of jobs.entries()) {
        const result = results[index]
        if (result instanceof Declined) job.reject(result.error)
        else job.resolve(result)
      }
    } catch (cause) {
      this.rollback()
      if (isBusy(cause) && !(hasBegun && writes)) return cause
      // One space's failure must not be another's. Only a write that has decided cannot be run again.
      const isSpared = (job: Job, index: number) =>
        job !== current && (index >= results.length || (!job.writes && (writes || !!current)))
      for (const [index, job] of jobs.entries()) {
        if (hasBegun && isSpared(job, index)) this.jobs.push(job)
        else job.reject(this.failure(cause))
      }
    }
    return undefined
  }

  private rollback(): void {
    try {
      this.file?.rollback()
    } catch {
      this.file?.close()
      this.file = undefined
    }
  }

  private connect(): SqliteFile {
    this.file ??= new SqliteFile(this.path)
    this.dataVersion ??= this.file.dataVersion()
    this.timer ??= setInterval(() => this.look(), WATCH_MS).unref()
    return this.file
  }

  /** Deleted rows are zeroed in the file, but the write-ahead log keeps earlier copies of their pages. */
  private clearErased(file: SqliteFile): void {
    try {
      if (this.holdsErased && !this.deletions.isRewriting) this.holdsErased = !file.emptyWal()
    } catch {
      // The commit stands, and `look` tries again.
    }
  }

  private look(): void {
    const { file } = this
    if (!file || file.isInTransaction || this.deletions.isRewriting) return
    this.clearErased(file)
    try {
      const version = file.dataVersion()
      if (version === this.dataVersion) return
      this.dataVersion = version
    } catch {
      return
    }
    for (const watcher of this.watchers) watcher({ type: 'anything' })
  }

  private async patiently<T>(work: () => T): Promise<T> {
    for (const deadline = Date.now() + LOCK_WAIT_MS; ; await pause(LOCK_RETRY_MS)) {
      try {
        return work()
      } catch (cause) {
        if (!isBusy(cause) || Date.now() > deadline) throw this.failure(cause)
      }
    }
  }

  private failure(cause: unknown): FactweaveError {
    return asError(cause, 'storage_failed', `SQLite failed on ${this.path}`)
  }
}

/** A store in one SQLite file, which is made at first use. Processes on one machine may share it. */
export function sqliteStore(file: string): Store {
  return new SqliteStore(file)
}

/** Where a server keeps its SQLite file in a data folder. */
export function databaseIn(dataDir: string): string {
  return join(dataDir, 'factweave.db')
}
