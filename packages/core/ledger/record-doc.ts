import { getOrAdd } from '../base/groups.js'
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
type Struct = Y.Item | Y.GC

const recordIn = (struct: Struct) => (struct instanceof Y.Item ? (struct.content as Content).record : undefined)
const tombstones = (writer: number, clock: number, length: number) => new Y.GC(Y.createID(writer, clock), length)

/**
 * A space's Y.Doc. Structs go straight into its store: a Yjs transaction costs time for every past
 * writer, and has nothing to settle where no entry is ever overwritten.
 */
export class RecordDoc {
  /** Read it, but never apply an update to it or change it. */
  readonly doc = new Y.Doc()
  private readonly map = this.doc.getMap<string>(RECORDS_MAP)
  private readonly structs = this.doc.store.clients

  readonly clockOf = (writer: number): number => Y.getState(this.doc.store, writer)

  vector(): Map<number, number> {
    return new Map(Array.from(this.structs.keys(), (writer) => [writer, this.clockOf(writer)]))
  }

  get(id: string): StoredRecord | undefined {
    const item = this.map._map.get(id)
    return item && recordIn(item)
  }

  /** The commit must start at its writer's clock. */
  append({ writer, clock, size, records }: Commit): void {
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
  }

  remove({ id, writer, clock }: StoredRecord): void {
    const own = this.structs.get(writer) as Struct[]
    own[Y.findIndexSS(own, clock)] = tombstones(writer, clock, 1)
    this.map._map.delete(id)
  }

  /** Puts a record in the place of its tombstone. */
  revive(record: StoredRecord): void {
    const { writer, clock } = record
    const own = this.structs.get(writer) as Struct[]
    const index = Y.findIndexSS(own, clock)
    const { id, length } = own[index] as Struct
    const before = tombstones(writer, id.clock, clock - id.clock)
    const after = tombstones(writer, clock + 1, id.clock + length - clock - 1)
    own.splice(index, 1, ...[before, this.enter(record), after].filter((struct) => struct.length > 0))
  }

  records([writer, clock, length]: Range): StoredRecord[] {
    return this.slice(writer, clock, clock + length)
      .map(recordIn)
      .filter((record) => record !== undefined)
  }

  allRecords(): StoredRecord[] {
    return Array.from(this.map._map.values(), (item) => recordIn(item) as StoredRecord)
  }

  /** One writer's records and tombstones from `clock` on, one piece each. */
  pieces(writer: number, from: number): Commit[] {
    return this.slice(writer, from, Number.POSITIVE_INFINITY).map((struct) => {
      const record = recordIn(struct)
      const clock = Math.max(from, struct.id.clock)
      return { writer, clock, size: struct.id.clock + struct.length - clock, records: record ? [record] : [] }
    })
  }

  /** The tombstones that `vector` covers. */
  deleted(vector: Vector): Range[] {
    const ranges: Range[] = []
    for (const [writer, items] of Y.createDeleteSetFromStructStore(this.doc.store).clients) {
      const end = vector.get(writer) ?? 0
      for (const { clock, len } of items) if (clock < end) ranges.push([writer, clock, Math.min(len, end - clock)])
    }
    return ranges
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
    return item
  }
}
