import {
  asError,
  type Commit,
  encodeUpdate,
  FactweaveError,
  groupCommits,
  idOf,
  type Ledger,
  type Position,
  pushTo,
  quote,
  type Range,
  type StoredRecord,
  strandedIn,
  tombstonesAt,
} from '../../core/index.js'
import { ClockSet } from './clock-set.js'
import { positionIn, readEntry } from './entries.js'
import type { SharedMap } from './shared-doc.js'

const FROM_DOC = Symbol('doc')

export interface ReaderOptions {
  ledger: Ledger
  map: SharedMap
  /** Clocks that the ledger holds as tombstones only because their records are lost. */
  skipped: ClockSet
  /** The entry is missing or wrong, and the ledger may know better. */
  repair(key: string): void
  /** The entry holds a record that has been removed. */
  bury(position: Position): void
  /** Some of the writer's entries wait for others. */
  stalled(writer: number): void
}

const pieceOf = (record: StoredRecord): Commit => ({
  ...placeOf(record),
  size: 1,
  records: [record],
  elided: undefined,
})
const placeOf = ({ writer, clock }: Position) => ({ writer, clock })

/** Takes a doc's entries into a ledger, in any order, and keeps track of those that it cannot take. */
export class DocReader {
  /** The records that the doc says were removed, and the keys of the entries that say so. */
  readonly removed = new ClockSet()
  readonly removalKeys = new Set<string>()
  /** Why an entry could not be read. */
  readonly faults = new Map<string, FactweaveError>()
  private readonly options: ReaderOptions
  /** By writer and clock, the doc's records that the ledger has yet to take. */
  private readonly pending = new Map<number, Map<number, StoredRecord>>()
  /** Writers with entries behind a gap. */
  private readonly stalled = new Set<number>()

  constructor(options: ReaderOptions) {
    this.options = options
  }

  /** A server may refuse an erasure that a device has carried out. Only then can a removed record return. */
  get mayRevive(): boolean {
    return this.options.ledger.topics('refusal').size > 0
  }

  /** The writers for which `advance` may have work, once the ledger has changed. */
  get waitingWriters(): number[] {
    return [...new Set([...this.pending.keys(), ...this.stalled])]
  }

  /** Takes in the entries under these keys, all of which the map has. */
  read(keys: Iterable<string>): void {
    const writers = new Set<number>()
    const faults = new Map<string, FactweaveError[]>()
    const faulty: string[] = []
    for (const key of keys) {
      try {
        writers.add(this.hold(key, readEntry(key, this.options.map.get(key))))
        this.faults.delete(key)
      } catch (cause) {
        const fault = asError(cause, 'malformed', 'An entry could not be read')
        this.faults.set(key, fault)
        pushTo(faults, fault.code, fault)
        faulty.push(key)
      }
    }
    this.advance([...writers])
    for (const same of faults.values()) {
      const { code, message } = same[0] as FactweaveError
      this.options.ledger.report(
        new FactweaveError(code, `${same.length} of the doc's entries were ignored. ${message}`),
      )
    }
    for (const key of faulty) this.mend(key)
  }

  /** Gives the ledger the writers' whole commits that follow on from what it has. */
  advance(writers: readonly number[]): void {
    const { ledger } = this.options
    const pieces = writers.flatMap((writer) => this.piecesOf(writer))
    const { ready, waiting } = groupCommits(pieces, ledger.clockOf)
    for (const writer of writers) this.stalled.delete(writer)
    for (const { writer } of waiting) this.stalled.add(writer)
    ledger.add(ready, FROM_DOC)
    const returning = writers.flatMap((writer) => this.sift(writer))
    if (returning.length) ledger.revive(encodeUpdate(returning.map(pieceOf)), FROM_DOC)
    for (const writer of writers) if (this.stalled.has(writer)) this.options.stalled(writer)
  }

  isStalled(writer: number): boolean {
    return this.stalled.has(writer)
  }

  /** Lets the writer's whole commits past its gaps, by holding tombstones there until the records turn up. */
  skipGaps(writer: number): void {
    const { ledger, skipped } = this.options
    const { waiting } = groupCommits(this.piecesOf(writer), ledger.clockOf)
    const whole = strandedIn(waiting).get(writer) ?? []
    const pieces = whole.map(pieceOf)
    let next = ledger.clockOf(writer)
    const last = whole[whole.length - 1]
    // A commit whose last records were removed ends after the last that is left.
    const [index = 0, size = 1] = last?.fields.c ?? []
    for (const clock of [...whole.map(({ clock }) => clock), ...(last ? [last.clock - index + size] : [])]) {
      if (clock > next) {
        const gap: Range = [writer, next, clock - next]
        for (const range of this.removed.lacking(gap)) skipped.add(range)
        pieces.push(tombstonesAt(gap))
      }
      next = clock + 1
    }
    ledger.add(groupCommits(pieces, ledger.clockOf).ready, FROM_DOC)
    this.advance([writer])
  }

  /** Whether the ledger lacks the record because it was removed, and not because it is lost or yet to come. */
  isRemoved(position: Position): boolean {
    const { ledger, skipped } = this.options
    const { writer, clock } = position
    if (ledger.get(idOf(writer, clock))) return false
    if (this.removed.has(position)) return true
    return clock < ledger.clockOf(writer) && !skipped.has(position) && !ledger.isElided(position)
  }

  /** For the doc's entry that says so. What it covers is no longer merely lost. */
  listRemoval(key: string, range: Range): void {
    this.removed.add(range)
    this.removalKeys.add(key)
    this.options.skipped.delete(range)
  }

  private hold(key: string, { writer, clock, size, records: [record] }: Commit): number {
    if (record) this.pending.set(writer, (this.pending.get(writer) ?? new Map()).set(clock, record))
    else this.listRemoval(key, [writer, clock, size])
    return writer
  }

  private mend(key: string): void {
    const position = positionIn(key)
    if (position && this.isRemoved(position)) this.options.bury(position)
    else this.options.repair(key)
  }

  private piecesOf(writer: number): Commit[] {
    const clock = this.options.ledger.clockOf(writer)
    const records = [...(this.pending.get(writer)?.values() ?? [])].filter((record) => !this.removed.has(record))
    return records.map(pieceOf).concat(this.removed.from({ writer, clock }).map(tombstonesAt))
  }

  /** Lets go of the writer's records that wait no more. Returns those that should take the place of tombstones. */
  private sift(writer: number): StoredRecord[] {
    const { ledger, bury } = this.options
    const pending = this.pending.get(writer)
    if (!pending) return []
    const { mayRevive } = this
    const isWhole = this.wholeCheck(new Map(pending))
    const returning = new Map<number, StoredRecord>()
    const buried = new Set<number>()
    for (const record of [...pending.values()].sort((a, b) => a.clock - b.clock)) {
      const { id, clock } = record
      const held = ledger.get(id)
      const hasArrived = clock < ledger.clockOf(writer)
      // A quote shares the fate of the record before it, which cites it.
      const isQuote = record.type === 'quote'
      const hasCiter = !isQuote || returning.has(clock - 1) || !!ledger.get(idOf(writer, clock - 1))
      if (held) this.compare(held, record)
      else if (this.isRemoved(record) && mayRevive && !hasArrived) continue
      else if (this.isRemoved(record) && mayRevive && hasCiter && !record.gone) returning.set(clock, record)
      else if (this.isRemoved(record) || ledger.isErased(record) || (isQuote && buried.has(clock - 1))) {
        buried.add(clock)
        bury(record)
      } else if (hasArrived && !ledger.isElided(record) && isWhole(record)) returning.set(clock, record)
      else continue
      pending.delete(clock)
    }
    if (!pending.size) this.pending.delete(writer)
    return [...returning.values()]
  }

  /** Tells whether the doc accounts for every record of a commit. It looks at each commit once. */
  private wholeCheck(records: ReadonlyMap<number, StoredRecord>): (record: StoredRecord) => boolean {
    const known = new Map<number, boolean>()
    return ({ writer, clock, fields }) => {
      const [index, size] = fields.c ?? [0, 1]
      const start = clock - index
      const isWhole =
        known.get(start) ??
        this.removed.lacking([writer, start, size]).every(([, from, length]) => {
          let next = from
          while (next < from + length && records.has(next)) next++
          return next === from + length
        })
      known.set(start, isWhole)
      return isWhole
    }
  }

  private compare(held: StoredRecord, read: StoredRecord): void {
    if (held.body === read.body) return
    const message = `The doc's entry ${quote(held.id)} holds another record than this memory has under that id.`
    this.options.ledger.report(new FactweaveError('malformed', message))
    this.options.repair(held.id)
  }
}
