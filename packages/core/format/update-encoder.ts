import * as encoding from 'lib0/encoding'
import { pushTo } from '../base/groups.js'
import { idOf } from './ids.js'
import { encodeOffsets } from './offset-spans.js'
import type { Commit, StoredRecord } from './record.js'
import type { Range } from './record-format.js'
import {
  ELISIONS_CLIENT,
  endOfRun,
  LIVE_ENTRY,
  ONE_STRING,
  PARENT,
  type Run,
  SKIP,
  TOMBSTONES,
  widthOf,
} from './update-codec.js'

const NO_RANGES: readonly Range[] = []

/** One writer's commits as runs, with neighbouring tombstones joined, and neighbouring elisions too. */
function runsOf(commits: Commit[]): Run[] {
  const runs: Run[] = []
  const { writer } = commits[0] as Commit
  let entries: Run['entries'] | undefined
  let next = -1
  const add = (entry: string | number) => {
    if (!entries) {
      entries = []
      runs.push({ writer, clock: next, entries })
    }
    const joins = typeof entry === 'number' && typeof entries[entries.length - 1] === 'number'
    entries.push(joins ? (entries.pop() as number) + entry : entry)
    next += widthOf(entry)
  }
  const buryUpTo = (clock: number) => clock > next && add(clock - next)
  const elide = ([, clock, length]: Range) => {
    buryUpTo(clock)
    if (clock + length <= next) return
    const last = runs[runs.length - 1]
    const from = last?.elided && last.clock + last.elided === next ? (runs.pop() as Run).clock : next
    next = clock + length
    entries = undefined
    runs.push({ writer, clock: from, entries: [], elided: next - from })
  }
  for (const { clock, size, records, elided = NO_RANGES } of commits.sort((a, b) => a.clock - b.clock)) {
    if (clock > next) {
      entries = undefined
      next = clock
    }
    let done = 0
    for (const record of records) {
      while (done < elided.length && (elided[done] as Range)[1] < record.clock) elide(elided[done++] as Range)
      if (record.gone || record.clock < next) continue
      buryUpTo(record.clock)
      add(record.body)
    }
    while (done < elided.length) elide(elided[done++] as Range)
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

/** Adds to `skips`, for each that it writes, whether it is an elision. */
function writeRuns(encoder: encoding.Encoder, runs: Run[], skips: boolean[]): void {
  const { writer, clock: first } = runs[0] as Run
  let clock = first
  let structs = 0
  for (const run of runs) {
    structs += Number(run.clock > clock) + (run.entries.length || 1)
    clock = endOfRun(run)
  }
  writeStart(encoder, structs, writer, first)
  clock = first
  const skip = (length: number, isElision: boolean) => {
    encoding.writeUint8(encoder, SKIP)
    encoding.writeVarUint(encoder, length)
    skips.push(isElision)
    clock += length
  }
  for (const run of runs) {
    if (run.clock > clock) skip(run.clock - clock, false)
    if (run.elided) skip(run.elided, true)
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

/** Returns what the delete set must say of its elisions. */
function writeCommits(encoder: encoding.Encoder, commits: readonly Commit[]): Range[] {
  const writers = runsIn(commits)
  const skips: boolean[] = []
  encoding.writeVarUint(encoder, writers.length)
  for (const runs of writers) writeRuns(encoder, runs, skips)
  const stretches: [number, number, number][] = []
  skips.forEach((isElision, number) => {
    if (isElision && skips[number - 1]) (stretches[stretches.length - 1] as [number, number, number])[2]++
    else if (isElision) stretches.push([ELISIONS_CLIENT, number, 1])
  })
  return stretches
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
    encoding.writeVarUint(encoder, writer)
    encoding.writeVarUint(encoder, own.length)
    for (const range of own) {
      encoding.writeVarUint(encoder, range[1])
      encoding.writeVarUint(encoder, range[2])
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
  const all: readonly Commit[] = Array.isArray(commits) ? commits : [...commits]
  const only = all.length === 1 ? all[0] : undefined
  if (only && only.records.length === only.size && !only.records.some(isGone)) writeWhole(encoder, only)
  else deletes = [...writeCommits(encoder, all), ...(deletes ?? [])]
  if (deletes) writeDeletes(encoder, deletes)
  else encoding.writeVarUint(encoder, 0)
  return encoder.bufs.length ? encoding.toUint8Array(encoder) : scratch.slice(0, encoder.cpos)
}

/** An update that also carries its records' offsets: for a disk, or between a device and a server. */
export function encodeDated(commits: readonly Commit[]): Uint8Array {
  return encodeUpdate(commits, encodeOffsets(commits))
}
