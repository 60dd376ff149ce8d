import type { AnyMemory } from '../../core/index.js'
import { bounded, fail, quote, type Replica, replicaOf, type WaitOptions } from '../../core/index.js'
import { type Embed, embeddingsOf, fuse } from './embeddings.js'
import { type Findable, HIT_KINDS, type Hit, type HitKind } from './hit.js'
import { indexOf } from './memory-index.js'
import { best, matches, type Scored } from './rank.js'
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
const SLICE = 1000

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

function planOf(query: string, { limit = 10, kinds, prefix = '', filter }: SearchOptions) {
  checkQuery(query)
  if (kinds !== undefined && !(Array.isArray(kinds) && kinds.every((kind) => HIT_KINDS.includes(kind))))
    fail('invalid_argument', `kinds must be a list of ${HIT_KINDS.map(quote).join(', ')}.`)
  if (typeof prefix !== 'string') fail('invalid_argument', 'prefix must be a string.')
  if (filter !== undefined && typeof filter !== 'function') fail('invalid_argument', 'filter must be a function.')
  const terms = subjectTerms(query)
  return {
    limit: checkCount(limit, 'limit'),
    terms: terms.length ? terms : [...new Set(termsOf(query))],
    accepts: (found: Findable) =>
      (!kinds || kinds.includes(found.kind)) && found.key.startsWith(prefix) && (!filter || filter(found)),
  }
}

async function build(replica: Replica, signal: AbortSignal): Promise<void> {
  while (!signal.aborted && !indexOf(replica).catchUp(replica.now(), SLICE))
    await new Promise((resolve) => setTimeout(resolve))
}

async function hybridSearch(memory: AnyMemory, query: string, embed: Embed, options: SearchOptions): Promise<Hit[]> {
  const replica = replicaOf(memory)
  const index = indexOf(replica)
  const { limit, terms, accepts } = planOf(query, options)
  const embeddings = embeddingsOf(embed)
  if (!limit || !query.trim()) return []
  const work = async (signal: AbortSignal) => {
    await build(replica, signal)
    const entries = [...index.terms.entries].filter(({ item }) => accepts(item.found))
    return embeddings.near(query, entries, signal)
  }
  const near = await bounded('embed', work, { ...options, timeoutMs: options.timeoutMs ?? DEFAULT_WAIT_MS })
  // The memory may have changed while the vectors came.
  index.catchUp(replica.now())
  const rankings = [matches(index.terms, terms, query), near.filter(({ entry }) => !entry.isRemoved)]
  const fused = fuse(rankings.map((ranking) => best(ranking, Math.max(limit, FUSION_DEPTH), accepts)))
  return hitsOf(
    replica,
    best(fused, limit, () => true),
  )
}

/**
 * Finds facts, passages of documents, notes and messages, best first, without the network. Replicas
 * with the same records give the same hits. The result is a promise only when `embed` is given.
 */
export function search(memory: AnyMemory, query: string, options?: SearchOptions & { embed?: undefined }): Hit[]
export function search(memory: AnyMemory, query: string, options: SearchOptions & { embed: Embed }): Promise<Hit[]>
export function search(memory: AnyMemory, query: string, options?: SearchOptions): Hit[] | Promise<Hit[]>
export function search(memory: AnyMemory, query: string, options: SearchOptions = {}): Hit[] | Promise<Hit[]> {
  if (typeof options !== 'object' || !options) fail('invalid_argument', 'Give the options as an object: { limit: 5 }.')
  if (options.embed !== undefined) return hybridSearch(memory, query, options.embed, options)
  const replica = replicaOf(memory)
  const index = indexOf(replica)
  const { limit, terms, accepts } = planOf(query, options)
  if (!limit || !terms.length) return []
  index.catchUp(replica.now())
  return hitsOf(replica, best(matches(index.terms, terms, query), limit, accepts))
}

/** Builds the index a slice at a time, so that the first search of a large memory does not block the page. */
export async function warmSearch(memory: AnyMemory, options: WaitOptions = {}): Promise<void> {
  const replica = replicaOf(memory)
  await bounded('the search index', (signal) => build(replica, signal), options)
}
