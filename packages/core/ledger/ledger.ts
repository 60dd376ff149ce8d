import { Emitter, type Report } from '../base/emitter.js'
import { getOrAdd } from '../base/groups.js'
import type { Unsubscribe } from '../base/wait.js'
import { groupCommits, parseRuns, rangesIn } from '../format/commits.js'
import { EMPTY_COMMIT, idOf, type Position, positionOf, type Vector } from '../format/ids.js'
import { type Author, type Commit, compareIds, type RemovalCause, type StoredRecord } from '../format/record.js'
import { isContent, type Range, SYSTEM_TYPES, type SystemValues } from '../format/record-format.js'
import { subjects } from '../format/subjects.js'
import { decodeUpdate, encodeDated } from '../format/update-codec.js'
import { Arrivals } from './arrivals.js'
import { Cursor } from './cursor.js'
import { bucketOf, EraseMarkers } from './erase-markers.js'
import { RecordDoc } from './record-doc.js'
import { type Groups, RecordIndex } from './record-index.js'
import { Reissues } from './reissues.js'
import { SubjectIndex } from './subject-index.js'

/** What one call changed. To store or send it, encode `commits`: the bytes that came in may hold dead records. */
export interface Applied {
  readonly commits: readonly Commit[]
  /** Records that left, with the cause in `gone`. Those that arrived before `start` may be on a disk. */
  readonly removed: readonly StoredRecord[]
  /** Records that took the place of their tombstones. */
  readonly revived: readonly StoredRecord[]
  /** The ledger's `size` before the call. */
  readonly start: number
  readonly origin: unknown
}

const NONE: readonly StoredRecord[] = []
const NO_GROUPS: Groups = new Map()

/** The origin of commits made through a replica on this ledger. */
export const LOCAL = Symbol('local')

/**
 * The records of one space, with no knowledge of a schema. It shows only whole commits, and carries
 * out erase, prune and refusal records, so that ledgers given the same updates hold the same records.
 *
 * Its methods are its interface, and say nothing of how it holds records. A list that one returns is in order of
 * arrival and only grows: a removal puts a new list in its place. Its public fields are for `core` alone.
 */
export class Ledger {
  private readonly store = new RecordDoc()
  private readonly index = new RecordIndex()
  private readonly bySubject = new SubjectIndex()
  readonly markers = new EraseMarkers()
  readonly reissues = new Reissues()
  readonly clockOf = this.store.clockOf
  readonly report: Report
  /** Clocks held, tombstones included. A record's `arrival` is the size just before it. */
  size = 0
  /** How many of those clocks are tombstones. */
  tombstones = 0
  /** Counts the calls that removed or revived a record. */
  revision = 0
  /** Set while a commit is being drafted. A second one would take the same clocks. */
  isWriting = false
  waiting: readonly Commit[] = []

  private readonly events: Emitter<Applied>
  private readonly authors = new Map<number, Author>()
  private readonly arrivals = new Arrivals()
  /** Prune and refusal records that name records yet to arrive. */
  private unfinished: StoredRecord[] = []

  constructor(report: Report) {
    this.report = report
    this.events = new Emitter(report)
  }

  subscribe(listener: (applied: Applied) => void): Unsubscribe {
    return this.events.subscribe(listener)
  }

  /** From now on. With `unread`, its holder has yet to take in what is already here. */
  cursor(unread = false): Cursor {
    return new Cursor(this, unread)
  }

  /** The Y.Doc that holds the records. Read it, but never apply an update to it or change it. */
  get doc() {
    return this.store.doc
  }

  get(id: string): StoredRecord | undefined {
    return this.store.get(id)
  }

  within(range: Range): StoredRecord[] {
    return this.store.records(range)
  }

  allRecords(): StoredRecord[] {
    return this.store.allRecords()
  }

  /** The tombstones that `vector` covers. */
  deleted(vector: Vector): Range[] {
    return this.store.deleted(vector)
  }

  scopeNames(): string[] {
    return [...this.index.scopes.keys()]
  }

  keys(scope: string): Groups {
    return this.index.scopes.get(scope) ?? NO_GROUPS
  }

  claims(scope: string, key: string): readonly StoredRecord[] {
    return this.keys(scope).get(key) ?? NONE
  }

  /** Keys whose value can change with time alone. It may list some that no longer can. */
  keysWithWindows(scope: string): Iterable<string> {
    return this.index.windowed.get(scope) ?? []
  }

  /** Records other than claims. */
  topics(type: string): Groups {
    return this.index.types.get(type) ?? NO_GROUPS
  }

  records(type: string, topic = ''): readonly StoredRecord[] {
    return this.topics(type).get(topic) ?? NONE
  }

  /** Of every topic. */
  recordsOf(type: string): StoredRecord[] {
    return [...this.topics(type).values()].flat()
  }

  /** Records that may have a subject in these buckets. Subjects share buckets, so the caller must check each. */
  inBuckets(buckets: readonly number[]): StoredRecord[] {
    return this.bySubject.within(buckets, this)
  }

  /** Each writer's last marker that matches any of the subjects. */
  erasuresAbout(subjects: readonly string[]): StoredRecord[] {
    return this.markers.latestAbout(subjects)
  }

  /** Whether the record or commit has arrived. It may since have been removed. */
  has(id: string): boolean {
    const { writer, clock } = positionOf(id)
    return id === EMPTY_COMMIT || clock < this.clockOf(writer)
  }

  /** The record, or else a copy of it that is held. */
  find(id: string): StoredRecord | undefined {
    const held = this.store.get(id)
    if (held) return held
    // Of several copies, every replica picks the same.
    const copies = this.reissues.ofRecord(id).flatMap((copy) => this.store.get(copy) ?? [])
    return copies.sort(compareIds)[0]
  }

  holds(vector: Vector): boolean {
    return [...vector].every(([writer, clock]) => clock <= this.clockOf(writer))
  }

  /** The state vector, now or as it was at an earlier `size`. */
  vector(size = this.size): Map<number, number> {
    const vector = this.store.vector()
    for (const [writer, clock] of this.arrivals.since(size, this.size).reverse()) {
      if (clock) vector.set(writer, clock)
      else vector.delete(writer)
    }
    return vector
  }

  /** The greatest `size` at which the ledger had nothing beyond `vector`, at a cost that follows what came after. */
  sizeWithin(vector: Vector): number {
    let beyond = this.size
    for (const [writer, clock] of vector) beyond -= Math.min(clock, this.clockOf(writer))
    return this.arrivals.firstBeyond(vector, beyond, this.size)
  }

  /** The records that arrived since the ledger had this `size`, at a cost that follows their number. */
  arrivedSince(size: number): StoredRecord[] {
    return this.arrivals.since(size, this.size).flatMap((range) => this.within(range))
  }

  authorOf(writer: number): Author {
    return getOrAdd(this.authors, writer, () => ({}))
  }

  /** The refusal of the commit with this id, if it was refused. */
  refusalOf(commit: string): SystemValues['refusal'] | undefined {
    return this.records('refusal', commit)[0]?.value as SystemValues['refusal'] | undefined
  }

  /** The commits that a holder of `vector` lacks. */
  since(vector: Vector = new Map()): Commit[] {
    const from = (writer: number) => vector.get(writer) ?? 0
    return groupCommits(
      [...this.store.vector().keys()].flatMap((writer) => this.store.pieces(writer, from(writer))),
      from,
    ).ready
  }

  /** Pieces that wait for earlier ones, by writer and clock. It is the same list until they change. */
  behindGaps(): readonly Commit[] {
    return this.waiting
  }

  /** One update with all that is held, and all that waits. It can replace every stored update. */
  encodeAll(encode = encodeDated): Uint8Array {
    return encode([...this.since(), ...this.waiting.filter((piece) => !piece.records.some(this.isErased))])
  }

  readonly isErased = (record: StoredRecord): boolean => this.markers.kills(record)

  /** Applies updates in any order: all of them or, on `malformed`, none. What follows a gap waits. */
  merge(updates: readonly Uint8Array[], origin?: unknown): Applied {
    const pieces = parseRuns(updates.flatMap(decodeUpdate), this.clockOf)
    const { ready, waiting } = groupCommits(pieces.concat(this.waiting), this.clockOf)
    this.waiting = waiting
    return this.add(ready, origin)
  }

  /** Applies whole commits, each of which starts at its writer's clock. */
  add(commits: readonly Commit[], origin?: unknown): Applied {
    const start = this.size
    // On a cold open, `for…of` here and in `append` would make iterators for every commit before V8 optimises them away.
    commits.forEach(this.append, this)
    const added = this.hasDeletions ? commits.flatMap((commit) => commit.records) : []
    return this.announce({ commits, removed: this.enforce(added), revived: [], start, origin })
  }

  /**
   * Fills tombstones with the update's records, where no marker forbids it. A device needs this
   * after the server refuses an erase or a prune that the device had already carried out.
   */
  revive(update: Uint8Array, origin?: unknown): Applied {
    const revived: StoredRecord[] = []
    let arrivalOf: ((position: Position) => number) | undefined
    for (const { records } of this.tombstones ? parseRuns(decodeUpdate(update)) : []) {
      const [record] = records
      if (!record || !this.has(record.id) || this.store.get(record.id)) continue
      this.store.revive(record)
      // It takes its old place in the order of arrival, so that a view from before the erasure sees it again.
      arrivalOf ??= this.arrivals.finder()
      this.enter(record, arrivalOf(record))
      this.tombstones--
      revived.push(record)
    }
    if (revived.length) {
      this.unfinished = ['refusal', 'prune'].flatMap((type) => this.recordsOf(type))
      this.index.reorder(revived)
      this.bySubject.reset()
    }
    return this.announce({ commits: [], removed: this.enforce(revived), revived, start: this.size, origin })
  }

  private append(commit: Commit): void {
    const { writer, clock, size, records } = commit
    this.arrivals.add(writer, clock, this.size)
    this.store.append(commit)
    for (let index = 0; index < records.length; index++) {
      const record = records[index] as StoredRecord
      this.enter(record, this.size + record.clock - clock)
    }
    this.size += size
    this.tombstones += size - records.length
  }

  /** Whether any record could remove another. */
  private get hasDeletions(): boolean {
    return !this.markers.isEmpty || this.unfinished.length > 0
  }

  private announce(applied: Applied): Applied {
    const revised = applied.removed.length + applied.revived.length > 0
    if (revised) this.revision++
    if (revised || applied.commits.length) this.events.emit(applied)
    return applied
  }

  private enter(record: StoredRecord, arrival: number): void {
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
    } else if (type === 'quote' && record.fields.c?.[0]) {
      const quoting = this.store.get(idOf(record.writer, record.clock - 1))
      if (quoting?.fields.ev && !SYSTEM_TYPES.has(quoting.type)) quoting.quote = record
    } else if (type === 'erase') this.markers.add(record)
    // Refusals go first, as a refused prune must not act.
    else if (type === 'refusal') this.unfinished.unshift(record)
    else if (type === 'prune') this.unfinished.push(record)
  }

  private enforce(added: readonly StoredRecord[]): StoredRecord[] {
    const removed: StoredRecord[] = []
    if (!this.hasDeletions) return removed
    const remove = (record: StoredRecord, cause: RemovalCause) => {
      record.gone = cause
      this.store.remove(record)
      removed.push(record)
      if (cause === 'refused' && isContent(record)) this.reissues.refuse(record)
      if (record.quote && !record.quote.gone) remove(record.quote, cause)
    }
    this.unfinished = this.unfinished.filter((order) => {
      if (order.gone) return false
      const refusing = order.type === 'refusal'
      const cause = refusing ? 'refused' : (order.value as SystemValues['prune']).erases ? 'erased' : 'pruned'
      const ranges = rangesIn(order)
      for (const record of ranges.flatMap((range) => this.store.records(range))) {
        if (record.gone) continue
        if (refusing ? record.type !== 'writer' : !SYSTEM_TYPES.has(record.type)) remove(record, cause)
      }
      return ranges.some(([writer, clock, length]) => clock + length > this.clockOf(writer))
    })
    if (removed.some(({ type }) => type === 'erase')) this.markers.sweep()
    for (const record of this.exposedBy(added)) {
      if (!record.gone && this.isErased(record)) remove(record, 'erased')
    }
    this.tombstones += removed.length
    this.index.sweep(removed)
    this.bySubject.sweep(removed)
    return removed
  }

  /** The records that may have died: those just added, and older ones that a marker among them could match. */
  private exposedBy(added: readonly StoredRecord[]): readonly StoredRecord[] {
    const markers = added.filter(({ type }) => type === 'erase').map(({ value }) => value as SystemValues['erase'])
    const hasOlder = this.size - this.tombstones > added.length
    if (!markers.length || !hasOlder) return added
    if (markers.some(({ all }) => all)) return this.store.allRecords()
    const buckets = markers.flatMap(({ tags }) => tags.map(([bucket]) => bucket))
    return this.inBuckets([bucketOf(subjects.everything), ...buckets]).concat(added)
  }
}
