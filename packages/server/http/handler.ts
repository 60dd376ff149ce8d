import { createHash, timingSafeEqual } from 'node:crypto'
import type { IncomingMessage, ServerResponse } from 'node:http'
import { checkEmbed, type Embed } from '../../agent/meaning/embed.js'
import { fail, within } from '../../core/index.js'
import type { Hub } from '../hub.js'
import type { Monitor } from '../metrics/monitor.js'
import type { Api } from './api.js'
import { bearerOf, type RequestContext, requireMethod } from './requests.js'
import { send, sendError, sendJson } from './responses.js'

export interface HttpOptions {
  /** For each actor in each space, on each node. Past it the answer is 429. Default 2,000. */
  requestsPerSecond?: number | undefined
  /** Has the search route find by meaning too. The server stores the vectors, whatever the caller's grant. */
  embed?: Embed | undefined
}

/** `path` is below the server's prefix, with its query. It answers every request, and never rejects. */
export type HttpHandler = (
  request: IncomingMessage,
  response: ServerResponse,
  path: string,
  context: RequestContext,
) => Promise<void>

export function isOurPath(path: string): boolean {
  return /^\/(v1\/spaces\/|(healthz|readyz|metrics|openapi\.json)(\?|$))/.test(path)
}

/** A store that hangs must fail the check, and not the prober's patience. */
const READY_MS = 2_000

const digestOf = (text: string) => createHash('sha256').update(text).digest()

/** Health checks and scrapes load nothing more. The API, with zod and search, loads at its first request. */
export function createHttpHandler(hub: Hub, options: HttpOptions & { monitor?: Monitor | undefined }): HttpHandler {
  const { requestsPerSecond = 2000, monitor, embed } = options
  if (!(requestsPerSecond >= 1))
    fail('invalid_argument', `requestsPerSecond is ${requestsPerSecond}; give a number of 1 or more.`)
  if (embed !== undefined) checkEmbed(embed)
  let api: Promise<Api> | undefined

  async function scrape(request: IncomingMessage): Promise<string> {
    const { token, text } = monitor?.metrics ?? fail('not_found', 'This server keeps no metrics.')
    if (token === undefined && hub.hasAuth)
      fail('forbidden', 'With auth on, /metrics needs a token of its own. Set --metrics-token, or metrics.token.')
    if (token !== undefined && !timingSafeEqual(digestOf(token), digestOf(bearerOf(request) ?? '')))
      fail('unauthorized', 'Send the metrics token in the header Authorization: Bearer.')
    return text()
  }

  async function answerProbe(request: IncomingMessage, response: ServerResponse, path: string): Promise<void> {
    if (!isOurPath(path)) fail('not_found', 'There is nothing here. /openapi.json lists the paths.')
    requireMethod(request, 'GET')
    const [name] = path.split('?')
    if (name === '/healthz') sendJson(response, 200, { status: 'ok' })
    else if (name === '/metrics') send(response, 200, 'text/plain; version=0.0.4; charset=utf-8', await scrape(request))
    else if (name === '/openapi.json') sendJson(response, 200, (await import('./openapi.js')).openApiDocument())
    else {
      const isReady = await within('the store', hub.ready(), { timeoutMs: READY_MS }).then(
        () => true,
        () => false,
      )
      sendJson(response, isReady ? 200 : 503, { status: isReady ? 'ok' : 'unavailable' })
    }
  }

  return async (request, response, path, context) => {
    try {
      if (!path.startsWith('/v1/')) return await answerProbe(request, response, path)
      api ??= import('./api.js').then(({ createApi }) => createApi(hub, requestsPerSecond, monitor, embed))
      await (await api)(request, response, path, context)
    } catch (error) {
      if (response.headersSent) response.destroy()
      else sendError(response, error)
    }
  }
}
