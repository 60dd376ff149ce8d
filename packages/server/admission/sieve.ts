import { setImmediate } from 'node:timers/promises'
import {
  fail,
  orderOf,
  type Position,
  positionOf,
  QUERY_LIMIT,
  type Query,
  type Range,
  rangesOf,
  type StoredRecord,
} from '../../core/index.js'
import type { SpaceReader } from '../store/store-index.js'

const SLICE_BYTES = 256 * 1024
const SLICE_RANGES = 500
/** Other work gets a turn after a full slice, or after this many calls to the store. */
const CALLS_PER_TURN = 64
const BUCKETS_PER_QUERY = 200
const IDS_PER_QUERY = 20_000
const MESSAGES_PER_PAGE = 500

/** Goes through stored history a slice at a time, and keeps none of it. */
export class Sieve {
  private calls = 0
  private readonly reader: SpaceReader

  constructor(reader: SpaceReader) {
    this.reader = reader
  }

  /** Each clock must hold a record in the store. */
  async *read(ranges: readonly Range[]): AsyncGenerator<StoredRecord[]> {
    for (let at = 0; at < ranges.length; at += SLICE_RANGES) {
      let left = ranges.slice(at, at + SLICE_RANGES)
      let missing = left.reduce((sum, [, , length]) => sum + length, 0)
      while (left.length) {
        const { pieces, rest } = await this.reader.read(left, SLICE_BYTES)
        for (const { size } of pieces) missing -= size
        left = rest
        await this.pace(rest.length > 0 || at > 0)
        yield pieces.flatMap(({ records }) => records)
      }
      if (missing) fail('storage_failed', "The store's index lacks records that its log has.")
    }
  }

  /** The wanted records that may have a subject in these buckets. Where those are very many, it reads `all`. */
  async *inBuckets(
    buckets: Iterable<number>,
    isWanted: (position: Position) => boolean,
    all: () => readonly Range[],
  ): AsyncGenerator<StoredRecord[]> {
    const left = [...new Set(buckets)]
    if (left.length > QUERY_LIMIT) return yield* this.read(all())
    while (left.length) {
      const { ids, more } = await this.find({
        of: 'subjects',
        buckets: left.splice(0, BUCKETS_PER_QUERY),
        count: IDS_PER_QUERY,
      })
      if (more) return yield* this.read(all())
      for (let at = 0; at < ids.length; at += SLICE_RANGES) {
        if (at) await this.pace(true)
        const slice = ids.slice(at, at + SLICE_RANGES).map(positionOf)
        yield* this.read(rangesOf(slice.filter(isWanted)))
      }
    }
  }

  /** The wanted messages of a thread, newest first. */
  async *messagesOf(topic: string, isWanted: (position: Position) => boolean): AsyncGenerator<StoredRecord> {
    for (let before: number | undefined; ; ) {
      const { ids, more } = await this.find({
        of: 'topic',
        topic,
        types: ['message'],
        before,
        count: MESSAGES_PER_PAGE,
      })
      const positions = ids.map(positionOf)
      for (const position of positions.filter(isWanted))
        for await (const one of this.read(rangesOf([position]))) yield* one
      if (!more) return
      for await (const [last] of this.read(rangesOf(positions.slice(-1))))
        before = orderOf(last ?? fail('storage_failed', "The store's index names a record that it lacks."))
    }
  }

  private async find(query: Query) {
    await this.pace(false)
    return this.reader.find(query)
  }

  private async pace(isDue: boolean): Promise<void> {
    if (!isDue && ++this.calls < CALLS_PER_TURN) return
    this.calls = 0
    await setImmediate()
  }
}
