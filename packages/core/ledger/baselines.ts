import { countBefore, pushTo } from '../base/groups.js'
import { type Abridged, covers, isId, parseClocks, type Vector } from '../format/ids.js'
import type { StoredRecord } from '../format/record.js'
import { type Clocks, RelativeVector } from './relative-vector.js'

/** The topic of the `binding` records that are baselines. */
export const BASELINE = 'baseline'

export const isBaseline = ({ type, topic }: StoredRecord): boolean => type === 'binding' && topic === BASELINE

/** A baseline whose clocks are all held. The root stands for the empty vector, and has no record. */
interface Link {
  readonly record?: StoredRecord
  readonly parent?: Link
  readonly depth: number
  /** Three numbers for each writer that it moves: the writer, its clock in the parent, and its clock here. */
  readonly steps: readonly number[]
}

const ROOT: Link = { depth: 0, steps: [] }

/**
 * A baseline is a record that names a state vector: that of the baseline before it, and the clocks that have moved
 * since. Any later vector can then be spelt as its id and a few clocks, which every replica that holds it reads alike.
 * They form one chain, or a tree after a restore.
 */
export class Baselines {
  private readonly ledger: Clocks
  private readonly links = new Map<string | undefined, Link>([[undefined, ROOT]])
  /** Records by the id of a parent that is yet to be linked. */
  private readonly orphans = new Map<string | undefined, StoredRecord[]>()
  /** Records whose parent is linked, and which wait for their clocks. */
  private pending: StoredRecord[] = []
  private count = 0
  private readonly deepestFirst = [ROOT]
  /** That of the tip. */
  private readonly vector: RelativeVector

  constructor(ledger: Clocks) {
    this.ledger = ledger
    this.vector = new RelativeVector(ledger, 0)
  }

  private get tip(): Link {
    return this.deepestFirst[0] as Link
  }

  /** Takes in what is new in the list of baseline records, which must be the same list each time. */
  follow(records: readonly StoredRecord[]): this {
    const { links, orphans, pending } = this
    while (this.count < records.length) {
      const record = records[this.count++] as StoredRecord
      if (links.has(parentOf(record))) pending.push(record)
      else pushTo(orphans, parentOf(record), record)
    }
    if (!pending.length) return this
    this.pending = []
    let at = this.tip
    for (const record of pending) {
      const clocks = [...clocksOf(record)]
      if (clocks.some(([writer, clock]) => clock > this.ledger.clockOf(writer))) {
        this.pending.push(record)
        continue
      }
      const parent = links.get(parentOf(record)) as Link
      this.move(this.vector.differences, at, parent)
      const steps: number[] = []
      for (const [writer, clock] of clocks) {
        const before = this.vector.get(writer) ?? 0
        if (clock <= before) continue
        steps.push(writer, before, clock)
        this.put(this.vector.differences, writer, clock)
      }
      at = { record, parent, depth: parent.depth + 1, steps }
      links.set(record.id, at)
      const { depth } = at
      this.deepestFirst.splice(
        countBefore(this.deepestFirst, (link) => link.depth >= depth),
        0,
        at,
      )
      for (const child of orphans.get(record.id) ?? []) pending.push(child)
      orphans.delete(record.id)
    }
    this.move(this.vector.differences, at, this.tip)
    return this
  }

  /** The latest baseline, and how many writers have moved since. */
  get latest(): { baseline: string | undefined; moved: number } {
    return { baseline: this.tip.record?.id, moved: this.vector.differences.size }
  }

  expand({ baseline, vector }: Abridged): Vector | undefined {
    const { ledger } = this
    const link = this.links.get(baseline)
    if (!link) return undefined
    const differences = new Map(this.vector.differences)
    this.move(differences, this.tip, link)
    for (const [writer, clock] of vector)
      if (clock > (differences.get(writer) ?? ledger.clockOf(writer))) this.put(differences, writer, clock)
    return new RelativeVector(ledger, ledger.size, differences)
  }

  /** By the latest baseline that the vector covers, along with all that it names. */
  abridge(whole: RelativeVector): Abridged {
    const { differences } = whole
    const base = new Map(this.vector.differences)
    const clockInBase = (writer: number) => base.get(writer) ?? this.ledger.clockOf(writer)
    const fallsShort = () => {
      for (const [writer, clock] of differences) if (clock < clockInBase(writer)) return true
      return false
    }
    let link = this.tip
    for (const candidate of this.deepestFirst) {
      if (candidate.record && !covers(whole, candidate.record)) continue
      this.move(base, link, candidate)
      link = candidate
      if (!fallsShort()) break
    }
    const vector = new Map<number, number>()
    for (const writer of [...base.keys(), ...differences.keys()]) {
      const clock = whole.get(writer) ?? 0
      if (clock > clockInBase(writer)) vector.set(writer, clock)
    }
    return { baseline: link.record?.id, vector }
  }

  /** Turns the differences of one link's vector into those of another's. */
  private move(differences: Map<number, number>, from: Link, to: Link): void {
    const apply = ({ steps }: Link, side: 1 | 2) => {
      for (let index = 0; index < steps.length; index += 3)
        this.put(differences, steps[index] as number, steps[index + side] as number)
    }
    const onward: Link[] = []
    while (from !== to) {
      if (from.depth >= to.depth) {
        apply(from, 1)
        from = from.parent as Link
      } else {
        onward.push(to)
        to = to.parent as Link
      }
    }
    for (const link of onward.reverse()) apply(link, 2)
  }

  private put(differences: Map<number, number>, writer: number, clock: number): void {
    if (clock === this.ledger.clockOf(writer)) differences.delete(writer)
    else differences.set(writer, clock)
  }
}

function parentOf({ value }: StoredRecord): string | undefined {
  const { after } = value as { after?: unknown }
  return isId(after) ? after : undefined
}

function clocksOf({ value }: StoredRecord): Vector {
  const { clocks } = value as { clocks?: unknown }
  return parseClocks(Array.isArray(clocks) ? clocks.filter(isId) : [])
}
