import type { ErrorCode } from '../core/base/errors.js'

/** Scripts branch on these, so a number never changes its meaning. */
export const EXIT = {
  ok: 0,
  /** The command ran, and what it checked or tried did not succeed. */
  failed: 1,
  /** A flag, a setting or an input file is wrong. */
  usage: 2,
  /** The token is missing, expired or revoked, or does not allow this. */
  denied: 3,
  /** The server or the store could not be reached in time. Trying again may help. */
  unavailable: 4,
  /** A bug in factweave. */
  internal: 70,
} as const

const BY_CODE: Partial<Record<ErrorCode, number>> = {
  invalid_argument: EXIT.usage,
  invalid_schema: EXIT.usage,
  invalid_value: EXIT.usage,
  unknown_key: EXIT.usage,
  wrong_kind: EXIT.usage,
  missing_source: EXIT.usage,
  limit_exceeded: EXIT.usage,
  malformed: EXIT.usage,
  not_found: EXIT.usage,
  unsupported_version: EXIT.usage,
  unauthorized: EXIT.denied,
  forbidden: EXIT.denied,
  refused: EXIT.denied,
  upgrade_required: EXIT.denied,
  deleted: EXIT.denied,
  timeout: EXIT.unavailable,
  connection_failed: EXIT.unavailable,
  storage_failed: EXIT.unavailable,
}

/** What to print for an error, and how to exit. Only a bug gets a stack trace. */
export function describeFailure(error: unknown): { message: string; exitCode: number } {
  if (!(error instanceof Error)) return { message: String(error), exitCode: EXIT.internal }
  // By name, as an app's schema module may hold another copy of the class.
  if (error.name === 'FactweaveError' && 'code' in error) {
    return { message: error.message, exitCode: BY_CODE[error.code as ErrorCode] ?? EXIT.failed }
  }
  if ('syscall' in error) {
    const isMistake = 'code' in error && ['ENOENT', 'EISDIR', 'ENOTDIR', 'EEXIST'].includes(String(error.code))
    return { message: error.message, exitCode: isMistake ? EXIT.usage : EXIT.failed }
  }
  return { message: error.stack ?? error.message, exitCode: EXIT.internal }
}
