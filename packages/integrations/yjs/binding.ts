import {
  type Applied,
  asError,
  FactweaveError,
  idOf,
  type Ledger,
  LOCAL,
  MERGED,
  quote,
  type Replica,
  randomText,
  type StoredRecord,
  type SystemValues,
  startTimer,
  type Unsubscribe,
} from '../../core/index.js'
import type { ClockSet } from './clock-set.js'
import { DocReader } from './doc-reader.js'
import { DocWriter } from './doc-writer.js'
import { positionIn } from './entries.js'
import type { MapEvent, MapObserver, SharedDoc, SharedMap } from './shared-doc.js'

/**
 * A record from a storage, a server or another doc reaches every tab, and this doc may be about to load it too.
 * So each tab pauses for a time between these two, and then copies only what the doc still lacks.
 */
const PAUSE_MS = [1000, 3000] as const

/** Yjs applies an update's deletions at once, while the rest may wait for an earlier one. That looks like damage at first. */
const DOUBT_MS = 2000

export interface BindingOptions {
  replica: Replica
  doc: SharedDoc
  map: SharedMap
  /** Shared by the ledger's bindings. */
  skipped: ClockSet
  /** Whether the ledger goes to no storage and no server, where a stand-in for a lost record would pass for a removal. */
  maySkip: boolean
  /** Whether the doc cannot already have what the ledger holds. */
  isFirstHome: boolean
  loaded: PromiseLike<unknown> | undefined
  onErased: ((mark: string) => unknown) | undefined
}

const erasesAll = ({ type, value }: StoredRecord) => type === 'erase' && !!(value as SystemValues['erase']).all

/** Joins one ledger to one doc: it decides when each side hears of the other, and reports what is amiss. */
export class Binding {
  private readonly options: BindingOptions
  private readonly ledger: Ledger
  private readonly reader: DocReader
  private readonly writer: DocWriter
  private readonly stops = new Set<Unsubscribe>()
  /** The writers whose gaps are in doubt, and for each the clock at which one was last reported. */
  private readonly watched = new Set<number>()
  private readonly reported = new Map<number, number>()
  /** How far the ledger's events have come. */
  private readonly heard: Map<number, number>
  private isLoading: boolean
  private hasCopiedBacklog: boolean
  private isDue = false
  private isPausing = false
  private isStopped = false
  private hasLedgerMoved = false
  /** How many removals `onErased` has heard of, and whether an entry has been deleted for one since. */
  private toldRemovals = 0
  private hasDeleted = false

  constructor(options: BindingOptions) {
    const { replica, map, skipped } = options
    const { ledger } = replica
    this.options = options
    this.ledger = ledger
    this.heard = ledger.vector()
    this.isLoading = !!options.loaded
    this.hasCopiedBacklog = options.isFirstHome
    this.reader = new DocReader({
      ledger,
      map,
      skipped,
      repair: (key) => this.writer.repair(key),
      bury: (position) => this.writer.bury(position),
      stalled: (writer) => this.watchGap(writer),
    })
    this.writer = new DocWriter({ ledger, map, reader: this.reader, skipped })
  }

  start(): void {
    const { map, loaded, isFirstHome } = this.options
    const observer: MapObserver = (event, { origin }) => origin !== this && this.docChanged(event)
    map.observe(observer)
    this.stops.add(() => map.unobserve(observer))
    this.stops.add(this.ledger.subscribe((applied) => this.ledgerChanged(applied)))
    const backlog = this.ledger.since()
    this.reader.read(map.keys())
    this.writer.offer(backlog, isFirstHome)
    const hasLoaded = () => {
      this.isLoading = false
      this.endPause()
      this.reader.advance(this.isStopped ? [] : this.reader.waitingWriters)
    }
    loaded?.then(hasLoaded, hasLoaded)
    this.flush()
  }

  /** Writes what must not be left behind. Returns whether that held a write of the memory's own. */
  stop(): boolean {
    if (this.isStopped) return false
    // One of the memory's subscribers may be ending this, before the write that woke it has been heard of here.
    this.writer.offer(this.ledger.since(this.heard), true)
    const hadWrites = this.writer.hasUrgent
    if (this.hasCopiedBacklog) this.writer.release()
    this.writer.endPause()
    this.flush()
    this.isStopped = true
    for (const stop of this.stops) stop()
    return hadWrites
  }

  private docChanged(event: MapEvent): void {
    const { reader, writer, ledger } = this
    const present: string[] = []
    const deleted: string[] = []
    for (const key of event.keysChanged) if (key !== null) (this.options.map.has(key) ? present : deleted).push(key)
    const wasShown = deleted.length ? event.keys : undefined
    if (event.keysChanged.has(null))
      ledger.report(new FactweaveError('malformed', "The doc's memory was written to as an array or a text."))
    for (const key of deleted) reader.faults.delete(key)
    reader.read(present)
    for (const key of deleted) {
      const position = positionIn(key)
      this.hasDeleted ||= !!position && reader.removed.has(position) && !!wasShown?.has(key)
      if (ledger.get(key) || reader.removalKeys.has(key)) writer.repair(key)
    }
    const unexplained = deleted.filter((key) => this.isUnexplained(key))
    if (unexplained.length)
      this.after(DOUBT_MS, () => this.reportDeleted(unexplained.filter((key) => this.isUnexplained(key))))
    this.schedule()
  }

  /** Whether a deleted entry was one of ours, and no erasure accounts for it. A gap is reported by itself. */
  private isUnexplained(key: string): boolean {
    const { reader } = this
    const position = positionIn(key)
    if (!position) return reader.removalKeys.has(key)
    if (reader.removed.has(position)) return false
    return this.ledger.has(key) ? !!this.ledger.get(key) : !reader.isStalled(position.writer)
  }

  private ledgerChanged({ commits, removed, revived, loaded, origin }: Applied): void {
    const { writer } = this
    for (const commit of commits) this.heard.set(commit.writer, commit.clock + commit.size)
    writer.offer(commits, origin === LOCAL || origin === MERGED)
    writer.offer(loaded, false)
    for (const record of removed) writer.bury(record)
    for (const { id } of revived) writer.restore(id)
    if (origin === LOCAL && commits.some(({ records }) => records.some(erasesAll))) writer.discardDamaged()
    // A gap can close from another side, and a marker can match a record that waits behind one.
    this.hasLedgerMoved ||= loaded.length > 0
    this.hasLedgerMoved ||= commits.some(
      (commit) => this.reader.isStalled(commit.writer) || commit.records.some(({ type }) => type === 'erase'),
    )
    this.schedule()
  }

  /** All that one task writes goes in one transaction, as each costs time for every writer that the doc has had. */
  private schedule(): void {
    if (this.isDue) return
    this.isDue = true
    Promise.resolve().then(() => {
      this.isDue = false
      this.flush()
    })
  }

  private flush(): void {
    if (this.isStopped) return
    const { reader, writer } = this
    const { doc, map } = this.options
    if (this.hasLedgerMoved) {
      this.hasLedgerMoved = false
      reader.advance(reader.waitingWriters)
    }
    const edits = writer.takeEdits()
    const write = () => {
      for (const [key, value] of edits) {
        reader.faults.delete(key)
        this.hasDeleted ||= value === undefined
        if (value === undefined) map.delete(key)
        else map.set(key, value)
      }
    }
    try {
      if (edits.size) doc.transact(write, this)
    } catch (cause) {
      this.ledger.report(asError(cause, 'callback_failed', "One of the doc's listeners threw"))
    }
    if (writer.hasCorrected || (writer.isOwing && !this.isLoading)) this.pause()
    this.tellErased()
  }

  private pause(): void {
    if (this.isPausing) return
    this.isPausing = true
    const [least, most] = PAUSE_MS
    this.after(least + (most - least) * this.options.replica.writer.random(), () => {
      this.isPausing = false
      this.endPause()
    })
  }

  private endPause(): void {
    this.hasCopiedBacklog ||= !this.isLoading
    if (!this.isLoading) this.writer.release()
    this.writer.endPause()
    this.flush()
  }

  private tellErased(): void {
    const { onErased, replica } = this.options
    const { size } = this.reader.removed
    if (!onErased || (size === this.toldRemovals && !this.hasDeleted)) return
    // Another tab may have compacted at this count, before this one stored the content that has just gone.
    const mark = this.hasDeleted ? `${size}-${randomText(replica.writer.random)}` : String(size)
    this.toldRemovals = size
    this.hasDeleted = false
    new Promise((resolve) => resolve(onErased(mark))).catch((cause) =>
      this.ledger.report(asError(cause, 'callback_failed', 'onErased failed')),
    )
  }

  private watchGap(writer: number): void {
    const { ledger, reader } = this
    const clock = ledger.clockOf(writer)
    if (this.isLoading || this.watched.has(writer)) return
    this.watched.add(writer)
    this.after(DOUBT_MS, () => {
      if (reader.isStalled(writer) && ledger.clockOf(writer) === clock) this.acceptGap(writer, clock)
      // Not sooner, or a gap that cannot be skipped would set this timer again and again.
      this.watched.delete(writer)
      if (reader.isStalled(writer) && ledger.clockOf(writer) > clock) this.watchGap(writer)
    })
  }

  private acceptGap(writer: number, clock: number): void {
    if (this.options.maySkip) this.reader.skipGaps(writer)
    if (this.reported.get(writer) === clock) return
    this.reported.set(writer, clock)
    const rest = this.options.maySkip ? 'is left out' : "and its writer's later ones wait"
    const message = `The doc has lost part of what begins at ${idOf(writer, clock)}. That commit ${rest}`
    this.ledger.report(new FactweaveError('missing_records', `${message} until a peer that has it is bound.`))
  }

  private reportDeleted(keys: readonly string[]): void {
    const lost = keys.filter((key) => !this.options.map.has(key) && !this.ledger.get(key))
    const [first] = lost.length ? lost : keys
    if (first === undefined) return
    const what = `${lost.length || keys.length} of the doc's entries, such as ${quote(first)}, were deleted`
    this.ledger.report(
      lost.length
        ? new FactweaveError('missing_records', `${what}. They are missing until a peer that has them is bound.`)
        : new FactweaveError('malformed', `${what} and have been put back. Only erase() removes a record.`),
    )
  }

  private after(ms: number, call: () => void): void {
    if (this.isStopped) return
    const stop = startTimer(ms, () => {
      this.stops.delete(stop)
      call()
    })
    this.stops.add(stop)
  }
}
