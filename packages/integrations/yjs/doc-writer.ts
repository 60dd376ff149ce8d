import {
  type Commit,
  elisionAt,
  idOf,
  type Ledger,
  type Position,
  pushTo,
  type Range,
  rangesOf,
  rangesOutside,
} from '../../core/index.js'
import type { ClockSet } from './clock-set.js'
import type { DocReader } from './doc-reader.js'
import { readEntry, removalKeyOf, valueFor } from './entries.js'
import type { SharedMap } from './shared-doc.js'

/** How often one entry is corrected between two pauses, so that code which keeps undoing us cannot hang the page. */
const CORRECTIONS = 4

export interface WriterOptions {
  ledger: Ledger
  map: SharedMap
  reader: DocReader
  skipped: ClockSet
}

/** What to set under each key. Undefined deletes it. */
export type Edits = Map<string, string | undefined>

function tombstonesIn({ writer, clock, size, records, elided }: Commit): Range[] {
  const ranges: Range[] = []
  let next = clock
  for (const at of [...records.filter(({ gone }) => !gone).map((record) => record.clock), clock + size]) {
    if (at > next) ranges.push([writer, next, at - next])
    next = at + 1
  }
  return elided ? rangesOutside(ranges, elided.map(elisionAt)) : ranges
}

function isReadable(key: string, value: unknown): boolean {
  try {
    return !!readEntry(key, value)
  } catch {
    return false
  }
}

/** Works out the edits that bring a doc up to a ledger. It never writes what the doc already has. */
export class DocWriter {
  private readonly options: WriterOptions
  /** By writer, the commits that the doc lacked when they were offered. */
  private readonly owed = new Map<number, Commit[]>()
  private readonly urgent = new Set<number>()
  private readonly repairs = new Set<string>()
  private readonly burials = new Map<string, Position>()
  private readonly discards = new Set<string>()
  private readonly corrections = new Map<string, number>()
  /** Keys where we have overruled a valid entry. Once is enough: whoever wrote it may be just as sure. */
  private readonly overruled = new Set<string>()

  constructor(options: WriterOptions) {
    this.options = options
  }

  /** Whether commits wait for `release`. */
  get isOwing(): boolean {
    return this.owed.size > 0
  }

  /** Whether corrections have been counted since `endPause`. */
  get hasCorrected(): boolean {
    return this.corrections.size > 0
  }

  /** Whether the next edits hold a write that was offered as urgent. */
  get hasUrgent(): boolean {
    return this.urgent.size > 0
  }

  /** Urgent commits go with the next edits, behind their writers' earlier ones. The others wait for `release`. */
  offer(commits: readonly Commit[], isUrgent: boolean): void {
    const { map } = this.options
    for (const commit of commits) {
      const lacksRecord = commit.records.some(({ id, gone }) => !gone && (!map.has(id) || this.isFaulty(id)))
      if (!lacksRecord && !this.unlisted(commit).length) continue
      pushTo(this.owed, commit.writer, commit)
      if (isUrgent) this.urgent.add(commit.writer)
    }
  }

  release(): void {
    for (const writer of this.owed.keys()) this.urgent.add(writer)
  }

  endPause(): void {
    this.corrections.clear()
  }

  repair(key: string): void {
    this.repairs.add(key)
  }

  /** For a record that has taken the place of its tombstone. */
  restore(id: string): void {
    this.overruled.delete(id)
    this.repairs.add(id)
  }

  bury({ writer, clock }: Position): void {
    this.burials.set(idOf(writer, clock), { writer, clock })
  }

  /** For an erasure of the whole space, which must also take what is too damaged to be examined. */
  discardDamaged(): void {
    for (const [key, { code }] of this.options.reader.faults) if (code === 'malformed') this.discards.add(key)
  }

  takeEdits(): Edits {
    const edits: Edits = new Map()
    for (const key of this.discards) if (this.isFaulty(key)) edits.set(key, undefined)
    this.discards.clear()
    this.addBurials(edits)
    // Other peers remove a record only when they have the marker, so that must not lag behind.
    if (edits.size) this.release()
    this.addRepairs(edits)
    for (const writer of this.urgent) {
      for (const commit of this.owed.get(writer) ?? []) this.addCommit(edits, commit)
      this.owed.delete(writer)
    }
    this.urgent.clear()
    return edits
  }

  private addCommit(edits: Edits, commit: Commit): void {
    const { map, reader } = this.options
    for (const record of commit.records) {
      const { id, gone, body } = record
      if (gone || (map.has(id) && !this.isFaulty(id))) continue
      if (reader.removed.has(record)) this.correct(edits, id)
      else edits.set(id, valueFor(id, body))
    }
    for (const range of this.unlisted(commit)) this.addRemoval(edits, range)
  }

  private addBurials(edits: Edits): void {
    const { ledger, map, reader } = this.options
    const buried: Position[] = []
    for (const [id, position] of this.burials) {
      const isDead = !ledger.get(id)
      if (isDead && map.has(id) && !this.isLaterFormat(id)) {
        if (!this.mayCorrect(id)) continue
        edits.set(id, undefined)
      }
      if (isDead && !reader.removed.has(position)) buried.push(position)
      this.burials.delete(id)
    }
    for (const range of rangesOf(buried)) this.addRemoval(edits, range)
  }

  private addRepairs(edits: Edits): void {
    for (const key of this.repairs) {
      if (!this.mayCorrect(key)) continue
      this.repairs.delete(key)
      this.correct(edits, key)
    }
  }

  private correct(edits: Edits, key: string): void {
    const { ledger, map, reader } = this.options
    const record = ledger.get(key)
    if ((!record && !reader.removalKeys.has(key)) || this.isLaterFormat(key)) return
    const value = valueFor(key, record?.body)
    if (map.get(key) === value) return
    const isListedAsRemoved = !!record && reader.removed.has(record)
    // The marker that removed it is still on its way here.
    if (isListedAsRemoved && !reader.mayRevive) return
    if (isListedAsRemoved || isReadable(key, map.get(key))) {
      if (this.overruled.has(key)) return
      this.overruled.add(key)
    }
    edits.set(key, value)
  }

  private addRemoval(edits: Edits, range: Range): void {
    const key = removalKeyOf(range)
    this.options.reader.listRemoval(key, range)
    if (!this.isLaterFormat(key)) edits.set(key, valueFor(key))
  }

  /** The commit's removed records that the doc does not list as such. */
  private unlisted(commit: Commit): Range[] {
    const { reader, skipped } = this.options
    const ranges = tombstonesIn(commit).flatMap((range) => reader.removed.lacking(range))
    return ranges.flatMap((range) => skipped.lacking(range))
  }

  private mayCorrect(key: string): boolean {
    const count = this.corrections.get(key) ?? 0
    if (count < CORRECTIONS) this.corrections.set(key, count + 1)
    return count < CORRECTIONS
  }

  private isFaulty(key: string): boolean {
    return this.options.reader.faults.get(key)?.code === 'malformed'
  }

  private isLaterFormat(key: string): boolean {
    return this.options.reader.faults.get(key)?.code === 'unsupported_version'
  }
}
