import { getOrAdd } from '../base/groups.js'
import { groupCommits } from '../format/commits.js'
import { type Abridged, EMPTY_COMMIT, type Position, positionOf, type Vector } from '../format/ids.js'
import { type Author, type Commit, compareIds, type StoredRecord } from '../format/record.js'
import type { Range, SystemValues } from '../format/record-format.js'
import { encodeDated } from '../format/update-encoder.js'
import { Arrivals } from './arrivals.js'
import { BASELINE, Baselines } from './baselines.js'
import { Cursor } from './cursor.js'
import { bucketOf, EraseMarkers } from './erase-markers.js'
import { type Doc, RecordDoc } from './record-doc.js'
import { type Groups, RecordIndex } from './record-index.js'
import { Reissues } from './reissues.js'
import { RelativeVector } from './relative-vector.js'
import { SubjectIndex } from './subject-index.js'

const NONE: readonly StoredRecord[] = []
const NO_GROUPS: Groups = new Map()

/** What a ledger keeps its records in. An overlay's parts read through to those of its base. */
export interface Parts {
  readonly store: Doc
  readonly index: RecordIndex
  readonly arrivals: Arrivals
  readonly reissues: Reissues
  readonly authors: Map<number, Author>
}

/**
 * What a ledger holds, and the ways to read it. Its methods say nothing of how it holds records. A list that one returns
 * is in order of arrival and only grows: any other change puts a new list in its place. Its public fields are for `core`
 * alone.
 */
export class Holdings {
  protected readonly store: Doc
  protected readonly index: RecordIndex
  protected readonly bySubject = new SubjectIndex()
  protected readonly arrivals: Arrivals
  protected readonly authors: Map<number, Author>
  private chain: { records: readonly StoredRecord[]; baselines: Baselines } | undefined
  markers = new EraseMarkers()
  readonly reissues: Reissues
  readonly clockOf: Doc['clockOf']
  /** Clocks held, tombstones and elided ones included. A record's `arrival` is the size just before it. */
  size = 0
  /** Counts the calls that removed, revived, loaded or unloaded a record. */
  revision = 0
  waiting: readonly Commit[] = []
  /** Where a server's writer goes on with nothing but baselines that a restore has taken from the server. */
  lostBaselines: () => Position[] = () => []

  constructor(parts?: Parts) {
    this.store = parts?.store ?? new RecordDoc()
    this.index = parts?.index ?? new RecordIndex()
    this.arrivals = parts?.arrivals ?? new Arrivals()
    this.reissues = parts?.reissues ?? new Reissues()
    this.authors = parts?.authors ?? new Map()
    this.clockOf = this.store.clockOf
  }

  /** From now on. With `unread`, its holder has yet to take in what is already here. */
  cursor(unread = false): Cursor {
    return new Cursor(this, unread)
  }

  /** The Y.Doc that holds the records. Read it, but never apply an update to it or change it. */
  get doc() {
    return this.store.doc
  }

  get tombstones(): number {
    return this.store.tombstones
  }

  /** How many records it holds, and their length together. */
  get held(): { count: number; length: number } {
    const { count, length } = this.store
    return { count, length }
  }

  /** How many clocks are elided. While any is, a history record that is not here may be elsewhere. */
  get elided(): number {
    return this.store.elided
  }

  /** The elided clocks among these, or else all of them. */
  elidedIn(ranges: readonly Range[] = Array.from(this.vector(), ([writer, end]) => [writer, 0, end])): Range[] {
    return this.store.elidedIn(ranges)
  }

  isElided({ writer, clock }: Position): boolean {
    return this.store.elidedIn([[writer, clock, 1]]).length > 0
  }

  /** A piece for each record in the range, and for each stretch of tombstones or of elided clocks. */
  pieces(range: Range): Commit[] {
    return this.store.pieces(range)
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
    return this.index.scopeNames()
  }

  keys(scope: string): Groups {
    return this.index.groups('scopes', scope) ?? NO_GROUPS
  }

  claims(scope: string, key: string): readonly StoredRecord[] {
    return this.keys(scope).get(key) ?? NONE
  }

  /** Keys whose value can change with time alone. It may list some that no longer can. */
  keysWithWindows(scope: string): Iterable<string> {
    return this.index.keysWithWindows(scope)
  }

  /** Records other than claims. */
  topics(type: string): Groups {
    return this.index.groups('types', type) ?? NO_GROUPS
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

  /** The same by subject, of those that arrived since the ledger had this `size`. */
  nearSubjects(subjects: readonly string[], size = 0): StoredRecord[] {
    return this.inBuckets(subjects.map(bucketOf)).filter(({ arrival }) => arrival >= size)
  }

  /** Each writer's last marker that matches any of the subjects. */
  erasuresAbout(subjects: readonly string[]): StoredRecord[] {
    return this.markers.latestAbout(subjects)
  }

  /** Whether the record or commit has arrived. It may be elided, or may since have been removed. */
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
    const clocks = this.isRelative(vector) ? vector.differences : vector
    return [...clocks].every(([writer, clock]) => clock <= this.clockOf(writer))
  }

  /** The state vector, now or as it was at an earlier `size`. It costs time for every writer, unlike `vectorAt`. */
  vector(size = this.size): Map<number, number> {
    return size < this.size ? new Map(this.vectorAt(size)) : this.store.vector()
  }

  /**
   * The state vector at `size`, except for these clocks. It, and one from `expand`, cost this ledger's methods only
   * what has changed since.
   */
  vectorAt(size = this.size, except: Iterable<readonly [number, number]> = []): Vector {
    return new RelativeVector(this, size, new Map(except))
  }

  /** It leaves out `lostBaselines`, which no other replica would ever hold. */
  abridge(vector: Vector): Abridged {
    const differences = new Map(this.differencesOf(vector))
    for (const { writer, clock } of this.lostBaselines())
      differences.set(writer, Math.min(clock, vector.get(writer) ?? 0))
    return this.baselines.abridge(new RelativeVector(this, this.size, differences))
  }

  /** Undefined while the baseline, or a clock that it names, has yet to arrive. */
  expand(abridged: Abridged): Vector | undefined {
    return abridged.baseline ? this.baselines.expand(abridged) : abridged.vector
  }

  /** The latest baseline, and how many writers have moved since. */
  latestBaseline(): { baseline: string | undefined; moved: number } {
    return this.baselines.latest
  }

  /** The clocks that `to` covers and `from` does not. */
  between(from: Vector, to: Vector = this.vectorAt()): Range[] {
    const writers = new Set([...this.differencesOf(from).keys(), ...this.differencesOf(to).keys()])
    return [...writers].flatMap((writer): Range[] => {
      const clock = from.get(writer) ?? 0
      const length = (to.get(writer) ?? 0) - clock
      return length > 0 ? [[writer, clock, length]] : []
    })
  }

  /** How many tombstones `vector` covers, at a cost that follows what it lacks. */
  tombstonesWithin(vector: Vector): number {
    const beyond = this.tombstones ? this.store.tombstonesIn(this.between(vector)) : []
    return beyond.reduce((count, range) => count - range[2], this.tombstones)
  }

  arrivalOf(position: Position): number {
    return this.arrivals.of(position)
  }

  /** The greatest `size` at which the ledger had nothing beyond `vector`. */
  sizeWithin(vector: Vector): number {
    const arrivals = this.between(vector).map(([writer, clock]) => this.arrivals.of({ writer, clock }))
    return arrivals.reduce((first, arrival) => Math.min(first, arrival), this.size)
  }

  /** The clocks that arrived since the ledger had this `size`, in order. */
  clocksSince(size: number): Range[] {
    return this.arrivals.since(size, this.size)
  }

  /** The writers whose clocks arrived last, the latest at the end. */
  lastWriters(count: number): number[] {
    return this.arrivals.lastWriters(count)
  }

  /** The records that arrived since the ledger had this `size`, at a cost that follows their number. */
  arrivedSince(size: number): StoredRecord[] {
    return this.clocksSince(size).flatMap((range) => this.within(range))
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
    const writers = [...this.differencesOf(vector).keys()]
    return groupCommits(
      writers.flatMap((writer) => this.pieces([writer, from(writer), Infinity])),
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

  killersOf(record: StoredRecord): StoredRecord[] {
    return this.markers.killersOf(record)
  }

  readonly isErased = (record: StoredRecord): boolean => this.markers.kills(record)

  private isRelative(vector: Vector): vector is RelativeVector {
    return vector instanceof RelativeVector && vector.ledger === this
  }

  /** The vector's clock for each writer where that may not be the ledger's. Do not change it. */
  private differencesOf(vector: Vector): Map<number, number> {
    if (this.isRelative(vector)) return vector.differences
    const differences = new Map<number, number>()
    for (const writer of this.store.writers()) if (!vector.get(writer)) differences.set(writer, 0)
    for (const [writer, clock] of vector) if (clock !== this.clockOf(writer)) differences.set(writer, clock)
    return differences
  }

  private get baselines(): Baselines {
    const records = this.records('binding', BASELINE)
    if (this.chain?.records !== records) this.chain = { records, baselines: new Baselines(this) }
    return this.chain.baselines.follow(records)
  }
}
