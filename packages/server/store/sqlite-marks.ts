import { newSalt, standingOf } from './marks.js'
import type { Mark, Marks, Standing } from './store.js'

/** Each is made when it gets its first row, and is no part of the file's format, so the first release still opens the file. */
const SALTS = 'CREATE TABLE IF NOT EXISTS salts (salt TEXT PRIMARY KEY) WITHOUT ROWID'
const MARKS = [
  'CREATE TABLE IF NOT EXISTS marks (hash TEXT PRIMARY KEY, life INTEGER NOT NULL, at REAL NOT NULL) WITHOUT ROWID',
  // A row for each deletion after which the file has yet to be rewritten.
  'CREATE TABLE IF NOT EXISTS unswept (id INTEGER PRIMARY KEY AUTOINCREMENT)',
]

/** Starts each hash, so that a file which has lost its list of tables still shows whether it had any. */
export const MARK_PREFIX = 'factweave-mark:'

const KEEP = `INSERT INTO marks VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET life = excluded.life, at = excluded.at
  WHERE (excluded.life, excluded.at) > (life, at)`

interface File {
  hasTable(name: string): boolean
  run(sql: string, ...parameters: unknown[]): void
  rows<Row>(sql: string, ...parameters: unknown[]): Row[]
}

/** The marks of deleted spaces in one file. Call it inside a transaction. */
export class SqliteMarks {
  private readonly file: File

  constructor(file: File) {
    this.file = file
  }

  get hasAny(): boolean {
    return this.file.hasTable('marks')
  }

  /** It has no salt until `prepare` has been called. */
  standing(space: string): Standing {
    return standingOf(space, this.salts(), (hash) => {
      if (!this.hasAny) return undefined
      const [row] = this.file.rows<[number, number]>('SELECT life, at FROM marks WHERE hash = ?', MARK_PREFIX + hash)
      return row && { life: row[0], at: row[1] }
    })
  }

  lifeOf(space: string): number | undefined {
    return (this.hasAny && this.standing(space).life) || undefined
  }

  list(): Marks {
    const salts = this.salts()
    const rows = this.hasAny ? this.file.rows<[string, number, number]>('SELECT hash, life, at FROM marks') : []
    return { salts, marks: rows.map(([hash, life, at]) => ({ hash: hash.slice(MARK_PREFIX.length), life, at })) }
  }

  prepare(): this {
    if (!this.salts().length) this.add({ salts: [newSalt()], marks: [] })
    return this
  }

  add({ salts, marks }: Marks): void {
    if (!salts.length) return
    this.file.run(SALTS)
    for (const salt of salts) this.file.run('INSERT OR IGNORE INTO salts VALUES (?)', salt)
    for (const mark of marks) this.keep(mark)
  }

  keep({ hash, life, at }: Mark): void {
    if (!this.hasAny) for (const sql of MARKS) this.file.run(sql)
    this.file.run(KEEP, MARK_PREFIX + hash, life, at)
  }

  oweSweep(): void {
    this.file.run('INSERT INTO unswept DEFAULT VALUES')
  }

  /** The number of the last deletion that is owed a sweep, or 0. */
  lastUnswept(): number {
    return (
      (this.file.hasTable('unswept') && this.file.rows<[number | null]>('SELECT max(id) FROM unswept')[0]?.[0]) || 0
    )
  }

  swept(upTo: number): void {
    this.file.run('DELETE FROM unswept WHERE id <= ?', upTo)
  }

  private salts(): string[] {
    return this.file.hasTable('salts') ? this.file.rows<[string]>('SELECT salt FROM salts').flat() : []
  }
}
