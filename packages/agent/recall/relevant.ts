import type { AnyMemory, Replica, WaitOptions } from '../../core/index.js'
import { IN_CONFLICT, type KeyFilter } from '../../prompt/index.js'
import {
  BRIEF_WAIT_MS,
  checkCount,
  type Embed,
  type Findable,
  type Hit,
  hitUnder,
  indexOf,
  isConsolidated,
  LONGEST_QUERY,
  planOf,
  rank,
  rarityAmong,
  type SearchOptions,
  search,
  searchSpace,
  subjectTerms,
} from '../search/index.js'
import { type Closeness, closenessOf } from './closeness.js'

export interface RecallOptions extends Pick<SearchOptions, 'kinds' | 'prefix' | 'filter'> {
  /** The most memories to offer at once. Default 5. */
  limit?: number | undefined
}

/** A hit must score at least this share of the best one. */
const OF_THE_BEST = 0.5
/** And this share of what one telling word scores: a word that few entries have. */
const OF_A_TELLING_WORD = 0.7
/** A memory of up to this many words is about each of them, so one is enough. */
const FEW_WORDS = 5
/** What is strong by its words needs only this share of the closeness in meaning that would do alone. */
const WITH_STRONG_WORDS = 0.9

/** The name under which a thread's journal knows that it has shown something. */
export const shownIdOf = ({ kind, key }: Findable) => `${kind === 'document' ? 'fact' : kind}:${key}`

/** The search for what bears on a text. Unlike one that was asked for, it gives nothing sooner than something weak. */
export function relevance(
  replica: Replica,
  context: string,
  isNew: (found: Findable) => boolean,
  options: RecallOptions,
  admits: KeyFilter,
) {
  const { limit = 5, kinds, prefix, filter } = options
  checkCount(limit, 'limit')
  const query = context.slice(-LONGEST_QUERY)
  const asked = subjectTerms(query).length
  const isAdmitted = ({ kind, key }: Findable) => kind === 'note' || kind === 'message' || admits(key)
  const searching: SearchOptions & { embed?: undefined } = {
    limit: asked ? limit : 0,
    kinds,
    prefix,
    filter: (found) =>
      isAdmitted(found) && isNew(found) && !isConsolidated(replica, found) && (!filter || filter(found)),
  }
  function strongOf({ hits, size }: { hits: readonly Hit[]; size: number }): Hit[] {
    const telling = rarityAmong(size, Math.min(size, Math.max(3, size / 100)))
    const isStrong = ({ score, text }: Hit) => {
      // The longer two texts are, the more words they share by chance.
      const held = subjectTerms(text.replace(IN_CONFLICT, '')).length
      const chance = held > FEW_WORDS ? Math.sqrt(Math.min(asked, held)) : 1
      return score >= Math.max(OF_THE_BEST * (hits[0]?.score ?? 0), OF_A_TELLING_WORD * telling * chance)
    }
    return hits.filter(isStrong).map((hit) => hitUnder(hit, admits))
  }
  const plan = () => ({ ...planOf(query, searching), limit })
  const searchWords = (signal?: AbortSignal) => searchSpace(replica, query, { ...searching, signal }, BRIEF_WAIT_MS)
  function closeOf(strong: ReadonlySet<string>, closeness: Closeness): Hit[] {
    const keeps = (found: Findable) => {
      const close = closeness.of(found)
      return strong.has(found.id) ? (close ?? 1) >= WITH_STRONG_WORDS : (close ?? 0) >= 1
    }
    return rank(replica, { ...plan(), keeps }, closeness.meaning).map((hit) => hitUnder(hit, admits))
  }
  return {
    /**
     * Starts the search by meaning, which gives what is close, with those of the hits by words that are not far off.
     * It comes after the search by words, so that the matches which that has loaded get vectors too.
     */
    async byMeaning(embed: Embed, wait: WaitOptions, signal = wait.signal): Promise<{ hits: Promise<Hit[]> }> {
      if (!limit || !query.trim()) return { hits: Promise.resolve([]) }
      const byWords = await searchWords(signal)
      const strong = new Set(strongOf(byWords).map(({ id }) => id))
      const closeness = closenessOf(replica, plan(), embed, { ...wait, isOffline: byWords.partial === 'offline' })
      return { hits: closeness.then((close) => closeOf(strong, close)) }
    },
    /** Throws `not_loaded` as `search` does. */
    held: (memory: AnyMemory) =>
      strongOf({ hits: search(memory, query, searching), size: indexOf(replica).terms.entries.size }),
    /** With no server in reach, it makes do with what is loaded. */
    everywhere: (signal?: AbortSignal) => searchWords(signal).then(strongOf),
  }
}
