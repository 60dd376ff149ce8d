import { fail } from '../base/errors.js'
import { byteLength } from '../base/json.js'
import { elisionAt, tombstonesAt } from './elision.js'
import { idOf, type Position } from './ids.js'
import { UNMEASURED } from './offset.js'
import { takeOffset } from './offset-spans.js'
import { type Commit, StoredRecord } from './record.js'
import { parseFields, type Range, type SystemValues } from './record-format.js'
import { type Run, widthOf } from './update-codec.js'

// A cold open runs the loops here once, over every record. V8 optimises a callback of `forEach` sooner and more
// cheaply than a loop that is already running.

/** An upper bound on what an update spends around one record's body. */
const FRAMING_BYTES = 32

function parseRecord(writer: number, clock: number, body: string): StoredRecord {
  const id = idOf(writer, clock)
  const fields = parseFields(body, id)
  if (fields.t !== 'unknown' && (clock === 0) !== (fields.t === 'writer')) {
    fail('malformed', `Record ${id} is out of place: a writer's first record, and no other, names its actor.`)
  }
  if (fields.c && fields.c[0] >= clock) fail('malformed', `Record ${id} names a commit that cannot exist.`)
  return new StoredRecord(writer, clock, fields, body, id)
}

/** Parses runs into commits and single tombstone stretches. A commit may lack its start or its end. */
export function parseRuns(runs: readonly Run[], clockOf: (writer: number) => number = () => 0): Commit[] {
  const pieces: Commit[] = []
  for (const { writer, entries, clock: first, offsets, heard } of runs) {
    const held = clockOf(writer)
    let clock = first
    entries.forEach((entry) => {
      const start = Math.max(clock, held)
      clock += widthOf(entry)
      if (clock <= held) return
      if (typeof entry === 'number') pieces.push(tombstonesAt([writer, start, clock - start]))
      else {
        const record = parseRecord(writer, start, entry)
        if (offsets) record.offset = takeOffset(offsets, start)
        const offset = heard && takeOffset(heard, start)
        if (offset && offset !== UNMEASURED) record.heard = offset
        pieces.push({ writer, clock: start, size: 1, records: [record], elided: undefined })
      }
    })
  }
  return pieces
}

function endOfCommit(record: StoredRecord): number {
  const { c } = record.fields
  return c ? record.clock - c[0] + c[1] : record.clock + 1
}

function joined(pieces: readonly Commit[], end: number): Commit {
  const { writer, clock } = pieces[0] as Commit
  const elided = pieces.some((one) => one.elided) ? pieces.flatMap((one) => one.elided ?? []) : undefined
  return { writer, clock, size: end - clock, records: pieces.flatMap((one) => one.records), elided }
}

interface Grouped {
  /** Whole commits that follow on from what is held, in order for each writer. */
  readonly ready: Commit[]
  /** Pieces behind a gap, or of a commit whose end is missing. */
  readonly waiting: Commit[]
}

/** Sorts pieces, drops what is held or repeated, and joins the rest into whole commits. */
export function groupCommits(pieces: Commit[], clockOf: (writer: number) => number): Grouped {
  const ready: Commit[] = []
  const waiting: Commit[] = []
  let writer = -1
  let next = 0
  let end = 0
  let stalled = false
  let open: Commit[] = []
  const stall = () => {
    for (const piece of open) waiting.push(piece)
    open = []
  }
  // Of two copies, a record goes before a tombstone: it is removed again only if a marker says so.
  pieces.sort((a, b) => a.writer - b.writer || a.clock - b.clock || b.records.length - a.records.length)
  pieces.forEach((piece) => {
    if (piece.writer !== writer) {
      stall()
      writer = piece.writer
      next = end = clockOf(writer)
      stalled = false
    }
    const pieceEnd = piece.clock + piece.size
    if (pieceEnd <= next) return
    if (piece.clock < next) piece = (piece.elided ? elisionAt : tombstonesAt)([writer, next, pieceEnd - next])
    stalled ||= piece.clock > next
    next = pieceEnd
    // Most commits are one record, which names no commit.
    if (!stalled && !open.length && piece.size === 1 && !piece.records[0]?.fields.c) {
      ready.push(piece)
      return
    }
    open.push(piece)
    if (stalled) return
    for (const record of piece.records) end = Math.max(end, endOfCommit(record))
    if (next < end) return
    ready.push(open.length > 1 ? joined(open, next) : piece)
    open = []
  })
  stall()
  return { ready, waiting }
}

/** Where each range ends, by writer. */
export const endsOf = (ranges: readonly Range[]): Map<number, number> =>
  new Map(ranges.map(([writer, clock, length]) => [writer, clock + length]))

export function bytesOf(commit: Commit): number {
  return commit.records.reduce((sum, record) => sum + byteLength(record.body) + FRAMING_BYTES, 0)
}

/** Cuts between commits, so a chunk is larger than `maxBytes` only when it is a single commit. */
export function chunkCommits(commits: Iterable<Commit>, maxBytes: number): Commit[][] {
  const chunks: Commit[][] = []
  let room = 0
  let last: Commit | undefined
  for (const commit of commits) {
    const bytes = bytesOf(commit) + FRAMING_BYTES
    // An elided message may be the start of the commit that follows it.
    if (bytes > room && !(last?.elided && !last.records.length && commit.records[0]?.fields.c?.[0])) {
      chunks.push([])
      room = maxBytes
    }
    last = commit
    chunks[chunks.length - 1]?.push(commit)
    room -= bytes
  }
  return chunks
}

/** The same clocks in as few ranges as can be, in order. */
export function joinRanges(given: readonly Range[]): Range[] {
  const ranges: [number, number, number][] = []
  for (const [writer, clock, length] of [...given].sort((a, b) => a[0] - b[0] || a[1] - b[1])) {
    const last = ranges[ranges.length - 1]
    if (last?.[0] === writer && last[1] + last[2] >= clock) last[2] = Math.max(last[2], clock + length - last[1])
    else ranges.push([writer, clock, length])
  }
  return ranges
}

export const rangesOf = (positions: readonly Position[]): Range[] =>
  joinRanges(positions.map(({ writer, clock }) => [writer, clock, 1]))

export const RANGES_PER_PRUNE = 20_000

/** The records and their quotes, as the ranges of as many prune records as they need. */
export function rangesToPrune(records: readonly StoredRecord[]): Range[][] {
  const ranges = rangesOf(records.flatMap((record) => (record.quote ? [record, record.quote] : record)))
  const lists: Range[][] = []
  while (ranges.length) lists.push(ranges.splice(0, RANGES_PER_PRUNE))
  return lists
}

/** The fields of the record that refuses a commit. Add it together with `{ ...commit, records: [] }`. */
export function refusalFields({ writer, clock, size }: Commit, code: string, message: string) {
  return { t: 'refusal', topic: idOf(writer, clock), v: { range: [writer, clock, size], code, message } }
}

/** The records that a prune or a refusal names. */
export function rangesIn(order: StoredRecord): readonly Range[] {
  const value = order.value as SystemValues['refusal'] & SystemValues['prune']
  return order.type === 'refusal' ? [value.range] : value.ranges
}
