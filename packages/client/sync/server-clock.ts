import { type Commit, type Offset, offsetOf, type StoredRecord } from '../../core/index.js'

/** The server's clock was between `low` and `high` milliseconds ahead of the system's, which read `at`. */
export interface Measure {
  readonly low: number
  readonly high: number
  readonly at: number
}

/** A clock that runs free drifts by less than this, so an old measure is that much less exact. */
const DRIFT = 1e-4
/** Reading two clocks one after the other can differ by this much. */
const JITTER_MS = 2

const isUnmeasured = ({ low, high }: Offset) => low === -Infinity && high === Infinity

/** Measures this device's clock against the server's, and dates the device's writes by it. */
export class ServerClock {
  /** The best that is known, perhaps from an earlier run. */
  measure: Measure | undefined
  /** Whether the present socket has confirmed it. */
  private isFresh = false
  private skew = 0
  private readonly systemNow: () => number
  private readonly hasOwnNow: boolean

  /** `hasOwnNow` says that the app times its records by another clock than the system's. */
  constructor(systemNow: () => number, hasOwnNow: boolean) {
    this.systemNow = systemNow
    this.hasOwnNow = hasOwnNow
  }

  /** The server read `serverNow` between `askedAt` and now. */
  heard(serverNow: number, askedAt: number): void {
    const at = this.systemNow()
    const next = { low: serverNow - at, high: serverNow - askedAt, at }
    // The system's clock was set back meanwhile.
    if (at < askedAt) return
    const known = this.isFresh ? this.measure : undefined
    const drift = known ? Math.floor(Math.abs(at - known.at) * DRIFT) : 0
    const low = Math.max(next.low, (known?.low ?? -Infinity) - drift)
    const high = Math.min(next.high, (known?.high ?? Infinity) + drift)
    this.isFresh = true
    if (low > high) this.measure = next
    else if (low === next.low || high === next.high) this.measure = { low, high, at }
  }

  get serverNow(): number | undefined {
    return this.measure && this.systemNow() + this.measure.low
  }

  disconnected(): void {
    this.isFresh = false
  }

  recall(measure: Measure | undefined): void {
    this.measure ??= measure
  }

  /** Notes the measure on markers, for a tab that will hear of them only from the disk. */
  mark(commits: readonly Commit[]): void {
    const measure = this.isFresh && this.measure
    for (const { records } of commits)
      for (const record of records)
        if (measure && record.type === 'erase') record.heard = offsetOf(measure.low, measure.high)
  }

  /** Dates records that were just written here. A copy keeps the date of its original. */
  stamp(commits: readonly Commit[]): void {
    const now = this.systemNow()
    const { low = -Infinity, high = Infinity, at = now } = this.measure ?? {}
    for (const { records } of commits) {
      for (const record of records) {
        if (record.fields.was) continue
        const skew = this.hasOwnNow ? now - record.recordedAt : 0
        if (Math.abs(skew - this.skew) > JITTER_MS) this.skew = skew
        const error = this.hasOwnNow ? Math.abs(skew - this.skew) && JITTER_MS : 0
        // A clock that was set back since the measure makes everything look earlier than it is.
        record.offset = offsetOf(low + this.skew - error, now < at ? Infinity : high + this.skew + error, this.skew)
      }
    }
  }

  /**
   * For this device's records that waited for a connection. Its clock may have been changed before or after they
   * were written, so either measure may be the one that holds. With no connection, a marker's `heard` serves.
   */
  redate(records: Iterable<StoredRecord>, heard?: Offset): void {
    const measure = this.isFresh ? this.measure : heard
    if (!measure) return
    const now = this.systemNow()
    for (const record of records) {
      const { offset, saidAt, recordedAt, fields } = record
      if (offset.skew === undefined) continue
      const [low, high] = [measure.low + offset.skew, measure.high + offset.skew]
      const both = isUnmeasured(offset)
        ? { low, high }
        : { low: Math.min(low, offset.low), high: Math.max(high, offset.high) }
      const isInFuture = (fields.was ? saidAt : recordedAt) + both.low > now + measure.high + JITTER_MS
      record.offset = offsetOf(isInFuture ? -Infinity : both.low, both.high, offset.skew)
    }
  }
}
