import {
  type Abridged,
  type Ledger,
  randomText,
  type SpaceStorage,
  type SyncPoint,
  type Unsubscribe,
  type Vector,
} from '../../core/index.js'
import type { Platform } from '../platform.js'
import type { Measure, ServerClock } from '../sync/server-clock.js'
import type { ServerSync } from '../sync/server-sync.js'
import { changeNote } from './notes.js'

interface Fields {
  /** Tells this log from one that was made after a sign-out. */
  log: string
  actor?: string | undefined
  epoch?: string
  /** As in the welcome. Where there is an epoch, no life means 0. */
  life?: number | undefined
  ticket?: string | undefined
  seq?: number
  at?: number | undefined
  /** What the server had at `seq`: a baseline, if there is one, and the clocks beyond it. The log holds all of it. */
  baseline?: string | undefined
  vector?: [number, number][]
  /** With a baseline: how many clocks that makes. */
  sum?: number | undefined
  /** This device's clock, as it was last measured. */
  clock?: Measure | undefined
}

export interface BookmarkOptions {
  ledger: Ledger
  platform: Platform
  server: ServerSync | undefined
  clock: ServerClock
  isDamaged(): boolean
  /** The last token on this device named this actor. */
  remembered(actor: string): void
  /** Another handle cleared the storage. */
  cleared(): void
  /** A write that was held back can now be made. */
  due(): void
}

/** A busy connection writes the bookmark this often at most. Being behind only counts some sent commits as unsent. */
const PAUSE_MS = 500

/** Within an epoch the server only gains records, so the greater sum is the later news. */
const sumOf = ({ sum, vector = [] }: Partial<Fields>) => sum ?? vector.reduce((all, [, clock]) => all + clock, 0)

const agree = (old: Measure | undefined, next: Measure | undefined) =>
  !next || (!!old && old.low <= next.high && next.low <= old.high)

/** Remembers, beside the log, what the server was last known to have, so that the status is right offline. */
export class Bookmark {
  /** Whether the bookmark is there, and tells of no server. */
  isUnused = false
  /** Set while writes are held back. */
  private cancelPause: Unsubscribe | undefined
  private readonly options: BookmarkOptions
  private log: string | undefined
  private actor: string | undefined
  private written: { covered?: SyncPoint; revision?: number; actor?: string | undefined; clock?: Measure | undefined } =
    {}
  private wasRead = false
  private isFinal = false
  private stored: Abridged = { vector: new Map() }
  private expanded: Vector | undefined

  constructor(options: BookmarkOptions) {
    this.options = options
  }

  /** What the server had, as last read. Undefined if damage has cost the log a part of the baseline. */
  get vector(): Vector | undefined {
    this.expanded ??= this.options.ledger.expand(this.stored)
    return this.expanded
  }

  /** Call it before reading the log, and its result after: the bookmark must not be ahead of what was read. */
  async read(storage: SpaceStorage): Promise<() => void> {
    const { server, platform, isDamaged } = this.options
    let wasCleared = false
    let isEmpty = false
    const bookmark = await changeNote<Fields>(storage, 'sync', ({ log }, isAbsent) => {
      isEmpty = isAbsent
      wasCleared = !!this.log && (log ? log !== this.log : isAbsent) && !isDamaged()
      return log || wasCleared ? undefined : { log: this.log ?? randomText(platform.random) }
    })
    if (wasCleared) {
      this.options.cleared()
      // This handle may have appended before it heard.
      if (isEmpty) await storage.clear()
    }
    this.log = bookmark.log
    this.options.clock.recall(bookmark.clock)
    if (bookmark.actor) this.options.remembered(bookmark.actor)
    return () => {
      const { epoch, life = 0, ticket, seq = 0, at, baseline, vector = [] } = bookmark
      if (server && (this.wasRead ? !server.life : server.life?.life !== 0)) {
        // A slow storage lets the first hello go before the log is read. In a reopened space, that must be said again.
        const { state } = server.connection
        if (server.life ? state !== 'stopped' : state === 'open' && !this.wasRead) server.connection.restart()
        server.life = epoch || life ? { life, ticket } : undefined
      }
      this.wasRead = true
      this.stored = { baseline, vector: new Map(vector) }
      this.expanded = undefined
      this.isUnused = !isEmpty && !epoch
      if (epoch && !isDamaged()) server?.recall({ seq, epoch }, at, () => this.vector)
    }
  }

  /**
   * Call it before storing records. Those of a reopened space can bear dates from before its deletion, and would pass for
   * the deleted space's if the first sync were cut short.
   */
  async noteLife(storage: SpaceStorage): Promise<void> {
    const life = this.options.server?.life
    if (life?.life && this.wasRead && !this.written.covered)
      await changeNote<Partial<Fields>>(storage, 'sync', (old) =>
        old.log === this.log ? { ...life, ...old } : undefined,
      )
  }

  get isDue(): boolean {
    const { server } = this.options
    // Until its first pong, this handle knows only what the bookmark told it.
    if (!server?.covered || !server.isSettled || !server.ponged || this.cancelPause) return false
    const { covered, revision, actor, clock } = this.written
    if (!agree(clock, this.options.clock.measure)) return true
    return server.covered !== covered || server.outbox.revision !== revision || this.actor !== actor
  }

  name(actor: string | undefined): void {
    this.actor = actor
  }

  /** Call it only while the disk has all that the ledger has. */
  async write(storage: SpaceStorage): Promise<void> {
    const { ledger, server, platform } = this.options
    const { actor } = this
    if (!server?.covered || !this.isDue) return
    const { covered, coveredAt: at } = server
    const { revision } = server.outbox
    const { baseline, vector } = server.outbox.abridge(ledger)
    const sent = { baseline, vector: [...vector], sum: baseline ? server.outbox.countSent(ledger) : undefined }
    const clock = this.options.clock.measure
    await changeNote<Fields>(storage, 'sync', ({ log, ...old }) => {
      if (!log || log !== this.log) return undefined
      const isKnown =
        old.epoch === covered.epoch &&
        old.actor === actor &&
        old.ticket === server.life?.ticket &&
        sumOf(old) >= sumOf(sent)
      if (!isKnown) return { log, actor, ...server.life, ...covered, at, ...sent, clock }
      return agree(old.clock, clock) ? undefined : { ...old, log, clock }
    })
    this.written = { covered, revision, actor, clock }
    if (this.isFinal) return
    this.cancelPause = platform.after(PAUSE_MS, () => {
      this.cancelPause = undefined
      this.options.due()
    })
  }

  /** Holds back no more writes, and leaves no timer. */
  finish(): void {
    this.isFinal = true
    this.cancelPause?.()
    this.cancelPause = undefined
  }
}
