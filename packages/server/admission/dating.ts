import {
  type Commit,
  type Ledger,
  type Offset,
  offsetOf,
  type StoredRecord,
  UNMEASURED,
  type Vector,
} from '../../core/index.js'

/** A connection as it was when it first asked for records. It dates the writes of a client that measures no clock. */
export interface SessionStart {
  readonly since: number
  /** What it held then. Whatever else it sends, it has written since, or been given by `merge`. */
  readonly held: Vector
}

/** Bounds that are off by less than this are left alone, so that a writer's records go on sharing one offset. */
const TOLERANCE_MS = 1000
const HOUR_MS = 3_600_000
/** A write that comes at once has a time this close to the server's, and was made at most twice this long ago. */
const LIVE_MS = 5000

/** Nothing was written later than it arrived. */
function onArrival(record: StoredRecord, now: number, start: SessionStart | undefined): Offset {
  const { type, writer, clock, recordedAt, saidAt, offset } = record
  const age = now - (type === 'erase' ? saidAt : recordedAt)
  let { low, high } = offset
  if (start && offset === UNMEASURED && Math.abs(age) <= LIVE_MS && clock >= (start.held.get(writer) ?? 0))
    low = Math.min(0, Math.max(start.since - recordedAt, -3 * LIVE_MS))
  // The writer's clock has leapt ahead since it was measured.
  else if (low > age + TOLERANCE_MS) low = age - (high - low)
  if (type === 'erase') high = Math.min(high, age)
  else if (high === Infinity) high = Math.ceil(age / HOUR_MS) * HOUR_MS
  else if (high > age + TOLERANCE_MS) high = age
  return offsetOf(low, high)
}

/** Checks the offsets that an upload gave its records against the server's own clock. */
export function dateOnArrival(commits: readonly Commit[], now: number, start: SessionStart | undefined): void {
  for (const { records } of commits) for (const record of records) record.offset = onArrival(record, now, start)
}

/**
 * Dates the markers that a release without offsets has stored. One that looks older than this process is taken to be.
 * Returns them.
 */
export function dateStoredMarkers(ledger: Ledger, startedAt: number, now: number): StoredRecord[] {
  const undated = ledger.records('erase').filter(({ offset }) => offset.high === Infinity)
  for (const marker of undated) {
    const { saidAt } = marker
    marker.offset = offsetOf(-Infinity, (saidAt <= startedAt ? startedAt : now) - saidAt)
  }
  return undated
}

/** A marker may not tell all that its writer held, and one of the first release tells nothing. Then only time can rule a record out. */
export function isLongBefore(marker: StoredRecord, { recordedAt, offset }: StoredRecord): boolean {
  const { low, high } = marker.offset
  return (
    recordedAt + (offset.high < Infinity ? offset.high : 0) + 24 * HOUR_MS <
    marker.saidAt + (low > -Infinity ? low : high)
  )
}
