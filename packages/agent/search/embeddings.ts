import { getOrAdd, type Replica, type StoredRecord, within } from '../../core/index.js'
import { checkEmbed, type Embed, embedTexts, type Vector } from '../meaning/embed.js'
import { mayStore } from '../meaning/may-store.js'
import {
  addressOf,
  fetchVectors,
  messageVectorsOf,
  recordsIn,
  vectorIn,
  writeVectors,
} from '../meaning/vector-records.js'
import type { Entry } from './entry.js'

const BATCH = 64

/** How to come by the vector of an entry for which the replica holds none. */
export interface Sourcing {
  /** `store` if there is none anywhere, `embed` if there is no telling, and `skip` to go without. */
  of(entry: Entry): 'store' | 'embed' | 'skip'
  readonly dimensions: number
}

/** The vectors that one function gave. Each lives only as long as its entry, so erasure reaches it. */
export class Embeddings {
  private readonly embed: Embed
  private readonly vectors = new WeakMap<Entry, Vector>()
  private readonly records = new WeakMap<Entry, StoredRecord>()
  /** Batches on their way, so that searches at the same time share them. */
  private readonly pending = new WeakMap<Entry, Promise<unknown>>()

  constructor(embed: Embed) {
    this.embed = embed
  }

  vectorOf(entry: Entry): Vector | undefined {
    return this.vectors.get(entry)
  }

  /** Gets the entries' vectors, in their order. Embeds those that have none here or in a record. */
  async complete(replica: Replica, entries: readonly Entry[], sourcing: Sourcing, signal: AbortSignal): Promise<void> {
    const isStoring = await this.load(replica, entries, sourcing.dimensions, signal)
    const isToEmbed = (entry: Entry) => this.lacksVector(entry) && sourcing.of(entry) !== 'skip'
    const isToStore = (entry: Entry) => isStoring && this.lacksRecord(entry) && sourcing.of(entry) === 'store'
    const missing = entries.filter((entry) => isToEmbed(entry) || isToStore(entry))
    for (let start = 0; start < missing.length && !signal.aborted; start += BATCH) {
      const batch = missing.slice(start, start + BATCH)
      const others = batch.flatMap((entry) => this.pending.get(entry) ?? [])
      if (others.length) await Promise.allSettled(others)
      // A closed memory hears of no erasure, and can store nothing.
      replica.assertOpen()
      const toStore = batch.filter(isToStore)
      await this.fill(batch.filter(isToEmbed), signal)
      this.store(replica, toStore)
    }
  }

  private readonly lacksVector = (entry: Entry) => !entry.isRemoved && !this.vectors.has(entry)

  /** A prune takes vectors whose source stays, as does the erasure of another member of its set. */
  lacksRecord(entry: Entry): boolean {
    const record = this.records.get(entry)
    return !entry.isRemoved && (!record || record.gone === 'erased' || record.gone === 'pruned')
  }

  /** Takes in the vectors that are stored. True if the others are to be stored too. */
  private async load(replica: Replica, entries: readonly Entry[], dimensions: number, signal: AbortSignal) {
    const { model } = this.embed
    const unstored = entries.filter((entry) => this.lacksRecord(entry))
    if (model === undefined || !unstored.length) return false
    const isAllowed = await mayStore(replica)
    const wanted = (isAllowed ? unstored : unstored.filter(this.lacksVector)).map((entry) => ({
      entry,
      ...addressOf(replica, model, entry.item),
    }))
    const topics = [...new Set(wanted.map(({ topic }) => topic))]
    const listed = topics.filter((topic) => topic !== messageVectorsOf(model))
    const hasAll = await fetchVectors(replica, listed, signal)
    const held = new Map(topics.map((topic) => [topic, recordsIn(replica, topic)]))
    for (const { entry, topic, of } of wanted) {
      const record = held.get(topic)?.get(of)
      const vector = record && vectorIn(record)
      if (!record || vector?.bytes.length !== dimensions) continue
      this.vectors.set(entry, vector)
      this.records.set(entry, record)
    }
    return isAllowed && hasAll
  }

  private async fill(batch: readonly Entry[], signal: AbortSignal): Promise<void> {
    if (!batch.length || signal.aborted) return
    const texts = batch.map(({ item }) => item.words)
    const done = embedTexts(this.embed, texts, signal).then((vectors) => {
      for (const [index, entry] of batch.entries()) this.vectors.set(entry, vectors[index] as Vector)
    })
    // A function that ignores its signal must not hold up later searches.
    const over = within('embed', done, { signal }).catch(() => {})
    for (const entry of batch) this.pending.set(entry, over)
    await done
  }

  private store(replica: Replica, batch: readonly Entry[]): void {
    const { model } = this.embed
    // An erasure removes an entry from the index at once, so no vector is written after its source has gone.
    const entries = batch.filter((entry) => this.vectors.has(entry) && this.lacksRecord(entry))
    if (model === undefined || !entries.length) return
    const pairs = entries.map((entry) => [entry.item, this.vectors.get(entry) as Vector] as const)
    for (const [index, record] of writeVectors(replica, model, pairs).entries())
      this.records.set(entries[index] as Entry, record)
  }
}

const caches = new WeakMap<Embed, Embeddings>()

export function embeddingsOf(embed: Embed): Embeddings {
  checkEmbed(embed)
  return getOrAdd(caches, embed, () => new Embeddings(embed))
}
