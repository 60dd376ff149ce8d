import {
  Emitter,
  type ErrorCode,
  FactweaveError,
  getOrAdd,
  type Line,
  type LiveAnswer,
  type LiveRequest,
  type Replica,
  randomText,
  type StreamNews,
  type SyncLink,
  startTimer,
  type Unsubscribe,
} from '../../core/index.js'
import { Stream } from './stream.js'

/** How long the text of a reply whose holder has gone can still be read, and kept by a stop. */
const KEPT_MS = 60_000

const offline = () => new FactweaveError('connection_failed', 'No server is in reach.')

/** One memory's end of the line to its server: its requests, and the latest stream of each thread. */
export class Switchboard {
  /** Tells the thread whose stream has changed. */
  readonly changes: Emitter<string>
  /** Tells of each new connection. */
  readonly connections: Emitter<void>
  readonly streams = new Map<string, Stream>()
  private readonly line: Line | undefined
  private readonly waiting = new Map<number, (answer: LiveAnswer | FactweaveError) => void>()
  private readonly expiries = new Map<string, Unsubscribe>()
  private socket: object | undefined
  private lastId = 0
  private isWatching = false

  constructor({ link, ledger }: Replica) {
    this.changes = new Emitter(ledger.report)
    this.connections = new Emitter(ledger.report)
    this.line = link.line
    this.socket = link.line?.socket
    if (!link.line) return
    link.line.hear = (id, note) => (id ? this.waiting.get(id)?.(note as LiveAnswer) : this.hear(note as StreamNews))
    link.onStatus(({ connection }) => this.follow(connection === 'closed' ? undefined : link.line?.socket))
  }

  get hasServer(): boolean {
    return !!this.line
  }

  get isOnline(): boolean {
    return !!this.socket && this.socket === this.line?.socket
  }

  after(ms: number, call: () => void, inBackground = false): Unsubscribe {
    return (this.line?.after.bind(this.line) ?? startTimer)(ms, call, inBackground)
  }

  /** Rejects with `connection_failed` if the connection ends first. */
  request(request: LiveRequest): Promise<LiveAnswer> {
    return new Promise((resolve, reject) => {
      if (!this.isOnline) throw offline()
      const id = ++this.lastId
      this.waiting.set(id, (answer) => {
        this.waiting.delete(id)
        if (answer instanceof FactweaveError) reject(answer)
        else if (answer.error) reject(new FactweaveError(answer.error.code as ErrorCode, answer.error.message))
        else resolve(answer)
      })
      this.line?.say(id, request)
    })
  }

  tell(request: LiveRequest): void {
    if (this.isOnline) this.line?.say(0, request)
  }

  /** From now on, it hears of every reply in the space. */
  watch(): void {
    if (!this.isWatching) this.tell({ op: 'watch' })
    this.isWatching = true
  }

  show(thread: string, stream: Stream): void {
    this.streams.set(thread, stream)
    this.expiries.get(thread)?.()
    this.expiries.delete(thread)
    this.changes.emit(thread)
  }

  end(thread: string, stream: Stream, how: 'done' | 'lost'): void {
    if (this.streams.get(thread) !== stream) return
    stream.isOwn = false
    stream.isActive = false
    stream.isDone ||= how === 'done'
    stream.version++
    this.show(thread, stream)
    const forget = () => {
      this.streams.delete(thread)
      this.expiries.delete(thread)
      this.changes.emit(thread)
    }
    this.expiries.set(thread, this.after(KEPT_MS, forget, true))
  }

  private hear({ thread, lease, by, at, frames, end }: StreamNews): void {
    const known = this.streams.get(thread)
    if (known && (known.isOwn || (known.lease !== lease && known.at > at))) return
    const stream = known?.lease === lease ? known : new Stream(lease)
    Object.assign(stream, { by, at, isActive: true, version: stream.version + 1 })
    for (const frame of frames) stream.take(frame)
    this.streams.set(thread, stream)
    if (end) this.end(thread, stream, end)
    else this.show(thread, stream)
  }

  private follow(socket: object | undefined): void {
    if (socket === this.socket) return
    this.socket = socket
    for (const answer of [...this.waiting.values()]) answer(offline())
    for (const [thread, stream] of this.streams) if (!stream.isOwn && stream.isActive) this.end(thread, stream, 'lost')
    if (!socket) return
    if (this.isWatching) this.tell({ op: 'watch' })
    this.connections.emit()
  }
}

/** Names a lease, or a request to regenerate. It is stored with each step, so it is short. */
export const shortId = ({ writer }: Replica): string => randomText(writer.random).slice(0, 12)

const switchboards = new WeakMap<SyncLink, Switchboard>()

export const switchboardOf = (replica: Replica): Switchboard =>
  getOrAdd(switchboards, replica.link, () => new Switchboard(replica))
