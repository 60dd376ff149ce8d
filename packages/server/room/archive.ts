import {
  type Ask,
  bytesOf,
  type Commit,
  type Found,
  findIn,
  type Ledger,
  positionOf,
  type Range,
  rangesOf,
  StoredRecord,
} from '../../core/index.js'

/** One answer stops after about this much. Whoever asked for more asks again. */
const ANSWER_BYTES = 2 * 1024 * 1024

export interface Answer {
  readonly found: Found
  /** Records and tombstones, one piece each. */
  readonly pieces: Commit[]
}

/** A ledger marks its own records as gone before that is on disk. */
const copyOf = ({ writer, clock, fields, body, id, offset }: StoredRecord) =>
  Object.assign(new StoredRecord(writer, clock, fields, body, id), { offset })

function piecesIn(ledger: Ledger, ranges: readonly Range[]): Commit[] {
  const pieces: Commit[] = []
  let bytes = 0
  for (const range of ranges) {
    for (const piece of ledger.pieces(range)) {
      pieces.push({ ...piece, records: piece.records.map(copyOf) })
      bytes += bytesOf(piece)
      if (bytes > ANSWER_BYTES) return pieces
    }
  }
  return pieces
}

/** Answers from a ledger that holds the whole space. */
export function answerAsk(ledger: Ledger, { query, withRecords, ranges = [] }: Ask): Answer {
  const found = query ? findIn(ledger, query) : { ids: [], more: false }
  return { found, pieces: piecesIn(ledger, withRecords ? rangesOf(found.ids.map(positionOf)) : ranges) }
}
