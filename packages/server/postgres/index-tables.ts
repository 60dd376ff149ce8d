import { fail } from '../../core/index.js'
import { breathe, type Head, type Row, type Rows, type Shelf, type Stored, type Tables } from '../indexing/tables.js'
import { postgresPostings } from '../words/postgres-postings.js'
import { WordIndex } from '../words/word-index.js'
import type { Query } from './database.js'
import { appendLog, type EraRow, eraOf, idFor, joinParts, lifeFor, type PartRow } from './log-tables.js'

/** The log, or the core, which has the same columns. Only an entry that the index did not write has several parts. */
function shelfOf(query: Query, table: string, space: () => string): Shelf {
  const where = () => `${table} WHERE space = ${space()} AND seq`
  const select = async (clause: string, values: unknown[]) =>
    joinParts(await query<PartRow>(`SELECT seq, data FROM ${where()} ${clause} ORDER BY seq, part`, values))
  return {
    async sizes(afterSeq, limit) {
      const sql = `SELECT seq, sum(length(data)) AS bytes FROM ${where()} > $1 GROUP BY seq ORDER BY seq LIMIT $2`
      const rows = await query<{ seq: string; bytes: string }>(sql, [afterSeq, limit])
      return rows.map(({ seq, bytes }) => [Number(seq), Number(bytes)])
    },
    between: (afterSeq, lastSeq) => select('> $1 AND seq <= $2', [afterSeq, lastSeq]),
    get: (seqs) => select('= ANY($1)', [seqs]),
    async put(stored: readonly Stored[]) {
      const rows = stored.map(([seq], index) => `(${space()}, ${seq}, 0, $${index + 1})`)
      await query(
        `INSERT INTO ${table} (space, seq, part, data) VALUES ${rows.join(', ')}
           ON CONFLICT (space, seq, part) DO UPDATE SET data = excluded.data`,
        stored.map(([, { buffer, byteOffset, length }]) => Buffer.from(buffer, byteOffset, length)),
      )
    },
    delete: async (seqs) => void (await query(`DELETE FROM ${where()} = ANY($1)`, [seqs])),
  }
}

function rowsOf(query: Query, space: () => string): Rows {
  return {
    async scan(ranges, limit, isReversed) {
      const order = `key ${isReversed ? 'DESC' : 'ASC'}`
      const rows = await query<{ n: string; key: string; value: string }>(
        `SELECT n, key, value FROM unnest($1::text[], $2::text[]) WITH ORDINALITY ranges (low, high, n), LATERAL (
           SELECT key, value FROM factweave_index_rows
             WHERE space = ${space()} AND key >= low AND key < high ORDER BY ${order} LIMIT $3
         ) found ORDER BY n, ${order}`,
        [ranges.map(([from]) => from), ranges.map(([, to]) => to), limit],
      )
      const found = ranges.map((): Row[] => [])
      for (const { n, key, value } of rows) found[Number(n) - 1]?.push([key, value])
      return found
    },
    async put(rows) {
      await query(
        `INSERT INTO factweave_index_rows SELECT ${space()}, * FROM unnest($1::text[], $2::text[])
           ON CONFLICT (space, key) DO UPDATE SET value = excluded.value`,
        [rows.map(([key]) => key), rows.map(([, value]) => value)],
      )
    },
    async delete(keys) {
      await query(`DELETE FROM factweave_index_rows WHERE space = ${space()} AND key = ANY($1)`, [keys])
    },
  }
}

/** A new space has no statistics, and the planner would take it for a small one and read all of its rows. */
const BY_INDEX = 'SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off; SET LOCAL jit = off'

export class PostgresTables implements Tables {
  readonly space: string
  readonly head: Head
  readonly log: Shelf
  readonly core: Shelf
  readonly rows: Rows
  readonly text: WordIndex
  readonly breathe = breathe
  /** The log's last `seq`, if the transaction has changed anything. */
  savedAt: number | undefined
  hasErased = false
  /** The space's row in `factweave_index_spaces`, once it has been saved. */
  private id: string | null
  private readonly query: Query

  private constructor(query: Query, space: string, head: Head, id: string | null) {
    this.query = query
    this.space = space
    this.head = head
    this.id = id
    const ownId = () => this.id ?? 'NULL'
    this.log = shelfOf(query, 'factweave_entries', () => idFor(space))
    this.core = shelfOf(query, 'factweave_index_core', ownId)
    this.rows = rowsOf(query, ownId)
    this.text = new WordIndex(this, postgresPostings(query, ownId))
  }

  /** `begin` starts the transaction, in the same round trip. */
  static async open(query: Query, space: string, begin: string): Promise<PostgresTables> {
    const [row] = await query<EraRow & { id: string | null; state: string | null }>(`${begin}; ${BY_INDEX};
      SELECT epoch, restored_at, ${lifeFor(space)} AS life, spaces.seq AS last, indexed.id::text, state FROM factweave_store
        LEFT JOIN factweave_spaces spaces ON spaces.id = ${idFor(space)}
        LEFT JOIN factweave_index_spaces indexed ON indexed.space = spaces.id`)
    return new PostgresTables(query, space, { ...eraOf(row), state: row?.state ?? undefined }, row?.id ?? null)
  }

  append(seq: number, updates: readonly Uint8Array[]): Promise<void> {
    return appendLog(this.query, this.space, seq, updates)
  }

  async save(state: string, seq: number): Promise<void> {
    const sql = this.id
      ? `UPDATE factweave_index_spaces SET seq = $1, state = $2 WHERE id = ${this.id}`
      : `INSERT INTO factweave_index_spaces (space, seq, state) VALUES (${idFor(this.space)}, $1, $2)`
    const [row] = await this.query<{ id: string }>(`${sql} RETURNING id::text`, [seq, state])
    this.id = row?.id ?? fail('storage_failed', 'The index of the space was deleted while it was being written.')
    this.savedAt = seq
  }

  async clear(): Promise<void> {
    await this.query(`DELETE FROM factweave_index_spaces WHERE id = ${this.id}`)
    this.id = null
  }

  erases(): void {
    this.hasErased = true
  }
}
