import type { AnyMemory } from '../../core/index.js'
import { assertLoaded, bounded, fail, quote, type Replica, replicaOf, type WaitOptions } from '../../core/index.js'
import type { Embed } from '../meaning/embed.js'
import { fuse, type Meaning } from '../meaning/fuse.js'
import { candidatesFor, type Rerank, reranked } from '../meaning/rerank.js'
import { embeddingsOf } from './embeddings.js'
import { type Findable, HIT_KINDS, type Hit, type HitKind } from './hit.js'
import { build, indexOf } from './memory-index.js'
import { nearest } from './nearest.js'
import { best, matches, type Scored, type Whole } from './rank.js'
import { subjectTerms, termsOf } from './terms.js'

export interface SearchOptions extends WaitOptions {
  /** The most hits to give. Default 10. */
  limit?: number | undefined
  kinds?: readonly HitKind[] | undefined
  /** Only hits whose `key` starts with this. */
  prefix?: string | undefined
  /** Applied before `limit`. */
  filter?: ((hit: Findable) => boolean) | undefined
  /** Also finds by meaning. Vectors are cached for each function, so pass the same one every time. */
  embed?: Embed | undefined
}

export interface Reranking {
  /** Puts the best 50 hits, or `limit` if that is more, in its own order. */
  rerank?: Rerank | undefined
}

/** In UTF-16 code units. */
export const LONGEST_QUERY = 100_000

function hitsOf(replica: Replica, ranked: readonly Scored[]): Hit[] {
  const { citations } = indexOf(replica)
  return ranked.map(({ entry, score }) => {
    const { found } = entry.item
    const isRemark = found.kind === 'message' || found.kind === 'note'
    const outdated = isRemark ? citations.outdated(replica, found.key, replica.now()) : []
    return { ...found, score, ...(outdated.length > 0 && { outdated }) }
  })
}

export function checkCount(value: number, name: string): number {
  if (value === Number.POSITIVE_INFINITY || (Number.isInteger(value) && value >= 0)) return value
  return fail('invalid_argument', `${name} is ${quote(String(value))}; give a whole number, 0 or more.`)
}

export function checkQuery(query: string): void {
  if (typeof query !== 'string') fail('invalid_argument', `The query must be a string, not ${quote(String(query))}.`)
  if (query.length > LONGEST_QUERY)
    fail('limit_exceeded', `The query has ${query.length} characters; the most is ${LONGEST_QUERY}.`)
}

export type Plan = ReturnType<typeof planOf> & {
  /** With vectors: leaves out hits after their scores are worked out, and before `limit`. */
  readonly keeps?: (found: Findable) => boolean
}

export function planOf(query: string, options: SearchOptions) {
  if (typeof options !== 'object' || !options) fail('invalid_argument', 'Give the options as an object: { limit: 5 }.')
  const { limit = 10, kinds, prefix = '', filter } = options
  checkQuery(query)
  if (kinds !== undefined && !(Array.isArray(kinds) && kinds.every((kind) => HIT_KINDS.includes(kind))))
    fail('invalid_argument', `kinds must be a list of ${HIT_KINDS.map(quote).join(', ')}.`)
  if (typeof prefix !== 'string') fail('invalid_argument', 'prefix must be a string.')
  if (filter !== undefined && typeof filter !== 'function') fail('invalid_argument', 'filter must be a function.')
  const terms = subjectTerms(query)
  return {
    query,
    limit: checkCount(limit, 'limit'),
    wantsMessages: !kinds || kinds.includes('message'),
    terms: terms.length ? terms : [...new Set(termsOf(query))],
    accepts: (found: Findable) =>
      (!kinds || kinds.includes(found.kind)) && found.key.startsWith(prefix) && (!filter || filter(found)),
  }
}

/** Ranks what the index holds now, by its words and by any vectors. */
export function rank(replica: Replica, plan: Plan, meaning?: Meaning, whole?: Whole): Hit[] {
  const { query, limit, terms, accepts } = plan
  const index = indexOf(replica)
  index.catchUp(replica.now())
  if (!meaning) return hitsOf(replica, best(matches(index.terms, terms, query, whole), limit, accepts))
  // `fuse` weighs the speaker and the date itself.
  const byWords = matches(index.terms, terms, query, whole, () => 1)
  // The memory may have changed while the vectors came.
  const isWanted = ({ entry }: Scored) => !entry.isRemoved && accepts(entry.item.found)
  const fused = fuse(byWords.filter(isWanted), { ...meaning, near: meaning.near.filter(isWanted) }, query)
  return hitsOf(replica, best(fused, limit, plan.keeps ?? (() => true)))
}

/** Runs a search, and then its `rerank` if it has one. */
export async function withRerank<Result extends { hits: Hit[] }>(
  replica: Replica,
  query: string,
  options: SearchOptions & Reranking,
  find: (options: SearchOptions) => Promise<Result>,
): Promise<Result> {
  if (options?.rerank === undefined) return find(options)
  const { rerank, ...others } = options
  const { limit } = planOf(query, others)
  const result = await find({ ...others, limit: candidatesFor(limit, rerank) })
  const index = indexOf(replica)
  const ids = new Set(result.hits.map(({ id }) => id))
  const entries = [...index.terms.entries].filter(({ item }) => ids.has(item.found.id))
  const hits = await reranked(query, result.hits, rerank, options)
  // The memory may have changed while the scores came.
  index.catchUp(replica.now())
  const standing = new Set(entries.flatMap((entry) => (entry.isRemoved ? [] : entry.item.found.id)))
  return { ...result, hits: hits.filter(({ id }) => standing.has(id)).slice(0, limit) }
}

function planHeld(replica: Replica, query: string, options: SearchOptions): Plan {
  const plan = planOf(query, options)
  if (plan.wantsMessages && !replica.scope)
    assertLoaded(replica, "Use `await searchHistory(memory, query)`, or leave 'message' out of `kinds`.")
  return plan
}

async function searchWithModels(memory: AnyMemory, query: string, given: SearchOptions & Reranking): Promise<Hit[]> {
  const replica = replicaOf(memory)
  const { hits } = await withRerank(replica, query, given, async (options) => {
    const { embed } = options
    if (embed === undefined) return { hits: searchByWords(replica, query, options) }
    const plan = planHeld(replica, query, options)
    embeddingsOf(embed)
    if (!plan.limit || !query.trim()) return { hits: [] }
    return { hits: rank(replica, plan, await nearest(replica, plan, embed, { ...options, isOffline: true })) }
  })
  return hits
}

function searchByWords(replica: Replica, query: string, options: SearchOptions): Hit[] {
  const plan = planHeld(replica, query, options)
  return plan.limit && plan.terms.length ? rank(replica, plan) : []
}

/**
 * Finds facts, passages of documents, notes and messages, best first, without the network. Replicas
 * with the same records give the same hits. The result is a promise only when `embed` or `rerank` is given.
 */
export function search(
  memory: AnyMemory,
  query: string,
  options?: SearchOptions & { embed?: undefined; rerank?: undefined },
): Hit[]
export function search(
  memory: AnyMemory,
  query: string,
  options: SearchOptions & Reranking & ({ embed: Embed } | { rerank: Rerank }),
): Promise<Hit[]>
export function search(memory: AnyMemory, query: string, options?: SearchOptions & Reranking): Hit[] | Promise<Hit[]>
export function search(
  memory: AnyMemory,
  query: string,
  options: SearchOptions & Reranking = {},
): Hit[] | Promise<Hit[]> {
  if (options?.embed !== undefined || options?.rerank !== undefined) return searchWithModels(memory, query, options)
  return searchByWords(replicaOf(memory), query, options)
}

/** Builds the index a slice at a time, so that the first search of a large memory does not block the page. */
export async function warmSearch(memory: AnyMemory, options: WaitOptions = {}): Promise<void> {
  const replica = replicaOf(memory)
  await bounded('the search index', (signal) => build(replica, signal), options)
}
