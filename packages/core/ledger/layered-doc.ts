import { joinRanges } from '../format/commits.js'
import { elisionAt, tombstonesAt } from '../format/elision.js'
import { type Position, positionOf, type Vector } from '../format/ids.js'
import { type Commit, StoredRecord } from '../format/record.js'
import type { Range } from '../format/record-format.js'
import { type Doc, RecordDoc } from './record-doc.js'

/** A shared record must not be changed, so an overlay that has to change one makes its own. */
export function copyOf(record: StoredRecord): StoredRecord {
  const { writer, clock, fields, body, id, author, offset, arrival, quote } = record
  return Object.assign(new StoredRecord(writer, clock, fields, body, id), { author, offset, arrival, quote })
}

/** Records and tombstones of its own, over a doc that it never changes. */
export class LayeredDoc implements Doc {
  /** A clock that is elided here, or that lies beyond its writer's, is read from the base. */
  readonly own = new RecordDoc()
  isEmpty = true
  private readonly base: Doc

  constructor(base: Doc) {
    this.base = base
  }

  get doc() {
    return this.base.doc
  }

  get tombstones(): number {
    return this.base.tombstones + this.own.tombstones
  }

  /** Of its own records, as the base answers for the others. */
  get count(): number {
    return this.own.count
  }

  get length(): number {
    return this.own.length
  }

  /** Too high by those that it covers. */
  get elided(): number {
    return this.base.elided
  }

  readonly clockOf = (writer: number): number => Math.max(this.base.clockOf(writer), this.own.clockOf(writer))

  /** The writers of which it has clocks that the base lacks. */
  ahead(): number[] {
    return [...this.own.writers()].filter((writer) => this.own.clockOf(writer) > this.base.clockOf(writer))
  }

  writers(): Iterable<number> {
    return this.vector().keys()
  }

  vector(): Map<number, number> {
    const vector = this.base.vector()
    for (const writer of this.ahead()) vector.set(writer, this.clockOf(writer))
    return vector
  }

  /** Whether it has a record or a tombstone of its own at this clock. */
  readonly covers = ({ writer, clock }: Position): boolean =>
    clock < this.own.clockOf(writer) && !this.own.pieces([writer, clock, 1])[0]?.elided

  /** The part of a commit that has just reached the base, and that was not here before. */
  newIn(commit: Commit): Commit[] {
    const { writer, clock, size, records, elided } = commit
    const from = this.own.clockOf(writer)
    if (clock >= from) return [commit]
    if (clock + size <= from) return []
    const rest = tombstonesAt([writer, from, clock + size - from])
    const left = elided && this.base.elidedIn([[writer, from, rest.size]])
    return [{ ...rest, records: records.filter((one) => one.clock >= from), elided: left?.length ? left : undefined }]
  }

  get(id: string): StoredRecord | undefined {
    const shared = this.base.get(id)
    if (this.isEmpty) return shared
    return this.own.get(id) ?? (shared && this.covers(positionOf(id)) ? undefined : shared)
  }

  append(commit: Commit): void {
    this.reach(commit.writer, commit.clock)
    this.own.append(commit)
  }

  remove(record: StoredRecord): StoredRecord | undefined {
    const own = this.own.get(record.id)
    if (own) return this.own.remove(own)
    if (this.covers(record)) return undefined
    this.reach(record.writer, record.clock + 1)
    this.own.bury([[record.writer, record.clock, 1]])
    return copyOf(record)
  }

  put(records: readonly StoredRecord[]): void {
    for (const { writer, clock } of records) this.reach(writer, clock + 1)
    this.own.put(records)
  }

  bury(ranges: readonly Range[]): Range[] {
    const buried = this.elidedIn(ranges)
    for (const [writer, clock, length] of buried) this.reach(writer, clock + length)
    return this.own.bury(buried)
  }

  /** These clocks, which it must cover, are read from the base from now on. */
  elide(ranges: readonly Range[]): void {
    this.own.elide(ranges)
  }

  ownTombstones(): Range[] {
    return this.own.tombstones ? this.own.deleted(this.own.vector()) : []
  }

  /** Lets go of the tombstones that the base has too. Call it after each change to the base, as `tombstones` adds both. */
  settle(): void {
    if (this.own.tombstones) this.own.elide(this.base.tombstonesIn(this.ownTombstones()))
  }

  elidedIn(ranges: readonly Range[]): Range[] {
    return this.base.elided ? this.base.elidedIn(this.uncovered(ranges)) : []
  }

  tombstonesIn(ranges: readonly Range[]): Range[] {
    return joinRanges(this.own.tombstonesIn(ranges).concat(this.base.tombstonesIn(this.uncovered(ranges))))
  }

  records(range: Range): StoredRecord[] {
    if (range[1] >= this.own.clockOf(range[0])) return this.base.records(range)
    return this.pieces(range).flatMap(({ records }) => records)
  }

  allRecords(): StoredRecord[] {
    const shared = this.base.allRecords()
    return this.isEmpty ? shared : shared.filter((record) => !this.covers(record)).concat(this.own.allRecords())
  }

  pieces(range: Range): Commit[] {
    const near = this.own
      .pieces(range)
      .flatMap((piece) => piece.elided?.flatMap((one) => this.base.pieces(one)) ?? piece)
    return near.concat(this.beyond(range).flatMap((rest) => this.base.pieces(rest)))
  }

  deleted(vector: Vector): Range[] {
    return this.tombstonesIn(Array.from(vector, ([writer, end]) => [writer, 0, end]))
  }

  private beyond([writer, clock, length]: Range): Range[] {
    const from = Math.max(clock, this.own.clockOf(writer))
    return from < clock + length ? [[writer, from, clock + length - from]] : []
  }

  private uncovered(ranges: readonly Range[]): readonly Range[] {
    return this.isEmpty ? ranges : this.own.elidedIn(ranges).concat(ranges.flatMap((range) => this.beyond(range)))
  }

  /** Gives its own doc a place for the writer's clocks before `end`. */
  private reach(writer: number, end: number): void {
    const from = this.own.clockOf(writer)
    if (from < end) this.own.append(elisionAt([writer, from, end - from]))
    this.isEmpty = false
  }
}
