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
  return {
    /** Undefined where there is nothing to look for. */
    closeness: async (embed: Embed, wait: WaitOptions) =>
      limit && query.trim() ? closenessOf(replica, plan(), embed, wait) : undefined,
    /** What is close in meaning, with those of the hits by words that are not far off. */
    withMeaning(byWords: readonly Hit[], closeness: Closeness | undefined): Hit[] {
      if (!closeness) return [...byWords]
      const strong = new Set(byWords.map(({ id }) => id))
      const keeps = (found: Findable) => {
        const close = closeness.of(found)
        return strong.has(found.id) ? (close ?? 1) >= WITH_STRONG_WORDS : (close ?? 0) >= 1
      }
      return rank(replica, { ...plan(), keeps }, closeness.cosines).map((hit) => hitUnder(hit, admits))
    },
    /** Throws `not_loaded` as `search` does. */
    held: (memory: AnyMemory) =>
      strongOf({ hits: search(memory, query, searching), size: indexOf(replica).terms.entries.size }),
    /** With no server in reach, it makes do with what is loaded. */
    everywhere: (signal?: AbortSignal) =>
      searchSpace(replica, query, { ...searching, signal }, BRIEF_WAIT_MS).then(strongOf),
  }
}
