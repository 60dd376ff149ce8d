import type { Report } from '../base/emitter.js'
import { rangesOf } from '../format/commits.js'
import { type Abridged, idOf, positionOf, type Vector } from '../format/ids.js'
import type { Commit, StoredRecord } from '../format/record.js'
import { encodeDated } from '../format/update-encoder.js'
import { BASELINE } from './baselines.js'
import type { Parts } from './holdings.js'
import { LayeredArrivals } from './layered-arrivals.js'
import { copyOf, LayeredDoc } from './layered-doc.js'
import { LayeredIndex } from './layered-index.js'
import { LayeredReissues } from './layered-reissues.js'
import { type Applied, Ledger } from './ledger.js'
import { RelativeVector } from './relative-vector.js'

/** The ledger under an overlay. */
export interface Base extends Parts {
  readonly ledger: Ledger
  /** Has the base's next clock arrive at this `size`. */
  skipTo(size: number): void
}

const recordsIn = (commits: readonly Commit[]) => commits.flatMap(({ records }) => records)
const isMarker = ({ type }: StoredRecord) => type === 'erase'

/**
 * A ledger that reads like a private copy of its base, and holds only where the two differ: what was added here, with
 * its own place in the order of arrival, and what that has removed. It takes in each change to the base.
 */
export class Overlay extends Ledger {
  declare protected readonly store: LayeredDoc
  declare protected readonly index: LayeredIndex
  declare protected readonly arrivals: LayeredArrivals
  private readonly base: Base
  private baseRevision: number
  /** Its own records that `bySubject` has yet to take in. */
  private readonly unindexed = new Set<StoredRecord>()

  constructor(report: Report, base: Base) {
    const { ledger } = base
    const store = new LayeredDoc(base.store)
    super(report, {
      store,
      index: new LayeredIndex(base.index, store.covers),
      arrivals: new LayeredArrivals(base.arrivals, () => ledger.size),
      reissues: new LayeredReissues(base.reissues),
      authors: base.authors,
    })
    this.base = base
    this.markers = ledger.markers
    this.size = ledger.size
    this.baseRevision = ledger.revision
  }

  override get shared(): Ledger {
    return this.base.ledger
  }

  override level(type?: string): Ledger {
    const { store, shared } = this
    const differs = (writer: number) =>
      !type || this.within([writer, shared.clockOf(writer), Infinity]).some((record) => record.type === type)
    return store.own.tombstones || store.ahead().some(differs) ? this : shared
  }

  override inBuckets(buckets: readonly number[]): StoredRecord[] {
    const shared = this.shared.inBuckets(buckets)
    if (this.store.isEmpty) return shared
    for (const record of this.unindexed) this.bySubject.add(record)
    this.unindexed.clear()
    return shared
      .filter((record) => !this.store.covers(record))
      .concat(this.bySubject.find(buckets))
      .sort((a, b) => a.arrival - b.arrival)
  }

  override abridge(vector: Vector): Abridged {
    if (!(vector instanceof RelativeVector) || vector.ledger !== this) return this.shared.abridge(vector)
    return this.shared.abridge(this.rebased(vector, this.shared))
  }

  override expand(abridged: Abridged): Vector | undefined {
    if (this.records('binding', BASELINE) !== this.shared.records('binding', BASELINE)) return super.expand(abridged)
    const vector = this.shared.expand(abridged)
    return vector instanceof RelativeVector ? this.rebased(vector, this) : vector
  }

  override latestBaseline() {
    return this.shared.latestBaseline()
  }

  /** Takes back what a refused deletion took, as the base still has it. */
  takeBack(origin: unknown): void {
    const pieces = this.store.ownTombstones().flatMap((range) => this.shared.pieces(range))
    this.mayElide = true
    try {
      if (pieces.length) this.revive(encodeDated(pieces), origin, true)
    } finally {
      this.mayElide = false
    }
  }

  /** Call it at once with each change to the base. It returns what tells the subscribers. */
  follow(applied: Applied): () => void {
    const start = this.size
    const isRevised = this.baseRevision !== this.shared.revision
    this.baseRevision = this.shared.revision
    const change = { ...(this.store.isEmpty ? applied : this.reconcile(applied, isRevised)), start }
    if (change.commits.length) this.size = this.shared.size
    if (isRevised || change.removed.length) this.revision++
    return () => {
      if (isRevised || change.removed.length || change.commits.length) this.events.emit(change)
      if (this.waiting.length) this.merge([])
    }
  }

  protected override append(commit: Commit): void {
    this.size = this.shared.size
    this.arrivals.expect(commit, this.size)
    super.append(commit)
    this.base.skipTo(this.size)
  }

  protected override enter(record: StoredRecord, arrival: number): void {
    if (isMarker(record) && this.markers === this.shared.markers) this.markers = this.markers.copy()
    super.enter(record, arrival)
    this.unindexed.add(record)
  }

  protected override sweep(records: ReadonlySet<StoredRecord>): void {
    super.sweep(records)
    for (const record of records) this.unindexed.delete(record)
    // What cites a quote that has gone must point to the copy that says so.
    const quotes = new Map([...records].filter(({ type }) => type === 'quote').map((quote) => [quote.id, quote]))
    if (!quotes.size) return
    const citers = [...quotes.values()]
      .flatMap(({ writer, clock }) => this.get(idOf(writer, clock - 1)) ?? [])
      .filter((citer) => citer.quote)
    const own = citers.filter(this.store.covers)
    for (const citer of [...records, ...own, ...this.take(citers.filter((one) => !this.store.covers(one)))])
      citer.quote = citer.quote && (quotes.get(citer.quote.id) ?? citer.quote)
  }

  /** Leaves out of a change what was here before, and has each side's deletions act on the other's records. */
  private reconcile(applied: Applied, isRevised: boolean): Applied {
    const { store } = this
    const commits = applied.commits.flatMap((commit) => store.newIn(commit))
    const loaded = applied.loaded.filter((piece) => !piece.records.some(store.covers))
    const removed = applied.removed.filter((record) => !store.covers(record))
    if (isRevised) this.index.refresh()
    const spare = applied.unloaded.flatMap((range) => store.own.records(range))
    store.elide(rangesOf(spare))
    if (spare.length) this.sweep(new Set(spare))

    const news = recordsIn([...commits, ...loaded]).filter(({ gone }) => !gone)
    const taken = this.take(news.filter((record) => this.mustOwn(record)))
    const fallen = this.enforce(news, applied.removed)
    store.settle()
    const own = new Map([...taken, ...fallen].map((record) => [record.id, record]))
    const withOwn = (commit: Commit) => ({ ...commit, records: commit.records.map((one) => own.get(one.id) ?? one) })
    const lists = own.size ? { commits: commits.map(withOwn), loaded: loaded.map(withOwn) } : { commits, loaded }
    return { ...applied, ...lists, removed: fallen.length ? [...removed, ...fallen] : removed }
  }

  private enforce(news: readonly StoredRecord[], removedThere: readonly StoredRecord[]): StoredRecord[] {
    const { deletions, markers } = this
    const hasOwnMarkers = markers !== this.shared.markers
    if (hasOwnMarkers && removedThere.some(isMarker)) markers.sweep()
    for (const record of news) if (hasOwnMarkers || !isMarker(record)) deletions.add(record)
    const fallen = deletions.isEmpty ? [] : deletions.enforce(hasOwnMarkers ? news : news.filter(isMarker), true)
    for (const { id, gone } of removedThere) {
      const own = this.store.own.get(id)
      if (own && gone) deletions.remove(own, gone, fallen)
    }
    if (fallen.length) this.sweep(new Set(fallen))
    return fallen
  }

  /** A record that has another place or quote here, or a copy of one written here, which its writer marks as its own. */
  private mustOwn(record: StoredRecord): boolean {
    const { arrivals, store } = this
    if (arrivals.cameFirst(record) || (record.quote && store.covers(record.quote))) return true
    return !!record.fields.was?.some((id) => arrivals.cameFirst(positionOf(id)))
  }

  /** Covers shared records with copies of its own. */
  private take(records: readonly StoredRecord[]): StoredRecord[] {
    const copies = records.map(copyOf)
    if (!copies.length) return copies
    this.store.put(copies)
    for (const copy of copies) {
      if (this.arrivals.cameFirst(copy)) copy.arrival = this.arrivals.of(copy)
      copy.quote =
        copy.quote && (this.get(copy.quote.id) ?? Object.assign(copyOf(copy.quote), { gone: 'erased' as const }))
      this.index.add(copy)
      this.unindexed.add(copy)
    }
    this.index.reorder(copies)
    return copies
  }

  /** The same vector, as its difference from the other ledger's. */
  private rebased(vector: RelativeVector, ledger: Ledger): Vector {
    const ahead = this.store.ahead().map((writer) => [writer, vector.get(writer) ?? 0] as const)
    return ledger.vectorAt(ledger.size, [...vector.differences, ...ahead])
  }
}
