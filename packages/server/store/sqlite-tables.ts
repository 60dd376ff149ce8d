import {
  breathe,
  type Head,
  type KeyRange,
  type Row,
  type Rows,
  type Shelf,
  type Stored,
  type Tables,
} from '../indexing/tables.js'
import { sqlitePostings } from '../words/sqlite-postings.js'
import { WordIndex } from '../words/word-index.js'
import type { SqliteFile } from './sqlite-file.js'
import { paddingFor } from './sqlite-schema.js'

const HEAD = `SELECT (SELECT max(seq) FROM log WHERE space = ?1), id, state
  FROM (SELECT 1) LEFT JOIN index_spaces ON space = ?1`
const IN_LIST = 'IN (SELECT value FROM json_each(?))'
const SCAN = 'SELECT key, value FROM index_rows WHERE space = ? AND key >= ? AND key < ? ORDER BY key'

/** The log and the core have the same columns, and both are padded. */
class SqliteShelf implements Shelf {
  private readonly tables: SqliteTables
  private readonly name: string

  constructor(tables: SqliteTables, name: string) {
    this.tables = tables
    this.name = name
  }

  sizes(afterSeq: number, limit: number) {
    return this.select<[number, number]>('length(data)', '> ? ORDER BY seq LIMIT ?', afterSeq, limit)
  }

  between(afterSeq: number, lastSeq: number) {
    return this.select<Stored>('data', '> ? AND seq <= ? ORDER BY seq', afterSeq, lastSeq)
  }

  get(seqs: readonly number[]) {
    return this.select<Stored>('data', IN_LIST, JSON.stringify(seqs))
  }

  async put(stored: readonly Stored[]): Promise<void> {
    const { file, space } = this.tables
    const sql = `INSERT INTO ${this.name} VALUES (?, ?, zeroblob(?), ?)
      ON CONFLICT (space, seq) DO UPDATE SET padding = excluded.padding, data = excluded.data`
    for (const [seq, data] of stored) file.run(sql, space, seq, paddingFor(space, data.length), data)
  }

  async delete(seqs: readonly number[]): Promise<void> {
    const { file, space } = this.tables
    file.run(`DELETE FROM ${this.name} WHERE space = ? AND seq ${IN_LIST}`, space, JSON.stringify(seqs))
  }

  private async select<T>(column: string, clause: string, ...parameters: unknown[]): Promise<T[]> {
    const { file, space } = this.tables
    return file.rows<T>(
      `SELECT seq, ${column} FROM ${this.name} WHERE space = ? AND seq ${clause}`,
      space,
      ...parameters,
    )
  }
}

class SqliteRows implements Rows {
  private readonly tables: SqliteTables

  constructor(tables: SqliteTables) {
    this.tables = tables
  }

  async scan(ranges: readonly KeyRange[], limit: number, isReversed = false): Promise<Row[][]> {
    const { file, id } = this.tables
    const sql = `${SCAN} ${isReversed ? 'DESC' : 'ASC'} LIMIT ?`
    const found: Row[][] = []
    for (const [from, to] of ranges) {
      if (found.length) await breathe()
      found.push(file.rows<Row>(sql, id, from, to, limit))
    }
    return found
  }

  async put(rows: readonly Row[]): Promise<void> {
    const sql = 'INSERT OR REPLACE INTO index_rows SELECT ?, key, value FROM json_each(?)'
    this.tables.file.run(sql, this.tables.id, JSON.stringify(Object.fromEntries(rows)))
  }

  async delete(keys: readonly string[]): Promise<void> {
    this.tables.file.run(
      `DELETE FROM index_rows WHERE space = ? AND key ${IN_LIST}`,
      this.tables.id,
      JSON.stringify(keys),
    )
  }
}

export class SqliteTables implements Tables {
  readonly file: SqliteFile
  readonly space: string
  readonly head: Head
  /** The space's row in `index_spaces`, once it has been saved. */
  id: number | null
  readonly log: Shelf = new SqliteShelf(this, 'log')
  readonly core: Shelf = new SqliteShelf(this, 'index_core')
  readonly rows: Rows = new SqliteRows(this)
  readonly breathe = breathe
  readonly text: WordIndex
  readonly erases: () => void
  /** Is told that the space has changed. */
  private readonly changed: () => void

  constructor(
    file: SqliteFile,
    space: string,
    era: Pick<Head, 'epoch' | 'restoredAt'>,
    { changed, erases }: { changed(): void; erases(): void },
  ) {
    const [seq, id, state] = file.row<[number | null, number | null, string | null]>(HEAD, space)
    this.text = new WordIndex(this, sqlitePostings(file))
    this.file = file
    this.space = space
    const life = file.marks.lifeOf(space)
    this.head = { epoch: era.epoch, restoredAt: era.restoredAt, life, seq: seq ?? 0, state: state ?? undefined }
    this.id = id
    this.changed = changed
    this.erases = erases
  }

  async append(seq: number, updates: readonly Uint8Array[]): Promise<void> {
    for (const [index, update] of updates.entries())
      this.file.insert(this.space, seq - updates.length + index + 1, update)
  }

  async save(state: string, seq: number): Promise<void> {
    const { file, space, id } = this
    this.changed()
    if (id !== null) return file.run('UPDATE index_spaces SET seq = ?, state = ? WHERE id = ?', seq, state, id)
    file.run('INSERT INTO index_spaces (space, seq, state) VALUES (?, ?, ?)', space, seq, state)
    ;[this.id] = file.row<[number]>('SELECT last_insert_rowid()')
  }

  async clear(): Promise<void> {
    this.file.run('DELETE FROM index_spaces WHERE id = ?', this.id)
    this.id = null
  }
}
