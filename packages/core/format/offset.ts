/**
 * How far the server's clock was ahead of the one that timed a record, in milliseconds. It is known only after the
 * record was written, so it travels beside the record and not in it. A bound that is not known is infinite.
 */
export interface Offset {
  readonly low: number
  readonly high: number
  /** Set only on the device that wrote the record: how far its system clock was ahead of the app's `now`. */
  readonly skew: number | undefined
}

export const UNMEASURED: Offset = { low: -Infinity, high: Infinity, skew: undefined }

let last = UNMEASURED

/** Records come in runs with one offset, and each run shares one object. */
export function offsetOf(low: number, high: number, skew?: number): Offset {
  if (low !== last.low || high !== last.high || skew !== last.skew) last = { low, high, skew }
  return last
}
