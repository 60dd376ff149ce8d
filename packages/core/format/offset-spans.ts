import { pushTo } from '../base/groups.js'
import { type Offset, offsetOf, UNMEASURED } from './offset.js'
import type { Commit, StoredRecord } from './record.js'
import type { Range } from './record-format.js'

const HOUR_MS = 3_600_000

/**
 * When a record was written, for retention: a clock that was hours slow must not make it look old, nor a fast one young.
 * `now` is the pruner's. If that is itself as slow or as fast, its cut-offs mean the wrong clock's times.
 */
export function writtenAt({ recordedAt, offset }: StoredRecord, now: number, serverNow: number): number {
  const latest = recordedAt + offset.high
  const byPruner = latest + Math.max(0, now - serverNow)
  if (byPruner < recordedAt - HOUR_MS) return byPruner
  return offset.high > HOUR_MS && latest < now + 24 * HOUR_MS ? latest : recordedAt
}

/** The offset of consecutive records of one writer. */
export interface OffsetSpan {
  readonly from: number
  readonly to: number
  readonly offset: Offset
}

// An update carries offsets in its delete set, under a client id that no writer has. Every release passes over
// them, and plain Yjs is sent none. A span is three pairs of numbers: writer and first clock, length and skew, low and high.
export const OFFSETS_CLIENT = 0

/** Twice this is still a safe integer. */
const LARGEST = 2 ** 51

const pack = (ms: number | undefined) =>
  ms === undefined || Math.abs(ms) > LARGEST ? 0 : ms < 0 ? -2 * ms : 2 * ms + 1
const unpack = (code: number) => (code === 0 ? undefined : code % 2 ? (code - 1) / 2 : -code / 2)

const isSame = (a: Offset, b: Offset) => a === b || (a.low === b.low && a.high === b.high && a.skew === b.skew)

/** Added to a writer's id, which is below it, for the spans that give its markers' `heard`. */
export const HEARD = 2 ** 52

export const encodeSpan = (writer: number, from: number, to: number, { low, high, skew }: Offset): Range[] => [
  [OFFSETS_CLIENT, writer, from],
  [OFFSETS_CLIENT, to - from, pack(skew)],
  [OFFSETS_CLIENT, pack(low), pack(high)],
]

export function encodeOffsets(commits: readonly Commit[]): Range[] {
  const spans: { first: StoredRecord; last: StoredRecord }[] = []
  let span: (typeof spans)[number] | undefined
  for (const { records } of commits) {
    for (const record of records) {
      if (record.gone) continue
      const follows = span?.last.writer === record.writer && span.last.clock < record.clock
      if (span && follows && isSame(span.last.offset, record.offset)) span.last = record
      else if (record.offset === UNMEASURED) span = undefined
      else {
        span = { first: record, last: record }
        spans.push(span)
      }
    }
  }
  return spans.flatMap(({ first, last }) => encodeSpan(first.writer, first.clock, last.clock + 1, first.offset))
}

/** By writer, the last span first. */
export function decodeOffsets(numbers: readonly number[]): Map<number, OffsetSpan[]> {
  const spans = new Map<number, OffsetSpan[]>()
  for (let at = 0; at + 6 <= numbers.length; at += 6) {
    const [writer = 0, from = 0, length = 0, skew = 0, low = 0, high = 0] = numbers.slice(at, at + 6)
    const offset = offsetOf(unpack(low) ?? -Infinity, unpack(high) ?? Infinity, unpack(skew))
    pushTo(spans, writer, { from, to: from + length, offset })
  }
  for (const own of spans.values()) own.sort((a, b) => b.from - a.from)
  return spans
}

/** Ask for one writer's clocks in rising order: the spans that lie behind are used up. */
export function takeOffset(spans: OffsetSpan[], clock: number): Offset {
  let span = spans[spans.length - 1]
  for (; span && span.to <= clock; span = spans[spans.length - 1]) spans.pop()
  return span && span.from <= clock ? span.offset : UNMEASURED
}
