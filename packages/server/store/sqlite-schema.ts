import type Database from 'libsql'
import { fail, randomText } from '../../core/index.js'

/** "fwv1", so that another program's database is never taken for ours. */
const APPLICATION_ID = 0x66777631

/** A file's `user_version` counts those that it has had. Append only: never edit one that has shipped. */
const MIGRATIONS = [
  `CREATE TABLE era (epoch TEXT NOT NULL, restored_at INTEGER);
   CREATE TABLE log (space TEXT NOT NULL, seq INTEGER NOT NULL, padding BLOB NOT NULL, data BLOB NOT NULL);
   CREATE UNIQUE INDEX log_order ON log (space, seq);
   CREATE TABLE revocations (
     token_id TEXT NOT NULL, actor TEXT NOT NULL, space TEXT NOT NULL, at REAL NOT NULL,
     PRIMARY KEY (token_id, actor, space, at)
   ) WITHOUT ROWID;`,
]

/**
 * The index is made from the log, and is no part of the file's format, so the first release still opens the file. The
 * triggers empty a space's index when that release compacts its log, so what it erases is erased here too.
 */
const INDEX_SCHEMA = {
  index_spaces: 'TABLE index_spaces (id INTEGER PRIMARY KEY, space TEXT NOT NULL UNIQUE, seq INTEGER, state TEXT)',
  index_core: 'TABLE index_core (space TEXT, seq INTEGER, padding BLOB, data BLOB, UNIQUE (space, seq))',
  index_rows: 'TABLE index_rows (space INTEGER, key TEXT, value TEXT, PRIMARY KEY (space, key)) WITHOUT ROWID',
  index_words: `VIRTUAL TABLE index_words USING fts5(tokens, content = '', detail = none, columnsize = 0, tokenize = 'ascii');
    INSERT INTO index_words (index_words, rank) VALUES ('secure-delete', 1)`,
  // One space's tokens cannot be found without its messages, but they mean nothing once its salt has gone with its rows.
  words_deleted: `TRIGGER words_deleted AFTER DELETE ON index_spaces WHEN NOT EXISTS (SELECT 1 FROM index_spaces) BEGIN
    INSERT INTO index_words (index_words) VALUES ('delete-all'); END`,
  log_deleted: `TRIGGER log_deleted AFTER DELETE ON log BEGIN
    DELETE FROM index_spaces WHERE space = old.space AND seq = old.seq; END`,
  index_deleted: `TRIGGER index_deleted AFTER DELETE ON index_spaces BEGIN
    DELETE FROM index_core WHERE space = old.space; DELETE FROM index_rows WHERE space = old.id; END`,
}

/** The statements that make what the file lacks of the index. */
export function missingIndexSchema(db: Database.Database): string[] {
  const names = (db.prepare('SELECT name FROM sqlite_schema').raw().all([]) as string[][]).flat()
  return Object.entries(INDEX_SCHEMA).flatMap(([name, sql]) => (names.includes(name) ? [] : `CREATE ${sql}`))
}

const PAGE_BYTES = 1024
// From SQLite's file format: the least of a row that stays in its tree's page, and what an overflow page holds.
const LOCAL_BYTES = Math.floor(((PAGE_BYTES - 12) * 32) / 255) - 23
const OVERFLOW_BYTES = PAGE_BYTES - 4
/** A row keeps only that least if it fills its last overflow page to within 134 bytes. This aims at the middle. */
const SLACK_BYTES = 80

/**
 * When SQLite moves rows between the pages of a tree it leaves copies behind, which `secure_delete` never clears.
 * This much padding pushes all of an entry's data into overflow pages, which do not move, and are zeroed when freed.
 */
export function paddingFor(space: string, dataBytes: number): number {
  const used = (Buffer.byteLength(space) + dataBytes + SLACK_BYTES) % OVERFLOW_BYTES
  return LOCAL_BYTES + ((OVERFLOW_BYTES - used) % OVERFLOW_BYTES)
}

export function scalar<T>(db: Database.Database, sql: string): T {
  return (db.prepare(sql).raw().all([]) as T[][])[0]?.[0] as T
}

function versionOf(db: Database.Database): number {
  const version = scalar<number>(db, 'PRAGMA user_version')
  const isOurs = scalar(db, 'PRAGMA application_id') === APPLICATION_ID
  if (!isOurs && scalar(db, 'SELECT count(*) FROM sqlite_schema'))
    fail('storage_failed', 'The file is a database of another program. Give factweave a file of its own.')
  if (version > MIGRATIONS.length)
    fail('unsupported_version', `The database has format ${version}, from a later factweave. Upgrade to open it.`)
  return version
}

/** Sets a connection up, and brings the file to the current format in one transaction. */
export function prepareDatabase(db: Database.Database): void {
  db.exec('BEGIN')
  const version = versionOf(db)
  db.exec('COMMIT')
  db.exec(`PRAGMA page_size = ${PAGE_BYTES}; PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 4000;
    PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON`)
  if (version === MIGRATIONS.length) return
  db.exec('BEGIN IMMEDIATE')
  const from = versionOf(db)
  for (const migration of MIGRATIONS.slice(from)) db.exec(migration)
  if (!from) db.prepare('INSERT INTO era (epoch) VALUES (?)').run([randomText()])
  db.exec(`PRAGMA application_id = ${APPLICATION_ID}; PRAGMA user_version = ${MIGRATIONS.length}; COMMIT`)
}
