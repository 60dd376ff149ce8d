import { createRequire } from 'node:module'
import { setTimeout as sleep } from 'node:timers/promises'
import { asError, fail } from '../../core/index.js'
import { removeWords } from '../indexing/remove-words.js'
import { isDeleted, markForDeleting, markForReopening } from './marks.js'
import type { SqliteFile } from './sqlite-file.js'
import { SqliteTables } from './sqlite-tables.js'
import type { Deletions, Marks, Standing } from './store.js'

/** How long a sweep waits for other connections. */
const WAIT_MS = 10_000
const RETRY_MS = 20

/** libsql's asynchronous connection, which works on a thread of its own. */
type ThreadedDriver = new (path: string) => { exec(sql: string): Promise<unknown>; close(): void }

interface Surroundings {
  readonly path: string
  submit<T>(writes: boolean, run: (file: SqliteFile) => T | Promise<T>): Promise<T>
  /** Is told, inside the transaction, that the space has changed. */
  changed(space: string): void
  /** False if another connection is in the way. */
  emptyWal(): boolean
}

/**
 * A space's name is a key in several B-trees, which leave stray copies of their rows that no delete clears. So a
 * deletion ends with a sweep, which rewrites the file.
 */
export class SqliteDeletions implements Deletions {
  /** While set, this process holds the file's write lock. */
  isRewriting = false
  /** Settles when no sweep is under way. */
  sweeping: Promise<unknown> = Promise.resolve()
  private nextSweep: Promise<void> | undefined
  private readonly store: Surroundings

  constructor(store: Surroundings) {
    this.store = store
  }

  async find(space: string): Promise<Standing> {
    const standing = await this.store.submit(false, ({ marks }) => marks.standing(space))
    return standing.salts.length ? standing : this.store.submit(true, ({ marks }) => marks.prepare().standing(space))
  }

  async delete(space: string, at: number, marked?: () => void): Promise<void> {
    await this.store.submit(true, async (file) => {
      const { marks } = file
      const standing = marks.prepare().standing(space)
      marks.keep(markForDeleting(space, standing, at))
      if (file.hasTable('index_spaces'))
        await removeWords(new SqliteTables(file, space, file.era(), { changed() {}, erases() {} }))
      // A caller that tries again only waits for the sweep that is owed, and starts no other.
      if (file.deleteSpace(space) || !isDeleted(standing.life)) marks.oweSweep()
      this.store.changed(space)
    })
    marked?.()
    await this.sweep()
  }

  reopen(space: string): Promise<boolean> {
    return this.store.submit(true, ({ marks }) => {
      const mark = markForReopening(space, marks.standing(space))
      if (mark) marks.keep(mark)
      if (mark) this.store.changed(space)
      return !!mark
    })
  }

  list(): Promise<Marks> {
    return this.store.submit(false, ({ marks }) => marks.list())
  }

  add(added: Marks): Promise<void> {
    return this.store.submit(true, ({ marks }) => marks.add(added))
  }

  /** Rewrites the file if a deletion is owed that. Deletions that gather during one sweep share the next. */
  sweep(): Promise<void> {
    this.nextSweep ??= this.sweeping.then(async () => {
      this.nextSweep = undefined
      const owed = await this.store.submit(false, ({ marks }) => marks.lastUnswept())
      if (!owed) return
      await this.rewrite().catch((cause) => {
        const what = 'The space is deleted, but the file may still hold its name. Delete it again to finish'
        throw asError(new Error(cause.message, { cause }), 'storage_failed', what)
      })
      await this.store.submit(true, ({ marks }) => marks.swept(owed))
    })
    this.sweeping = this.nextSweep.catch(() => {})
    return this.nextSweep
  }

  private async rewrite(): Promise<void> {
    const Driver: ThreadedDriver = createRequire(import.meta.url)('libsql/promise')
    const connection = new Driver(this.store.path)
    this.isRewriting = true
    try {
      await connection.exec(`PRAGMA busy_timeout = ${WAIT_MS}; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;
        PRAGMA secure_delete = ON; PRAGMA temp_store = FILE; VACUUM; PRAGMA wal_checkpoint(TRUNCATE)`)
    } finally {
      this.isRewriting = false
      connection.close()
    }
    // That connection cannot say whether its checkpoint was held up.
    for (const deadline = Date.now() + WAIT_MS; !this.store.emptyWal(); await sleep(RETRY_MS))
      if (Date.now() > deadline) fail('storage_failed', 'Another connection has been reading it for too long.')
  }
}
