import * as decoding from 'lib0/decoding'
import * as encoding from 'lib0/encoding'
import { decodeUtf8 } from 'lib0/string'
import { fail, orFail } from '../base/errors.js'
import { pushTo } from '../base/groups.js'
import { limits } from '../base/limits.js'
import { idOf, type Position, positionOf } from './ids.js'
import { decodeOffsets, encodeOffsets, OFFSETS_CLIENT, type OffsetSpan } from './offset-spans.js'
import type { Commit, StoredRecord } from './record.js'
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

// An entry is its kind, its parent (a root, by name), its own name, and its length of one. Yjs tags a string with 119.
const PARENT = `\x01\x01${RECORDS_MAP}`
const ONE = '\x01'
const ONE_STRING = `${ONE}\x77`

/** Consecutive clocks of one writer: record bodies, and counts of tombstones. */
export interface Run extends Position {
  readonly entries: (string | number)[]
  /** Shared by the writer's runs. */
  offsets?: OffsetSpan[] | undefined
}

export function widthOf(entry: string | number): number {
  return typeof entry === 'number' ? entry : 1
}

export function readNumber(decoder: decoding.Decoder): number {
  const count = decoding.readVarUint(decoder)
  return Number.isSafeInteger(count) ? count : fail('malformed', 'The data holds a number out of range.')
}

/** Whether these ASCII characters come next. */
function skips(decoder: decoding.Decoder, text: string): boolean {
  const { arr, pos } = decoder
  for (let index = 0; index < text.length; index++) if (arr[pos + index] !== text.charCodeAt(index)) return false
  decoder.pos += text.length
  return true
}

export function readBytes(decoder: decoding.Decoder): Uint8Array {
  const length = readNumber(decoder)
  // lib0 would read past the end, into whatever else shares the buffer.
  if (decoder.pos + length > decoder.arr.length) fail('malformed', 'The data is cut short.')
  return decoding.readUint8Array(decoder, length)
}

function readBody(decoder: decoding.Decoder): string {
  const bytes = readBytes(decoder)
  if (bytes.length > limits.recordBytes)
    fail('malformed', `The update holds a record over ${limits.recordBytes} bytes.`)
  return decodeUtf8(bytes)
}

function readEntry(decoder: decoding.Decoder, info: number, id: string): string | number {
  const isOwn = skips(decoder, PARENT) && decoder.arr[decoder.pos++] === id.length && skips(decoder, id)
  if (isOwn && info === LIVE_ENTRY && skips(decoder, ONE_STRING)) return readBody(decoder)
  if (isOwn && info === DELETED_ENTRY && skips(decoder, ONE)) return 1
  return fail('malformed', `Entry ${id} of the update is not a fresh record under its own id.`)
}

function readRuns(decoder: decoding.Decoder): Run[] {
  const runs: Run[] = []
  for (let writers = readNumber(decoder); writers > 0; writers--) {
    let structs = readNumber(decoder)
    const writer = readNumber(decoder)
    let clock = readNumber(decoder)
    let run: Run | undefined
    for (; structs > 0; structs--) {
      const info = decoding.readUint8(decoder)
      const counted = info === TOMBSTONES || info === SKIP
      const entry = counted ? readNumber(decoder) : readEntry(decoder, info, idOf(writer, clock))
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
  // Deletes are checked and then ignored: each replica derives them from the records that order them.
  let offsets: Map<number, OffsetSpan[]> | undefined
  for (let writers = readNumber(decoder); writers > 0; writers--) {
    const client = readNumber(decoder)
    const numbers: number[] = []
    for (let left = 2 * readNumber(decoder); left > 0; left--) {
      const number = readNumber(decoder)
      if (client === OFFSETS_CLIENT) numbers.push(number)
    }
    if (numbers.length) offsets = decodeOffsets(numbers)
  }
  if (decoding.hasContent(decoder)) fail('malformed', 'The update has bytes after its end.')
  if (offsets) for (const run of runs) run.offsets = offsets.get(run.writer)
  return runs
}

/** Throws `malformed`, and nothing else, on bad bytes. */
export function decodeUpdate(update: Uint8Array): Run[] {
  return orFail('malformed', 'The update does not decode', () => readRuns(decoding.createDecoder(update)))
}

/** Whatever looks like a record in damaged bytes, or like the tombstones after one, each as a run. None can be trusted. */
export function findEntries(bytes: Uint8Array): Run[] {
  const found: Run[] = []
  const decoder = decoding.createDecoder(bytes)
  for (let at = bytes.indexOf(LIVE_ENTRY); at >= 0; at = bytes.indexOf(LIVE_ENTRY, at + 1)) {
    decoder.pos = at + 1
    if (!skips(decoder, PARENT)) continue
    try {
      const id = decodeUtf8(decoding.readUint8Array(decoder, decoding.readUint8(decoder)))
      const { writer, clock } = positionOf(id)
      decoder.pos = at + 1
      found.push({ writer, clock, entries: [readEntry(decoder, LIVE_ENTRY, id)] })
      if (bytes[decoder.pos++] === TOMBSTONES) found.push({ writer, clock: clock + 1, entries: [readNumber(decoder)] })
    } catch {
      // The damage is in this entry.
    }
  }
  return found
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

function writeAscii(encoder: encoding.Encoder, text: string): void {
  for (let index = 0; index < text.length; index++) encoding.writeUint8(encoder, text.charCodeAt(index))
}

function writeRecord(encoder: encoding.Encoder, id: string, body: string): void {
  encoding.writeUint8(encoder, LIVE_ENTRY)
  writeAscii(encoder, PARENT)
  encoding.writeUint8(encoder, id.length)
  writeAscii(encoder, id)
  writeAscii(encoder, ONE_STRING)
  encoding.writeVarString(encoder, body)
}

function writeStart(encoder: encoding.Encoder, structs: number, writer: number, clock: number): void {
  encoding.writeVarUint(encoder, structs)
  encoding.writeVarUint(encoder, writer)
  encoding.writeVarUint(encoder, clock)
}

function writeRuns(encoder: encoding.Encoder, runs: Run[]): void {
  const { writer, clock: first } = runs[0] as Run
  const structs = runs.reduce((sum, run) => sum + run.entries.length + 1, -1)
  writeStart(encoder, structs, writer, first)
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

/** Each writer's runs, as an update holds them. */
export function runsIn(commits: readonly Commit[]): Run[][] {
  const byWriter = new Map<number, Commit[]>()
  for (const commit of commits) pushTo(byWriter, commit.writer, commit)
  return Array.from(byWriter.values(), runsOf)
}

function writeCommits(encoder: encoding.Encoder, commits: readonly Commit[]): void {
  const writers = runsIn(commits)
  encoding.writeVarUint(encoder, writers.length)
  for (const runs of writers) writeRuns(encoder, runs)
}

/** The same bytes as `writeCommits` gives for one commit with no tombstone, which is what most updates are. */
function writeWhole(encoder: encoding.Encoder, { writer, clock, size, records }: Commit): void {
  encoding.writeVarUint(encoder, 1)
  writeStart(encoder, size, writer, clock)
  for (const { id, body } of records) writeRecord(encoder, id, body)
}

function writeDeletes(encoder: encoding.Encoder, deletes: Iterable<Range>): void {
  const byWriter = new Map<number, Range[]>()
  for (const range of deletes) pushTo(byWriter, range[0], range)
  encoding.writeVarUint(encoder, byWriter.size)
  for (const [writer, own] of byWriter) {
    for (const number of [writer, own.length, ...own.flatMap((range) => range.slice(1))]) {
      encoding.writeVarUint(encoder, number)
    }
  }
}

const isGone = (record: StoredRecord) => record.gone

let scratch: Uint8Array<ArrayBuffer> | undefined

/** A Yjs update. `deletes` matter only to plain Yjs peers, which cannot derive them. */
export function encodeUpdate(commits: Iterable<Commit>, deletes?: Iterable<Range>): Uint8Array {
  // Allocating an encoder's buffer costs more than encoding a commit, so one serves every call.
  scratch ??= new Uint8Array(16_384)
  const encoder: encoding.Encoder = { cpos: 0, cbuf: scratch, bufs: [] }
  const all = [...commits]
  const only = all.length === 1 ? all[0] : undefined
  if (only && only.records.length === only.size && !only.records.some(isGone)) writeWhole(encoder, only)
  else writeCommits(encoder, all)
  if (deletes) writeDeletes(encoder, deletes)
  else encoding.writeVarUint(encoder, 0)
  return encoder.bufs.length ? encoding.toUint8Array(encoder) : scratch.slice(0, encoder.cpos)
}

/** An update that also carries its records' offsets: for a disk, or between a device and a server. */
export function encodeDated(commits: readonly Commit[]): Uint8Array {
  return encodeUpdate(commits, encodeOffsets(commits))
}
