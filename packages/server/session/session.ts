import { type Abridged, asError, type ErrorCode, FactweaveError, parseClocks } from '../../core/index.js'
import {
  CLOSE,
  type CloseReason,
  decodeMessage,
  encodeMessage,
  type Hello,
  MAIN_DOCUMENT,
  type Message,
  NO_TOKEN,
  PROTOCOL_VERSION,
} from '../../protocol/index.js'
import { Rights } from '../admission/rights.js'
import { parseAppVersion, requireAppVersion } from '../app-version.js'
import type { Gate } from '../auth/gate.js'
import type { Grant } from '../auth/grant.js'
import { EarlyError, ExpiredError } from '../auth/tokens.js'
import type { Host } from '../host.js'
import { LiveSession } from '../live/live-session.js'
import { SocketPresence } from '../live/socket-presence.js'
import { type Past, pastIn } from '../lives.js'
import type { Room } from '../room/room.js'
import { Feed } from './feed.js'
import { Inbox } from './inbox.js'
import { isBackedUp } from './send-queue.js'
import type { Caller, Credentials, Socket, SocketListener } from './socket.js'

/** In the rate limit, checking a token costs as much as this many messages. */
const HELLO_COST = 100
/** And a request about a lease, which is a transaction of the store. */
const LEASE_COST = 20
/** How often the app's hook is asked again about an open connection. */
const RECHECK_MS = 60_000

export interface Lobby {
  readonly gate: Gate
  /** The space's room, unless it is full. */
  enter(session: Session, life: number): Room | undefined
  leave(session: Session, reason: CloseReason | undefined): void
}

const REASONS: Partial<Record<ErrorCode, CloseReason>> = {
  unauthorized: 'unauthorized',
  forbidden: 'forbidden',
  invalid_argument: 'malformed',
  deleted: 'deleted',
  upgrade_required: 'unsupportedVersion',
}

function reasonFor(error: FactweaveError): CloseReason {
  if (error instanceof ExpiredError) return 'tokenExpired'
  return REASONS[error.code] ?? 'unavailable'
}

/** One connection: who it is, and for how long. */
export class Session implements SocketListener {
  readonly space: string
  /** What the client calls this session. */
  name: string | undefined
  private credentials: Credentials
  private rights: Rights | undefined
  private feed: Feed | undefined
  private presence: SocketPresence | undefined
  private live: LiveSession | undefined
  private isOpen = true
  private isAuthorizing = false
  private history: Hello['history']
  /** What the first hello says that the client holds, until it is answered. */
  private held: Abridged | undefined
  /** What the first hello says of the device's records, and then what its welcome has told it. */
  private past: Past = {}
  private onlyAsks = false
  private appVersion: number | undefined
  private readonly versionInUrl: Caller['appVersion']
  private readonly openedAt: number
  private checkedAt = 0
  private cancelDeadline: (() => void) | undefined
  private readonly inbox: Inbox
  private readonly socket: Socket
  private readonly host: Host
  private readonly lobby: Lobby

  constructor(socket: Socket, { appVersion, ...credentials }: Caller, host: Host, lobby: Lobby) {
    this.socket = socket
    // Only the app's hook reads headers, which may be kilobytes of cookies.
    this.credentials = lobby.gate.hasHook ? credentials : { space: credentials.space, token: credentials.token }
    this.space = credentials.space
    this.versionInUrl = appVersion
    this.openedAt = host.clock.now()
    this.host = host
    this.lobby = lobby
    this.inbox = new Inbox(socket, host, {
      take: (bytes) => this.take(bytes),
      throttled: () => host.emit({ type: 'throttled', space: this.space, actor: this.actor }),
    })
    this.cancelDeadline = host.clock.after(host.limits.handshakeMs, () =>
      this.close('tooSlow', 'The handshake took too long.'),
    )
  }

  get actor(): string | undefined {
    return this.rights?.grant.actor
  }

  receive(message: Uint8Array): void {
    this.presence?.heard()
    this.inbox.push(message)
  }

  drained(): void {
    this.presence?.drained()
    this.live?.drained()
    this.feed?.flush()
  }

  closed(): void {
    this.end(undefined)
  }

  close(reason: CloseReason, detail: string): void {
    if (this.end(reason)) this.socket.close(CLOSE[reason], detail)
  }

  /** What was already taken in is still stored and acknowledged. */
  stopReading(): void {
    this.inbox.stop()
  }

  /** Called every few seconds. */
  tick(now: number): void {
    this.feed?.tick(now)
    this.presence?.tick(now)
    const { gate } = this.lobby
    if (!gate.hasHook || !this.feed || now - this.checkedAt < RECHECK_MS) return
    this.checkedAt = now
    const { credentials } = this
    gate.authorize(credentials).then(
      (grant) => this.isOpen && credentials === this.credentials && this.adopt(grant),
      // A hook that is down ends nobody's session.
      (error) => reasonFor(error) !== 'unavailable' && credentials === this.credentials && this.lapse(error.message),
    )
  }

  checkRevocation(): void {
    if (this.rights && this.lobby.gate.isRevoked(this.rights.grant, this.space)) this.lapse('The token was revoked.')
  }

  /** The client is to fetch another token and come back. */
  private lapse(detail: string): void {
    this.close('tokenExpired', detail)
  }

  private end(reason: CloseReason | undefined): boolean {
    if (!this.isOpen) return false
    this.isOpen = false
    this.cancelDeadline?.()
    this.inbox.stop()
    this.feed?.leave()
    this.presence?.leave()
    this.live?.leave()
    this.lobby.leave(this, reason)
    return true
  }

  private take(bytes: Uint8Array): boolean {
    if (this.isAuthorizing) return false
    let message: Message
    try {
      message = decodeMessage(bytes)
    } catch (error) {
      this.close('malformed', (error as FactweaveError).message)
      return true
    }
    const { feed, rights } = this
    if (feed && !feed.isReadyFor(message.type)) return false
    if (message.type === 'hello') this.greet(message.hello)
    else if (!feed) {
      this.authorize(false)
      return false
    } else if (this.hasExpired) this.lapse('The token has expired.')
    else if (message.type === 'update' || message.type === 'reply') feed.upload(message.update, rights)
    else if (message.type === 'request') feed.answer(message.vector)
    else if (message.type === 'ask') feed.find(message.id, message.ask)
    else if (message.type === 'ping') feed.pong(message.id)
    else if (message.type === 'awareness') this.attend(message.update, feed)
    else if (message.type === 'live') this.passOn(message.id, message.live)
    return true
  }

  private passOn(id: number, request: object): void {
    const { socket } = this
    this.live ??= new LiveSession(this.host, this.space, {
      caller: () => ({ actor: this.actor, rights: this.rights }),
      send: (id, live) => socket.send(encodeMessage({ type: 'live', id, live })),
      isBehind: () => isBackedUp(socket),
    })
    this.live.receive(id, request)
    if (!('op' in request && request.op === 'stream')) this.inbox.charge(LEASE_COST, 0)
  }

  private attend(update: Uint8Array, feed: Feed): void {
    const caller = () => ({ actor: this.actor, session: this.name, isStock: feed.reader === 'stock' })
    this.presence ??= new SocketPresence(this.socket, this.host, this.space, caller)
    try {
      this.presence.receive(update)
    } catch (error) {
      this.close('malformed', (error as FactweaveError).message)
    }
  }

  private get hasExpired(): boolean {
    const expiresAt = this.rights?.grant.expiresAt
    return expiresAt !== undefined && this.host.clock.now() >= expiresAt
  }

  private greet(hello: Hello): void {
    const { protocol, document, token, session, appVersion, history, baseline, clocks = [] } = hello
    if (protocol !== PROTOCOL_VERSION || document !== MAIN_DOCUMENT) {
      this.close('unsupportedVersion', `This server speaks protocol ${PROTOCOL_VERSION}, for the main document only.`)
      return
    }
    this.credentials = { ...this.credentials, token: token || this.credentials.token }
    this.name ??= session
    this.appVersion ??= appVersion
    if (!this.feed) {
      this.history = history
      this.past = pastIn(hello, this.openedAt, this.host.clock.now())
      this.onlyAsks = !!hello.onlyAsks
    }
    if (!this.feed && baseline) this.held = { baseline, vector: parseClocks(clocks) }
    this.authorize(true)
    if (this.feed) this.inbox.charge(HELLO_COST, 0)
  }

  private authorize(saidHello: boolean): void {
    const { host, space } = this
    this.isAuthorizing = true
    this.check()
      .then((grant) => {
        if (!this.isOpen) return
        this.adopt(grant)
        if (this.isOpen) this.enter(saidHello)
        this.isAuthorizing = false
        this.inbox.flow()
      })
      .catch((cause) => {
        const error = asError(cause, 'callback_failed', 'The connection could not be let in')
        const reason = reasonFor(error)
        if (reason === 'unavailable') host.emit({ type: 'error', space, error })
        if (reason === 'unavailable')
          this.close(reason, error instanceof EarlyError ? error.message : 'The token could not be checked.')
        else
          this.close(
            reason,
            reason === 'unauthorized' && !saidHello && !this.credentials.token ? NO_TOKEN : error.message,
          )
      })
  }

  /** A device that is too old, or whose token has ended, still learns of a deletion. */
  private async check(): Promise<Grant | undefined> {
    const { host, space, past } = this
    const { lives } = host
    if (this.onlyAsks) return lives.explain(space, new FactweaveError('unauthorized', NO_TOKEN), past)
    const grant = await this.lobby.gate.authorize(this.credentials).catch((error) => lives.explain(space, error, past))
    this.past = await lives.admitDevice(space, grant, past)
    requireAppVersion(host.minAppVersion, this.appVersion ?? parseAppVersion(this.versionInUrl))
    return grant
  }

  private adopt(grant: Grant | undefined): void {
    const { clock } = this.host
    this.rights = grant && new Rights(grant)
    this.presence?.publish()
    this.checkedAt = clock.now()
    this.cancelDeadline?.()
    this.cancelDeadline = undefined
    const expiresAt = grant?.expiresAt
    if (expiresAt === undefined) return
    const watch = () => {
      if (this.hasExpired) this.lapse('The token has expired.')
      else this.cancelDeadline = clock.after(expiresAt - clock.now(), watch)
    }
    watch()
  }

  private enter(saidHello: boolean): void {
    const { host, inbox } = this
    if (!this.feed) {
      const room = this.lobby.enter(this, this.past.life ?? 0)
      if (!room) {
        this.close('unavailable', 'The space has too many connections.')
        return
      }
      this.feed = new Feed(room, this.socket, host, {
        close: (reason, detail) => this.close(reason, detail),
        flow: () => inbox.flow(),
        charge: (messages) => inbox.charge(messages, 0),
      })
    }
    if (!saidHello) return
    const grant = this.rights?.grant
    this.feed.reader = this.history === 'on-demand' ? 'partial' : 'whole'
    this.feed.wantsFactsFirst = this.history === 'facts-first'
    this.feed.welcome(
      () => ({
        protocol: PROTOCOL_VERSION,
        life: this.past.life || undefined,
        ticket: this.past.ticket,
        actor: grant?.actor,
        answers: true,
        relay: !grant || !!grant.relay,
        expiresInMs: grant?.expiresAt === undefined ? undefined : Math.max(0, grant.expiresAt - host.clock.now()),
      }),
      this.held,
    )
    this.held = undefined
  }
}
