import { type ErrorCode, FactweaveError } from '../../core/index.js'
import type { MonitorEvent } from './monitor-events.js'

type LogMethod = (fields: Record<string, unknown>, message: string) => void

/** A pino logger fits, and so does `console`. */
export interface Logger {
  debug: LogMethod
  info: LogMethod
  warn: LogMethod
  error: LogMethod
}

/** Errors that the store or the network words. Any other may quote a key, a value or, from a hook, a token. */
const SAFE_TO_QUOTE: readonly ErrorCode[] = ['storage_failed', 'connection_failed', 'unsupported_version']

function describeError(error: Error): Record<string, unknown> {
  const code = error instanceof FactweaveError ? error.code : 'internal'
  if (code !== 'internal' && SAFE_TO_QUOTE.includes(code)) return { code, reason: error.message }
  const { name, message, stack = '' } = error.cause instanceof Error ? error.cause : error
  // A stack begins with the message, which can have lines of any shape.
  const start = stack.indexOf(message)
  const lines = start < 0 ? [] : stack.slice(start + message.length).split('\n')
  return { code, cause: name, frames: lines.slice(1, 9).map((line) => line.trim()) }
}

/** From its deletion on, the log names neither a space nor those who ask for it. */
function isOfDeletedSpace(event: MonitorEvent): boolean {
  if (event.type === 'request') return event.status === 410 || event.route === 'delete'
  return 'reason' in event && event.reason === 'deleted'
}

/** Each field is named here, so nothing that an event gains later can reach a log by accident. */
export function logEvent(logger: Logger, event: MonitorEvent): void {
  const actor = 'actor' in event ? event.actor : undefined
  const who = isOfDeletedSpace(event) ? { event: event.type } : { event: event.type, space: event.space, actor }
  switch (event.type) {
    case 'deleted':
    case 'reopened':
      logger.info(who, `A space was ${event.type}`)
      break
    case 'connected':
      logger.debug({ ...who, session: event.session, sessions: event.sessions }, 'A session began')
      break
    case 'disconnected':
      logger[event.reason ? 'info' : 'debug']({ ...who, reason: event.reason }, 'A session ended')
      break
    case 'denied':
      logger.info({ ...who, reason: event.reason }, 'A connection was turned away')
      break
    case 'loaded':
      logger.debug({ ...who, bytes: event.bytes }, 'A space was loaded')
      break
    case 'refused':
      logger.warn({ ...who, commit: event.commit, code: event.code }, 'A commit was refused')
      break
    case 'left_out':
      logger.info({ ...who, commits: event.commits }, "Another actor's commits were left out")
      break
    case 'throttled':
      logger.debug(who, 'A connection is over its rate')
      break
    case 'error':
      logger.error({ ...who, ...describeError(event.error) }, 'An operation failed')
      break
    case 'facts': {
      const facts = event.counts.get('vanished')
      if (!facts) break
      const fields = { ...who, event: 'vanished', facts, seq: event.seq, commits: event.commits().slice(0, 20) }
      logger.error(fields, 'A fact vanished with no retraction, expiry or erasure')
      break
    }
    case 'request': {
      const { route, status, durationMs, error } = event
      const fields = { ...who, route, status, durationMs: Math.round(durationMs) }
      if (error && status >= 500) logger.error({ ...fields, ...describeError(error) }, 'A request failed')
      else logger[status >= 400 ? 'info' : 'debug'](fields, 'A request was answered')
    }
  }
}
