import {
  asError,
  checkName,
  checkSpelling,
  Emitter,
  type FactweaveError,
  fail,
  isDeletion,
  type Memory,
  quote,
  type Random,
  type Schema,
  SERVER_ACTOR,
  systemRandom,
  type Unsubscribe,
  Writer,
  within,
} from '../core/index.js'
import { decodeHandoff } from '../protocol/index.js'
import { checkMinAppVersion, requireAppVersion } from './app-version.js'
import { type AuthOptions, Gate, type RevokeTarget } from './auth/gate.js'
import { checkGrant, type Grant } from './auth/grant.js'
import { type Clock, systemClock } from './clock.js'
import type { Observer, ServerEvent } from './events.js'
import { Feeds } from './feed/feeds.js'
import type { Host } from './host.js'
import { type LimitOptions, type Limits, resolveLimits } from './limits.js'
import { Leases } from './live/leases.js'
import { Streams } from './live/streams.js'
import { Topics } from './live/topics.js'
import { Lives } from './lives.js'
import { type AdmitOptions, admitHandoff, type Handed } from './peer/admit-handoff.js'
import { memoryOn, type PeerOptions } from './peer/open-peer.js'
import { PeerLink } from './peer/peer-link.js'
import { ensureBaselines } from './room/first-baseline.js'
import { checkSpace, Rooms } from './rooms.js'
import { Sessions } from './session/sessions.js'
import type { Caller, Credentials, Socket, SocketListener } from './session/socket.js'
import { deletionHint } from './store/marks.js'
import type { Services } from './store/services.js'
import type { Store } from './store/store.js'

export interface HubOptions {
  store: Store
  auth: AuthOptions
  /** Values of declared keys are checked against it. Other keys pass, as they may come from a later app. */
  schema?: Schema | ((space: string) => Schema | undefined) | undefined
  limits?: LimitOptions | undefined
  /** Devices, handoffs and HTTP callers that name a lower `appVersion`, or none, get `upgrade_required`. Default 0. */
  minAppVersion?: number | undefined
  clock?: Clock | undefined
  random?: Random | undefined
}

const TICK_MS = 2_500
/** Writers are kept, at about 300 bytes each, for this many of the most recent pairs of space and actor. */
const REMEMBERED_WRITERS = 100_000

/** The whole server, less its sockets, its HTTP and its real timers. */
export class Hub implements Host {
  readonly store: Store
  readonly clock: Clock
  readonly limits: Limits
  readonly random: Random
  readonly minAppVersion: number
  readonly startedAt: number
  readonly topics: Topics = new Topics(this)
  readonly streams: Streams = new Streams(this)
  readonly leases: Leases
  readonly lives: Lives
  readonly feeds: Feeds
  readonly services: Services
  private readonly schema: HubOptions['schema']
  private readonly gate: Gate
  private readonly rooms = new Rooms(this)
  private readonly sessions: Sessions
  private readonly links = new Set<PeerLink>()
  private readonly writers = new Map<string, Writer>()
  private readonly events = new Emitter<ServerEvent>((error) => process.emitWarning(error))
  private readonly unwatch: Unsubscribe
  private cancelTick: () => void
  private closing: Promise<void> | undefined

  constructor({ store, auth, schema, limits, minAppVersion, clock = systemClock, random = systemRandom }: HubOptions) {
    if (schema !== undefined && typeof schema !== 'function' && typeof schema?.declarationOf !== 'function')
      fail('invalid_schema', 'schema must come from defineSchema(), or be a function that returns one.')
    this.store = store
    this.clock = clock
    this.random = random
    this.startedAt = clock.now()
    this.schema = schema
    this.limits = resolveLimits(limits)
    this.minAppVersion = checkMinAppVersion(minAppVersion)
    this.leases = new Leases(store, clock, this.rooms)
    this.lives = new Lives(store, clock)
    this.feeds = new Feeds(this)
    this.services = this.feeds.services
    this.gate = new Gate(auth, store, clock)
    this.sessions = new Sessions(this, this.gate, this.rooms)
    this.cancelTick = clock.after(TICK_MS, () => this.tick())
    this.unwatch = store.watch((hint) => {
      if (this.closing) return
      this.rooms.hint(hint)
      this.feeds.hint(hint)
      if (hint.type === 'anything') this.topics.resync()
      if (hint.type !== 'space') this.refreshRevocations()
    })
  }

  get hasAuth(): boolean {
    return !this.gate.isOff
  }

  readonly emit: Observer = (event) => {
    // Work that a deletion cut short is no failure.
    if (event.type === 'error' && event.error.code === 'deleted') return
    if (event.type === 'changed' && event.admitted.length) this.feeds.hint({ ...event, type: 'space' })
    if (event.type === 'changed' && event.commits.some(({ records }) => records.some(isDeletion)))
      this.streams.changed(event.space, event.ledger)
    this.events.emit(event)
  }

  observe(observer: Observer): Unsubscribe {
    return this.events.subscribe(observer)
  }

  schemaOf(space: string): Schema | undefined {
    try {
      return typeof this.schema === 'function' ? this.schema(space) : this.schema
    } catch (cause) {
      throw asError(cause, 'callback_failed', 'The schema function threw')
    }
  }

  writerOf(space: string, actor: string): Writer {
    const { writers } = this
    const name = `${space}\n${actor}`
    const writer = writers.get(name) ?? new Writer({ actor }, this.random)
    writers.delete(name)
    writers.set(name, writer)
    if (writers.size > REMEMBERED_WRITERS) writers.delete(writers.keys().next().value as string)
    return writer
  }

  forget(space: string): void {
    this.rooms.forget(space)
    this.streams.forget(space)
    this.leases.forget(space)
    for (const name of this.writers.keys()) if (name.startsWith(`${space}\n`)) this.writers.delete(name)
  }

  connect(socket: Socket, credentials: Caller): SocketListener {
    return this.sessions.connect(socket, credentials)
  }

  async authorize(credentials: Credentials): Promise<Grant | undefined> {
    const grant = await this.authenticate(credentials)
    await this.lives.admit(credentials.space, grant)
    return grant
  }

  /** Unlike `authorize`, it does not ask whether the space was deleted. */
  async authenticate(credentials: Credentials): Promise<Grant | undefined> {
    checkSpace(credentials.space)
    return this.gate.authorize(credentials)
  }

  async open<S extends Schema>(options: PeerOptions<S>): Promise<Memory<S>> {
    checkSpelling(options, ['grant', 'actor', 'source', 'session', 'history', 'timeoutMs'])
    const { space, grant, actor = grant?.actor ?? 'server', history = 'all' } = options
    if (history !== 'all' && history !== 'on-demand')
      fail('invalid_argument', `history is ${quote(String(history))}; give "all" or "on-demand".`)
    const askedAt = this.clock.now()
    const life = await this.checkAccess(space, grant)
    if (checkName(actor, 'An actor') === SERVER_ACTOR || (grant && actor !== grant.actor))
      fail('invalid_argument', `The actor ${quote(actor)} is ${grant ? "not the grant's" : 'reserved'}.`)
    const peer = this.rooms.peer(space, actor, life)
    const link = new PeerLink(peer, () => this.links.delete(link), history === 'all')
    this.links.add(link)
    try {
      // As for a token from the app's hook: a revocation from now on applies to it.
      const dated = grant && { ...grant, issuedAt: grant.issuedAt ?? askedAt }
      const memory = memoryOn(peer, link, { ...options, grant: dated }, this, this.gate)
      await link.sync(options)
      return memory
    } catch (error) {
      link.close().catch(() => {})
      // The store was restored while it loaded. A new peer starts from what is left.
      if ((peer.isStopped || peer.mirror.hasDiverged) && (error as FactweaveError).code === 'not_loaded')
        return this.open(options)
      throw error
    }
  }

  async admit(options: AdmitOptions): Promise<Handed> {
    const { space, token } = options
    const grant =
      options.grant ?? (await within('the token to be checked', this.authenticate({ space, token }), options))
    const life = await this.checkAccess(space, grant)
    const handoff = decodeHandoff(space, options.handoff)
    requireAppVersion(this.minAppVersion, handoff.sender?.appVersion)
    if ((handoff.sender?.life ?? 0) !== life)
      fail('forbidden', "The handoff's device has not connected since the space was reopened.")
    return admitHandoff(this.rooms.room(space, life), handoff, grant, options, this.clock)
  }

  addBaselines(space: string): Promise<void> {
    return ensureBaselines(this.rooms.room(space), this.clock.now())
  }

  async revoke(target: RevokeTarget): Promise<void> {
    await this.gate.revoke(target)
    this.endRevoked()
  }

  async deleteSpace(space: string): Promise<void> {
    this.assertOpen()
    await this.lives.delete(checkSpace(space), () => {
      this.forget(space)
      this.feeds.hint(deletionHint(space))
      this.emit({ type: 'deleted', space: undefined })
    })
  }

  async reopenSpace(space: string): Promise<boolean> {
    this.assertOpen()
    const wasDeleted = await this.lives.reopen(checkSpace(space))
    if (wasDeleted) this.emit({ type: 'reopened', space: undefined })
    return wasDeleted
  }

  /** Rejects unless the store answers and the server is not stopping. */
  async ready(): Promise<void> {
    this.assertOpen()
    await this.gate.refresh()
  }

  stats(): { connections: number; rooms: Map<string, number> } {
    const rooms = new Map(this.rooms.all().map(({ space }) => [space, this.sessions.countIn(space)]))
    return { connections: this.sessions.open.size, rooms }
  }

  /** Stores and acknowledges what it has taken in, then closes every connection and the store. */
  close(): Promise<void> {
    this.closing ??= this.stop()
    return this.closing
  }

  private async stop(): Promise<void> {
    this.cancelTick()
    this.unwatch()
    this.sessions.stopReading()
    await this.feeds.close()
    // A handle that was closed while the store failed may have left commits with its peer.
    const handles = this.rooms.peers().map((peer) => new PeerLink(peer, () => {}))
    const closed = await Promise.allSettled([...this.links, ...handles].map((link) => link.close()))
    const isLost = this.rooms.peers().some((peer) => peer.status.unsent)
    await Promise.all(this.rooms.all().map((room) => room.idle()))
    for (const session of this.sessions.open) session.close('shuttingDown', 'The server is stopping.')
    this.rooms.clear()
    this.streams.close()
    this.topics.close()
    await this.store.close()
    const cause = closed.find((result) => result.status === 'rejected')?.reason
    if (isLost) fail('unsent_writes', `Writes made in this process were never stored. ${cause?.message ?? ''}`)
  }

  assertOpen(): void {
    if (this.closing) fail('closed', 'The server is stopping, or has stopped.')
  }

  /** Resolves to the space's life. */
  private async checkAccess(space: string, grant: Grant | undefined): Promise<number> {
    this.assertOpen()
    checkSpace(space)
    if (grant) await this.gate.admit(checkGrant(grant), space)
    const life = await this.lives.admit(space, grant)
    this.assertOpen()
    return life
  }

  private tick(): void {
    const now = this.clock.now()
    this.cancelTick = this.clock.after(TICK_MS, () => this.tick())
    for (const session of this.sessions.open) session.tick(now)
    this.rooms.tick(now)
    this.topics.tick(now)
    this.refreshRevocations()
  }

  private refreshRevocations(): void {
    if (!this.gate.isInUse) return
    this.gate.refresh().then(
      () => this.endRevoked(),
      (error) => this.closing || this.emit({ type: 'error', space: undefined, error }),
    )
  }

  private endRevoked(): void {
    for (const session of this.sessions.open) session.checkRevocation()
  }
}
