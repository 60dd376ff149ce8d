import {
  type AnyMemory,
  awaitFirstSync,
  bounded,
  type Found,
  type FoundWords,
  fetchRecords,
  MOST_TERMS,
  mayLackHistory,
  type Replica,
  replicaOf,
  type WaitOptions,
} from '../../core/index.js'
import { depthsFor, isOutOfReach } from '../meaning/ask-nearest.js'
import { embeddingsOf } from './embeddings.js'
import type { Entry } from './entry.js'
import type { Hit } from './hit.js'
import { remarkItem } from './items.js'
import { build, indexOf } from './memory-index.js'
import { isUnsent, nearest } from './nearest.js'
import type { Whole } from './rank.js'
import { type Plan, planOf, type Reranking, rank, type SearchOptions, withRerank } from './search.js'

export interface SearchResult {
  readonly hits: Hit[]
  /**
   * Set if messages that are not loaded may be missing from the hits. `offline`: the server did not answer, and only what
   * is loaded was searched. `limit`: the server's best 700 matches gave too few. `embed`: all were searched by their
   * words, but not all by meaning, as some have no vector yet or are not among the latest 50,000.
   */
  readonly partial?: 'offline' | 'limit' | 'embed'
}

/** A turn or a pack would sooner go without unloaded messages than wait longer than this. */
export const BRIEF_WAIT_MS = 2000
const SERVER_WAIT_MS = 10_000
const UNSENT = -1

const isMessage = ({ item }: Entry) => item.found.kind === 'message'

type Matches = Found & { readonly words: FoundWords }

const unsentOf = (replica: Replica) =>
  new Set([...indexOf(replica).terms.entries].filter((entry) => isMessage(entry) && isUnsent(replica, entry)))

/** The statistics of the whole space, and the messages to rank: those that the server chose, and those that it lacks. */
function wholeOf(
  replica: Replica,
  terms: readonly string[],
  { ids, words }: Matches,
  unsent: ReadonlySet<Entry>,
): Whole {
  const { ledger } = replica
  const index = indexOf(replica)
  const runs = new Map<Entry, number>()
  let at = 0
  for (const [run, length] of words.runs.entries()) {
    for (const id of ids.slice(at, at + length)) {
      const record = ledger.get(id)
      const entry = record && index.remark(remarkItem(record)?.found.id ?? '')
      if (entry) runs.set(entry, run)
    }
    at += length
  }
  const isOnServer = (entry: Entry) => isMessage(entry) && !unsent.has(entry)
  let { count, length: totalLength } = words
  for (const entry of index.terms.entries) {
    if (isOnServer(entry)) continue
    count++
    totalLength += entry.length
  }
  function having(term: string): number {
    let sum = words.having[terms.indexOf(term)] ?? 0
    index.terms.postings.get(term)?.forEach((_, entry) => {
      if (!isOnServer(entry)) sum++
    })
    return sum
  }
  return { count, totalLength, having, runOf: (entry) => runs.get(entry) ?? (isOnServer(entry) ? undefined : UNSENT) }
}

const warm = (replica: Replica, { signal }: WaitOptions) =>
  bounded('the search index', (stop) => build(replica, stop), { signal, timeoutMs: Number.POSITIVE_INFINITY })

/** Asks for matches, and has the index hold them. Undefined if the replica turns out to hold the whole space. */
async function fetchMatches(replica: Replica, terms: readonly string[], count: number, wait: WaitOptions) {
  const { link } = replica
  // Where there is no telling what the server has, it is given all.
  if (count && !link.stored && link.status.unsent) await link.sync(wait)
  const unsent = unsentOf(replica)
  const found = await link.ask({ query: { of: 'words', terms, count } }, wait)
  if (!found?.words) return undefined
  await fetchRecords(replica, found.ids, wait)
  await warm(replica, wait)
  // A disk budget may have unloaded some meanwhile.
  await fetchRecords(replica, found.ids, wait)
  indexOf(replica).catchUp(replica.now())
  return { whole: wholeOf(replica, terms, { ...found, words: found.words }, unsent), more: found.more }
}

/** Of very many terms, the longer are likelier to be rare. */
const fewOf = (terms: readonly string[]) =>
  terms.length > MOST_TERMS ? [...terms].sort((a, b) => b.length - a.length).slice(0, MOST_TERMS) : [...terms]

/** Asks for more matches while a filter leaves too few. */
async function searchServer(replica: Replica, given: Plan, wait: WaitOptions) {
  const plan = { ...given, terms: fewOf(given.terms) }
  const { limit, terms, accepts, wantsMessages } = plan
  const ofMessages: Plan = { ...plan, accepts: (found) => found.kind === 'message' && accepts(found) }
  let result: { plan: Plan; whole: Whole; isShort: boolean } | undefined
  for (const count of wantsMessages ? depthsFor(limit) : [0]) {
    const fetched = await fetchMatches(replica, terms, count, wait)
    if (!fetched) return undefined
    const { whole, more } = fetched
    const isShort = wantsMessages && more && rank(replica, ofMessages, undefined, whole).length < limit
    result = { plan, whole, isShort }
    if (!isShort) break
  }
  return result
}

/** `searchHistory`, with how many things there were to find. */
export async function searchSpace(
  replica: Replica,
  query: string,
  options: SearchOptions,
  serverWaitMs = options?.timeoutMs ?? SERVER_WAIT_MS,
): Promise<SearchResult & { size: number }> {
  const plan = planOf(query, options)
  const { embed, signal } = options
  const { link, scope } = replica
  if (embed !== undefined) embeddingsOf(embed)
  if (!plan.limit || !(embed ? query.trim() : plan.terms.length)) return { hits: [], size: 0 }
  await warm(replica, options)
  let isOffline = false
  const remote =
    link.isPartial && !scope
      ? await searchServer(replica, plan, { signal, timeoutMs: serverWaitMs }).catch((error) => {
          if (!isOutOfReach(error)) throw error
          isOffline = true
          return undefined
        })
      : undefined
  // After the words, so that their matches get vectors too.
  const meaning = embed && (await nearest(replica, plan, embed, { ...options, isOffline }))
  const hits = rank(replica, remote?.plan ?? plan, meaning, remote?.whole)
  const size = remote?.whole.count ?? indexOf(replica).terms.entries.size
  const mayLack = plan.wantsMessages && !scope && mayLackHistory(replica)
  const partial = mayLack && (isOffline ? 'offline' : remote?.isShort ? 'limit' : meaning?.partial)
  return { hits, size, ...(partial && { partial }) }
}

/**
 * As `search`, over all history, whether it is loaded or not. A memory that lacks some asks its server, and loads the
 * messages that match. It never holds the event loop for long.
 */
export async function searchHistory(
  memory: AnyMemory,
  query: string,
  options: SearchOptions & Reranking = {},
): Promise<SearchResult> {
  const replica = replicaOf(memory)
  await awaitFirstSync(replica, { ...options })
  const { size, ...result } = await withRerank(replica, query, options, (own) => searchSpace(replica, query, own))
  return result
}
