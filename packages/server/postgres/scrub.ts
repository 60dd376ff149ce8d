import { setTimeout as sleep } from 'node:timers/promises'
import { fail } from '../../core/index.js'
import type { Query } from './database.js'
import { listMarks } from './deletions.js'
import { erasableTables, existing, NAME_COLUMNS } from './migrations.js'

const RETRY_MS = 50

/** Whatever may still read rows that were deleted before the transaction $1. A vacuum copies such rows. */
const HOLDERS = `SELECT 'process ' || pid AS name FROM pg_stat_activity
    WHERE pid <> pg_backend_pid() AND backend_type IS DISTINCT FROM 'autovacuum worker' AND (age(backend_xid) > age($1::xid)
      OR age(backend_xmin) > age($1::xid) AND (datname IS NULL OR datname = current_database()))
  UNION SELECT 'replication slot ' || slot_name FROM pg_replication_slots WHERE age(xmin) > age($1::xid)
  UNION SELECT 'prepared transaction ' || gid FROM pg_prepared_xacts WHERE age(transaction) > age($1::xid)`

const PRIMARY_KEY = `SELECT quote_ident(relname) AS name, pg_has_role(relowner, 'USAGE') AS "isOurs"
  FROM pg_index JOIN pg_class ON oid = indexrelid WHERE indrelid = $1::regclass AND indisprimary`

const STATISTICS = `SELECT pg_relation_filenode('pg_statistic') AS file, pg_has_role(datdba, 'USAGE') AS "isOurs"
  FROM pg_database WHERE datname = current_database()`

async function outwaitReaders(query: Query, timeoutMs: number): Promise<void> {
  const [now] = await query<{ id: string }>('SELECT pg_current_xact_id()::xid::text AS id')
  for (const deadline = Date.now() + timeoutMs; ; await sleep(RETRY_MS)) {
    const holders = await query<{ name: string }>(HOLDERS, [now?.id])
    if (!holders.length) return
    if (Date.now() < deadline) continue
    const names = holders.map(({ name }) => name).join(', ')
    fail('timeout', `Nothing was cleared, as older transactions can still read erased rows: ${names}. Try again later.`)
  }
}

/**
 * Every read and write queues behind a request for a table's lock, so that wait is bounded. The setting ends with the
 * transaction, as behind a pooler the connection is somebody else's next.
 */
const bounded = (query: Query, timeoutMs: number, statements: string) =>
  query(`BEGIN; SET LOCAL lock_timeout = ${timeoutMs}; ${statements}; COMMIT`)

/** CLUSTER copies a table as VACUUM FULL does, and can run in a transaction. */
async function rewrite(query: Query, table: string, timeoutMs: number): Promise<void> {
  const [key] = await query<{ name: string; isOurs: boolean }>(PRIMARY_KEY, [table])
  if (!key?.isOurs) fail('forbidden', `Nothing was cleared from ${table}. Connect as the role that owns the tables.`)
  await bounded(query, timeoutMs, `CLUSTER ${table} USING ${key.name}; ALTER TABLE ${table} SET WITHOUT CLUSTER`)
}

/** Only VACUUM lets a database's owner rewrite a catalog. It takes no bound, so it never waits for the lock. */
async function rewriteStatistics(query: Query, timeoutMs: number): Promise<void> {
  const state = async () => (await query<{ file: number; isOurs: boolean }>(STATISTICS))[0]
  const before = await state()
  for (const deadline = Date.now() + timeoutMs; before?.isOurs; await sleep(RETRY_MS)) {
    await query('VACUUM (FULL, SKIP_LOCKED) pg_statistic')
    if ((await state())?.file !== before.file) return
    if (Date.now() >= deadline)
      fail('timeout', "The planner's statistics are in use, and were not cleared. Try again later.")
  }
}

/** Moves the tables to new files, and so leaves behind every row that was deleted before the call. */
export async function scrub(query: Query, timeoutMs: number): Promise<void> {
  await outwaitReaders(query, timeoutMs)
  const named = await existing(query, Object.keys(NAME_COLUMNS))
  const tables = [...(await erasableTables(query)), ...named]
  for (const table of tables) await rewrite(query, table, timeoutMs)
  if (!(await listMarks(query)).marks.length) return
  // The planner keeps samples of a column. To set its type drops them, which ANALYZE does not where no row is left.
  for (const table of named)
    await bounded(query, timeoutMs, `ALTER TABLE ${table} ALTER ${NAME_COLUMNS[table]} TYPE text`)
  for (const table of tables) await bounded(query, timeoutMs, `ANALYZE ${table}`)
  await outwaitReaders(query, timeoutMs)
  await rewriteStatistics(query, timeoutMs)
}
