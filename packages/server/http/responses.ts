import type { OutgoingHttpHeaders, ServerResponse } from 'node:http'
import { type ErrorCode, FactweaveError } from '../../core/index.js'

const STATUS: Partial<Record<ErrorCode, number>> = {
  invalid_argument: 400,
  malformed: 400,
  missing_source: 400,
  unsupported_version: 400,
  unauthorized: 401,
  forbidden: 403,
  refused: 403,
  not_found: 404,
  stale_read: 409,
  erased: 409,
  lease_lost: 409,
  missing_records: 409,
  invariant_broken: 409,
  deleted: 410,
  limit_exceeded: 413,
  invalid_value: 422,
  unknown_key: 422,
  wrong_kind: 422,
  over_budget: 422,
  upgrade_required: 426,
  aborted: 499,
  stopped: 409,
  closed: 503,
  storage_failed: 503,
  not_loaded: 503,
  connection_failed: 503,
  callback_failed: 503,
  timeout: 504,
}

/** An error whose status is not the usual one for its code. */
export class HttpError extends FactweaveError {
  readonly status: number
  readonly headers: OutgoingHttpHeaders

  constructor(status: number, code: ErrorCode, message: string, headers: OutgoingHttpHeaders = {}) {
    super(code, message)
    this.status = status
    this.headers = headers
  }
}

export function send(response: ServerResponse, status: number, type: string, body: string, headers = {}): void {
  response.writeHead(status, {
    'content-type': type,
    'content-length': Buffer.byteLength(body),
    'cache-control': 'no-store',
    'x-content-type-options': 'nosniff',
    ...headers,
  })
  response.end(body)
}

export function sendJson(response: ServerResponse, status: number, body: unknown, headers = {}): void {
  send(response, status, 'application/json; charset=utf-8', `${JSON.stringify(body)}\n`, headers)
}

export function openStream(response: ServerResponse) {
  const headers = {
    'content-type': 'text/event-stream',
    'cache-control': 'no-store, no-transform',
    'x-accel-buffering': 'no',
  }
  response.writeHead(200, headers)
  // JSON holds no line break, so no text can pass for another event.
  return {
    response,
    send: (event: string, data: unknown) => void response.write(`event: ${event}\ndata: ${JSON.stringify(data)}\n\n`),
  }
}

/** The server's own failures are not described: their words may name its files, hosts or hooks. */
export function sendError(response: ServerResponse, error: unknown): void {
  const { code, message } = error instanceof FactweaveError ? error : { code: undefined, message: '' }
  const status = error instanceof HttpError ? error.status : ((code && STATUS[code]) ?? 500)
  const hidden = {
    500: 'The server failed. Its log has the cause.',
    503: 'The server cannot do this now. Try again, with the same idempotencyKey: a write may have been kept.',
  }[status]
  const headers = {
    ...(status === 401 && { 'www-authenticate': 'Bearer' }),
    ...((status === 429 || status === 503) && { 'retry-after': '1' }),
    ...(error instanceof HttpError && error.headers),
  }
  sendJson(response, status, { error: { code: code ?? 'internal', message: hidden ?? message } }, headers)
}
