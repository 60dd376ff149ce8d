import {
  type Frame,
  fail,
  isGone,
  isId,
  isObject,
  type Json,
  type Ledger,
  type Random,
  randomText,
  type StreamNews,
  type Unsubscribe,
} from '../../core/index.js'
import type { Clock } from '../clock.js'
import type { Lease } from '../indexing/turn-rows.js'
import type { Holder, Leases } from './leases.js'
import type { Membership, Topics } from './topics.js'

/** Characters of JSON. Past either, a reply is still stored, and shows only then. */
const STREAM_LENGTH = 4 * 1024 * 1024
const NODE_LENGTH = 256 * 1024 * 1024
/** Of one space on one node. */
const MOST_STREAMS = 1000
/** An ended stream stays this long, so that every watcher hears how it ended. */
const FAREWELL_MS = 1000

type Header = Omit<StreamNews, 'frames' | 'end'> & { readonly id: string }
type End = NonNullable<StreamNews['end']>
/** A member's value in the topic. It only grows. */
type Log = readonly [Header, ...(Frame | End)[]]

interface Stream {
  readonly holder: Holder
  readonly membership: Membership
  readonly taken: Set<number>
  /** The records that its claim says it answers. */
  questions: readonly string[]
  length: number
  until: number
  hasEnded: boolean
  cancel: Unsubscribe | undefined
}

interface Surroundings {
  readonly topics: Topics
  readonly leases: Leases
  readonly clock: Clock
  readonly random: Random
}

const topicOf = (space: string) => `replies\n${space}`
const nameOf = ({ space, thread, lease, actor }: Holder) => JSON.stringify([space, thread, lease, actor])

/** The replies that are being streamed through this node. It keeps each so far, for whoever joins late. */
export class Streams {
  private readonly streams = new Map<string, Stream>()
  private readonly host: Surroundings
  private length = 0

  constructor(host: Surroundings) {
    this.host = host
  }

  assertRoom(space: string): void {
    if (this.host.topics.count(topicOf(space), true) >= MOST_STREAMS)
      fail('limit_exceeded', `A space may have ${MOST_STREAMS} replies under way on one server.`)
  }

  /** Shows that the lease is held, for as long as it is. */
  open(holder: Holder, { at, until }: Lease): void {
    const known = this.streams.get(nameOf(holder))
    if (known) return void Object.assign(known, { until })
    const { topics, random } = this.host
    const { space, thread, lease, actor: by } = holder
    const membership = topics.join(topicOf(space), () => this.follow(stream), 0)
    const stream: Stream = {
      holder,
      membership,
      taken: new Set<number>(),
      questions: [],
      length: 0,
      until,
      hasEnded: false,
      cancel: undefined,
    }
    membership.set([{ id: randomText(random), thread, lease, by, at }] as unknown as Json)
    this.streams.set(nameOf(holder), stream)
    this.watchLapse(stream)
  }

  /** False if no such stream is open on this node. */
  add(holder: Holder, frame: Frame): boolean {
    const stream = this.streams.get(nameOf(holder))
    if (!stream || stream.hasEnded || stream.taken.has(frame.n)) return !!stream
    const { length } = JSON.stringify(frame)
    if (stream.length + length > STREAM_LENGTH || this.length + length > NODE_LENGTH) return true
    stream.length += length
    this.length += length
    stream.taken.add(frame.n)
    if (frame.n < 0 && isObject(frame.body)) stream.questions = [frame.body.key, frame.body.also].flat().filter(isId)
    stream.membership.append(frame as unknown as Json)
    return true
  }

  /** A holder that has gone cannot end a reply whose question is erased. Nobody who joins later may read it. */
  changed(space: string, ledger: Ledger): void {
    if (!this.host.topics.count(topicOf(space), true)) return
    for (const stream of this.streams.values())
      if (stream.holder.space === space && stream.questions.some((id) => isGone(ledger, id))) this.drop(stream)
  }

  end(holder: Holder, how: End): void {
    const stream = this.streams.get(nameOf(holder))
    if (!stream || stream.hasEnded) return
    stream.hasEnded = true
    stream.membership.append(how)
    stream.cancel?.()
    stream.cancel = this.host.clock.after(FAREWELL_MS, () => this.drop(stream))
  }

  /** Tells of the space's streams on every node, from their beginnings. While `isBehind`, it waits for `flush`. */
  watch(space: string, tell: (news: StreamNews) => void, isBehind: () => boolean) {
    const told = new Map<string, { header: Header; count: number; hasEnded: boolean }>()
    const flush = () => {
      if (isBehind()) return
      const logs = membership.values() as unknown as Log[]
      for (const log of logs) {
        const [header] = log
        const count = told.get(header.id)?.count ?? 0
        if (log.length <= count) continue
        const items = log.slice(Math.max(1, count)) as (Frame | End)[]
        const end = items.find((item) => typeof item === 'string')
        told.set(header.id, { header, count: log.length, hasEnded: !!end })
        tell(
          newsOf(
            header,
            items.filter((item) => typeof item === 'object'),
            end,
          ),
        )
      }
      if (told.size === logs.length) return
      for (const [id, { header, hasEnded }] of told) {
        if (logs.some(([other]) => other.id === id)) continue
        told.delete(id)
        if (!hasEnded && !logs.some(([other]) => other.lease === header.lease)) tell(newsOf(header, [], 'lost'))
      }
    }
    const membership = this.host.topics.join(topicOf(space), flush, 0)
    return { flush, leave: membership.leave }
  }

  forget(space: string): void {
    for (const stream of this.streams.values()) if (stream.holder.space === space) this.drop(stream)
  }

  close(): void {
    for (const stream of this.streams.values()) this.drop(stream)
  }

  /** A stateless holder may end its reply through another node. */
  private follow({ holder, membership }: Stream): void {
    for (const log of membership.values() as unknown as Log[]) {
      const last = log[log.length - 1]
      if (typeof last === 'string' && log[0].lease === holder.lease && log[0].by === holder.actor)
        this.end(holder, last)
    }
  }

  /** Its holder may have gone on to renew through another node. */
  private watchLapse(stream: Stream): void {
    const { clock, leases } = this.host
    const check = async () => {
      const held = stream.until > clock.now() ? undefined : await leases.peek(stream.holder).catch(() => undefined)
      stream.until = Math.max(stream.until, held?.until ?? 0)
      if (stream.hasEnded) return
      if (stream.until > clock.now()) this.watchLapse(stream)
      else this.drop(stream)
    }
    stream.cancel = clock.after(Math.ceil(stream.until - clock.now()), check)
  }

  private drop(stream: Stream): void {
    stream.hasEnded = true
    stream.cancel?.()
    stream.membership.leave()
    if (this.streams.delete(nameOf(stream.holder))) this.length -= stream.length
  }
}

const newsOf = ({ thread, lease, by, at }: Header, frames: Frame[], end: End | undefined): StreamNews => ({
  thread,
  lease,
  by,
  at,
  frames,
  end,
})
