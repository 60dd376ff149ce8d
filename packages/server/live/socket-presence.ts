import {
  asError,
  canonical,
  fail,
  hashText,
  isName,
  isObject,
  type Json,
  memoize,
  type PresentPeer,
} from '../../core/index.js'
import {
  type AwarenessEntry,
  checkStateSize,
  decodeAwareness,
  encodeAwareness,
  encodeDenial,
  encodeMessage,
  MESSAGE_TYPES,
  presenceLimits,
} from '../../protocol/index.js'
import type { Host } from '../host.js'
import { isBackedUp } from '../session/send-queue.js'
import type { Socket } from '../session/socket.js'
import { type Seat, takeSeat, whyNoSeat } from './seat.js'

/** Room for a state, a name, and what else a stock provider's app keeps in its awareness. A longer entry is not read. */
const ENTRY_LENGTH = 16 * 1024
/** A stock provider forgets an entry that is not renewed for 30 s. */
const RENEW_MS = 10_000
const QUERY = Uint8Array.of(MESSAGE_TYPES.queryAwareness)

/** Every connection of a space is told of the same peers. */
const jsonOf = memoize((peer: PresentPeer) => JSON.stringify(peer))

/** What the session knows of its connection now. */
export interface Caller {
  /** The grant's. Undefined where auth is off. */
  actor: string | undefined
  session: string | undefined
  isStock: boolean
}

/** What the client last said of itself. */
interface Claim {
  clock: number
  actor?: string | undefined
  state?: Json | undefined
}

/** One connection's presence, in y-protocols' awareness messages. They go straight to the socket, past its outbox. */
export class SocketPresence {
  /** The first client id that the connection spoke for. It is never passed on, and any other is ignored. */
  private client: number | undefined
  private claim: Claim | undefined
  private seat: Seat | undefined
  /** What the client has been told of each peer, and under which client id. */
  private readonly told = new Map<string, { client: number; json: string }>()
  private lastId = 0
  private clock = 0
  private heardAt: number
  private renewedAt: number
  private isAsked = false
  private isSilent = false
  private isBehind = false
  private readonly denials = new Set<string>()
  private readonly socket: Socket
  private readonly host: Host
  private readonly space: string
  private readonly caller: () => Caller

  constructor(socket: Socket, host: Host, space: string, caller: () => Caller) {
    this.socket = socket
    this.host = host
    this.space = space
    this.caller = caller
    this.heardAt = this.renewedAt = host.clock.now()
  }

  /** Throws `malformed` on bad bytes. */
  receive(update: Uint8Array): void {
    const entries = decodeAwareness(update)
    this.client ??= entries.find(({ json }) => json !== 'null')?.client
    const own = entries.find(({ client }) => client === this.client)
    if (!own) return
    this.claim = own.json === 'null' ? undefined : this.read(own)
    this.publish()
  }

  /** Any message is a sign of life. */
  heard(): void {
    this.heardAt = this.host.clock.now()
    this.isAsked = false
    if (!this.isSilent) return
    this.isSilent = false
    this.publish()
  }

  /** Shows the connection as it is now. Call it also when its grant has changed. */
  publish(): void {
    const { claim } = this
    if (claim) this.seat ??= takeSeat(this.host.topics, this.space, () => this.changed())
    if (claim && !this.seat) this.deny('seat', whyNoSeat(this.space))
    const { actor = claim?.actor, session } = this.caller()
    const id = hashText(`${actor}\n${this.client}`).slice(0, 16)
    this.seat?.show(
      claim && !this.isSilent
        ? { peer: { id, kind: 'device', actor, session, state: claim.state }, clock: claim.clock }
        : undefined,
    )
  }

  drained(): void {
    if (this.isBehind) this.tell()
  }

  /** Called every few seconds. */
  tick(now: number): void {
    if (this.claim && !this.seat) this.publish()
    if (!this.seat) return
    const silence = now - this.heardAt
    if (silence >= presenceLimits.silenceMs && !this.isSilent) {
      this.isSilent = true
      this.publish()
    } else if (silence >= presenceLimits.silenceMs / 2 && !this.isAsked) {
      // A hidden tab's timers may run only once a minute, but its provider answers this at once.
      this.isAsked = true
      this.socket.send(QUERY)
    }
    if (this.caller().isStock && now - this.renewedAt >= RENEW_MS) {
      this.renewedAt = now
      this.tell(true)
    }
  }

  leave(): void {
    this.seat?.leave()
    this.seat = this.claim = undefined
  }

  private changed(): void {
    // Or this lingering socket's entry would show again when the device leaves its new one.
    if (this.claim && this.seat?.isReplaced()) {
      this.claim = undefined
      this.publish()
    }
    this.tell()
  }

  /** A state that is refused leaves its sender present, with none. */
  private read({ clock, json }: AwarenessEntry): Claim {
    const claim: Claim = { clock }
    try {
      if (json.length > ENTRY_LENGTH) fail('limit_exceeded', `An awareness entry may hold ${ENTRY_LENGTH} characters.`)
      const fields: unknown = JSON.parse(json)
      if (!isObject(fields)) return claim
      if (isName(fields.actor)) claim.actor = fields.actor
      const state = fields.state === undefined ? undefined : canonical(fields.state, 'The presence state')
      checkStateSize(state)
      claim.state = state
      this.denials.delete('state')
    } catch (cause) {
      this.deny('state', asError(cause, 'malformed', 'The awareness entry is not JSON').message)
    }
    return claim
  }

  /** Once, for as long as the trouble lasts. */
  private deny(trouble: 'seat' | 'state', reason: string): void {
    if (!this.denials.has(trouble) && !isBackedUp(this.socket)) this.socket.send(encodeDenial(reason))
    this.denials.add(trouble)
  }

  /** A provider remembers clocks across sockets, so each socket has client ids of its own, above any of Yjs's. */
  private nextId(): number {
    this.lastId ||= 2 ** 32 + Math.floor(this.host.random() * 2 ** 31) * 2 ** 20
    return ++this.lastId
  }

  /** Sends what differs from what the client was told. A slow reader skips to the latest. */
  private tell(isRenewal = false): void {
    this.isBehind = isBackedUp(this.socket)
    if (this.isBehind || !this.seat) return
    const { told } = this
    const clock = ++this.clock
    const peers = new Map(this.seat.others().map((peer) => [peer.id, jsonOf(peer)]))
    const entries: AwarenessEntry[] = []
    for (const [id, { client }] of told) {
      if (peers.has(id)) continue
      told.delete(id)
      entries.push({ client, clock, json: 'null' })
    }
    for (const [id, json] of peers) {
      if (told.get(id)?.json === json && !isRenewal) continue
      const client = told.get(id)?.client ?? this.nextId()
      told.set(id, { client, json })
      entries.push({ client, clock, json })
    }
    if (entries.length) this.socket.send(encodeMessage({ type: 'awareness', update: encodeAwareness(entries) }))
  }
}
