import * as decoding from 'lib0/decoding'
import { decodeUtf8 } from 'lib0/string'
import { fail, orFail } from '../base/errors.js'
import { limits } from '../base/limits.js'
import { idOf, type Position, positionOf } from './ids.js'
import { decodeOffsets, HEARD, OFFSETS_CLIENT, type OffsetSpan } from './offset-spans.js'

// The subset of the Yjs v1 update format that a space may hold: strings set once in one root
// Y.Map, each under its own id, and tombstones. Yjs's reader accepts far more, and changes the
// document before it finds a fault, so input goes through this one.

/** The name of the root Y.Map. */
export const RECORDS_MAP = 'r'

export const TOMBSTONES = 0
export const SKIP = 10
const MAP_ENTRY = 0b10_0000
const DELETED_ENTRY = MAP_ENTRY | 1
export const LIVE_ENTRY = MAP_ENTRY | 8

// An entry is its kind, its parent (a root, by name), its own name, and its length of one. Yjs tags a string with 119.
export const PARENT = `\x01\x01${RECORDS_MAP}`
const ONE = '\x01'
export const ONE_STRING = `${ONE}\x77`

/** Consecutive clocks of one writer: record bodies, and counts of tombstones. */
export interface Run extends Position {
  readonly entries: (string | number)[]
  /** Shared by the writer's runs. */
  offsets?: OffsetSpan[] | undefined
  heard?: OffsetSpan[] | undefined
  /** On a run with no entries: how many clocks are elided. */
  readonly elided?: number
}

// An elision is a Yjs skip, like a gap. The delete set tells them apart, under a client id that no writer has. It lists
// the elisions as stretches of the update's skips, each by its first skip's number and its length.
export const ELISIONS_CLIENT = 2 ** 52 + 1

export function widthOf(entry: string | number): number {
  return typeof entry === 'number' ? entry : 1
}

/** The clock after its last. */
export function endOfRun({ clock, entries, elided = 0 }: Run): number {
  return entries.reduce<number>((end, entry) => end + widthOf(entry), clock + elided)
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

export function readEntry(decoder: decoding.Decoder, info: number, id: string): string | number {
  const isOwn = skips(decoder, PARENT) && decoder.arr[decoder.pos++] === id.length && skips(decoder, id)
  if (isOwn && info === LIVE_ENTRY && skips(decoder, ONE_STRING)) return readBody(decoder)
  if (isOwn && info === DELETED_ENTRY && skips(decoder, ONE)) return 1
  return fail('malformed', `Entry ${id} of the update is not a fresh record under its own id.`)
}

function takeElisions(stretches: readonly number[], skips: Run[], runs: Run[]): void {
  for (let at = 0, next = 0; at < stretches.length; at += 2) {
    const [first = 0, length = 0] = stretches.slice(at, at + 2)
    // A writer's first record is never elided.
    for (const skip of skips.slice(Math.max(first, next), first + length)) if (skip.clock) runs.push(skip)
    next = Math.max(next, first + length)
  }
  skips.length = 0
}

function readRuns(decoder: decoding.Decoder): Run[] {
  const runs: Run[] = []
  const skips: Run[] = []
  for (let writers = readNumber(decoder); writers > 0; writers--) {
    let structs = readNumber(decoder)
    const writer = readNumber(decoder)
    let clock = readNumber(decoder)
    let run: Run | undefined
    for (; structs > 0; structs--) {
      const info = decoding.readUint8(decoder)
      const counted = info === TOMBSTONES || info === SKIP
      const entry = counted ? readNumber(decoder) : readEntry(decoder, info, idOf(writer, clock))
      if (info === SKIP) {
        skips.push({ writer, clock, entries: [], elided: entry as number })
        run = undefined
      } else if (run) run.entries.push(entry)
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
      if (client === OFFSETS_CLIENT || client === ELISIONS_CLIENT) numbers.push(number)
    }
    if (client === ELISIONS_CLIENT) takeElisions(numbers, skips, runs)
    else if (numbers.length) offsets = decodeOffsets(numbers)
  }
  if (decoding.hasContent(decoder)) fail('malformed', 'The update has bytes after its end.')
  if (!offsets) return runs
  for (const run of runs) {
    run.offsets = offsets.get(run.writer)
    run.heard = offsets.get(run.writer + HEARD)
  }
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
