import { shareClass } from './copies.js'

/** Stable names for what went wrong. A code is never renamed or reused. */
export type ErrorCode =
  | 'invalid_argument'
  | 'invalid_schema'
  | 'invalid_value'
  | 'unknown_key'
  | 'wrong_kind'
  | 'missing_source'
  | 'limit_exceeded'
  | 'invariant_broken'
  | 'stale_read'
  | 'over_budget'
  | 'not_found'
  | 'malformed'
  | 'unsupported_version'
  | 'missing_records'
  | 'not_loaded'
  | 'timeout'
  | 'aborted'
  | 'closed'
  | 'no_storage'
  | 'no_server'
  | 'storage_failed'
  | 'connection_failed'
  | 'unauthorized'
  | 'forbidden'
  | 'refused'
  | 'erased'
  | 'stopped'
  | 'lease_lost'
  | 'unsent_writes'
  | 'callback_failed'
  | 'upgrade_required'
  | 'deleted'

/** The one error class of this package. Branch on `code`; the message is for people. */
export class FactweaveError extends Error {
  override readonly name = 'FactweaveError'
  readonly code: ErrorCode

  constructor(code: ErrorCode, message: string, options?: { cause?: unknown }) {
    super(message, options)
    this.code = code
  }
}
shareClass(FactweaveError, 'error')

export function fail(code: ErrorCode, message: string): never {
  throw new FactweaveError(code, message)
}

/** Passes our own errors through, and wraps any other as the cause of `what`. */
export function asError(cause: unknown, code: ErrorCode, what: string): FactweaveError {
  if (cause instanceof FactweaveError) return cause
  return new FactweaveError(code, `${what}: ${cause instanceof Error ? cause.message : String(cause)}`, { cause })
}

/** Returns what `run` does. Whatever it throws goes through `asError`. */
export function orFail<T>(code: ErrorCode, what: string, run: () => T): T {
  try {
    return run()
  } catch (cause) {
    throw asError(cause, code, what)
  }
}

/** Quotes a user's text for a message, cut short so that an error stays readable. */
export function quote(text: string): string {
  return JSON.stringify(text.length > 80 ? `${text.slice(0, 80)}…` : text)
}
