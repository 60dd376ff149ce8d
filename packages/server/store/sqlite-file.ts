import { closeSync, existsSync, mkdirSync, openSync } from 'node:fs'
import { createRequire } from 'node:module'
import { dirname } from 'node:path'
import type Database from 'libsql'
import { getOrAdd, randomText } from '../../core/index.js'
import { markForRevoking } from './marks.js'
import { SqliteMarks } from './sqlite-marks.js'
import { missingIndexSchema, paddingFor, prepareDatabase, scalar } from './sqlite-schema.js'
import type { Log, Revocation } from './store.js'

type Era = Pick<Log, 'epoch' | 'restoredAt'>

/** Which row of the table holds an entry. */
export interface Place {
  readonly space: string
  readonly seq: number
  readonly row: number
}

/** The driver is loaded here, so that a server on another store never loads the native module. */
export function connectTo(path: string): Database.Database {
  const Driver: typeof Database = createRequire(import.meta.url)('libsql')
  return new Driver(path)
}

/** One connection to the file. Every call is synchronous, and throws at once if another process holds the lock. */
export class SqliteFile {
  readonly marks = new SqliteMarks(this)
  private readonly db: Database.Database
  private readonly statements = new Map<string, Database.Statement<unknown[]>>()
  private hasIndex = false
  private readonly tables = new Set<string>()
  private revoked: { digest: string; list: readonly Revocation[] } | undefined

  constructor(path: string) {
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 })
    // Never open a file that exists: closing it would drop this process's SQLite locks on it.
    if (!existsSync(path)) closeSync(openSync(path, 'a', 0o600))
    this.db = connectTo(path)
    try {
      prepareDatabase(this.db)
    } catch (error) {
      this.rollback()
      this.db.close()
      throw error
    }
  }

  /** Changes whenever another connection commits. */
  dataVersion(): number {
    return this.row<[number]>('PRAGMA data_version')[0]
  }

  /** Makes the index's tables if the file has none. Call it outside a transaction. */
  prepareIndex(): void {
    if (!this.hasIndex && missingIndexSchema(this.db).length) {
      this.begin(true)
      for (const sql of missingIndexSchema(this.db)) this.db.exec(sql)
      this.commit()
    }
    this.hasIndex = true
  }

  /** For the tables that are made at first use. */
  hasTable(name: string): boolean {
    if (!this.tables.has(name) && this.rows('SELECT 1 FROM sqlite_schema WHERE name = ?', name).length)
      this.tables.add(name)
    return this.tables.has(name)
  }

  get isInTransaction(): boolean {
    return this.db.inTransaction
  }

  begin(writes: boolean): void {
    this.db.exec(writes ? 'BEGIN IMMEDIATE' : 'BEGIN')
  }

  commit(): void {
    this.db.exec('COMMIT')
  }

  rollback(): void {
    this.revoked = undefined
    this.tables.clear()
    if (this.db.inTransaction) this.db.exec('ROLLBACK')
  }

  era(): Era {
    const [epoch, restoredAt] = this.row<[string, number | null]>('SELECT epoch, restored_at FROM era')
    return { epoch, restoredAt: restoredAt ?? undefined }
  }

  lastSeq(space: string): number {
    return this.row<[number | null]>('SELECT max(seq) FROM log WHERE space = ?', space)[0] ?? 0
  }

  entries(space: string, afterSeq: number): Uint8Array[] {
    const sql = 'SELECT data FROM log WHERE space = ? AND seq > ? ORDER BY seq'
    return this.rows<[Uint8Array]>(sql, space, afterSeq).map(([data]) => data)
  }

  insert(space: string, seq: number, update: Uint8Array): void {
    this.run('INSERT INTO log VALUES (?, ?, zeroblob(?), ?)', space, seq, paddingFor(space, update.length), update)
  }

  deleteLog(space: string): void {
    this.run('DELETE FROM log WHERE space = ?', space)
  }

  /** Every row that names it. Its index goes with its log. False if there was none. */
  deleteSpace(space: string): boolean {
    const changes = () => this.row<[number]>('SELECT total_changes()')[0]
    const before = changes()
    this.deleteLog(space)
    this.run('DELETE FROM revocations WHERE space = ?', JSON.stringify(space))
    if (this.hasTable('feed_spaces'))
      this.run('DELETE FROM feed_spaces WHERE feed IN (SELECT name FROM feeds) AND space = ?', space)
    return changes() > before
  }

  spaces(): string[] {
    return this.rows<[string]>('SELECT DISTINCT space FROM log').map(([space]) => space)
  }

  /** Every entry's place, read from the one without touching the other. */
  places(from: 'index' | 'table'): Place[] {
    return this.placesWhere(from === 'index' ? 'INDEXED BY log_order ORDER BY space, seq' : 'NOT INDEXED')
  }

  /** The first place at or after a row, if there is one. */
  placeFrom(row: number): Place[] {
    return this.placesWhere('WHERE rowid >= ? ORDER BY rowid LIMIT 1', row)
  }

  entryAt(row: number): Uint8Array | undefined {
    return this.rows<[Uint8Array]>('SELECT data FROM log WHERE rowid = ?', row)[0]?.[0]
  }

  beginEra(): void {
    this.run('DELETE FROM log')
    this.run('UPDATE era SET epoch = ?, restored_at = ?', randomText(), Date.now())
  }

  /** The names are stored as JSON, which keeps any string whole. */
  revoke({ tokenId, actor, space, at }: Revocation): void {
    const mark = space === undefined ? undefined : markForRevoking(space, this.marks.standing(space), at)
    const names = [tokenId, actor, space].map((name) => JSON.stringify(name ?? null))
    if (mark) this.marks.keep(mark)
    else this.run('INSERT OR IGNORE INTO revocations VALUES (?, ?, ?, ?)', ...names, at)
  }

  /** Their number and their times tell whether to read them again. */
  revocations(): readonly Revocation[] {
    const digest = this.row<number[]>('SELECT count(*), total(at % 1000000007) FROM revocations').join()
    if (digest === this.revoked?.digest) return this.revoked.list
    const name = (json: string): string | undefined => JSON.parse(json) ?? undefined
    const list = this.rows<[string, string, string, number]>('SELECT token_id, actor, space, at FROM revocations').map(
      ([tokenId, actor, space, at]) => ({ tokenId: name(tokenId), actor: name(actor), space: name(space), at }),
    )
    this.revoked = { digest, list }
    return list
  }

  /** Moves the write-ahead log into the file and empties it. False if another connection is in the way. */
  emptyWal(): boolean {
    return scalar(this.db, 'PRAGMA wal_checkpoint(TRUNCATE)') === 0
  }

  close(): void {
    try {
      // libsql holds the file open until its statements are collected. This leaves one whole file, and no lock on it.
      this.emptyWal()
      this.db.exec('PRAGMA journal_mode = DELETE')
    } catch {
      // Another connection has the file, and the last to close does this.
    }
    this.statements.clear()
    this.db.close()
  }

  private placesWhere(clause: string, ...parameters: unknown[]): Place[] {
    const rows = this.rows<[string, number, number]>(`SELECT space, seq, rowid FROM log ${clause}`, ...parameters)
    return rows.map(([space, seq, row]) => ({ space, seq, row }))
  }

  private statement(sql: string): Database.Statement<unknown[]> {
    return getOrAdd(this.statements, sql, () => {
      const statement = this.db.prepare(sql)
      return statement.reader ? statement.raw() : statement
    })
  }

  // Parameters always go in an array: libsql aborts the process on a lone buffer.
  run(sql: string, ...parameters: unknown[]): void {
    this.statement(sql).run(parameters)
  }

  row<Row>(sql: string, ...parameters: unknown[]): Row {
    return this.statement(sql).get(parameters) as Row
  }

  rows<Row>(sql: string, ...parameters: unknown[]): Row[] {
    return this.statement(sql).all(parameters) as Row[]
  }
}
