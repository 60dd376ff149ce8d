import { decodeUtf8 } from 'lib0/string'
import {
  checkName,
  checkSpelling,
  type FactweaveError,
  fail,
  fromBase64Url,
  isName,
  type Schema,
  SOURCES,
  type Source,
  type Storage,
  type WaitOptions,
} from '../core/index.js'
import { isWhole } from '../protocol/index.js'
import type { HistoryCache } from './history/policy.js'

/**
 * A token, or a function that fetches one. It is called for each connection, and again before a token expires.
 * A throw counts as `connection_failed`. For a user who is signed out, throw a `FactweaveError` of code `unauthorized`.
 */
export type Auth = string | (() => string | Promise<string>)

/** `timeoutMs` bounds the wait for the storage, 10 s by default. After it, the memory opens and goes on loading. */
export interface OpenOptions<S extends Schema = Schema> extends WaitOptions {
  schema: S
  /** Whose memory this is: usually a user's id. */
  space: string
  /** The default for this handle's writes. */
  source?: Source | undefined
  /** The server, such as `wss://example.com/memory`. Without it, the memory is local. */
  url?: string | URL | undefined
  auth?: Auth | undefined
  /** A whole number that you raise with your schema. Below the server's `minAppVersion`, nothing syncs. Default: 0. */
  appVersion?: number | undefined
  /** Without it, nothing outlasts this handle but what reached the server. */
  storage?: Storage | undefined
  /** With `on-demand`, facts sync as ever, and a conversation is fetched when `loadThread` asks for it. Default: `all`. */
  history?: 'all' | 'on-demand' | undefined
  /** With `history: 'on-demand'`: how much of it this device keeps. */
  historyCache?: HistoryCache | undefined
  /** Who writes. Default: the actor that the token names. */
  actor?: string | undefined
  session?: string | undefined
  /** The clock for claims, in epoch milliseconds. */
  now?: (() => number) | undefined
  /** Hears every error that has no caller to be thrown at. The last is also in `status.lastError`. */
  onError?: ((error: FactweaveError) => void) | undefined
  /** Lets the app say that it has come to the front or changed networks. Returns what stops that. Browsers need none. */
  onWake?: ((wake: () => void) => () => void) | undefined
  /** Default: the platform's own, or `ws` in Node. */
  WebSocket?: (new (url: string) => object) | undefined
}

function fitsUrl(space: string): boolean {
  try {
    return !['.', '..'].includes(encodeURIComponent(space))
  } catch {
    return false
  }
}

export function checkOptions(options: OpenOptions): void {
  const { space, actor, session, source, url, auth, storage } = options ?? {}
  const need = (holds: unknown, what: string) => holds || fail('invalid_argument', `openMemory needs ${what}.`)
  checkSpelling(options, [
    'schema',
    'space',
    'source',
    'url',
    'auth',
    'appVersion',
    'storage',
    'history',
    'historyCache',
    'actor',
    'session',
    'onError',
    'onWake',
    'WebSocket',
    'timeoutMs',
  ])
  checkName(space, 'space')
  if (actor !== undefined) checkName(actor, 'actor')
  if (session !== undefined) checkName(session, 'session')
  need(source === undefined || SOURCES.includes(source), 'a source of "stated", "observed" or "inferred"')
  need(isWhole(options.appVersion ?? 0), 'a whole number as appVersion')
  need([undefined, 'all', 'on-demand'].includes(options.history), 'a history of "all" or "on-demand"')
  need(!options.historyCache || options.history === 'on-demand', 'history: "on-demand" with a historyCache')
  need(storage === undefined || storage?.open, 'a storage such as indexedDbStorage() or fileStorage(dir)')
  need(['undefined', 'string', 'function'].includes(typeof auth), 'a token or a function as auth')
  for (const name of ['now', 'onError', 'onWake', 'WebSocket'] as const)
    need(options[name] === undefined || typeof options[name] === 'function', `a function as ${name}`)
  if (url === undefined) return
  need(/^(ws|http)s?:\/\/[^\s/?#][^\s?#]*$/.test(String(url)), 'a url like "wss://example.com/memory", with no query')
  need(fitsUrl(space), 'a space that a URL can hold: not "." or "..", and no half characters')
  need(options.WebSocket ?? globalThis.WebSocket, 'a WebSocket class on this platform')
}

/** The `sub` of a JWT, unchecked: the server decides whether to believe it. */
export function actorInToken(auth: Auth | undefined): string | undefined {
  try {
    const { sub } = JSON.parse(decodeUtf8(fromBase64Url((auth as string).split('.')[1] as string)))
    return isName(sub) ? sub : undefined
  } catch {
    return undefined
  }
}
