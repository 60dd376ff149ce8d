import {
  bytesOf,
  type Commit,
  countBefore,
  getOrAdd,
  joinRanges,
  type Range,
  rangesOutside,
  tombstonesAt,
} from '../../core/index.js'
import type { Pieces } from '../store/store-index.js'
import { parsed, pieceOf, piecesIn, rangeOf } from './entries.js'
import { digits, END, startingWith } from './keys.js'
import { type Space, tailOf } from './state.js'
import { inSlices, type Row, type Tables } from './tables.js'

// Spans say which entries hold a clock. Several may, as in a copy that was made while an entry was being cut up.

const BLOCK = 32
/** A longer stretch of tombstones has one row, not one for each block. */
const LONG = 8 * BLOCK
const CLOCK_WIDTH = 7
/** The end of a key's writer, and of its block or clock. */
const [WRITER_END, CLOCK_END] = [12, 12 + CLOCK_WIDTH]
const LAST_CLOCK = 2 ** 32

const ROWS_PER_RANGE = 128
const RANGES_PER_LOOKUP = 256
const ENTRIES_PER_FETCH = 32

type Span = readonly [writer: number, clock: number, seq: number]

const blockOf = (clock: number) => Math.floor(Math.min(clock, LAST_CLOCK) / BLOCK)
const blockKey = (writer: number, block: number) => `s${digits(writer)}${digits(block, CLOCK_WIDTH)}`
const clockIn = (key: string) => Number.parseInt(key.slice(WRITER_END, CLOCK_END), 36)

export function spansOf(seq: number, pieces: readonly Commit[]): Row[] {
  const rows = new Map<string, [from: number, to: number]>()
  const isLong = ({ size }: Commit) => size > LONG
  for (const [writer, clock, length] of joinRanges(pieces.filter((piece) => !isLong(piece)).map(rangeOf))) {
    for (let block = blockOf(clock); block * BLOCK < clock + length; block++) {
      const span = getOrAdd(rows, blockKey(writer, block), (): [number, number] => [
        Math.max(clock - block * BLOCK, 0),
        0,
      ])
      span[1] = Math.min(clock + length - block * BLOCK, BLOCK)
    }
  }
  const suffix = seq.toString(36)
  return [
    ...Array.from(rows, ([key, span]): Row => [key + suffix, span.join()]),
    ...pieces
      .filter(isLong)
      .map(({ writer, clock, size }): Row => [`z${digits(writer)}${digits(clock, CLOCK_WIDTH)}${suffix}`, `${size}`]),
  ]
}

/** The parts of ordered ranges before a position, and from it on. */
function cutAt(ranges: readonly Range[], writer: number, clock: number): [Range[], Range[]] {
  const index = countBefore(ranges, (range) => (range[0] - writer || range[1] + range[2] - clock - 0.5) < 0)
  const [before, rest] = [ranges.slice(0, index), ranges.slice(index)]
  const [own, from = 0, length = 0] = rest[0] ?? []
  if (own === writer && from < clock) {
    before.push([writer, from, clock - from])
    rest[0] = [writer, clock, from + length - clock]
  }
  return [before, rest]
}

/** The spans of the first of these ordered ranges, in order, and the ranges that it did not get to. */
async function locate(tables: Tables, ranges: readonly Range[], limit = ROWS_PER_RANGE): Promise<[Span[], Range[]]> {
  let blocks = 0
  const asked = ranges.slice(0, RANGES_PER_LOOKUP).filter(([, , length]) => {
    const fits = blocks < 4 * RANGES_PER_LOOKUP
    blocks += Math.min(length / BLOCK, limit)
    return fits
  })
  const keys = asked.map(
    ([writer, clock, length]) =>
      [blockKey(writer, blockOf(clock)), blockKey(writer, blockOf(clock + length - 1)) + END] as const,
  )
  const spans: Span[] = []
  for (const [index, rows] of (await tables.rows.scan(keys, limit)).entries()) {
    const [writer, clock, length] = asked[index] as Range
    // The limit may have cut the last block short.
    const end = rows.length < limit ? clock + length : clockIn((rows.at(-1) as Row)[0]) * BLOCK
    if (end <= clock) return locate(tables, ranges, limit * 2)
    const own = rows.flatMap(([key, value]): Span[] => {
      const [from = 0, to = 0] = value.split(',').map((number) => clockIn(key) * BLOCK + Number(number))
      return from < end && to > clock
        ? [[writer, Math.max(from, clock), Number.parseInt(key.slice(CLOCK_END), 36)]]
        : []
    })
    spans.push(...own.sort((a, b) => a[1] - b[1]))
    if (rows.length === limit) return [spans, cutAt(ranges, writer, end)[1]]
  }
  return [spans, ranges.slice(asked.length)]
}

/** The folded entries that may hold a record in these ordered ranges. */
export async function entriesHolding(tables: Tables, ranges: readonly Range[]): Promise<number[]> {
  const seqs = new Set<number>()
  for (let rest = ranges; rest.length; await tables.breathe()) {
    const [spans, later] = await locate(tables, rest)
    for (const [, , seq] of spans) seqs.add(seq)
    rest = later
  }
  return [...seqs].sort((a, b) => a - b)
}

/** The parts of a piece that lie in these ordered ranges. */
export function overlapsOf(ranges: readonly Range[], { writer, clock, size }: Commit): Range[] {
  const overlaps: Range[] = []
  const first = countBefore(ranges, (range) => (range[0] - writer || range[1] + range[2] - clock - 0.5) < 0)
  for (
    let index = first, range = ranges[index];
    range?.[0] === writer && range[1] < clock + size;
    range = ranges[++index]
  ) {
    const from = Math.max(clock, range[1])
    overlaps.push([writer, from, Math.min(clock + size, range[1] + range[2]) - from])
  }
  return overlaps
}

async function longTombstones(tables: Tables, ranges: readonly Range[]): Promise<Commit[]> {
  const writers = [...new Set(ranges.map(([writer]) => writer))]
  const prefixes = writers.map((writer) => startingWith(`z${digits(writer)}`))
  const found = writers.length ? await tables.rows.scan(prefixes, LAST_CLOCK) : []
  return writers.flatMap((writer, index) =>
    (found[index] ?? []).map(([key, size]) => tombstonesAt([writer, clockIn(key), Number(size)])),
  )
}

/** Each clock of the ranges once, in order. A record says more than a tombstone. */
function within(space: string, ranges: readonly Range[], pieces: readonly Commit[]): Commit[] {
  const held = pieces.flatMap((piece) => (overlapsOf(ranges, piece).length ? piece.records : []))
  const live = [...new Map(held.map((record) => [record.id, record])).values()].map((record) =>
    pieceOf(parsed(space, record)),
  )
  const dead = joinRanges(pieces.flatMap((piece) => (piece.records.length ? [] : overlapsOf(ranges, piece))))
  return live
    .concat(rangesOutside(dead, live).map(tombstonesAt))
    .sort((a, b) => a.writer - b.writer || a.clock - b.clock)
}

export async function readRanges(space: Space, given: readonly Range[], maxBytes: number): Promise<Pieces> {
  const { tables } = space
  const ranges = joinRanges(given.filter(([, , length]) => length > 0))
  const [spans, [unlocated]] = await locate(tables, ranges)
  let end = unlocated && ([unlocated[0], unlocated[1]] as const)
  const found: Commit[] = []
  const take = (data: Uint8Array) => {
    const wanted = piecesIn(tables.space, data).filter((piece) => !piece.elided && overlapsOf(ranges, piece).length)
    for (const piece of wanted) found.push(piece)
    return wanted.reduce((sum, piece) => sum + bytesOf(piece), 0)
  }
  for (const [, data] of await tailOf(space)) take(data)

  const seqs = new Set<number>()
  const firsts = spans.filter(([, , seq]) => !seqs.has(seq) && seqs.add(seq))
  // Where entries are large, as those of a file's chunks are, a few are enough.
  for (let at = 0, bytes = 0, count = 4; at < firsts.length; count = bytes > at * 65_536 ? 4 : ENTRIES_PER_FETCH) {
    const [writer, clock] = firsts[at] as Span
    if (bytes > maxBytes && (writer !== firsts[0]?.[0] || clock > firsts[0][1])) {
      end = [writer, clock]
      break
    }
    const stored = await tables.log.get(firsts.slice(at, at + count).map(([, , seq]) => seq))
    for await (const [entry] of inSlices(tables, stored, 1)) if (entry) bytes += take(entry[1])
    at += count
  }

  const [reached, rest] = end ? cutAt(ranges, ...end) : [ranges, []]
  const pieces = within(
    tables.space,
    reached,
    found.concat(await longTombstones(tables, rangesOutside(reached, found))),
  )
  let bytes = 0
  for (const [index, piece] of pieces.entries()) {
    if (bytes > maxBytes) return { pieces: pieces.slice(0, index), rest: cutAt(ranges, piece.writer, piece.clock)[1] }
    bytes += bytesOf(piece)
  }
  return { pieces, rest }
}
