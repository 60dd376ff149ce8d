import type { Server as HttpServer, IncomingMessage, ServerResponse } from 'node:http'
import type { Duplex } from 'node:stream'
import {
  checkSpelling,
  type FactweaveError,
  fail,
  type Memory,
  type Schema,
  type WaitOptions,
  within,
} from '../core/index.js'
import type { RevokeTarget } from './auth/gate.js'
import type { Grant } from './auth/grant.js'
import type { Observer } from './events.js'
import { Answering, type AnswerOptions, type AskedThread } from './feed/answering.js'
import {
  type ExpireNowOptions,
  type ExpireOptions,
  type ExpiryReport,
  type ExpiryRule,
  expire,
  expireNow,
} from './feed/expiry.js'
import { type Feed, type FeedChange, type FeedOptions, FeedRunner } from './feed/feed-runner.js'
import { createHttpHandler, type HttpOptions } from './http/handler.js'
import { Hub, type HubOptions } from './hub.js'
import type { MonitorOptions } from './metrics/monitor.js'
import { checkPath, Endpoint, type ListenOptions } from './net/endpoint.js'
import { checkOrigins } from './net/origins.js'
import type { AdmitOptions, Handed } from './peer/admit-handoff.js'
import type { PeerOptions } from './peer/open-peer.js'
import type { Credentials } from './session/socket.js'
import { databaseIn, sqliteStore } from './store/sqlite-store.js'
import type { Store } from './store/store.js'

export interface ServerOptions
  extends Pick<HubOptions, 'auth' | 'schema' | 'limits' | 'minAppVersion'>,
    MonitorOptions {
  /** A folder for the SQLite store. Give this or `store`. */
  data?: string | undefined
  /** The server closes it. */
  store?: Store | undefined
  /** What every URL of the server starts with, such as `/sync`. */
  path?: string | undefined
  /** Web origins, besides the server's own, whose cookies count, and that are let in with auth off. */
  origins?: readonly string[] | undefined
  /** The HTTP API and the health checks. */
  http?: false | HttpOptions | undefined
  /** Hears of failures that the server outlives. Default: the logger, or else standard error. */
  onError?: ((error: FactweaveError) => void) | undefined
  /** @internal */
  observers?: readonly Observer[] | undefined
}

export interface Server {
  /** The `url` for clients, once `listen` has resolved. */
  readonly url: string | undefined
  /** Serves on a port of its own, and resolves to `url`. */
  listen(options?: ListenOptions): Promise<string>
  /** Takes an HTTP server's WebSocket upgrades under `path`. */
  attach(server: HttpServer): void
  /** These return false, and do nothing, for a request that is not this server's. */
  handleRequest(request: IncomingMessage, response: ServerResponse): boolean
  handleUpgrade(request: IncomingMessage, socket: Duplex, head: Buffer): boolean

  /** A memory in this process that holds all that the store does. It is cheap to open for each request. Close it. */
  open<S extends Schema>(options: PeerOptions<S>): Promise<Memory<S>>
  /** Resolves once the writes that a device's `handoff` names are on disk. */
  admit(options: AdmitOptions): Promise<Handed>
  /**
   * Calls `handle` for each space that has changed since the feed of this name last dealt with it, also across restarts.
   * The nodes that run one name share its work. After a throw or a crash the space comes again.
   */
  feed(name: string, handle: (change: FeedChange) => unknown, options?: FeedOptions): Feed
  /** Calls `handle` for each thread that waits for a reply. It is to call `startReply`. */
  answer(handle: (asked: AskedThread) => unknown, options?: AnswerOptions): Feed
  /** Prunes every space by a policy, once in each period, however many nodes run this. */
  expire(policy: ExpiryRule, options?: ExpireOptions): Feed
  /** The same, once and at once. With `dryRun` it only reports. */
  expireNow(policy: ExpiryRule, options?: ExpireNowOptions): Promise<ExpiryReport>
  /** The caller's grant, or undefined with auth off. Throws `unauthorized`, `forbidden` or `deleted`. */
  authorize(credentials: Credentials, options?: WaitOptions): Promise<Grant | undefined>
  /** Ends a token, or all that were issued so far to an actor or for a space, on every node. */
  revoke(target: RevokeTarget, options?: WaitOptions): Promise<void>
  /**
   * Removes a space and its name from the store, ends its tokens and connections, and has its devices clear themselves.
   * From then on, whatever names it fails with `deleted`. If the call fails or times out, make it again.
   */
  deleteSpace(space: string, options?: WaitOptions): Promise<void>
  /** Lets a deleted space be used again, empty. Its earlier tokens and devices stay out. False if it was not deleted. */
  reopenSpace(space: string, options?: WaitOptions): Promise<boolean>
  /**
   * Stores and acknowledges what it has taken in, then closes every connection and the store. A timeout or a signal ends
   * only the wait: whatever was acknowledged is on disk, so the process may then exit.
   */
  close(options?: WaitOptions): Promise<void>
}

function storeFor({ data, store }: ServerOptions): Store {
  if (store && data === undefined) return store
  if (!store && typeof data === 'string' && data) return sqliteStore(databaseIn(data))
  return fail('invalid_argument', 'Give createServer either `data`, a folder, or `store`.')
}

/** Resolves once the store answers. */
export async function createServer(options: ServerOptions): Promise<Server> {
  checkSpelling(options, ['schema', 'limits', 'minAppVersion', 'path', 'origins', 'metrics', 'logger', 'onError'])
  const { auth, schema, limits, minAppVersion, http, metrics, logger, observers = [] } = options
  const path = checkPath(options.path)
  const origins = checkOrigins(options.origins)
  const hub = new Hub({ store: storeFor(options), auth, schema, limits, minAppVersion })
  const onError = options.onError ?? (logger ? undefined : ({ message }) => console.error(`factweave: ${message}`))
  if (onError) hub.observe((event) => event.type === 'error' && onError(event.error))
  for (const observer of observers) hub.observe(observer)

  let endpoint: Endpoint
  try {
    const monitor =
      metrics || logger ? await (await import('./metrics/monitor.js')).startMonitor(hub, options) : undefined
    const handler = http === false ? undefined : createHttpHandler(hub, { ...http, monitor })
    await hub.ready()
    endpoint = new Endpoint(hub, { path, origins, handler })
  } catch (error) {
    await hub.close()
    throw error
  }

  let closing: Promise<void> | undefined
  return {
    get url() {
      return endpoint.url
    },
    listen: (where) => endpoint.listen(where),
    attach: (server) => endpoint.attach(server),
    handleRequest: (request, response) => endpoint.handleRequest(request, response),
    handleUpgrade: (request, socket, head) => endpoint.handleUpgrade(request, socket, head),
    open: (what) => hub.open(what),
    admit: (what) => hub.admit(what),
    feed(...given) {
      hub.assertOpen()
      return hub.feeds.add(new FeedRunner(hub, ...given))
    },
    answer: (...given) => hub.feeds.add(new Answering(hub, ...given)),
    expire: (...given) => expire(hub, ...given),
    expireNow: (...given) => expireNow(hub, ...given),
    authorize: (credentials, wait) => within('the credentials to be checked', hub.authorize(credentials), wait),
    revoke: (target, wait) => within('the revocation to be stored', hub.revoke(target), wait),
    deleteSpace: (space, wait) => within('the space to be deleted', hub.deleteSpace(space), wait),
    reopenSpace: (space, wait) => within('the space to be reopened', hub.reopenSpace(space), wait),
    close(wait) {
      closing ??= endpoint.close()
      return within('the server to stop', closing, wait)
    },
  }
}
