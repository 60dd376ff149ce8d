import { bounded, fail, type WaitOptions } from '../../core/index.js'
import type { Hit } from '../search/hit.js'
import { cutForModel } from './embed.js'

/** Gives one score for each text, in order. Higher means a better answer to the query. */
export type Rerank = (
  query: string,
  texts: string[],
  options: { signal: AbortSignal },
) => PromiseLike<ArrayLike<number>> | ArrayLike<number>

const FEWEST_CANDIDATES = 50
const DEFAULT_WAIT_MS = 60_000

/** How many hits to find, for `rerank` to choose `limit` of them. */
export function candidatesFor(limit: number, rerank: Rerank): number {
  if (typeof rerank !== 'function') fail('invalid_argument', 'rerank must be a function from texts to their scores.')
  return limit && Math.max(limit, FEWEST_CANDIDATES)
}

/** The hits in the function's order. Its scores may be negative, so a hit's score follows from its place. */
export async function reranked(
  query: string,
  hits: readonly Hit[],
  rerank: Rerank,
  { signal, timeoutMs = DEFAULT_WAIT_MS }: WaitOptions,
): Promise<Hit[]> {
  if (!hits.length) return []
  const texts = hits.map(({ kind, key, text }) => cutForModel(kind === 'fact' ? `${key}: ${text}` : text))
  const given = await bounded('rerank', async (stop) => rerank(query, texts, { signal: stop }), { signal, timeoutMs })
  const scores = Array.from(given ?? [])
  if (scores.length !== hits.length || !scores.every(Number.isFinite))
    fail('callback_failed', `rerank was given ${hits.length} texts, and must return as many finite numbers.`)
  return hits
    .map((hit, index) => ({ hit, score: scores[index] as number }))
    .sort((a, b) => b.score - a.score)
    .map(({ hit }, place) => ({ ...hit, score: 1 / (place + 1) }))
}
