import type { AnyMemory } from '../../core/index.js'
import { replicaOf } from '../../core/index.js'
import { IN_CONFLICT, type KeyFilter } from '../../prompt/index.js'
import {
  checkCount,
  type Findable,
  type Hit,
  hitUnder,
  indexOf,
  isConsolidated,
  LONGEST_QUERY,
  rarityAmong,
  type SearchOptions,
  search,
  subjectTerms,
} from '../search/index.js'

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

/** The name under which a thread's journal knows that it has shown something. */
export const shownIdOf = ({ kind, key }: Findable) => `${kind === 'document' ? 'fact' : kind}:${key}`

/** Unlike a search, which was asked for, this gives nothing sooner than something weak. */
export function relevant(
  memory: AnyMemory,
  context: string,
  isNew: (found: Findable) => boolean,
  options: RecallOptions,
  admits: KeyFilter,
): Hit[] {
  const { limit = 5, kinds, prefix, filter } = options
  checkCount(limit, 'limit')
  const query = context.slice(-LONGEST_QUERY)
  const asked = subjectTerms(query).length
  if (!asked) return []
  const replica = replicaOf(memory)
  const isAdmitted = ({ kind, key }: Findable) => kind === 'note' || kind === 'message' || admits(key)
  const hits = search(memory, query, {
    limit,
    kinds,
    prefix,
    filter: (found) =>
      isAdmitted(found) && isNew(found) && !isConsolidated(replica, found) && (!filter || filter(found)),
  }).map((hit) => hitUnder(hit, admits))
  const { size } = indexOf(replica).terms.entries
  const telling = rarityAmong(size, Math.min(size, Math.max(3, size / 100)))
  return hits.filter(({ score, text }) => {
    // The longer two texts are, the more words they share by chance.
    const held = subjectTerms(text.replace(IN_CONFLICT, '')).length
    const chance = held > FEW_WORDS ? Math.sqrt(Math.min(asked, held)) : 1
    return score >= Math.max(OF_THE_BEST * (hits[0]?.score ?? 0), OF_A_TELLING_WORD * telling * chance)
  })
}
