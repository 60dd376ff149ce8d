import { sharedSymbol } from '../base/copies.js'
import { Emitter, type Report } from '../base/emitter.js'
import type { Unsubscribe } from '../base/wait.js'
import { groupCommits, parseRuns, rangesOf } from '../format/commits.js'
import { elisionsIn, mayElide, tombstonesAt, withElisions } from '../format/elision.js'
import { idOf, type Position } from '../format/ids.js'
import type { Commit, StoredRecord } from '../format/record.js'
import { type Range, SYSTEM_TYPES, type SystemValues } from '../format/record-format.js'
import { decodeUpdate } from '../format/update-codec.js'
import { Deletions } from './deletions.js'
import { Holdings, type Parts } from './holdings.js'

/** What one call changed. To store or send it, encode `commits`: the bytes that came in may hold dead records. */
export interface Applied {
  readonly commits: readonly Commit[]
  /** Records that left, with the cause in `gone`. Those that arrived before `start` may be on a disk. */
  readonly removed: readonly StoredRecord[]
  /** Records that took the place of their tombstones. */
  readonly revived: readonly StoredRecord[]
  /** Records and tombstones that took the place of elided clocks, one piece each. */
  readonly loaded: readonly Commit[]
  /** Clocks that became elided. */
  readonly unloaded: readonly Range[]
  /** The ledger's `size` before the call. */
  readonly start: number
  readonly origin: unknown
}

const NONE: readonly StoredRecord[] = []
const NO_COMMITS: readonly Commit[] = []
const NO_RANGES: readonly Range[] = []

/** The origin of commits made through a replica on this ledger. */
export const LOCAL = sharedSymbol('local')

/**
 * The records of one space, with no knowledge of a schema. It shows only whole commits, and carries
 * out erase, prune and refusal records, so that ledgers given the same updates hold the same records.
 */
export class Ledger extends Holdings {
  readonly report: Report
  /** Whether it takes elisions. Set it before the first merge. */
  mayElide = false
  /** Set by `forget`. Its tombstones then stand for no deletion, and must reach no other replica. */
  isForgotten = false
  /** Set while a commit is being drafted. A second one would take the same clocks. */
  isWriting = false
  protected readonly events: Emitter<Applied>
  protected readonly deletions = new Deletions(this, this.store)

  constructor(report: Report, parts?: Parts) {
    super(parts)
    this.report = report
    this.events = new Emitter(report)
  }

  /** The ledger whose lists it reads where it can, so that what is made from a list can be shared. */
  get shared(): Ledger {
    return this
  }

  /** `shared`, if that has the same records, or at least the same of this type. */
  level(_type?: string): Ledger {
    return this
  }

  subscribe(listener: (applied: Applied) => void): Unsubscribe {
    return this.events.subscribe(listener)
  }

  /**
   * Applies updates in any order: all of them or, on `malformed`, none. What follows a gap waits. An elision counts as
   * a gap, unless the ledger `mayElide`.
   */
  merge(updates: readonly Uint8Array[], origin?: unknown): Applied {
    const runs = updates.flatMap(decodeUpdate)
    const pieces = parseRuns(runs, this.store.elided ? undefined : this.clockOf)
    const loaded = this.store.elided ? this.load(pieces) : NO_COMMITS
    const all = withElisions(pieces.concat(this.waiting), this.mayElide ? elisionsIn(runs) : [])
    const { ready, waiting } = groupCommits(all, this.clockOf)
    this.waiting = waiting
    return this.add(ready, origin, loaded)
  }

  /** Applies whole commits, each of which starts at its writer's clock. */
  add(commits: readonly Commit[], origin?: unknown, loaded = NO_COMMITS): Applied {
    const start = this.size
    // On a cold open, `for…of` here and in `append` would make iterators for every commit before V8 optimises them away.
    commits.forEach(this.append, this)
    const added = this.deletions.isEmpty ? [] : commits.concat(loaded).flatMap((commit) => commit.records)
    return this.settle({ commits, revived: NONE, loaded, unloaded: NO_RANGES, start, origin }, added)
  }

  /**
   * Fills tombstones with the update's records, where no marker forbids it. A device needs this after the server
   * refuses an erase or a prune that the device had already carried out. With `trustsElisions`, the update is the
   * server's word of now, so a tombstone that it has as elided becomes elided.
   */
  revive(update: Uint8Array, origin?: unknown, trustsElisions = false): Applied {
    const runs = this.tombstones ? decodeUpdate(update) : []
    const isBuried = ({ writer, clock }: Position) => this.store.tombstonesIn([[writer, clock, 1]]).length > 0
    const revived = this.put(parseRuns(runs), isBuried)
    const unloaded = trustsElisions && this.mayElide ? this.store.tombstonesIn(elisionsIn(runs)) : NO_RANGES
    this.store.elide(unloaded)
    if (revived.length || unloaded.length)
      this.deletions.repeat(['refusal', 'prune'].flatMap((type) => this.recordsOf(type)))
    return this.settle({ commits: [], revived, loaded: NO_COMMITS, unloaded, start: this.size, origin }, revived)
  }

  /** Lets go of records that are safe elsewhere. Their clocks become elided. */
  unload(records: readonly StoredRecord[], origin?: unknown): Applied {
    const held = new Set(records.filter((record) => mayElide(record) && this.get(record.id) === record))
    const unloaded = rangesOf([...held])
    this.store.elide(unloaded)
    this.sweep(held)
    return this.settle({ commits: [], revived: NONE, loaded: NO_COMMITS, unloaded, start: this.size, origin }, NONE)
  }

  /** Lets go of all that can be read, here alone and for good. Its subscribers hear of that as of an erasure. */
  forget(): void {
    const { store, size: start } = this
    const removed: StoredRecord[] = []
    this.isForgotten = true
    this.waiting = []
    for (const record of store.allRecords())
      if (!record.gone && !SYSTEM_TYPES.has(record.type)) this.deletions.remove(record, 'erased', removed)
    store.bury(this.elidedIn())
    this.sweep(new Set(removed))
    this.revision++
    this.events.emit({
      commits: [],
      removed,
      revived: NONE,
      loaded: NO_COMMITS,
      unloaded: NO_RANGES,
      start,
      origin: this,
    })
  }

  /** Has the pieces take the place of elided clocks. Returns the parts of them that did. */
  private load(pieces: readonly Commit[]): Commit[] {
    const records = this.put(pieces, (record) => this.isElided(record))
    const dead = pieces.flatMap(({ writer, clock, size, records }): Range[] =>
      records.length ? [] : [[writer, clock, size]],
    )
    const loaded = new Set(records)
    return pieces
      .filter(({ records: [record] }) => record && loaded.has(record))
      .concat(this.store.bury(dead).map(tombstonesAt))
  }

  /** Each record takes its clock's place in the order of arrival, so that a view from before sees it. */
  private put(pieces: readonly Commit[], isWanted: (record: StoredRecord) => boolean): StoredRecord[] {
    const wanted = pieces.flatMap(({ records }) => records).filter(isWanted)
    const records = [...new Map(wanted.map((record) => [record.id, record])).values()]
    if (!records.length) return records
    this.store.put(records)
    for (const record of records) {
      this.enter(record, this.arrivals.of(record))
      this.bySubject.insert(record)
      const next = record.fields.ev && this.get(idOf(record.writer, record.clock + 1))
      if (next) this.linkQuote(next)
    }
    this.index.reorder(records)
    return records
  }

  protected append(commit: Commit): void {
    const { writer, clock, size, records } = commit
    this.arrivals.add(writer, clock, this.size)
    this.store.append(commit)
    for (let index = 0; index < records.length; index++) {
      const record = records[index] as StoredRecord
      this.enter(record, this.size + record.clock - clock)
    }
    this.size += size
  }

  protected enter(record: StoredRecord, arrival: number): void {
    record.arrival = arrival
    record.author = this.authorOf(record.writer)
    this.index.add(record)
    if (record.fields.wasIn) this.reissues.add(record)
    const { type } = record
    if (type === 'claim') return
    if (type === 'writer') {
      const { actor, session } = record.value as SystemValues['writer']
      Object.assign(record.author, { session }, actor && { actor })
    } else if (type === 'binding') {
      const { writer, actor } = record.value as SystemValues['binding']
      this.authorOf(writer).actor ??= actor
    } else if (type === 'quote') this.linkQuote(record)
    else this.deletions.add(record)
  }

  private linkQuote(record: StoredRecord): void {
    if (record.type !== 'quote' || !record.fields.c?.[0]) return
    const quoting = this.store.get(idOf(record.writer, record.clock - 1))
    if (quoting?.fields.ev && !SYSTEM_TYPES.has(quoting.type)) quoting.quote = record
  }

  /** Carries out deletions, and tells the subscribers. */
  private settle(change: Omit<Applied, 'removed'>, added: readonly StoredRecord[]): Applied {
    const { commits, revived, loaded, unloaded, start, origin } = change
    const { tombstones, elided } = this.store
    const removed = this.deletions.isEmpty
      ? NONE
      : this.deletions.enforce(added, this.size - tombstones - elided > added.length)
    if (removed.length) this.sweep(new Set(removed))
    const applied = { commits, removed, revived, loaded, unloaded, start, origin }
    const revised = this.store.tombstones > tombstones || revived.length + loaded.length + unloaded.length > 0
    if (revised) this.revision++
    if (revised || commits.length) this.events.emit(applied)
    return applied
  }

  protected sweep(records: ReadonlySet<StoredRecord>): void {
    this.index.sweep(records)
    this.bySubject.sweep(records)
  }
}
