import { limits as coreLimits, fail, quote } from '../core/index.js'
import { wireLimits } from '../protocol/index.js'

export interface Limits {
  /** Bytes of one record: its value and provenance. A commit with a larger one is refused. It can only be lowered. */
  recordBytes: number
  /** Bytes of one WebSocket message or handoff. Keep it above the largest commit, which is never cut. */
  messageBytes: number
  /** Stored bytes of one space. Past it, uploads wait on their devices until an erase or a prune makes room. */
  spaceBytes: number
  /**
   * The same for the part of one space that is kept in memory: all but its history, or all of it if the store has no
   * index. Where only `spaceBytes` is given, this is the same.
   */
  loadedBytes: number
  /** About how much memory the loaded spaces may take together. Past it, those least recently used are unloaded. */
  memoryBytes: number
  connections: number
  connectionsPerSpace: number
  /** For each connection. Past either rate the server reads more slowly, and closes nothing. */
  messagesPerSecond: number
  bytesPerSecond: number
  /** Messages that may wait for a slow reader before it is disconnected. It catches up when it returns. */
  queuedMessages: number
  /** How long a connection has to authenticate. */
  handshakeMs: number
  /** How long a space stays in memory after its last user has left. */
  idleMs: number
  /** How long after a restore a limited grant may not bring in a writer that names no actor. */
  healingMs: number
}

export const defaultLimits: Readonly<Limits> = {
  recordBytes: coreLimits.recordBytes,
  messageBytes: wireLimits.messageBytes,
  spaceBytes: 1024 * 1024 * 1024,
  loadedBytes: 256 * 1024 * 1024,
  memoryBytes: 512 * 1024 * 1024,
  connections: 20_000,
  connectionsPerSpace: 2_000,
  messagesPerSecond: 20_000,
  bytesPerSecond: 32 * 1024 * 1024,
  queuedMessages: 10_000,
  handshakeMs: 15_000,
  idleMs: 30_000,
  healingMs: 7 * 24 * 3_600_000,
}

export type LimitOptions = { [Name in keyof Limits]?: number | undefined }

export function resolveLimits(given: LimitOptions = {}): Limits {
  const limits = { ...defaultLimits }
  for (const [name, value] of Object.entries(given)) {
    if (!Object.hasOwn(limits, name)) fail('invalid_argument', `There is no limit named ${quote(name)}.`)
    if (value === undefined) continue
    const least = name === 'idleMs' || name === 'healingMs' ? 0 : 1
    if (!(typeof value === 'number' && value >= least))
      fail('invalid_argument', `limits.${name} is ${value}; give a number of ${least} or more.`)
    limits[name as keyof Limits] = value
  }
  limits.loadedBytes = given.loadedBytes ?? given.spaceBytes ?? limits.loadedBytes
  if (limits.recordBytes > coreLimits.recordBytes)
    fail('invalid_argument', `limits.recordBytes cannot exceed ${coreLimits.recordBytes}, which every device enforces.`)
  return limits
}
