import { createHash } from 'node:crypto'
import { fail, pushTo } from '../../core/index.js'
import { digestOf } from '../store/marks.js'
import type { Log } from '../store/store.js'
import type { Query } from './database.js'

/** Rows travel as hex, and a large space in one row would pass the longest string that Node can make. */
const PART_BYTES = 8 * 1024 * 1024

/** JSON in ASCII: PostgreSQL's text holds no NUL or lone surrogate, and the database may not be UTF-8. */
export function toText(value: unknown): string {
  return JSON.stringify(value).replace(/[^ -~]/g, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`)
}

/** An SQL expression for the key of a row. It is a hash, as a name can be too long to index. */
export function idFor(value: unknown): string {
  return `decode('${createHash('sha256').update(toText(value)).digest('hex')}', 'hex')`
}

/** Whatever the app's defaults: each statement sees what the lock's last holder wrote, and a commit is on disk. */
export const BEGIN = `BEGIN ISOLATION LEVEL READ COMMITTED;
  SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'`

/**
 * Begins a transaction that holds the space's row lock, making the row if need be. The timeouts keep a frozen
 * node from holding the lock for good, and those that wait for it from using up their pools.
 */
export const lockSpace = (space: string) => `${BEGIN};
  SET LOCAL idle_in_transaction_session_timeout = '20s';
  SET LOCAL lock_timeout = '5s';
  INSERT INTO factweave_spaces (id, name, seq) VALUES (${idFor(space)}, '', 0)
    ON CONFLICT (id) DO UPDATE SET seq = 0 WHERE false`

/** An SQL expression for the life of a space, which is null if it was never deleted. */
export const lifeFor = (space: string) => `(SELECT max((SELECT life FROM factweave_marks
  WHERE hash = encode(sha256(convert_to(salt || '${digestOf(space)}', 'UTF8')), 'hex'))) FROM factweave_salts)`

export interface EraRow {
  life: number | null
  epoch: string
  restored_at: string | null
  last: string | null
}

export interface PartRow {
  seq: string | null
  data: Buffer | null
}

export function eraOf(row: EraRow | undefined): Omit<Log, 'updates'> {
  const { epoch, restored_at, life, last } =
    row ?? fail('storage_failed', 'The table factweave_store has lost its row.')
  const restoredAt = restored_at === null ? undefined : Number(restored_at)
  return { epoch, restoredAt, life: Number(life) || undefined, seq: Number(last ?? 0) }
}

/** Entries, from their rows in order. */
export function joinParts(rows: readonly PartRow[]): [seq: number, data: Uint8Array][] {
  const entries = new Map<number, Buffer[]>()
  for (const { seq, data } of rows) if (data) pushTo(entries, Number(seq), data)
  return Array.from(entries, ([seq, parts]) => {
    const { buffer, byteOffset, length } = Buffer.concat(parts)
    return [seq, new Uint8Array(buffer, byteOffset, length)]
  })
}

/** One statement, and so one snapshot. The statements in `before` share its round trip. */
export async function readLog(
  query: Query,
  space: string,
  afterSeq: number,
  hasMarks: boolean,
  before = '',
): Promise<Log> {
  if (!Number.isSafeInteger(afterSeq)) fail('invalid_argument', 'afterSeq must be a whole number.')
  const rows = await query<EraRow & PartRow>(`${before};
    SELECT epoch, restored_at, ${hasMarks ? lifeFor(space) : 'NULL'} AS life, spaces.seq AS last, entries.seq, data
      FROM factweave_store
      LEFT JOIN factweave_spaces spaces ON spaces.id = ${idFor(space)}
      LEFT JOIN factweave_entries entries ON entries.space = spaces.id AND entries.seq > ${afterSeq}
      ORDER BY entries.seq, part`)
  return { ...eraOf(rows[0]), updates: joinParts(rows).map(([, data]) => data) }
}

interface Part {
  seq: number
  part: number
  data: Buffer
}

/** Cuts entries into rows, and groups the rows into statements of bounded size. */
function* batchesOf(lastSeq: number, updates: readonly Uint8Array[]): Iterable<Part[]> {
  let batch: Part[] = []
  let bytes = 0
  for (const [index, { buffer, byteOffset, length }] of updates.entries()) {
    for (let part = 0; part === 0 || part * PART_BYTES < length; part++) {
      if (bytes >= PART_BYTES || batch.length === 1000) {
        yield batch
        batch = []
        bytes = 0
      }
      const data = Buffer.from(buffer, byteOffset, length).subarray(part * PART_BYTES, (part + 1) * PART_BYTES)
      batch.push({ seq: lastSeq - updates.length + index + 1, part, data })
      bytes += data.length
    }
  }
  if (batch.length) yield batch
}

/** Adds entries that end at `seq`, and moves the space on to it. The caller holds the lock. */
export async function appendLog(
  query: Query,
  space: string,
  seq: number,
  updates: readonly Uint8Array[],
): Promise<void> {
  const id = idFor(space)
  for (const batch of batchesOf(seq, updates)) {
    const rows = batch.map((row, index) => `(${id}, ${row.seq}, ${row.part}, $${index + 3})`)
    await query(
      `WITH moved AS (
         INSERT INTO factweave_spaces (id, name, seq) VALUES (${id}, $1, $2)
           ON CONFLICT (id) DO UPDATE SET name = $1, seq = $2, changed_by = DEFAULT
       ) INSERT INTO factweave_entries (space, seq, part, data) VALUES ${rows.join(', ')}`,
      [toText(space), seq, ...batch.map((row) => row.data)],
    )
  }
}
