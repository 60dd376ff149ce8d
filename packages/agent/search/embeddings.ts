import { getOrAdd, type Replica, type StoredRecord, within } from '../../core/index.js'
import { checkEmbed, cosine, type Embed, embedTexts, type Vector } from '../meaning/embed.js'
import { mayStore } from '../meaning/may-store.js'
import { addressOf, fetchVectors, recordsIn, vectorIn, writeVectors } from '../meaning/vector-records.js'
import type { Entry } from './entry.js'
import type { Scored } from './rank.js'

const BATCH = 64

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

  /** The entries, each scored by its cosine with the query. Embeds those that have no vector here or in a record. */
  async near(replica: Replica, query: string, entries: readonly Entry[], signal: AbortSignal): Promise<Scored[]> {
    const [direction] = (await embedTexts(this.embed, [query], signal)) as [Vector]
    const isStoring = await this.load(replica, entries, direction.bytes.length, signal)
    const missing = entries.filter((entry) => this.lacksVector(entry) || (isStoring && this.lacksRecord(entry)))
    for (let start = 0; start < missing.length && !signal.aborted; start += BATCH) {
      const batch = missing.slice(start, start + BATCH)
      const others = batch.flatMap((entry) => this.pending.get(entry) ?? [])
      if (others.length) await Promise.allSettled(others)
      // A closed memory hears of no erasure, and can store nothing.
      replica.assertOpen()
      await this.fill(batch.filter(this.lacksVector), signal)
      if (isStoring) this.store(replica, batch)
    }
    return entries.flatMap((entry) => {
      const vector = this.vectors.get(entry)
      return vector ? [{ entry, score: cosine(direction, vector) }] : []
    })
  }

  private readonly lacksVector = (entry: Entry) => !entry.isRemoved && !this.vectors.has(entry)

  /** A prune takes vectors whose source stays, as does the erasure of another member of its set. */
  private lacksRecord(entry: Entry): boolean {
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
    const hasAll = await fetchVectors(replica, topics, signal)
    const held = new Map(topics.map((topic) => [topic, recordsIn(replica, topic)]))
    for (const { entry, topic, of } of wanted) {
      const record = held.get(topic)?.get(of)
      const vector = record && vectorIn(record, dimensions)
      if (!vector) continue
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
