import { createServer, type Server as HttpServer, type IncomingMessage, type ServerResponse } from 'node:http'
import type { AddressInfo } from 'node:net'
import type { Duplex } from 'node:stream'
import { setTimeout as delay } from 'node:timers/promises'
import { asError, fail, quote } from '../../core/index.js'
import type { HttpHandler } from '../http/handler.js'
import { isOurPath } from '../http/handler.js'
import type { Hub } from '../hub.js'
import { isForeign, isLoopback, objectionWithoutAuth } from './origins.js'
import { WebSockets } from './web-sockets.js'

export interface ListenOptions {
  /** Default 8787. With 0 the system picks one. */
  port?: number | undefined
  /** Default 127.0.0.1. */
  host?: string | undefined
}

export interface EndpointOptions {
  readonly path: string
  readonly origins: readonly string[]
  readonly handler: HttpHandler | undefined
}

/** How long a stop waits for HTTP requests in flight. */
const GRACE_MS = 10_000
const LAST_WORD_MS = 1_000
/** Room for every client to return at once after a restart. */
const BACKLOG = 4096
/** Longer than the 60 s for which proxies reuse a connection: one closed under them fails a request. */
const KEEP_ALIVE_MS = 75_000

export function checkPath(path = ''): string {
  if (!/^(\/[\w.~-]+)*\/?$/.test(path))
    fail('invalid_argument', `path is ${quote(String(path))}; give one like "/sync".`)
  return path.replace(/\/$/, '')
}

function turnAway(socket: Duplex, status: string, text: string): void {
  socket.on('error', () => {})
  socket.once('finish', () => socket.destroy())
  socket.end(`HTTP/1.1 ${status}\r\nConnection: close\r\nContent-Length: ${text.length}\r\n\r\n${text}`)
}

function spaceIn(path: string): string {
  try {
    return decodeURIComponent(path.slice(1).split('?')[0] ?? '')
  } catch {
    return ''
  }
}

/** Where a hub meets HTTP: in a server of its own, or in the app's. */
export class Endpoint {
  url: string | undefined
  private own: HttpServer | undefined
  private isClosed = false
  private readonly detachers: (() => void)[] = []
  private readonly requests = new Set<Promise<void>>()
  private readonly webSockets: WebSockets
  private readonly stopping = new AbortController()
  private readonly hub: Hub
  private readonly options: EndpointOptions

  constructor(hub: Hub, options: EndpointOptions) {
    this.hub = hub
    this.options = options
    this.webSockets = new WebSockets(hub)
  }

  async listen({ port = 8787, host = '127.0.0.1' }: ListenOptions = {}): Promise<string> {
    if (this.isClosed) fail('closed', 'The server has stopped.')
    if (!this.hub.hasAuth && !isLoopback(host))
      fail('invalid_argument', `With auth off the server listens only on loopback, not on ${quote(host)}.`)
    if (this.own) fail('invalid_argument', 'The server is already listening.')
    const server = createServer({ keepAliveTimeout: KEEP_ALIVE_MS }, (request, response) => {
      if (this.handleRequest(request, response)) return
      response.writeHead(404, { 'content-type': 'text/plain' }).end('This is a factweave server.\n')
    })
    this.own = server
    await new Promise<void>((resolve, reject) => {
      server.once('error', reject).listen({ port, host, backlog: BACKLOG }, resolve)
    }).catch((cause) => {
      this.own = undefined
      throw asError(cause, 'connection_failed', `Cannot listen on ${host}:${port}`)
    })
    server.on('error', (cause) => {
      this.hub.emit({ type: 'error', space: undefined, error: asError(cause, 'connection_failed', 'Accepting failed') })
    })
    this.attach(server)
    const { address, family, port: chosen } = server.address() as AddressInfo
    this.url = `ws://${family === 'IPv6' ? `[${address}]` : address}:${chosen}${this.options.path}`
    return this.url
  }

  attach(server: HttpServer): void {
    const listener = (request: IncomingMessage, socket: Duplex, head: Buffer) => {
      // Once anyone listens for upgrades, Node leaves those that nobody takes open for ever.
      if (!this.handleUpgrade(request, socket, head) && server.listenerCount('upgrade') === 1)
        turnAway(socket, '404 Not Found', 'There is no space at this path.')
    }
    server.on('upgrade', listener)
    this.detachers.push(() => server.off('upgrade', listener))
  }

  handleUpgrade(request: IncomingMessage, socket: Duplex, head: Buffer): boolean {
    const path = this.pathOf(request)
    if (path === undefined) return false
    const objection = this.objectionTo(request)
    if (this.isClosed) turnAway(socket, '503 Service Unavailable', 'The server is stopping.')
    else if (objection) turnAway(socket, '403 Forbidden', objection)
    else {
      const headers = this.isForeign(request) ? undefined : request.headers
      const appVersion = new URLSearchParams(path.split('?')[1]).get('appVersion')
      this.webSockets.upgrade(request, socket, head, { space: spaceIn(path), headers, appVersion })
    }
    return true
  }

  handleRequest(request: IncomingMessage, response: ServerResponse): boolean {
    const path = this.pathOf(request)
    const { handler } = this.options
    if (!handler || path === undefined || !isOurPath(path)) return false
    const message = this.objectionTo(request)
    if (message) {
      response.writeHead(403, { 'content-type': 'application/json' })
      response.end(JSON.stringify({ error: { code: 'forbidden', message } }))
    } else {
      const handled = handler(request, response, path, {
        isForeign: this.isForeign(request),
        stopping: this.stopping.signal,
      })
      this.requests.add(handled)
      void handled.then(() => this.requests.delete(handled))
    }
    return true
  }

  /** Takes no more connections, lets requests finish, and then closes the hub and what is left. */
  async close(): Promise<void> {
    this.isClosed = true
    this.stopping.abort()
    const { own } = this
    const stopped = own && new Promise((resolve) => own.close(resolve))
    await this.answered(GRACE_MS)
    try {
      await this.hub.close()
    } finally {
      // Requests that still waited have failed by now, and are yet to say so.
      await Promise.all([this.webSockets.close(), this.answered(LAST_WORD_MS)])
      for (const detach of this.detachers) detach()
      own?.closeAllConnections()
      await stopped
    }
  }

  private answered(withinMs: number): Promise<unknown> {
    return Promise.race([Promise.all(this.requests), delay(withinMs, undefined, { ref: false })])
  }

  /** Below our prefix, with the query. */
  private pathOf({ url = '' }: IncomingMessage): string | undefined {
    const { path } = this.options
    return url.startsWith(`${path}/`) ? url.slice(path.length) : undefined
  }

  private objectionTo(request: IncomingMessage): string | undefined {
    return this.hub.hasAuth ? undefined : objectionWithoutAuth(request, this.options.origins)
  }

  private isForeign(request: IncomingMessage): boolean {
    return isForeign(request, this.options.origins, this.hub.hasAuth)
  }
}
