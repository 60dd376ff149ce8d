import { type Abridged, type Ask, bytesOf, type Vector } from '../../core/index.js'
import { type CloseReason, encodeMessage, type Message, type Welcome, wireLimits } from '../../protocol/index.js'
import type { Admitted, Rejected } from '../admission/admit.js'
import type { SessionStart } from '../admission/dating.js'
import type { Rights } from '../admission/rights.js'
import type { Host } from '../host.js'
import type { Answer } from '../room/archive.js'
import type { Broadcast } from '../room/broadcast.js'
import type { Member, Room, Task } from '../room/room.js'
import type { ResetReason } from '../room/task.js'
import type { Download } from './download.js'
import { greeting } from './greeting.js'
import { type Lazy, Parcel } from './parcel.js'
import { answerTo, HEARTBEAT, newsOf, type Reader, updatesOf } from './pieces.js'
import { SendQueue } from './send-queue.js'
import type { Socket } from './socket.js'

/** What one connection may have waiting for the store. Past it, the socket is not read. */
const PENDING_TASKS = 2_000
const PENDING_BYTES = 4 * 1024 * 1024
/** Time for the largest message to cross a slow link. */
const STALL_MS = 5 * 60_000
/** How soon a client is made to offer again what had to wait. */
const RETRY_DEFERRED_MS = 60_000
/** In the rate limit, sending this many records costs as much as one message, up to a second's worth. */
const RECORDS_PER_MESSAGE = 10
/** An ask costs this many messages, and one more for so many bytes of its answer. */
const ASK_COST = 20
const BYTES_PER_MESSAGE = 4096

/** A device that is to hold all history, and lacks more records than this, gets the facts first. */
const FACTS_FIRST = 2_000

const RESETS = {
  restored: 'The store was restored.',
  unavailable: 'The store failed.',
  deleted: 'This space was deleted.',
}

export interface FeedOwner {
  close(reason: CloseReason, detail: string): void
  /** The feed may be ready for more. */
  flow(): void
  charge(messages: number): void
}

/** The sync protocol between one room and one connection that was let in. */
export class Feed implements Member {
  readonly room: Room
  reader: Reader = 'stock'
  wantsFactsFirst = false
  private readonly sendQueue: SendQueue
  private readonly leftOut = new Set<number>()
  private isOpen = true
  private isWelcomed = false
  private isFollowing = false
  private isAnswering = false
  private isFinding = false
  private answerLength = 0
  private pendingTasks = 0
  private pendingBytes = 0
  private uploads = 0
  /** The writers of the uploads that are dealt with but not yet acknowledged. */
  private unacknowledged: number[] | undefined
  private start: SessionStart | undefined
  private deferredAt: number | undefined
  private progress: { sent: number; at: number }
  private readonly host: Host
  private readonly owner: FeedOwner

  constructor(room: Room, socket: Socket, host: Host, owner: FeedOwner) {
    this.room = room
    this.host = host
    this.owner = owner
    this.sendQueue = new SendQueue(socket, { read: (download) => this.advance(download), flush: () => this.flush() })
    this.progress = { sent: 0, at: host.clock.now() }
    room.members.add(this)
  }

  isReadyFor(type: Message['type']): boolean {
    if (type === 'awareness' || type === 'live') return true
    if (type === 'ask' && (this.isFinding || this.sendQueue.length)) return false
    if (type === 'request' && (this.isAnswering || this.sendQueue.length)) return false
    return this.pendingTasks < PENDING_TASKS && this.pendingBytes < PENDING_BYTES
  }

  welcome(welcome: () => Omit<Welcome, 'epoch'>, held: Abridged | undefined): void {
    this.enqueue(() => {
      const { seq, epoch } = this.room.point
      const { baseline, vector, request } = greeting(this.room.ledger, held, this.isWelcomed)
      const fields = { ...welcome(), epoch, baseline }
      this.isWelcomed = true
      this.push(() => encodeMessage({ type: 'welcome', welcome: { ...fields, now: this.now() }, seq, vector }))
      if (request) this.answer(request)
    })
  }

  answer(vector: Vector): void {
    this.isAnswering = true
    this.start ??= { since: this.now(), held: vector }
    this.enqueue(() => {
      const { ledger } = this.room
      const lacking = ledger.between(vector).reduce((sum, range) => sum + range[2], 0)
      const pieces = answerTo(ledger, vector, this.wantsFactsFirst && lacking > FACTS_FIRST ? 'partial' : this.reader)
      this.pushAll(pieces)
      if (this.reader === 'stock' && !this.isFollowing) this.send({ type: 'request', vector: ledger.vector() })
      this.isFollowing = true
      this.isAnswering = false
      this.answerLength = pieces.length
      this.owner.charge(Math.min(lacking / RECORDS_PER_MESSAGE, this.host.limits.messagesPerSecond))
    })
  }

  find(id: number, ask: Ask): void {
    this.isFinding = true
    this.read(ask, ({ found, pieces }) => {
      this.pushAll(updatesOf(pieces))
      this.send({ type: 'found', id, found })
      this.isFinding = false
      const { query, ranges = [] } = ask
      const scanned = query?.of === 'subjects' ? query.buckets.length : (found.near?.compared ?? 0)
      const named = ranges.length + scanned + found.ids.length
      const bytes = pieces.reduce((sum, piece) => sum + bytesOf(piece), 0)
      this.owner.charge(ASK_COST + (named + pieces.length) / RECORDS_PER_MESSAGE + bytes / BYTES_PER_MESSAGE)
    })
  }

  pong(id: number): void {
    const done = () => {
      const { seq } = this.room.point
      const tombstones = this.reader === 'partial' ? this.room.tombstones : undefined
      this.push(() => encodeMessage({ type: 'pong', id, seq, now: this.now(), tombstones }))
    }
    this.enqueue(done, undefined, true)
  }

  upload(update: Uint8Array, rights: Rights | undefined): void {
    const { leftOut, start } = this
    this.enqueue((outcome) => this.uploaded(outcome as Admitted | Rejected), { update, rights, leftOut, start })
  }

  changed(broadcast: Broadcast): void {
    if (broadcast.dead.length) this.sendQueue.bury(broadcast.dead)
    if (this.isFollowing) this.pushAll(newsOf(broadcast, this, this.room.point.seq, this.reader))
  }

  settled(): void {
    this.acknowledge()
    this.flush()
  }

  reset(reason: ResetReason): void {
    this.sendQueue.clear()
    this.owner.close(reason, RESETS[reason])
  }

  flush(): void {
    if (this.room.isAhead || !this.isOpen) return
    this.sendQueue.flush()
    if (this.sendQueue.length > this.host.limits.queuedMessages + this.answerLength)
      this.owner.close('tooSlow', 'The client does not keep up with the changes.')
    else this.owner.flow()
  }

  /** Called every few seconds. */
  tick(now: number): void {
    const { sent, length } = this.sendQueue
    if (sent !== this.progress.sent) this.progress = { sent, at: now }
    const silence = now - this.progress.at
    if (length && silence > STALL_MS) this.owner.close('tooSlow', 'The client has stopped reading.')
    else if (now - (this.deferredAt ?? now) > RETRY_DEFERRED_MS) this.owner.close('gap', 'Some commits had to wait.')
    else if (!length && this.isFollowing && silence >= wireLimits.heartbeatMs) {
      this.push(HEARTBEAT)
      this.flush()
    }
  }

  leave(): void {
    this.isOpen = false
    this.sendQueue.clear()
    this.room.members.delete(this)
  }

  private now(): number {
    return Math.floor(this.host.clock.now())
  }

  private uploaded(outcome: Admitted | Rejected): void {
    if ('reason' in outcome) {
      // What came before it in this turn is stored, and may be what the client was waiting for.
      this.acknowledge()
      this.sendQueue.flush()
      this.owner.close(outcome.reason, outcome.error.message)
      return
    }
    this.uploads++
    this.unacknowledged ??= []
    for (const writer of outcome.writers) this.unacknowledged.push(writer)
    if (outcome.isDeferred) this.deferredAt ??= this.host.clock.now()
    if (outcome.refusals.length) this.owner.charge(outcome.refusals.length)
  }

  /** One acknowledgement covers a turn's uploads. */
  private acknowledge(): void {
    const writers = this.unacknowledged
    this.unacknowledged = undefined
    if (!writers || this.reader === 'stock') return
    const { ledger, point } = this.room
    const vector = new Map(writers.map((writer) => [writer, ledger.clockOf(writer)]))
    this.send({ type: 'ack', count: this.uploads, seq: point.seq, vector })
  }

  private send(message: Parameters<typeof encodeMessage>[0]): void {
    this.push(() => encodeMessage(message))
  }

  private push(message: Lazy): void {
    this.pushAll([new Parcel(message)])
  }

  private pushAll(items: readonly (Parcel | Download)[]): void {
    if (items.length) this.acknowledge()
    for (const item of items) this.sendQueue.push(item)
  }

  private advance(download: Download): void {
    this.read({ ranges: download.next() }, ({ pieces }) => {
      const parcels = download.take(pieces)
      if (parcels) this.sendQueue.advance(parcels)
      else this.owner.close('unavailable', 'The store lacks records that it had.')
    })
  }

  private read(ask: Ask, done: (answer: Answer) => void): void {
    const failed = () => this.owner.close('unavailable', 'The store failed.')
    this.room.answer(ask, (answer) => this.isOpen && done(answer), failed)
  }

  private enqueue(done: Task['done'], upload?: Task['upload'], isLight = false): void {
    const bytes = upload?.update.length ?? 0
    this.pendingTasks++
    this.pendingBytes += bytes
    this.room.enqueue({
      upload,
      isLight,
      sender: this,
      done: (outcome) => {
        this.pendingTasks--
        this.pendingBytes -= bytes
        if (this.isOpen) done(outcome)
      },
      failed: () => this.owner.close('unavailable', 'The store failed.'),
    })
  }
}
