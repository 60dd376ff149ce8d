import { createHmac } from 'node:crypto'
import {
  asError,
  fail,
  isName,
  isObject,
  type LiveAnswer,
  type LiveRequest,
  liveLimits,
  type StreamNews,
  toBase64,
} from '../../core/index.js'
import type { Rights } from '../admission/rights.js'
import type { Host } from '../host.js'
import type { Holder } from './leases.js'
import type { Streams } from './streams.js'

export interface Caller {
  readonly actor: string | undefined
  /** Left out where everything is allowed. */
  readonly rights: Rights | undefined
  /** Set for the app's own code in this process, which may read private context under any grant. */
  readonly isApp?: boolean
}

/** A socket, or a memory in this process. */
export interface Far {
  /** Throws once its grant no longer holds. */
  caller(): Caller
  send(id: number, note: LiveAnswer | StreamNews): void
  isBehind(): boolean
}

/** Errors that are the caller's own. The words of any other may name the server's files or hosts. */
const TOLD = ['forbidden', 'unauthorized', 'invalid_argument', 'limit_exceeded', 'closed', 'deleted']

function isRequest(note: unknown): note is LiveRequest {
  if (!isObject(note)) return false
  const { op, thread, lease, turn, ms, isDone, frame } = note
  if (op === 'watch' || op === 'secret') return true
  if (!isName(thread) || !isName(lease)) return false
  if (op === 'take')
    return isName(turn) && typeof ms === 'number' && ms >= liveLimits.leastLeaseMs && ms <= liveLimits.mostLeaseMs
  if (op === 'stream') return isObject(frame) && Number.isSafeInteger(frame.n)
  return op === 'renew' || (op === 'release' && typeof isDone === 'boolean')
}

/** One replica's dealings with the server about live turns. None of it passes through the room, or waits for a commit. */
export class LiveSession {
  private watching: ReturnType<Streams['watch']> | undefined
  /** The leases that it streams under, whose frames it need not be told. */
  private readonly own = new Set<string>()
  private hasLeft = false
  private readonly host: Host
  private readonly space: string
  private readonly far: Far

  constructor(host: Host, space: string, far: Far) {
    this.host = host
    this.space = space
    this.far = far
  }

  /** A request with the id 0 gets no answer. */
  receive(id: number, note: unknown): void {
    const answer = (result: LiveAnswer) => id && !this.hasLeft && this.far.send(id, result)
    this.carryOut(note).then(answer, (cause) => {
      const error = asError(cause, 'storage_failed', 'The store failed')
      const isTold = TOLD.includes(error.code)
      if (!isTold) this.host.emit({ type: 'error', space: this.space, error })
      answer({ error: { code: error.code, message: isTold ? error.message : 'The server cannot do this now.' } })
    })
  }

  drained(): void {
    this.watching?.flush()
  }

  leave(): void {
    this.hasLeft = true
    this.watching?.leave()
  }

  private async carryOut(request: unknown): Promise<LiveAnswer> {
    if (!isRequest(request)) fail('invalid_argument', 'That is no request about a live turn that this server knows.')
    const { actor, rights, isApp } = this.far.caller()
    if (request.op === 'watch') return this.watch()
    if (request.op === 'secret') {
      if (rights && !rights.grant.private && !isApp) fail('forbidden', 'The grant lacks the right "private".')
      const [secret, life] = await Promise.all([
        this.host.services.secret(),
        this.host.lives.admit(this.space, undefined),
      ])
      // A reopened space has another key, so nobody is given that of a deleted one again.
      const name = life ? `${this.space}\n${life}` : this.space
      return { secret: toBase64(createHmac('sha256', secret).update(`private context\n${name}`).digest()) }
    }
    if (rights && !rights.mayAnswer) fail('forbidden', 'The grant lacks the right "threads", which a reply needs.')
    return this.hold({ space: this.space, thread: request.thread, lease: request.lease, actor }, request)
  }

  private watch(): LiveAnswer {
    const { far, own } = this
    const tell = (news: StreamNews) => own.has(news.lease) || far.send(0, news)
    if (!this.hasLeft) this.watching ??= this.host.streams.watch(this.space, tell, () => far.isBehind())
    return {}
  }

  private async hold(holder: Holder, request: Extract<LiveRequest, { lease: string }>): Promise<LiveAnswer> {
    const { leases, streams } = this.host
    if (request.op === 'stream') {
      streams.add(holder, { n: request.frame.n, body: request.frame.body })
      return {}
    }
    if (request.op === 'release') {
      const released = await leases.release(holder, request.isDone)
      if (released) streams.open(holder, released)
      streams.end(holder, released && request.isDone ? 'done' : 'lost')
      this.own.delete(holder.lease)
      return {}
    }
    if (request.op === 'take') streams.assertRoom(this.space)
    const lease = await (request.op === 'take' ? leases.take(holder, request.turn, request.ms) : leases.renew(holder))
    if (!lease) this.own.delete(holder.lease)
    if (!lease) return {}
    this.own.add(holder.lease)
    streams.open(holder, lease)
    return { tries: lease.tries }
  }
}
