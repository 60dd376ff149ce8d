import { fail, getOrAdd, hashText, type Storage, type StorageEvents, seal } from '../../core/index.js'
import { sealNote, unsealNote } from '../note-text.js'
import { unsealRows } from '../rows.js'
import { CallQueue, type Calls } from './call-queue.js'

type Parameter = string | number | Uint8Array

/** The part of expo-sqlite's `SQLiteDatabase` that is used. */
export interface SqliteDatabase {
  readonly databasePath?: string
  execAsync(sql: string): Promise<unknown>
  runAsync(sql: string, parameters: Parameter[]): Promise<{ lastInsertRowId: number }>
  getAllAsync(sql: string, parameters: Parameter[]): Promise<unknown[]>
}

export interface SqliteOptions {
  /** How long a call may take. Default: 30 s. */
  timeoutMs?: number | undefined
}

const FORMAT = 1
/** Deleted rows are overwritten with zeros. EXTRA also syncs the folder, which a commit needs without a WAL. */
const SETTINGS = 'PRAGMA busy_timeout = 5000; PRAGMA secure_delete = ON; PRAGMA synchronous = EXTRA;'
/** AUTOINCREMENT never reuses an id, so a handle's place in the log survives another's compaction. */
const TABLES = `
  CREATE TABLE factweave_updates (id INTEGER PRIMARY KEY AUTOINCREMENT, space TEXT NOT NULL, bytes BLOB NOT NULL);
  CREATE INDEX factweave_updates_by_space ON factweave_updates (space, id);
  CREATE TABLE factweave_notes (space TEXT NOT NULL, name TEXT NOT NULL, bytes BLOB NOT NULL, PRIMARY KEY (space, name));
  PRAGMA user_version = ${FORMAT};`

/** expo-sqlite gives each opener of one file the same connection, where transactions must not overlap. */
const queuesByFile = new Map<string | SqliteDatabase, CallQueue>()

/** Stores spaces in an expo-sqlite database, which must be factweave's alone. The app closes it. */
export function sqliteStorage(database: SqliteDatabase, { timeoutMs }: SqliteOptions = {}): Storage {
  if (typeof database?.execAsync !== 'function') {
    fail('invalid_argument', 'sqliteStorage needs an open database: pass `await openDatabaseAsync(name)`.')
  }
  const path = database.databasePath
  const file = path && !path.endsWith(':memory:') ? path : database
  const queue = getOrAdd(queuesByFile, file, () => new CallQueue('SQLite'))
  return {
    open: (space, events) => queue.share(callsOn(database, space, events), { name: space, space, events, timeoutMs }),
  }
}

function callsOn(database: SqliteDatabase, space: string, events: StorageEvents): Calls {
  // Native bindings cut text at a NUL, and merge lone surrogates.
  const key = hashText(space)
  let lastId = 0
  let configured = false
  /** Outlives a failed call, whose retry finds the note already changed. */
  let hasOldPages = false

  const select = <Row>(sql: string, ...parameters: Parameter[]) =>
    database.getAllAsync(sql, parameters) as Promise<Row[]>
  const run = (sql: string, ...parameters: Parameter[]) => database.runAsync(sql, parameters)

  async function transact<T>(work: () => Promise<T>): Promise<T> {
    if (!configured) await database.execAsync(SETTINGS)
    configured = true
    try {
      await database.execAsync('BEGIN IMMEDIATE')
      const format = (await select<{ user_version: number }>('PRAGMA user_version'))[0]?.user_version
      if (!format) await database.execAsync(TABLES)
      else if (format !== FORMAT) {
        fail('unsupported_version', `The database has format ${format}. Upgrade factweave, or give it its own file.`)
      }
      const result = await work()
      await database.execAsync('COMMIT')
      return result
    } catch (error) {
      // SQLite has rolled back already after some errors, such as a full disk.
      await database.execAsync('ROLLBACK').catch(() => {})
      throw error
    }
  }

  /** A write-ahead log keeps old pages until it is emptied. Without one, this does nothing. */
  async function dropOldPages(): Promise<void> {
    const [result] = await select<{ busy: number }>('PRAGMA wal_checkpoint(TRUNCATE)')
    if (result?.busy)
      throw new Error('another connection is reading, so deleted bytes are still in the write-ahead log')
    hasOldPages = false
  }

  async function unread(): Promise<{ updates: Uint8Array[]; newest: number }> {
    const rows = await select<{ id: number; bytes: Uint8Array }>(
      'SELECT id, bytes FROM factweave_updates WHERE space = ? AND id > ? ORDER BY id',
      key,
      lastId,
    )
    const sealed = rows.map(({ bytes }) => bytes)
    return { updates: unsealRows(sealed, space, events), newest: rows[rows.length - 1]?.id ?? lastId }
  }

  const insert = async (update: Uint8Array) =>
    (await run('INSERT INTO factweave_updates (space, bytes) VALUES (?, ?)', key, seal(update))).lastInsertRowId

  return {
    rewind: () => {
      lastId = 0
    },
    async read() {
      const { updates, newest } = await transact(unread)
      lastId = newest
      return updates
    },
    async append(update) {
      if ((await transact(() => insert(update))) === lastId + 1) lastId++
    },
    async compact(merge) {
      lastId = await transact(async () => {
        const merged = merge((await unread()).updates)
        await run('DELETE FROM factweave_updates WHERE space = ?', key)
        return insert(merged)
      })
      await dropOldPages()
    },
    async note(name, change) {
      const row = [key, hashText(name)]
      const result = await transact(async () => {
        const rows = await select<{ bytes: Uint8Array }>(
          'SELECT bytes FROM factweave_notes WHERE space = ? AND name = ?',
          ...row,
        )
        const stored = unsealNote(rows[0]?.bytes, space, events)
        const text = change(stored)
        if (text === stored) return text
        if (text === undefined) await run('DELETE FROM factweave_notes WHERE space = ? AND name = ?', ...row)
        else await run('REPLACE INTO factweave_notes VALUES (?, ?, ?)', ...row, sealNote(text))
        hasOldPages ||= rows.length > 0
        return text
      })
      if (hasOldPages) await dropOldPages()
      return result
    },
    async clear() {
      await transact(async () => {
        await run('DELETE FROM factweave_updates WHERE space = ?', key)
        await run('DELETE FROM factweave_notes WHERE space = ?', key)
      })
      // SQLite leaves copies of the rows that it has moved between pages, which no delete clears.
      await database.execAsync('VACUUM')
      await dropOldPages()
    },
  }
}
