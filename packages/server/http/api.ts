import type { IncomingMessage, ServerResponse } from 'node:http'
import type { Embed } from '../../agent/search/index.js'
import { asError, checkName, FactweaveError, fail } from '../../core/index.js'
import { APP_VERSION_HEADER, parseAppVersion, requireAppVersion } from '../app-version.js'
import type { Hub } from '../hub.js'
import type { Monitor } from '../metrics/monitor.js'
import { RequestLimiter } from './request-limiter.js'
import { bearerOf, type RequestContext, readJson, requireMethod } from './requests.js'
import { openStream, sendError, sendJson } from './responses.js'
import { ELAPSED_HEADER, firstTryOf, wasDeletedSince } from './retries.js'
import { fromQuery, type Route } from './route.js'
import { ROUTES } from './routes.js'

export type Api = (
  request: IncomingMessage,
  response: ServerResponse,
  path: string,
  context: RequestContext,
) => Promise<void>

const NAMES = [...new Set(ROUTES.map(({ name }) => name))]

const methodsOf = ({ name }: Route) => ROUTES.flatMap((route) => (route.name === name ? route.method : [])).sort()

/** Split by hand: `URL` would resolve a space named `..`. */
function parsePath(path: string, method = 'GET'): { space: string; route: Route; query: string } {
  const [, encoded = '', name, query = ''] = /^\/v1\/spaces\/([^/?]+)\/([a-z]+)(?:\?(.*))?$/.exec(path) ?? []
  const named = ROUTES.filter((route) => route.name === name)
  const route =
    named.find((one) => one.method === (method === 'HEAD' ? 'GET' : method)) ??
    named[0] ??
    fail('not_found', `The paths are /v1/spaces/{space}/ and then ${NAMES.join(', ')}.`)
  let space: string
  try {
    space = decodeURIComponent(encoded)
  } catch {
    fail('invalid_argument', 'The space in the path must be percent-encoded UTF-8.')
  }
  return { space: checkName(space, 'A space'), route, query }
}

/** Lets the pages of a trusted origin read answers. True if the request only asked whether they may. */
function answerCors(request: IncomingMessage, response: ServerResponse, isForeign: boolean): boolean {
  const { origin } = request.headers
  if (origin && !isForeign) {
    response
      .setHeader('access-control-allow-origin', origin)
      .setHeader('access-control-allow-credentials', 'true')
      .setHeader('access-control-expose-headers', 'retry-after')
      .setHeader('vary', 'origin')
  }
  if (request.method !== 'OPTIONS') return false
  const allowed = {
    'access-control-allow-headers': `authorization, content-type, ${APP_VERSION_HEADER}, ${ELAPSED_HEADER}`,
    'access-control-max-age': '600',
  }
  response.writeHead(204, allowed).end()
  return true
}

/** The answer does not describe these, and nothing else has told the operator of them. A room reports its store's. */
function isUnreported(cause: unknown): boolean {
  return !(cause instanceof FactweaveError) || cause.code === 'callback_failed' || cause.code === 'connection_failed'
}

export function createApi(hub: Hub, requestsPerSecond: number, monitor: Monitor | undefined, embed?: Embed): Api {
  const limiter = new RequestLimiter(requestsPerSecond, hub.limits)

  return async (request, response, path, { isForeign, stopping }) => {
    if (answerCors(request, response, isForeign)) return
    const { space, route, query } = parsePath(path, request.method)
    const start = performance.now()
    const departure = new AbortController()
    const { signal } = departure
    if (request.socket.destroyed) return
    response.on('close', () => response.writableEnded || departure.abort())
    let actor: string | undefined
    let error: Error | undefined
    let leave: (() => void) | undefined
    try {
      requireMethod(request, ...methodsOf(route))
      const firstTriedAt = firstTryOf(request, hub.clock.now())
      // Before the body is read, so that a stranger costs no memory.
      const headers = isForeign ? undefined : request.headers
      const credentials = { space, token: bearerOf(request), headers }
      const authorize = () => (route.isAdmin ? hub.authenticate(credentials) : hub.authorize(credentials))
      const grant = await authorize()
      actor = grant?.actor
      if (!route.isAdmin) requireAppVersion(hub.minAppVersion, parseAppVersion(request.headers[APP_VERSION_HEADER]))
      if (!route.isAdmin && (await wasDeletedSince({ hub, space, firstTriedAt })))
        fail(
          'deleted',
          "The space was deleted since this request's first try, so it does not apply to the reopened one.",
        )
      leave = limiter.enter(space, actor)
      if (route.method === 'POST' && query) fail('invalid_argument', 'Put the fields in the body, not in the URL.')
      const input =
        route.method === 'GET' ? fromQuery(route, query) : await readJson(request, hub.limits.messageBytes, signal)
      const result = await route.run(input, {
        hub,
        space,
        grant,
        firstTriedAt,
        signal,
        stopping,
        embed,
        authorize,
        openStream: () => openStream(response),
      })
      if (!route.isStream) sendJson(response, 200, result)
    } catch (cause) {
      error = cause instanceof Error ? cause : undefined
      if (isUnreported(cause))
        hub.emit({ type: 'error', space, error: asError(cause, 'callback_failed', 'A request failed') })
      if (response.headersSent) response.destroy()
      else sendError(response, cause)
    } finally {
      leave?.()
    }
    const durationMs = performance.now() - start
    monitor?.record({
      type: 'request',
      route: route.name,
      status: response.statusCode,
      durationMs,
      space,
      actor,
      error,
    })
  }
}
