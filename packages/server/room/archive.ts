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
import type { SpaceReader } from '../store/store-index.js'
import { pieceOf } from './room-ledger.js'

/** One answer stops after about this much. Whoever asked for more asks again. */
const ANSWER_BYTES = 512 * 1024

const NOTHING: Found = { ids: [], more: false }

export interface Answer {
  readonly found: Found
  /** Records and tombstones, one piece each. */
  readonly pieces: Commit[]
}

const rangesFor = ({ withRecords, ranges = [] }: Ask, { ids }: Found) =>
  withRecords ? rangesOf(ids.map(positionOf)) : ranges

/** A ledger marks its own records as gone before that is on disk. */
const copyOf = ({ writer, clock, fields, body, id, offset }: StoredRecord) =>
  Object.assign(new StoredRecord(writer, clock, fields, body, id), { offset })

function piecesIn(ledger: Ledger, ranges: readonly Range[]): Commit[] {
  const pieces: Commit[] = []
  let bytes = 0
  for (const range of ranges) {
    for (const piece of ledger.pieces(range)) {
      pieces.push(piece.records[0] ? pieceOf(copyOf(piece.records[0])) : piece)
      bytes += bytesOf(piece)
      if (bytes > ANSWER_BYTES) return pieces
    }
  }
  return pieces
}

/** Answers from a ledger that holds the whole space. A search takes many turns of the event loop, so it comes `searched`. */
export function answerFromLedger(ledger: Ledger, ask: Ask, searched = NOTHING): Answer {
  const found = ask.query && ask.query.of !== 'words' ? findIn(ledger, ask.query) : searched
  return { found, pieces: piecesIn(ledger, rangesFor(ask, found)) }
}

export async function answerFromIndex(reader: SpaceReader, ask: Ask): Promise<Answer> {
  const found = ask.query ? await reader.find(ask.query) : NOTHING
  const ranges = rangesFor(ask, found)
  return { found, pieces: ranges.length ? (await reader.read(ranges, ANSWER_BYTES)).pieces : [] }
}
