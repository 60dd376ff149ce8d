import type { AnyMemory } from '../../core/index.js'
import { assertLoaded, bounded, fail, quote, type Replica, replicaOf, type WaitOptions } from '../../core/index.js'
import { type Embed, embeddingsOf, fuse } from './embeddings.js'
import { type Findable, HIT_KINDS, type Hit, type HitKind } from './hit.js'
import { indexOf } from './memory-index.js'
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

/** In UTF-16 code units. */
export const LONGEST_QUERY = 100_000
const DEFAULT_WAIT_MS = 60_000
/** How far down each ranking a hybrid search looks, at least. */
const FUSION_DEPTH = 100
/** Keys and records indexed between two turns of the event loop. */
const SLICE = 200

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

export type Plan = ReturnType<typeof planOf>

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

export async function build(replica: Replica, signal: AbortSignal): Promise<void> {
  while (!signal.aborted && !indexOf(replica).catchUp(replica.now(), SLICE))
    await new Promise((resolve) => setTimeout(resolve))
}

/** The entries that point the way of the query. */
export async function nearest(replica: Replica, plan: Plan, embed: Embed, options: WaitOptions): Promise<Scored[]> {
  const index = indexOf(replica)
  const embeddings = embeddingsOf(embed)
  const work = async (signal: AbortSignal) => {
    await build(replica, signal)
    const entries = [...index.terms.entries].filter(({ item }) => plan.accepts(item.found))
    return embeddings.near(plan.query, entries, signal)
  }
  return bounded('embed', work, { ...options, timeoutMs: options.timeoutMs ?? DEFAULT_WAIT_MS })
}

/** Ranks what the index holds now, by its words and by any vectors. */
export function rank(replica: Replica, plan: Plan, near?: readonly Scored[], whole?: Whole): Hit[] {
  const { query, limit, terms, accepts } = plan
  const index = indexOf(replica)
  index.catchUp(replica.now())
  const byWords = matches(index.terms, terms, query, whole)
  if (!near) return hitsOf(replica, best(byWords, limit, accepts))
  // The memory may have changed while the vectors came.
  const rankings = [byWords, near.filter(({ entry }) => !entry.isRemoved)]
  const fused = fuse(rankings.map((ranking) => best(ranking, Math.max(limit, FUSION_DEPTH), accepts)))
  return hitsOf(
    replica,
    best(fused, limit, () => true),
  )
}

function planHeld(replica: Replica, query: string, options: SearchOptions): Plan {
  const plan = planOf(query, options)
  if (plan.wantsMessages && !replica.scope)
    assertLoaded(replica, "Use `await searchHistory(memory, query)`, or leave 'message' out of `kinds`.")
  return plan
}

async function hybridSearch(memory: AnyMemory, query: string, embed: Embed, options: SearchOptions): Promise<Hit[]> {
  const replica = replicaOf(memory)
  const plan = planHeld(replica, query, options)
  embeddingsOf(embed)
  if (!plan.limit || !query.trim()) return []
  return rank(replica, plan, await nearest(replica, plan, embed, options))
}

/**
 * Finds facts, passages of documents, notes and messages, best first, without the network. Replicas
 * with the same records give the same hits. The result is a promise only when `embed` is given.
 */
export function search(memory: AnyMemory, query: string, options?: SearchOptions & { embed?: undefined }): Hit[]
export function search(memory: AnyMemory, query: string, options: SearchOptions & { embed: Embed }): Promise<Hit[]>
export function search(memory: AnyMemory, query: string, options?: SearchOptions): Hit[] | Promise<Hit[]>
export function search(memory: AnyMemory, query: string, options: SearchOptions = {}): Hit[] | Promise<Hit[]> {
  if (options?.embed !== undefined) return hybridSearch(memory, query, options.embed, options)
  const replica = replicaOf(memory)
  const plan = planHeld(replica, query, options)
  return plan.limit && plan.terms.length ? rank(replica, plan) : []
}

/** Builds the index a slice at a time, so that the first search of a large memory does not block the page. */
export async function warmSearch(memory: AnyMemory, options: WaitOptions = {}): Promise<void> {
  const replica = replicaOf(memory)
  await bounded('the search index', (signal) => build(replica, signal), options)
}
