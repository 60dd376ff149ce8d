import {
  type Commit,
  decodeUpdate,
  endOfRun,
  FactweaveError,
  type Ledger,
  type Line,
  Outbox,
  type SyncPoint,
  spellClocks,
  type Vector,
} from '../../core/index.js'
import type { Message, Welcome } from '../../protocol/index.js'
import { Asks } from '../history/asks.js'
import type { Refusals } from '../refusals/refusals.js'
import { Connection, type ConnectionOptions, type Offer, type Past, type Speaker } from './connection.js'
import { checkTurn, failHandshake } from './handshake.js'
import type { ServerClock } from './server-clock.js'
import { deletes, Uploader } from './uploader.js'

const FROM_SERVER = Symbol('server')

export interface ServerSyncOptions extends ConnectionOptions {
  ledger: Ledger
  refusals: Refusals
  clock: ServerClock
  now(): number
  welcomed(welcome: Welcome): void
  /** These commits cannot be sent, as the server lacks a clock that is elided here. */
  stuck(commits: readonly Commit[]): void
  changed(): void
}

/** The conversation with the server: what it has, what is on its way there, and how current this replica is. */
export class ServerSync implements Speaker, Line {
  readonly connection: Connection
  readonly asks: Asks
  readonly outbox = new Outbox()
  covered: SyncPoint | undefined
  coveredAt: number | undefined
  /** False while records have arrived that `covered` may not yet reach, or a refusal may be on its way. */
  isSettled = true
  /** Set while this socket has yet to bring elided records that the device is to hold, or could not ask for later. */
  isFilling = false
  /** The ids of the last ping sent, and the last answered. They go on counting across sockets. */
  pinged = 0
  ponged = 0
  welcome: Welcome | undefined
  /** From the last welcome that this device had. */
  life: Past | undefined
  /** Set once this socket has caught up. */
  uploader: Uploader | undefined
  declare hear: Line['hear']
  readonly after: Line['after']
  private readonly options: ServerSyncOptions
  private deferral: { writer: number; error: FactweaveError } | undefined
  /** When the hello, under 0, and each unanswered ping were sent. */
  private readonly askedAt = new Map<number, number>()
  /** Whether this socket's hello has stood for its request. */
  private hasOffered = false
  private welcomed: Vector = new Map()
  /** The refused erasures that the answer now arriving undoes. */
  private reviving: string[] | undefined
  /** Those that this socket has already fetched for. */
  private fetched: string[] = []
  /** Whether a deletion has been queued since a full space was last tried. It does not wait out the back-off. */
  private mayMakeRoom = false
  private comparedTombstones = 0

  constructor(options: ServerSyncOptions) {
    this.options = options
    this.connection = new Connection(options, this)
    this.asks = new Asks(this.connection)
    this.after = options.platform.after
  }

  get socket(): object | undefined {
    return this.welcome?.answers ? this.uploader : undefined
  }

  say(id: number, live: object): void {
    this.connection.send({ type: 'live', id, live })
  }

  /** Whether records that a refused or lost erasure took are yet to come back. */
  get awaitsRevival(): boolean {
    const { refusals, ledger } = this.options
    // A deletion that damage has stranded goes first, or what it took would show again meanwhile.
    return [...refusals.toRevive].some((commit) => !this.fetched.includes(commit)) && !ledger.behindGaps().some(deletes)
  }

  /** The first release tells no time. */
  get isFirstRelease(): boolean {
    return !!this.welcome && this.welcome.now === undefined
  }

  /** Why the server puts off commits that are this actor's to send, for as long as it does. */
  get deferred(): FactweaveError | undefined {
    return this.deferral && this.outbox.commits.has(this.deferral.writer) ? this.deferral.error : undefined
  }

  /** Whether this connection cannot deliver the writer's records, as they are another actor's. */
  isForeign(writer: number): boolean {
    const { actor, relay } = this.welcome ?? {}
    const author = this.options.ledger.authorOf(writer).actor
    // The server leaves out this actor's own records only for now, and closes the socket to have them offered again.
    if (actor && author === actor) return false
    return !!this.uploader?.leftOut.has(writer) || (!!actor && !!author && !relay)
  }

  /** Takes what an earlier run, or another tab, had heard from the server. */
  recall(point: SyncPoint, at: number | undefined, vector: () => Vector | undefined): void {
    const { covered } = this
    if (this.welcome || (covered && (covered.epoch !== point.epoch || covered.seq > point.seq))) return
    const stored = vector()
    if (!stored) return
    this.outbox.advance(stored)
    if (covered?.seq === point.seq) return
    this.covered = point
    this.coveredAt = at
  }

  /** Takes the commits that have just joined the outbox. */
  queue(unsent: readonly Commit[]): void {
    this.mayMakeRoom ||= unsent.some(deletes)
    this.uploader?.add(unsent.filter(({ writer }) => !this.isForeign(writer)))
  }

  flush(all?: boolean): void {
    if (this.mayMakeRoom && this.retryIfFull()) this.mayMakeRoom = false
    if (this.uploader && this.awaitsRevival && !this.reviving) {
      this.reviving = [...this.options.refusals.toRevive]
      this.connection.send({ type: 'request', vector: new Map() })
      this.ping()
    }
    this.uploader?.flush(all)
  }

  /** Cuts short the pause that follows a full space. Returns whether there was one. */
  retryIfFull(): boolean {
    const { connection } = this
    const isPaused = connection.isFull && connection.state === 'waiting'
    if (isPaused) connection.start()
    return isPaused
  }

  /** The pong follows the answers to all that was sent before. */
  ping(): number {
    this.askedAt.set(++this.pinged, this.options.platform.now())
    this.connection.send({ type: 'ping', id: this.pinged })
    return this.pinged
  }

  /** The pong tells how far the device has now come. */
  filled(): void {
    if (!this.isFilling) return
    this.isFilling = false
    this.ping()
  }

  probe(): number {
    if (this.welcome) this.ping()
    return this.uploader?.bytesInFlight ?? 0
  }

  entered(): void {
    this.welcome = this.uploader = this.reviving = undefined
    this.fetched = []
    this.isFilling = false
    this.askedAt.clear()
    this.asks.socketEnded()
    this.askedAt.set(0, this.options.platform.now())
    this.options.clock.disconnected()
    this.options.changed()
  }

  /** The baseline is one that the server is known to have had. Whether it still does is for the welcome to say. */
  offer(): Offer | undefined {
    const { ledger } = this.options
    const { baseline, vector } = this.outbox.abridge(ledger)
    this.hasOffered = !!baseline
    if (!baseline) return undefined
    const unsent = this.outbox.writers.map((writer) => [writer, ledger.clockOf(writer)] as const)
    return { baseline, clocks: spellClocks(new Map([...vector, ...unsent])) }
  }

  past(): Past {
    if (this.life) return this.life
    const now = this.options.now()
    const oldestAt = this.options.ledger
      .allRecords()
      .reduce((first, one) => Math.min(first, one.recordedAt || now), now)
    return { oldestAt, ageMs: Math.round(now - oldestAt) }
  }

  received(message: Message): void {
    if (!this.uploader) checkTurn(message, !!this.welcome)
    switch (message.type) {
      case 'live':
        this.hear?.(message.id, message.live)
        return
      case 'welcome':
        this.timed(0, message.welcome.now)
        this.greet(message.welcome, message.vector)
        break
      case 'update':
      case 'reply':
        if (this.reviving) this.isSettled = false
        this.take(message.update)
        if (message.type === 'reply') this.answered()
        break
      case 'changes':
        this.take(message.update)
        break
      case 'ack':
        this.outbox.advance(message.vector)
        if (this.uploader?.acknowledge(message.count)) this.connection.succeeded()
        this.explainDeferral()
        break
      case 'found':
        this.asks.answered(message.id, message.found)
        break
      case 'pong':
        this.timed(message.id, message.now)
        this.ponged = message.id
        this.checkTombstones(message.tombstones)
        if (this.uploader?.isIdle) this.connection.succeeded()
    }
    if (this.uploader?.isIdle) this.connection.isFull = false
    if (this.welcome && this.uploader && !this.isFilling && 'seq' in message && message.type !== 'welcome') {
      const { epoch } = this.welcome
      if (message.seq !== this.covered?.seq) this.covered = { seq: message.seq, epoch }
      this.coveredAt = this.options.now()
      this.isSettled = true
    }
    this.options.changed()
  }

  private timed(id: number, serverNow: number | undefined): void {
    const askedAt = this.askedAt.get(id)
    if (this.askedAt.delete(id) && serverNow !== undefined) this.options.clock.heard(serverNow, askedAt as number)
  }

  private greet(welcome: Welcome, clocks: Vector): void {
    const before = this.welcome
    this.welcome = welcome
    this.life = { life: welcome.life ?? 0, ticket: welcome.ticket }
    if (before) {
      // A new token with other rights changes what can be sent.
      if (before.actor !== welcome.actor || before.relay !== welcome.relay) this.connection.restart()
      return
    }
    const { ledger } = this.options
    const { baseline } = welcome
    const vector = ledger.expand({ baseline, vector: clocks }) ?? failHandshake()
    if (this.hasOffered && !baseline) this.connection.send({ type: 'request', vector: ledger.vector() })
    if (welcome.epoch !== this.covered?.epoch) this.covered = this.coveredAt = undefined
    this.isSettled = false
    // The rest of the vector counts only after the reply, which may hold refusals of what it covers.
    this.welcomed = vector
    this.outbox.retreat(vector, ledger)
    this.ping()
    this.options.welcomed(welcome)
  }

  private explainDeferral(): void {
    const writer = [...(this.uploader?.leftOut ?? [])].find((one) => !this.isForeign(one))
    if (this.deferred || writer === undefined) return
    const message =
      'The server is holding back writes that follow an erasure which it lacks, as after a restore. They stay here, ' +
      'and are offered again each minute. Connect the device that erased, or use an unlimited token that may erase.'
    this.deferral = { writer, error: new FactweaveError('missing_records', message) }
    this.options.report(this.deferral.error)
  }

  private take(update: Uint8Array): void {
    const { ledger } = this.options
    this.outbox.advance(decodeUpdate(update).map((run) => [run.writer, endOfRun(run)] as const))
    ledger.merge([update], FROM_SERVER)
    if (this.options.refusals.toRevive.size) ledger.revive(update, FROM_SERVER, true)
  }

  /** A socket or a process that ends just after an erasure can miss which elided clocks that took. */
  private checkTombstones(count = 0): void {
    const { ledger, refusals } = this.options
    if (ledger.elided && ledger.tombstones < count && count !== this.comparedTombstones)
      refusals.reviveFor(`${count} tombstones`)
    this.comparedTombstones = count
  }

  /** Call it when an answer has ended. */
  private checkElisions(): void {
    const { ledger, history } = this.options
    if (this.welcome?.answers) this.isFilling ||= history !== 'on-demand' && ledger.elided > 0
    else if (this.uploader) this.filled()
    else if (ledger.elided) {
      // The first release answers no question, so it is asked for the whole space.
      this.isFilling = true
      this.connection.send({ type: 'request', vector: new Map() })
    }
  }

  private answered(): void {
    if (this.reviving) {
      this.fetched.push(...this.reviving)
      // A restored server may yet get from others what was taken here, so then the next socket asks again.
      const isWhole = ![...this.outbox.commits.keys()].some((writer) => this.isForeign(writer))
      if (isWhole) this.options.refusals.markRevived(this.reviving)
    }
    this.reviving = undefined
    this.checkElisions()
    if (this.uploader || !this.welcome) return
    if (!this.options.ledger.holds(this.welcomed)) failHandshake()
    this.outbox.advance(this.outbox.writers.map((writer) => [writer, this.welcomed.get(writer) ?? 0]))
    const stuck = this.outbox.takeStuck()
    if (stuck.length) this.options.stuck(stuck)
    this.uploader = new Uploader(this.outbox, (update) => this.connection.send({ type: 'update', update }))
    const backlogs = [...this.outbox.commits].flatMap(([writer, commits]) => (this.isForeign(writer) ? [] : [commits]))
    this.uploader.begin(backlogs, this.connection.isFull)
  }
}
