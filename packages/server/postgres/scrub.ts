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
 * Moves the tables to new files, and so leaves behind every row that was deleted before the call.
 * It changes a setting of the connection, which must not be used again.
 */
export async function scrub(query: Query, timeoutMs: number): Promise<void> {
  await outwaitReaders(query, timeoutMs)
  // Every read and write queues behind a request for this lock.
  await query(`SELECT set_config('lock_timeout', $1, false)`, [String(timeoutMs)])
  const named = await existing(query, Object.keys(NAME_COLUMNS))
  const tables = [...(await erasableTables(query)), ...named]
  for (const table of tables) {
    const file = async () => (await query<{ id: number }>('SELECT pg_relation_filenode($1) AS id', [table]))[0]?.id
    const before = await file()
    await query(`VACUUM FULL ${table}`)
    // For a role that may not vacuum the table, PostgreSQL only warns.
    if ((await file()) === before)
      fail('forbidden', `Nothing was cleared from ${table}. Connect as the role that owns the tables.`)
  }
  if (!(await listMarks(query)).marks.length) return
  // The planner keeps samples of a column. To set its type drops them, which ANALYZE does not where no row is left.
  for (const table of named) await query(`ALTER TABLE ${table} ALTER ${NAME_COLUMNS[table]} TYPE text`)
  await query(`ANALYZE ${tables.join(', ')}`)
  await outwaitReaders(query, timeoutMs)
  // It only warns unless the role owns the database.
  await query('VACUUM FULL pg_statistic')
}
