import { countBefore } from '../../core/index.js'
import type { Head, Row, Rows, Shelf, Stored, Tables } from '../indexing/tables.js'
import { memoryPostings } from '../words/memory-postings.js'
import { WordIndex } from '../words/word-index.js'

/** Pairs in order of their first member, which no two share. */
class Sorted<Key extends number | string, Value> {
  readonly pairs: (readonly [Key, Value])[] = []

  indexOf(key: Key): number {
    return countBefore(this.pairs, ([other]) => other < key)
  }

  async put(pairs: readonly (readonly [Key, Value])[]): Promise<void> {
    for (const pair of pairs) {
      const index = this.indexOf(pair[0])
      this.pairs.splice(index, this.pairs[index]?.[0] === pair[0] ? 1 : 0, pair)
    }
  }

  async delete(keys: readonly Key[]): Promise<void> {
    for (const key of keys) {
      const index = this.indexOf(key)
      if (this.pairs[index]?.[0] === key) this.pairs.splice(index, 1)
    }
  }
}

class MemoryShelf extends Sorted<number, Uint8Array> implements Shelf {
  after(seq: number, limit = Infinity): Stored[] {
    const first = this.indexOf(seq + 1)
    return this.pairs.slice(first, first + limit)
  }

  async sizes(afterSeq: number, limit: number) {
    return this.after(afterSeq, limit).map(([seq, data]) => [seq, data.length] as const)
  }

  async between(afterSeq: number, lastSeq: number): Promise<Stored[]> {
    return this.pairs.slice(this.indexOf(afterSeq + 1), this.indexOf(lastSeq + 1))
  }

  async get(seqs: readonly number[]): Promise<Stored[]> {
    return seqs.flatMap((seq) => this.after(seq - 1, 1).filter(([found]) => found === seq))
  }
}

export class MemoryRows extends Sorted<string, string> implements Rows {
  async scan(...[ranges, limit, isReversed]: Parameters<Rows['scan']>): Promise<Row[][]> {
    return ranges.map(([from, to]) => {
      const [first, end] = [this.indexOf(from), this.indexOf(to)]
      if (isReversed) return this.pairs.slice(Math.max(first, end - limit), end).reverse()
      return this.pairs.slice(first, Math.min(end, first + limit))
    })
  }
}

function emptyIndex() {
  const rows = new MemoryRows()
  const text = new WordIndex({ rows, breathe: () => undefined }, memoryPostings())
  return { state: undefined as string | undefined, core: new MemoryShelf(), rows, text }
}

/** One space of a memory store. */
export class MemorySpace {
  seq = 0
  private readonly log = new MemoryShelf()
  private index = emptyIndex()

  updatesAfter(seq: number): Uint8Array[] {
    return this.log.after(seq).map(([, data]) => data)
  }

  append(seq: number, updates: readonly Uint8Array[]): this {
    for (const [index, update] of updates.entries()) this.log.pairs.push([seq - updates.length + index + 1, update])
    this.seq = seq
    return this
  }

  tables(space: string, era: Pick<Head, 'epoch' | 'restoredAt' | 'life'>): Tables {
    const own = this
    return {
      space,
      head: { ...era, seq: this.seq, state: this.index.state },
      log: this.log,
      get core() {
        return own.index.core
      },
      get rows() {
        return own.index.rows
      },
      get text() {
        return own.index.text
      },
      append: async (seq, updates) => void this.append(seq, updates),
      async save(state) {
        own.index.state = state
      },
      async clear() {
        own.index = emptyIndex()
      },
      erases() {},
      breathe: () => undefined,
    }
  }
}
