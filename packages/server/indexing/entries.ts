import {
  type Commit,
  decodeUpdate,
  elisionsIn,
  encodeDated,
  type Fields,
  fail,
  parseRuns,
  quote,
  type Range,
  type Run,
  StoredRecord,
  seal,
  takeOffset,
  tombstonesAt,
  unseal,
  withElisions,
} from '../../core/index.js'

/** What an entry should hold. To read or remove a record costs its entry. */
export const ENTRY_BYTES = 32 * 1024
/** Only past this is an entry cut within a commit. */
const MOST_BYTES = 4 * ENTRY_BYTES

/** Most records only move from one update to another, which needs no more than their text. */
const UNPARSED: Fields = { f: 0, t: 'unparsed' }

export const pieceOf = (record: StoredRecord): Commit => ({
  writer: record.writer,
  clock: record.clock,
  size: 1,
  records: [record],
  elided: undefined,
})

export const rangeOf = ({ writer, clock, size }: Commit): Range => [writer, clock, size]

export const sealed = (commits: readonly Commit[]): Uint8Array => seal(encodeDated(commits))

/** Names the space in whatever error its stored bytes cause. */
export function reading<T>(space: string, read: () => T): T {
  try {
    return read()
  } catch (cause) {
    return fail('storage_failed', `The stored log of ${quote(space)} cannot be read. ${(cause as Error).message}`)
  }
}

function unparsed(runs: readonly Run[]): Commit[] {
  const pieces: Commit[] = []
  for (const { writer, clock: first, entries, offsets } of runs) {
    let clock = first
    for (const entry of entries) {
      if (typeof entry === 'number') {
        pieces.push(tombstonesAt([writer, clock, entry]))
        clock += entry
      } else {
        const record = new StoredRecord(writer, clock, UNPARSED, entry)
        if (offsets) record.offset = takeOffset(offsets, clock)
        pieces.push(pieceOf(record))
        clock++
      }
    }
  }
  return pieces
}

/** A piece for each record, and each stretch of tombstones or elided clocks. The records have no fields until `parsed`. */
export function piecesIn(space: string, data: Uint8Array): Commit[] {
  const runs = reading(space, () => decodeUpdate(unseal(data)))
  return withElisions(unparsed(runs), elisionsIn(runs))
}

export function parsed(space: string, { writer, clock, body, offset }: StoredRecord): StoredRecord {
  const [piece] = reading(space, () => parseRuns([{ writer, clock, entries: [body] }]))
  const record = piece?.records[0] as StoredRecord
  record.offset = offset
  return record
}

/** A commit's records one by one, each with the tombstones that follow it. */
export function* split({ writer, clock: first, size, records }: Commit): Generator<Commit> {
  let clock = first
  for (const [index, record] of records.entries()) {
    const end = records[index + 1]?.clock ?? first + size
    yield { writer, clock, size: end - clock, records: [record], elided: undefined }
    clock = end
  }
  if (!records.length) yield tombstonesAt([writer, first, size])
}

/** Gathers pieces into entries. */
export class Packer {
  private pieces: Commit[] = []
  private bytes = 0

  /** Returns the pieces of an entry, if one is full without this piece. */
  add(piece: Commit): Commit[] | undefined {
    const [record] = piece.records
    const bytes = 32 + (record?.body.length ?? 0)
    const startsCommit = !!record && !record.fields.c?.[0]
    const isFull = this.bytes + bytes > (startsCommit ? ENTRY_BYTES : MOST_BYTES)
    const full = isFull ? this.take() : undefined
    this.pieces.push(piece)
    this.bytes += bytes
    return full
  }

  /** Whatever it still holds. */
  take(): Commit[] | undefined {
    this.bytes = 0
    return this.pieces.length ? this.pieces.splice(0) : undefined
  }
}
