import * as decoding from 'lib0/decoding'
import * as encoding from 'lib0/encoding'
import { asError, fail } from './errors.js'
import { pushTo } from './groups.js'
import { idOf } from './ids.js'
import { limits } from './limits.js'
import type { Commit } from './record.js'
import type { Range } from './record-format.js'

// The subset of the Yjs v1 update format that a space may hold: strings set once in one root
// Y.Map, each under its own id, and tombstones. Yjs's reader accepts far more, and changes the
// document before it finds a fault, so input goes through this one.

/** The name of the root Y.Map. */
export const RECORDS_MAP = 'r'

const TOMBSTONES = 0
const SKIP = 10
const MAP_ENTRY = 0b10_0000
const DELETED_ENTRY = MAP_ENTRY | 1
const LIVE_ENTRY = MAP_ENTRY | 8
const STRING = 119

/** Consecutive clocks of one writer: record bodies, and counts of tombstones. */
export interface Run {
  readonly writer: number
  readonly clock: number
  readonly entries: (string | number)[]
}

export function widthOf(entry: string | number): number {
  return typeof entry === 'number' ? entry : 1
}

function readCount(decoder: decoding.Decoder): number {
  const count = decoding.readVarUint(decoder)
  return Number.isSafeInteger(count) ? count : fail('malformed', 'The update holds a number out of range.')
}

/** What follows an entry's first byte: the root map's name, the entry's own, and a length of one. It is all ASCII. */
function headOf(id: string): string {
  return `\x01\x01${RECORDS_MAP}${String.fromCharCode(id.length)}${id}\x01`
}

function readBody(decoder: decoding.Decoder): string {
  const start = decoder.pos
  const length = readCount(decoder)
  if (length > limits.recordBytes) fail('malformed', `The update holds a record over ${limits.recordBytes} bytes.`)
  // lib0 would read past the end, into whatever else shares the buffer.
  if (decoder.pos + length > decoder.arr.length) fail('malformed', 'The update is cut short.')
  decoder.pos = start
  return decoding.readVarString(decoder)
}

function readEntry(decoder: decoding.Decoder, info: number, id: string): string | number {
  const head = headOf(id)
  let isOwn = info === LIVE_ENTRY || info === DELETED_ENTRY
  for (let index = 0; isOwn && index < head.length; index++)
    isOwn = decoder.arr[decoder.pos++] === head.charCodeAt(index)
  if (!isOwn || (info === LIVE_ENTRY && decoding.readUint8(decoder) !== STRING)) {
    fail('malformed', `Entry ${id} of the update is not a fresh record under its own id.`)
  }
  return info === LIVE_ENTRY ? readBody(decoder) : 1
}

function readRuns(decoder: decoding.Decoder): Run[] {
  const runs: Run[] = []
  for (let writers = readCount(decoder); writers > 0; writers--) {
    let structs = readCount(decoder)
    const writer = readCount(decoder)
    let clock = readCount(decoder)
    let run: Run | undefined
    for (; structs > 0; structs--) {
      const info = decoding.readUint8(decoder)
      const counted = info === TOMBSTONES || info === SKIP
      const entry = counted ? readCount(decoder) : readEntry(decoder, info, idOf(writer, clock))
      if (info === SKIP) run = undefined
      else if (run) run.entries.push(entry)
      else {
        run = { writer, clock, entries: [entry] }
        runs.push(run)
      }
      clock += widthOf(entry)
      if (!writer || entry === 0 || clock > limits.clock) fail('malformed', 'The update holds an id out of range.')
    }
  }
  // The delete set is checked and then ignored: each replica derives deletes from the records that order them.
  for (let writers = readCount(decoder); writers > 0; writers--) {
    readCount(decoder)
    for (let numbers = 2 * readCount(decoder); numbers > 0; numbers--) readCount(decoder)
  }
  if (decoding.hasContent(decoder)) fail('malformed', 'The update has bytes after its end.')
  return runs
}

/** Throws `malformed`, and nothing else, on bad bytes. */
export function decodeUpdate(update: Uint8Array): Run[] {
  try {
    return readRuns(decoding.createDecoder(update))
  } catch (cause) {
    throw asError(cause, 'malformed', 'The update does not decode')
  }
}

/** One writer's commits as runs, with neighbouring tombstones joined. */
function runsOf(commits: Commit[]): Run[] {
  const runs: Run[] = []
  let entries: Run['entries'] = []
  let next = -1
  const buryUpTo = (clock: number) => {
    if (clock <= next) return
    const joined = typeof entries[entries.length - 1] === 'number' ? (entries.pop() as number) : 0
    entries.push(joined + clock - next)
    next = clock
  }
  for (const { writer, clock, size, records } of commits.sort((a, b) => a.clock - b.clock)) {
    if (clock > next) {
      entries = []
      next = clock
      runs.push({ writer, clock, entries })
    }
    for (const record of records) {
      if (record.gone || record.clock < next) continue
      buryUpTo(record.clock)
      entries.push(record.body)
      next++
    }
    buryUpTo(clock + size)
  }
  return runs
}

function writeRecord(encoder: encoding.Encoder, id: string, body: string): void {
  const head = headOf(id)
  encoding.writeUint8(encoder, LIVE_ENTRY)
  for (let index = 0; index < head.length; index++) encoding.writeUint8(encoder, head.charCodeAt(index))
  encoding.writeUint8(encoder, STRING)
  encoding.writeVarString(encoder, body)
}

function writeRuns(encoder: encoding.Encoder, runs: Run[]): void {
  const { writer, clock: first } = runs[0] as Run
  const structs = runs.reduce((sum, run) => sum + run.entries.length + 1, -1)
  for (const number of [structs, writer, first]) encoding.writeVarUint(encoder, number)
  let clock = first
  for (const run of runs) {
    if (run.clock > clock) {
      encoding.writeUint8(encoder, SKIP)
      encoding.writeVarUint(encoder, run.clock - clock)
      clock = run.clock
    }
    for (const entry of run.entries) {
      if (typeof entry === 'number') {
        encoding.writeUint8(encoder, TOMBSTONES)
        encoding.writeVarUint(encoder, entry)
      } else {
        writeRecord(encoder, idOf(writer, clock), entry)
      }
      clock += widthOf(entry)
    }
  }
}

let scratch: Uint8Array<ArrayBuffer> | undefined

/** A Yjs update. `deletes` matter only to plain Yjs peers, which cannot derive them. */
export function encodeUpdate(commits: Iterable<Commit>, deletes: Iterable<Range> = []): Uint8Array {
  // Allocating an encoder's buffer costs more than encoding a commit, so one serves every call.
  scratch ??= new Uint8Array(16_384)
  const encoder: encoding.Encoder = { cpos: 0, cbuf: scratch, bufs: [] }
  const byWriter = new Map<number, Commit[]>()
  for (const commit of commits) pushTo(byWriter, commit.writer, commit)
  encoding.writeVarUint(encoder, byWriter.size)
  for (const own of byWriter.values()) writeRuns(encoder, runsOf(own))

  const ranges = new Map<number, Range[]>()
  for (const range of deletes) pushTo(ranges, range[0], range)
  encoding.writeVarUint(encoder, ranges.size)
  for (const [writer, own] of ranges) {
    for (const number of [writer, own.length, ...own.flatMap((range) => range.slice(1))]) {
      encoding.writeVarUint(encoder, number)
    }
  }
  return encoder.bufs.length ? encoding.toUint8Array(encoder) : scratch.slice(0, encoder.cpos)
}
