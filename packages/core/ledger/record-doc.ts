import { getOrAdd, pushTo } from '../base/groups.js'
import { joinRanges } from '../format/commits.js'
import { elisionAt, tombstonesAt } from '../format/elision.js'
import type { Vector } from '../format/ids.js'
import type { Commit, StoredRecord } from '../format/record.js'
import type { Range } from '../format/record-format.js'
import { RECORDS_MAP } from '../format/update-codec.js'
import * as Y from './yjs.js'

/** To Yjs, a string in a map. It holds the parsed record in place of an array of its own. */
class RecordContent {
  readonly record: StoredRecord

  constructor(record: StoredRecord) {
    this.record = record
  }

  get arr(): string[] {
    return [this.record.body]
  }

  getLength(): number {
    return 1
  }
}
Object.setPrototypeOf(RecordContent.prototype, Y.ContentAny.prototype)

type Content = RecordContent & Y.ContentAny

/** To Yjs, a gap in a writer's clocks. Unlike a plain skip, it stays out of delete sets. */
class Elided extends Y.Skip {
  constructor([writer, clock, length]: Range) {
    super(Y.createID(writer, clock), length)
  }

  override get deleted(): boolean {
    return false
  }
}

type Struct = Y.Item | Y.GC | Elided

const recordIn = (struct: Struct) => (struct instanceof Y.Item ? (struct.content as Content).record : undefined)
const tombstones = (writer: number, clock: number, length: number) => new Y.GC(Y.createID(writer, clock), length)
const endOf = ({ id, length }: Struct) => id.clock + length

function overlapOf(struct: Struct, from: number, to: number): Range {
  const clock = Math.max(from, struct.id.clock)
  return [struct.id.client, clock, Math.min(to, endOf(struct)) - clock]
}

/** One writer's consecutive structs, with the fresh ones in their places. Both lists are in order. */
function overlay(old: readonly Struct[], fresh: readonly Struct[]): Struct[] {
  const result: Struct[] = []
  let next = 0
  let index = 0
  const keepUpTo = (clock: number) => {
    for (let struct = old[index]; struct && struct.id.clock < clock; struct = old[++index]) {
      const kept = overlapOf(struct, next, clock)
      if (kept[2] === struct.length) result.push(struct)
      else if (kept[2] > 0) result.push(struct instanceof Elided ? new Elided(kept) : tombstones(...kept))
      if (endOf(struct) > clock) return
    }
  }
  for (const struct of fresh) {
    keepUpTo(struct.id.clock)
    result.push(struct)
    next = endOf(struct)
  }
  keepUpTo(Infinity)
  return result
}

export type Doc = Readonly<Pick<RecordDoc, keyof RecordDoc>>

/**
 * A space's Y.Doc. Structs go straight into its store: a Yjs transaction costs time for every past
 * writer, and has nothing to settle where no entry is ever overwritten.
 */
export class RecordDoc {
  /** Read it, but never apply an update to it or change it. */
  readonly doc = new Y.Doc()
  /** How many of its clocks are tombstones, and how many are elided. */
  tombstones = 0
  elided = 0
  /** Of its records' bodies. */
  length = 0
  private readonly map = this.doc.getMap<string>(RECORDS_MAP)
  private readonly structs = this.doc.store.clients as Map<number, Struct[]>

  readonly clockOf = (writer: number): number => Y.getState(this.doc.store, writer)

  get count(): number {
    return this.map._map.size
  }

  writers(): Iterable<number> {
    return this.structs.keys()
  }

  vector(): Map<number, number> {
    return new Map(Array.from(this.structs.keys(), (writer) => [writer, this.clockOf(writer)]))
  }

  get(id: string): StoredRecord | undefined {
    const item = this.map._map.get(id)
    return item && recordIn(item)
  }

  /** The commit must start at its writer's clock. */
  append({ writer, clock, size, records, elided }: Commit): void {
    const own = getOrAdd(this.structs, writer, () => [])
    let next = clock
    // By index, as an iterator for each commit slows a cold open.
    for (let index = 0; index < records.length; index++) {
      const record = records[index] as StoredRecord
      if (record.clock > next) own.push(tombstones(writer, next, record.clock - next))
      own.push(this.enter(record))
      next = record.clock + 1
    }
    if (clock + size > next) own.push(tombstones(writer, next, clock + size - next))
    this.tombstones += size - records.length
    if (elided) this.overwrite(elided.map((range) => new Elided(range)))
  }

  /** Returns the record that has left, which is the caller's to mark as gone. */
  remove(record: StoredRecord): StoredRecord | undefined {
    const { writer, clock } = record
    const own = this.structs.get(writer) as Struct[]
    own[Y.findIndexSS(own, clock)] = tombstones(writer, clock, 1)
    this.leave(record)
    this.tombstones++
    return record
  }

  /** Puts records in the place of tombstones or elided clocks. */
  put(records: readonly StoredRecord[]): void {
    this.overwrite(records.map((record) => this.enter(record)))
  }

  /** Turns the elided clocks among these into tombstones, and returns them. */
  bury(ranges: readonly Range[]): Range[] {
    const buried = this.elidedIn(ranges)
    this.overwrite(buried.map((range) => tombstones(...range)))
    return buried
  }

  /** Whatever these clocks hold, they are elided from now on. The ranges must not overlap. */
  elide(ranges: readonly Range[]): void {
    for (const range of ranges) for (const record of this.records(range)) this.leave(record)
    this.overwrite(ranges.map((range) => new Elided(range)))
  }

  /** The elided clocks among these, each once. */
  elidedIn(ranges: readonly Range[]): Range[] {
    return this.elided ? this.clocksIn(ranges, Elided) : []
  }

  tombstonesIn(ranges: readonly Range[]): Range[] {
    return this.clocksIn(ranges, Y.GC)
  }

  records([writer, clock, length]: Range): StoredRecord[] {
    return this.slice(writer, clock, clock + length)
      .map(recordIn)
      .filter((record) => record !== undefined)
  }

  allRecords(): StoredRecord[] {
    return Array.from(this.map._map.values(), (item) => recordIn(item) as StoredRecord)
  }

  /** A piece for each record in the range, and for each stretch of tombstones or of elided clocks. */
  pieces([writer, from, length]: Range): Commit[] {
    return this.slice(writer, from, from + length).map((struct) => {
      const record = recordIn(struct)
      if (record) return { writer, clock: record.clock, size: 1, records: [record], elided: undefined }
      return (struct instanceof Elided ? elisionAt : tombstonesAt)(overlapOf(struct, from, from + length))
    })
  }

  /** The tombstones that `vector` covers. */
  deleted(vector: Vector): Range[] {
    return this.tombstonesIn(Array.from(vector, ([writer, end]) => [writer, 0, end]))
  }

  private clocksIn(ranges: readonly Range[], kind: typeof Elided | typeof Y.GC): Range[] {
    return joinRanges(
      joinRanges(ranges).flatMap(([writer, from, length]) =>
        this.slice(writer, from, from + length)
          .filter((struct) => struct instanceof kind)
          .map((struct) => overlapOf(struct, from, from + length)),
      ),
    )
  }

  /** The new structs must lie within what is held, and not overlap each other. */
  private overwrite(fresh: Struct[]): void {
    const byWriter = new Map<number, Struct[]>()
    for (const struct of fresh.sort((a, b) => a.id.clock - b.id.clock)) pushTo(byWriter, struct.id.client, struct)
    for (const [writer, structs] of byWriter) {
      const own = this.structs.get(writer) as Struct[]
      // One more on either side, so that neighbouring elisions are joined.
      const first = Math.max(0, Y.findIndexSS(own, (structs[0] as Struct).id.clock) - 1)
      const end = Y.findIndexSS(own, endOf(structs[structs.length - 1] as Struct) - 1) + 2
      const rest = own.splice(end)
      const old = own.splice(first)
      for (const struct of old) this.tally(struct, -1)
      for (const struct of overlay(old, structs)) {
        this.tally(struct, 1)
        const last = own[own.length - 1]
        if (last instanceof Elided && struct instanceof Elided) last.length += struct.length
        else own.push(struct)
      }
      for (const struct of rest) own.push(struct)
    }
  }

  private tally(struct: Struct, sign: number): void {
    if (struct instanceof Elided) this.elided += sign * struct.length
    else if (struct instanceof Y.GC) this.tombstones += sign * struct.length
  }

  private slice(writer: number, from: number, to: number): Struct[] {
    const own = this.structs.get(writer)
    const end = Math.min(to, this.clockOf(writer))
    return own && from < end ? own.slice(Y.findIndexSS(own, from), Y.findIndexSS(own, end - 1) + 1) : []
  }

  private enter(record: StoredRecord): Y.Item {
    const id = Y.createID(record.writer, record.clock)
    const item = new Y.Item(id, null, null, null, null, this.map, record.id, new RecordContent(record) as Content)
    this.map._map.set(record.id, item)
    this.length += record.body.length
    return item
  }

  private leave({ id, body }: StoredRecord): void {
    this.map._map.delete(id)
    this.length -= body.length
  }
}
