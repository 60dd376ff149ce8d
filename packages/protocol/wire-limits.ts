import { limits } from '../core/index.js'

export const wireLimits = {
  /** Uploads and answers are cut, between commits, into pieces of about this size. */
  chunkBytes: 128 * 1024,
  /** Room for the largest commit, which is never cut. */
  messageBytes: limits.commitBytes + 1024 * 1024,
  /** A client pings this often. */
  heartbeatMs: 10_000,
  /** Characters in a handoff. */
  handoffLength: 1024 * 1024,
} as const
