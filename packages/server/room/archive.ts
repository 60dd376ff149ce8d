import {
  type Ask,
  bytesOf,
  type Commit,
  type Found,
  findIn,
  type Ledger,
  positionOf,
  type Query,
  type Range,
  rangesOf,
  StoredRecord,
} from '../../core/index.js'
import type { TextQuery } from '../indexing/tables.js'
import type { SpaceReader } from '../store/store-index.js'
import { pieceOf } from './room-ledger.js'

/** One answer stops after about this much. Whoever asked for more asks again. */
const ANSWER_BYTES = 512 * 1024

const NOTHING: Found = { ids: [], more: false }

/** What a room answers in one step. It works out a `NearQuery` from several of these. */
export interface PlainAsk extends Omit<Ask, 'query'> {
  readonly query?: Query | TextQuery | undefined
}

export const isTextQuery = (query: Query | TextQuery): query is TextQuery =>
  query.of === 'words' || query.of === 'picked'

export interface Answer {
  readonly found: Found
  /** Records and tombstones, one piece each. */
  readonly pieces: Commit[]
}

const rangesFor = ({ withRecords, ranges = [] }: PlainAsk, { ids }: Found) =>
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
export function answerFromLedger(ledger: Ledger, ask: PlainAsk, searched = NOTHING): Answer {
  const found = ask.query && !isTextQuery(ask.query) ? findIn(ledger, ask.query) : searched
  return { found, pieces: piecesIn(ledger, rangesFor(ask, found)) }
}

export async function answerFromIndex(reader: SpaceReader, ask: PlainAsk): Promise<Answer> {
  const found = ask.query ? await reader.find(ask.query) : NOTHING
  const ranges = rangesFor(ask, found)
  return { found, pieces: ranges.length ? (await reader.read(ranges, ANSWER_BYTES)).pieces : [] }
}
