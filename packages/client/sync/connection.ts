import { asError, type ErrorCode, FactweaveError, fail, type Report, type Unsubscribe } from '../../core/index.js'
import {
  CLOSE,
  decodeMessage,
  encodeMessage,
  type Hello,
  isFatalClose,
  MAIN_DOCUMENT,
  type Message,
  NO_TOKEN,
  PROTOCOL_VERSION,
  UPGRADE,
  wireLimits,
} from '../../protocol/index.js'
import type { Auth } from '../options.js'
import { backOff, type Platform } from '../platform.js'
import type { ProviderTransport } from './transport.js'

/**
 *     stopped --start--> opening --socket opens--> open
 *     opening, open --failure--> waiting --back-off or wake--> opening
 *     any --stop or fatal close--> stopped
 */
export type ConnectionState = 'stopped' | 'opening' | 'open' | 'waiting'

export type Offer = Pick<Hello, 'baseline' | 'clocks'>
export type Past = Pick<Hello, 'life' | 'ticket' | 'oldestAt' | 'ageMs'>

/** What speaks over a connection. */
export interface Speaker {
  /** Whatever was under way on the last socket is over. */
  entered(state: ConnectionState): void
  /** What the first hello is to say in place of the provider's request, if anything. */
  offer(): Offer | undefined
  /** Which life of the space the device's records are from. */
  past(): Past
  /** A throw drops the connection. */
  received(message: Message): void
  /** Ask the server for a sign of life. Returns how many bytes it must read before it can give one. */
  probe(): number
}

export interface ConnectionOptions {
  transport: ProviderTransport
  platform: Platform
  report: Report
  auth?: Auth | undefined
  session?: string | undefined
  appVersion?: number | undefined
  history?: Hello['history']
}

const CONNECT_MS = 10_000
const WAKE_PROBE_MS = 2000
/** The slowest upload that is not taken for a dead socket: 4 kB a second. */
const BYTES_PER_MS = 4

const TOO_LARGE = 1009
const NO_CLOSE_FRAME = 1006

const ERROR_CODES: Record<number, ErrorCode> = {
  [TOO_LARGE]: 'limit_exceeded',
  [CLOSE.quota]: 'limit_exceeded',
  [CLOSE.unauthorized]: 'unauthorized',
  [CLOSE.forbidden]: 'forbidden',
  [CLOSE.deleted]: 'deleted',
  [CLOSE.malformed]: 'malformed',
  [CLOSE.unsupportedVersion]: 'unsupported_version',
}

/** Keeps an authenticated socket open. It knows nothing of records. */
export class Connection {
  state: ConnectionState = 'stopped'
  /** Why the server turned this client away for good, until the next `start`. */
  fatal: FactweaveError | undefined
  /** The last failure, until a connection does useful work. */
  error: FactweaveError | undefined
  /** Set when the server turns an upload away for lack of room, until it has taken all that there is to send. */
  isFull = false
  /** How often it has done so. */
  timesFull = 0
  readonly options: ConnectionOptions
  private readonly speaker: Speaker
  /** Counts changes of state, so that a token which arrives late is dropped. */
  private turn = 0
  private since = 0
  private failures = 0
  /** Sockets in a row that fell silent. Each doubles the patience, as one large message looks like silence. */
  private silences = 0
  private wasRejected = false
  /** Whether the server has welcomed this socket. */
  private isLetIn = false
  /** Whether the last hello held a token. */
  private sentToken = false
  /** Counts the messages that this version knows. */
  private heard = 0
  private heardAt = 0
  private readonly timers = new Map<string, Unsubscribe>()

  constructor(options: ConnectionOptions, speaker: Speaker) {
    this.options = options
    this.speaker = speaker
  }

  start(): void {
    if (this.state !== 'stopped' && this.state !== 'waiting') return
    this.fatal = undefined
    this.enter('opening')
    this.schedule('state', CONNECT_MS, () => this.drop(`No connection within ${CONNECT_MS} ms.`))
    const dial = (token: string | undefined) =>
      this.options.transport.open({
        opened: () => {
          this.enter('open')
          const held = this.speaker.offer()
          this.hello(token, held)
          this.beat()
          return !held
        },
        received: (bytes) => this.receive(bytes),
        garbled: (cause) => this.garbled(cause),
        closed: (code, reason) => this.closed(code, reason),
      })
    const failed = (error: FactweaveError) => {
      this.drop(error)
      if (this.state === 'waiting' && this.speaker.past().ticket) this.askIfDeleted()
    }
    // A socket that cannot be made has been reported, and fails in the same way when it is only to ask.
    this.withToken(dial, failed).catch(() => {})
  }

  stop(): void {
    this.enter('stopped')
  }

  restart(): void {
    this.enter('waiting')
    this.start()
  }

  /** The device has woken or changed networks, so the socket may be dead, or a retry may now work. */
  wake(): void {
    const now = this.options.platform.now()
    if (this.state === 'waiting' || (this.state === 'opening' && now - this.since > WAKE_PROBE_MS)) this.restart()
    else if (this.state !== 'open') return
    else if (now - this.heardAt > this.patience + WAKE_PROBE_MS) this.restart()
    else this.expectAnswer('wake', WAKE_PROBE_MS, (answered) => answered || this.restart())
  }

  /** The connection has done useful work. Merely opening one is not that, or a failing upload would loop. */
  succeeded(): void {
    this.failures = this.silences = 0
    this.error = undefined
  }

  send(message: Parameters<typeof encodeMessage>[0]): void {
    this.options.transport.send(encodeMessage(message))
  }

  /** An app gives no token to a user whom it has deleted. The socket lasts until the next change of state at most. */
  private askIfDeleted(): void {
    this.options.transport.open({
      opened: () => {
        this.hello(undefined, { onlyAsks: true })
        return false
      },
      received() {},
      garbled() {},
      closed: (code, reason) => code === CLOSE.deleted && this.closed(code, reason),
    })
  }

  private get patience(): number {
    return wireLimits.heartbeatMs * 2 ** Math.min(this.silences, 8)
  }

  private enter(state: ConnectionState): void {
    for (const cancel of this.timers.values()) cancel()
    if (state !== 'open') this.options.transport.close()
    this.state = state
    this.isLetIn = false
    this.turn++
    this.since = this.heardAt = this.options.platform.now()
    this.speaker.entered(state)
  }

  private schedule(name: string, ms: number, call: () => void): void {
    this.timers.get(name)?.()
    this.timers.set(name, this.options.platform.after(ms, call))
  }

  private expectAnswer(timer: string, ms: number, then: (answered: boolean) => void): void {
    const { heard } = this
    this.schedule(timer, ms + this.speaker.probe() / BYTES_PER_MS, () => then(this.heard > heard))
  }

  private beat(): void {
    this.expectAnswer('state', this.patience, (answered) => {
      if (answered) return this.beat()
      this.silences++
      this.drop('The server fell silent.')
    })
  }

  /** An auth function says that the user is signed out by giving no token, or by throwing `unauthorized`. */
  private async withToken(
    use: (token: string | undefined) => void,
    failed: (error: FactweaveError) => void,
  ): Promise<void> {
    const { turn } = this
    const { auth } = this.options
    try {
      const token = await (typeof auth === 'function' ? auth() : auth)
      if (auth && typeof token !== 'string') fail('unauthorized', 'The auth function must return a token as a string.')
      if (turn === this.turn) use(token)
    } catch (cause) {
      if (turn === this.turn) failed(asError(cause, 'connection_failed', 'Could not connect'))
    }
  }

  /** The token in use still holds, so a failure to fetch the next one costs no socket. */
  private refreshAfter(ms: number, failures = 0): void {
    const failed = (error: FactweaveError) => {
      if (error.code === 'unauthorized') return this.drop(error)
      this.refreshAfter(backOff(this.options.platform, failures), failures + 1)
      this.options.report(error)
    }
    this.schedule('token', ms, () => this.withToken((token) => this.hello(token), failed))
  }

  private hello(token: string | undefined, held?: Partial<Hello>): void {
    const { session, appVersion, history } = this.options
    this.sentToken = !!token
    this.send({
      type: 'hello',
      hello: {
        protocol: PROTOCOL_VERSION,
        document: MAIN_DOCUMENT,
        token,
        session,
        appVersion,
        history,
        ...this.speaker.past(),
        ...held,
      },
    })
  }

  private receive(bytes: Uint8Array): void {
    try {
      const message = decodeMessage(bytes)
      if (message.type === 'ignored') return
      this.heard++
      this.heardAt = this.options.platform.now()
      if (message.type === 'welcome') {
        this.wasRejected = false
        this.isLetIn = true
        const { expiresInMs } = message.welcome
        if (expiresInMs !== undefined && typeof this.options.auth === 'function')
          this.refreshAfter(Math.max(expiresInMs * 0.8, expiresInMs - 60_000, 500))
      }
      this.speaker.received(message)
    } catch (cause) {
      this.garbled(cause)
    }
  }

  private garbled(cause: unknown): void {
    this.drop(asError(cause, 'malformed', 'A message from the server was not understood'))
  }

  private closed(code: number, reason: string): void {
    if (this.sentToken && reason === NO_TOKEN) {
      this.drop('The server never got the token.')
      return
    }
    if (code === CLOSE.quota) this.timesFull++
    // An upload to a full space may have been left uncut, so the next try is an ordinary one.
    if (code === CLOSE.quota || code === TOO_LARGE) this.isFull = code === CLOSE.quota
    const { auth } = this.options
    // A fixed token that is turned away as expired never works again.
    const isSpent = code === CLOSE.tokenExpired && typeof auth === 'string' && !this.isLetIn
    const isOld = code === CLOSE.unsupportedVersion && reason?.startsWith(UPGRADE)
    const kind = isSpent ? 'unauthorized' : isOld ? 'upgrade_required' : (ERROR_CODES[code] ?? 'connection_failed')
    const broke = this.state === 'open' ? 'The connection to the server was lost.' : 'The server could not be reached.'
    const what = code === NO_CLOSE_FRAME ? broke : `The connection closed with code ${code}.`
    const advice = isSpent ? ' To have tokens refreshed, give auth as a function.' : ''
    const error = new FactweaveError(kind, `${what} ${reason}${advice}`.trim())
    // A revoked token earns one more try, as the auth function may have a new one.
    const mayRefresh = code === CLOSE.unauthorized && typeof auth === 'function' && !this.wasRejected
    if (isSpent || (isFatalClose(code) && !mayRefresh)) this.fatal = error
    if (code === CLOSE.unauthorized) this.wasRejected = mayRefresh
    this.drop(error)
  }

  private drop(error: FactweaveError | string): void {
    this.enter(this.fatal ? 'stopped' : 'waiting')
    if (!this.fatal) this.schedule('state', backOff(this.options.platform, this.failures++), () => this.start())
    this.error = typeof error === 'string' ? new FactweaveError('connection_failed', error) : error
    this.options.report(this.error)
  }
}
