import { parseRuns } from './commits.js'
import { idOf } from './ids.js'
import { encodeOffsets, encodeSpan, HEARD } from './offset-spans.js'
import type { Commit } from './record.js'
import type { Range } from './record-format.js'
import { findEntries, type Run, widthOf } from './update-codec.js'
import { encodeUpdate, runsIn } from './update-encoder.js'

// A stored row has one checksum, and after a compaction it holds the whole space. So that a damaged byte costs only
// its own commit, a row of several commits also has a check for each entry. Like offsets, the checks are in the
// delete set, under a client id that no writer has.
const CHECKS_CLIENT = 2 ** 52

/** Added to each check, so that it is encoded as four bytes from 0x80 up and one from 0x10 to 0x1f. No text looks so. */
const MARK = 2 ** 32

function checkOf(writer: number, clock: number, entry: string | number): number {
  let hash = 0x811c9dc5
  for (const text of [idOf(writer, clock), ' ', String(entry)])
    for (let index = 0; index < text.length; index++) hash = Math.imul(hash ^ text.charCodeAt(index), 0x01000193)
  return MARK + (hash >>> 0)
}

function checksIn(bytes: Uint8Array): Set<number> {
  const checks = new Set<number>()
  for (let at = 4; at < bytes.length; at++) {
    if ((bytes[at] as number) >> 4 !== 1) continue
    checks.add(bytes.subarray(at - 4, at + 1).reduceRight((sum, byte) => sum * 128 + (byte & 127), 0))
  }
  return checks
}

/** An update for a device's disk, from which `salvage` can take what damage has spared. */
export function encodeChecked(commits: readonly Commit[]): Uint8Array {
  const deletes: Range[] = encodeOffsets(commits)
  for (const { records } of commits)
    for (const { writer, clock, heard } of records)
      if (heard && writer < HEARD) deletes.push(...encodeSpan(writer + HEARD, clock, clock + 1, heard))
  const checks: number[] = []
  // A writer's first record is no commit of the app's.
  for (const run of commits.filter(({ clock }) => clock).length > 1 ? runsIn(commits).flat() : []) {
    let { clock } = run
    for (const entry of run.entries) {
      checks.push(checkOf(run.writer, clock, entry))
      clock += widthOf(entry)
    }
  }
  for (let at = 0; at < checks.length; at += 2) deletes.push([CHECKS_CLIENT, checks[at] as number, checks[at + 1] ?? 1])
  return encodeUpdate(commits, deletes)
}

/** An update with those entries of damaged bytes that pass their own checks. They lose their offsets. */
export function salvage(bytes: Uint8Array): Uint8Array {
  const checks = checksIn(bytes)
  const isWhole = ({ writer, clock, entries: [entry = ''] }: Run) => checks.has(checkOf(writer, clock, entry))
  return encodeUpdate(parseRuns(findEntries(bytes).filter(isWhole)))
}
