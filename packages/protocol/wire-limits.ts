import { limits } from '../core/index.js'

export const wireLimits = {
  /** Uploads and answers are cut, between commits, into pieces of about this size. */
  chunkBytes: 128 * 1024,
  /** Room for the largest commit, which is never cut. */
  messageBytes: limits.commitBytes + 1024 * 1024,
  /** A client pings when it has heard nothing for this long. */
  heartbeatMs: 10_000,
} as const
