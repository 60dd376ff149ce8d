import { asError, fail, getOrAdd, within } from '../../core/index.js'
import type { Entry } from './entry.js'
import type { Scored } from './rank.js'

/** Gives one vector for each text, in order. */
export type Embed = (
  texts: string[],
  options: { signal: AbortSignal },
) => PromiseLike<readonly ArrayLike<number>[]> | readonly ArrayLike<number>[]

const BATCH = 64
/** Code units of one text that are sent, which fits the input of the usual models. */
const LONGEST_TEXT = 8000
/** The usual constant of reciprocal rank fusion. */
const FUSION = 60

function toUnit(vector: ArrayLike<number> | undefined): Float32Array {
  const numbers = Float32Array.from(vector ?? [])
  const length = Math.sqrt(numbers.reduce((sum, value) => sum + value * value, 0))
  if (!numbers.length || !Number.isFinite(length))
    fail('callback_failed', 'embed gave a vector that is empty or holds something other than finite numbers.')
  return length ? numbers.map((value) => value / length) : numbers
}

function dot(a: Float32Array, b: Float32Array): number {
  if (a.length !== b.length)
    fail(
      'callback_failed',
      `embed gave vectors of ${a.length} and ${b.length} numbers. Use one model for each function.`,
    )
  let sum = 0
  for (let index = 0; index < a.length; index++) sum += (a[index] as number) * (b[index] as number)
  return sum
}

/** The vectors that one function gave. Each lives only as long as its entry, so erasure reaches it. */
export class Embeddings {
  private readonly embed: Embed
  private readonly vectors = new WeakMap<Entry, Float32Array>()
  /** Batches on their way, so that searches at the same time share them. */
  private readonly pending = new WeakMap<Entry, Promise<unknown>>()

  constructor(embed: Embed) {
    this.embed = embed
  }

  /** The entries that point the way of the query, scored by cosine. Embeds those that it has not met. */
  async near(query: string, entries: readonly Entry[], signal: AbortSignal): Promise<Scored[]> {
    const [direction] = (await this.request([query], signal)) as [Float32Array]
    const lacks = (entry: Entry) => !entry.isRemoved && !this.vectors.has(entry)
    const missing = entries.filter(lacks)
    for (let start = 0; start < missing.length && !signal.aborted; start += BATCH) {
      const batch = missing.slice(start, start + BATCH)
      const others = batch.flatMap((entry) => this.pending.get(entry) ?? [])
      if (others.length) await Promise.allSettled(others)
      await this.fill(batch.filter(lacks), signal)
    }
    return entries.flatMap((entry) => {
      const vector = this.vectors.get(entry)
      const score = vector ? dot(direction, vector) : 0
      return score > 0 ? [{ entry, score }] : []
    })
  }

  private async fill(batch: readonly Entry[], signal: AbortSignal): Promise<void> {
    if (!batch.length || signal.aborted) return
    const texts = batch.map(({ item }) => item.words)
    const done = this.request(texts, signal).then((vectors) => {
      for (const [index, entry] of batch.entries()) this.vectors.set(entry, vectors[index] as Float32Array)
    })
    // A function that ignores its signal must not hold up later searches.
    const over = within('embed', done, { signal }).catch(() => {})
    for (const entry of batch) this.pending.set(entry, over)
    await done
  }

  private async request(texts: string[], signal: AbortSignal): Promise<Float32Array[]> {
    try {
      const cut = texts.map((text) => text.slice(0, LONGEST_TEXT).replace(/[\ud800-\udbff]$/, ''))
      const vectors = await this.embed(cut, { signal })
      if (vectors?.length !== texts.length)
        fail('callback_failed', `embed was given ${texts.length} texts, and must return an array of as many vectors.`)
      return Array.from(vectors, toUnit)
    } catch (cause) {
      throw asError(cause, 'callback_failed', 'embed failed')
    }
  }
}

const caches = new WeakMap<Embed, Embeddings>()

export function embeddingsOf(embed: Embed): Embeddings {
  if (typeof embed !== 'function') fail('invalid_argument', 'embed must be a function from texts to their vectors.')
  return getOrAdd(caches, embed, () => new Embeddings(embed))
}

/** Joins rankings by place, as their scores have no common scale. */
export function fuse(rankings: readonly (readonly Scored[])[]): Scored[] {
  const scores = new Map<Entry, number>()
  for (const ranking of rankings)
    for (const [place, { entry }] of ranking.entries())
      scores.set(entry, (scores.get(entry) ?? 0) + 1 / (FUSION + place + 1))
  return Array.from(scores, ([entry, score]) => ({ entry, score }))
}
