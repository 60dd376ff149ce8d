import { fail, LONGEST_TIMER_MS, randomText } from '../../core/index.js'
import { logIndex } from '../indexing/log-index.js'
import { deletedError, deletionHint, isDeleted, livesIn, mayRestore, withDeletions } from '../store/marks.js'
import type { Revocation, Store } from '../store/store.js'
import { withIndex } from '../store/store-index.js'
import { PostgresChannel } from './channel.js'
import { Database, type PostgresPool, type Query } from './database.js'
import { hasMarks, listMarks, postgresDeletions, revokeByMark } from './deletions.js'
import { Hints } from './hints.js'
import { PostgresTables } from './index-tables.js'
import { appendLog, BEGIN, idFor, lockSpace, readLog, toText } from './log-tables.js'
import { erasableTables, migrate, prepareIndex } from './migrations.js'
import { scrub } from './scrub.js'
import { postgresServices } from './services.js'

export interface PostgresOptions {
  /** How often to look for other nodes' writes, in case a notification was lost. Default 1,000. */
  pollMs?: number | undefined
  /** Whether to hold one connection for LISTEN. Turn it off behind a pooler in transaction mode. Default true. */
  listen?: boolean | undefined
  /** Whether to make the tables where there are none. If false, every call there rejects with `not_found`. Default true. */
  create?: boolean | undefined
}

export interface PostgresStore extends Store {
  /**
   * Rewrites the tables, so that their files hold nothing that was erased or deleted before the call. Reads and writes
   * wait meanwhile. `timeoutMs`, 10,000 by default, bounds the waits for older transactions and for the table's lock.
   */
  scrub(options?: { timeoutMs?: number | undefined }): Promise<void>
}

/** Erasures within this time share one VACUUM. */
const VACUUM_DELAY_MS = 10_000
/** For statements whose time grows with the whole store. */
const LONG_TIMEOUT_MS = 3_600_000
const BEGIN_READING = 'BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY'
/** Changes with the set of revocations, and spares a node from fetching them all every few seconds. */
const REVOCATIONS_DIGEST = `SELECT count(*) || ':' || coalesce(sum(hashtext(revocation)), 0) AS digest FROM factweave_revocations`

/** A store in PostgreSQL 13 or later, which any number of nodes may share. An app's own pool is left open. */
export function postgresStore(urlOrPool: string | PostgresPool, options: PostgresOptions = {}): PostgresStore {
  const { pollMs = 1000, listen = true, create = true } = options
  if (!(pollMs >= 1 && pollMs <= LONGEST_TIMER_MS))
    fail('invalid_argument', `pollMs is ${pollMs}; give 1 or more milliseconds.`)
  const database = new Database(urlOrPool)
  const running = new Set<Promise<unknown>>()
  let closing: Promise<void> | undefined
  let vacuumTimer: NodeJS.Timeout | undefined
  let isMarked = false
  let known: { digest: string | undefined; revocations: Revocation[] } | undefined

  /** Runs at the first call, and again only after a failure. */
  function once(work: (query: Query) => Promise<void>): () => Promise<void> {
    let done: Promise<void> | undefined
    return () =>
      (done ??= database.use(work, LONG_TIMEOUT_MS).catch((error) => {
        done = undefined
        throw error
      }))
  }

  const migrated = once((query) => migrate(query, create))
  const indexed = once(prepareIndex)
  const hints = new Hints(database, { pollMs, listen: listen && database.canSpareOne, migrated })
  const channel = new PostgresChannel(hints)

  async function run<T>(work: () => Promise<T>): Promise<T> {
    if (closing) fail('closed', 'The store is closed.')
    const result = migrated().then(work)
    running.add(result)
    return result.finally(() => running.delete(result))
  }

  const use = <T>(work: (query: Query) => Promise<T>, timeoutMs?: number) => run(() => database.use(work, timeoutMs))

  /** Deleted rows stay readable in the table's files until a vacuum. If this one fails, autovacuum follows. */
  function vacuum(): Promise<unknown> {
    clearTimeout(vacuumTimer)
    vacuumTimer = undefined
    const work = async (query: Query) => query(`VACUUM (SKIP_LOCKED) ${(await erasableTables(query)).join(', ')}`)
    return use(work, LONG_TIMEOUT_MS).catch(() => {})
  }

  function vacuumSoon(): void {
    vacuumTimer ??= setTimeout(vacuum, VACUUM_DELAY_MS).unref()
  }

  /** A database that only the first release has served has no table of marks, and can be read without making one. */
  async function logOf(query: Query, space: string, afterSeq: number, before?: string) {
    isMarked ||= await hasMarks(query)
    return readLog(query, space, afterSeq, isMarked, before)
  }

  const deletions = postgresDeletions({
    use: (needsTables, work) =>
      run(async () => {
        if (needsTables) await indexed()
        return database.use(work)
      }),
    deleted(space) {
      hints.send(deletionHint(space))
      vacuumSoon()
    },
  })

  const index = logIndex(
    (space, writes, prepare, finish) =>
      run(async () => {
        await indexed()
        return database.use(async (query) => {
          const tables = await PostgresTables.open(query, space, writes ? lockSpace(space) : BEGIN_READING)
          const result = await finish(await prepare(tables))
          const { savedAt: seq = 0, head, hasErased } = tables
          await query(seq ? 'COMMIT' : 'ROLLBACK')
          if (seq > head.seq) hints.send({ type: 'space', space, seq })
          if (hasErased) vacuumSoon()
          return result
        })
      }),
    postgresServices(use),
  )

  const store: PostgresStore = {
    read: (space, afterSeq) => use((query) => logOf(query, space, afterSeq)),

    write: (space, afterSeq, decide) =>
      use(async (query) => {
        const log = await logOf(query, space, afterSeq, lockSpace(space))
        if (isDeleted(log.life)) throw deletedError()
        const entry = decide(log)
        if (!entry) return void (await query('ROLLBACK'))
        if (entry.compacts) await query(`DELETE FROM factweave_entries WHERE space = ${idFor(space)}`)
        await appendLog(query, space, log.seq + 1, [entry.update])
        await query('COMMIT')
        hints.send({ type: 'space', space, seq: log.seq + 1 })
        if (entry.erases) vacuumSoon()
      }),

    watch: (listener) => hints.watch(listener),

    channel,

    async spaces() {
      const rows = await use((query) => query<{ name: string }>('SELECT name FROM factweave_spaces'))
      return rows.map(({ name }) => JSON.parse(name))
    },

    restore: (spaces) =>
      use(async (query) => {
        // This lock waits for writers and stops new ones. Readers see the old spaces until the commit.
        await query(`${BEGIN}; LOCK factweave_spaces IN EXCLUSIVE MODE;
          DELETE FROM factweave_entries; DELETE FROM factweave_spaces`)
        const lifeOf = livesIn(await listMarks(query))
        for await (const log of spaces)
          if (mayRestore(log, lifeOf(log.space))) await appendLog(query, log.space, log.seq, log.updates)
        await query('UPDATE factweave_store SET epoch = $1, restored_at = $2', [randomText(), Date.now()])
        await query('COMMIT')
        hints.send({ type: 'anything' })
      }, LONG_TIMEOUT_MS),

    revoke: ({ tokenId, actor, space, at }) =>
      use(async (query) => {
        const revocation = { tokenId, actor, space, at }
        await query(BEGIN)
        if (!(await revokeByMark(query, revocation)))
          await query(`INSERT INTO factweave_revocations VALUES (${idFor(revocation)}, $1) ON CONFLICT DO NOTHING`, [
            toText(revocation),
          ])
        await query('COMMIT')
        hints.send({ type: 'revocations' })
      }),

    revocations: () =>
      use(async (query) => {
        const digest = (await query<{ digest: string }>(REVOCATIONS_DIGEST))[0]?.digest
        if (!known || known.digest !== digest) {
          const rows = await query<{ revocation: string }>('SELECT revocation FROM factweave_revocations')
          known = { digest, revocations: rows.map(({ revocation }) => JSON.parse(revocation)) }
        }
        return known.revocations
      }),

    scrub: ({ timeoutMs = 10_000 } = {}) =>
      run(async () => {
        if (!(Number.isInteger(timeoutMs) && timeoutMs >= 1 && timeoutMs <= LONGEST_TIMER_MS))
          fail('invalid_argument', `timeoutMs is ${timeoutMs}; give a whole number of milliseconds, 1 or more.`)
        await database.use((query) => scrub(query, timeoutMs), LONG_TIMEOUT_MS)
      }),

    close() {
      if (vacuumTimer) vacuum()
      closing ??= Promise.allSettled(running)
        .then(() => channel.close())
        .then(() => hints.close())
        .then(() => database.end())
      return closing
    },
  }
  return withDeletions(withIndex(store, index), deletions)
}
