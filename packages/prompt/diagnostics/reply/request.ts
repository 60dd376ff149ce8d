// Reads one past request back from its journal entries. Unlike a turn, it goes on where a line is missing.

import { getOrAdd, type Ledger, Pin, positionOf, type StoredRecord } from '../../../core/index.js'
import { summaryOf } from '../../conversation/summary-value.js'
import type { Entry } from '../../journal/entry.js'
import { causeOfLoss } from '../../journal/journal.js'
import { isErasedThere, type Layer } from '../../journal/layers.js'
import { type Line, pieceOf, readLines } from '../../journal/pieces.js'
import { applyClocks, lastSeen, type Seen } from '../../journal/seen.js'
import type { Summary } from '../../types.js'
import type { ShownFact } from './types.js'

/** What a request said of one item, in the end. */
export interface Told {
  /** Its last whole lines, then any differences. */
  readonly lines: readonly Line[]
  readonly via: ShownFact['via']
  /** The index of the entry that last told of it. */
  readonly at: number
}

export class PastRequest {
  /** By the ids of lines, in the order of the request. */
  readonly told = new Map<string, Told>()
  readonly summaries: Summary[] = []
  /** The ids of the records that it names and that cannot be read. */
  readonly lost = new Set<string>()
  hasPrivate = false
  private readonly ledger: Ledger
  private readonly layers: readonly Layer[]
  private readonly entries: readonly Entry[]
  private readonly clocks: (readonly string[])[]
  private readonly views = new Map<string, Pin>()
  private readonly incomplete = new Set<Pin>()

  constructor(ledger: Ledger, layers: readonly Layer[], entries: readonly Entry[]) {
    this.ledger = ledger
    this.layers = layers
    this.entries = entries
    this.clocks = entries.map(({ seen }) =>
      typeof seen === 'string' ? this.read(seen).flatMap(({ text }) => text.split('\n')) : seen,
    )
    entries.forEach(({ base, changes, aside }, at) => {
      for (const block of base?.blocks ?? []) this.tell(block, 'snapshot', at)
      for (const id of base?.summaries ?? []) this.addSummary(id)
      this.tell(changes, 'change', at)
      this.tell(aside, 'recall', at)
    })
  }

  get erased(): string[] {
    return [...this.lost].filter((id) => causeOfLoss(this.ledger, id) === 'erasure')
  }

  /** The layer as it was at one entry, by default the request's own. */
  viewOf(layer: Layer, at = this.entries.length - 1): Pin {
    return getOrAdd(this.views, `${at} ${layer.prefix}`, () => {
      const seen: Seen = new Map()
      this.entries.slice(0, at + 1).forEach(({ record }, index) => {
        applyClocks(seen, positionOf(record.commit), this.clocks[index] ?? [])
      })
      const { vector, isHeld } = lastSeen(seen, layer.space, layer.replica.ledger)
      const { asOf } = this.entries[at] as Entry
      const view = new Pin(layer.replica, { vector, asOf, knownAt: undefined, tombstones: 0 })
      if (!isHeld) this.incomplete.add(view)
      return view
    })
  }

  /** Whether this device lacks writes that the view had. */
  isAhead(view: Pin): boolean {
    return this.incomplete.has(view)
  }

  private addSummary(id: string): void {
    const record = this.ledger.get(id)
    const summary = record && summaryOf(record)
    if (summary) this.summaries.push(summary)
    else this.lost.add(id)
  }

  private tell(root: string | undefined, via: Told['via'], at: number): void {
    const inBlock = new Set<string>()
    for (const line of root === undefined ? [] : this.read(root)) {
      // A sealed line is never opened, even by a handle that has the key. It has no id.
      this.hasPrivate ||= line.sealed !== undefined
      if (!line.id) continue
      const earlier = inBlock.has(line.id) || line.sum ? (this.told.get(line.id)?.lines ?? []) : []
      if (line.role === 'gone') this.told.delete(line.id)
      else this.told.set(line.id, { lines: [...earlier, line], via, at })
      inBlock.add(line.id)
    }
  }

  private read(root: string): Line[] {
    const unlessErased = (record: StoredRecord) => {
      const piece = pieceOf(record)
      const isErased = piece && !Array.isArray(piece) && this.layers.some((layer) => isErasedThere(layer, piece))
      return isErased ? undefined : piece
    }
    const lines = readLines(this.ledger, root, unlessErased, (id) => !!this.lost.add(id))
    if (typeof lines !== 'string') return lines
    this.lost.add(lines)
    return []
  }
}
