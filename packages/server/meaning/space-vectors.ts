// A vector says nearly as much as its text, so the store's index, whose rows can leave stray copies, holds none. They
// are read from the log, and kept in memory for the next search until something in the space is deleted.

import { setImmediate } from 'node:timers/promises'
import type { Vector } from '../../agent/meaning/embed.js'
import { messageVectorsOf, sourceOf, vectorIn } from '../../agent/meaning/vector-records.js'
import { orderOf, positionOf, QUERY_LIMIT, rangesOf } from '../../core/index.js'
import { PIECE } from '../../prompt/messages/record-types.js'
import type { Answer, PlainAsk } from '../room/archive.js'

/** For all the spaces of a process. Those that were searched longest ago go first. */
const MOST_BYTES = 256 * 2 ** 20
/** What a vector takes beside its numbers. */
const OVERHEAD_BYTES = 400
const RECORDS_PER_READ = 500

export interface StoredVector {
  readonly id: string
  /** The id of its message's record, and when that was said. */
  readonly of: unknown
  readonly saidAt: number
  readonly vector: Vector | undefined
}

interface Cache {
  readonly byId: Map<string, StoredVector>
  bytes: number
}

/** In the order of their last use. */
const caches = new Map<SpaceVectors, Cache>()

function evict(): void {
  let bytes = [...caches.values()].reduce((sum, cache) => sum + cache.bytes, 0)
  for (const [owner, cache] of caches) {
    if (bytes <= MOST_BYTES) return
    caches.delete(owner)
    bytes -= cache.bytes
  }
}

/** Reads the vectors of one space's messages. */
export class SpaceVectors {
  private readonly ask: (ask: PlainAsk) => Promise<Answer>
  /** Searches take turns to read, so that none reads what another is about to have. */
  private reading: Promise<unknown> = Promise.resolve()

  constructor(ask: (ask: PlainAsk) => Promise<Answer>) {
    this.ask = ask
  }

  /** A search that is under way goes on with its own copy, which nothing keeps. */
  forget(): void {
    caches.delete(this)
  }

  /** One model's vectors of the `count` latest messages, latest first. The store says which there are, each time. */
  async latest(model: string, count: number): Promise<{ vectors: StoredVector[]; more: boolean }> {
    const cache = caches.get(this) ?? { byId: new Map(), bytes: 0 }
    caches.delete(this)
    caches.set(this, cache)
    const topic = messageVectorsOf(model)
    const vectors: StoredVector[] = []
    let more = true
    while (more && vectors.length < count) {
      const before = vectors.at(-1)?.saidAt
      const { found } = await this.ask({ query: { of: 'topic', topic, types: [PIECE], before, count: QUERY_LIMIT } })
      const ids = found.ids.slice(0, count - vectors.length)
      const read = this.reading.then(() => this.read(ids, cache))
      this.reading = read.catch(() => {})
      await read
      for (const id of ids) if (cache.byId.has(id)) vectors.push(cache.byId.get(id) as StoredVector)
      more = found.more || ids.length < found.ids.length
      if (vectors.at(-1)?.saidAt === before) break
    }
    return { vectors, more }
  }

  private async read(ids: readonly string[], cache: Cache): Promise<void> {
    const isUnread = (id: string) => !cache.byId.has(id)
    const unread = ids.filter(isUnread)
    for (let at = 0; at < unread.length; at += RECORDS_PER_READ) {
      // An answer may hold only the first part of what was asked for. One with no record leaves only the dead.
      for (let left = unread.slice(at, at + RECORDS_PER_READ); left.length; left = left.filter(isUnread)) {
        const { pieces } = await this.ask({ ranges: rangesOf(left.map(positionOf)) })
        const records = pieces.flatMap((piece) => piece.records)
        if (!records.length) break
        for (const record of records.filter(({ id }) => isUnread(id))) {
          const vector = vectorIn(record)
          cache.byId.set(record.id, { id: record.id, of: sourceOf(record), saidAt: orderOf(record), vector })
          cache.bytes += OVERHEAD_BYTES + (vector?.bytes.length ?? 0)
        }
        evict()
        await setImmediate()
      }
    }
  }
}
