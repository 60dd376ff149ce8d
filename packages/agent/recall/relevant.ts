import { CONSOLIDATED, replicaOf } from '../../core/index.js'
import {
  checkCount,
  type Findable,
  type Hit,
  indexOf,
  LONGEST_QUERY,
  rarityAmong,
  type Searchable,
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

/** The name under which a thread's journal knows that it has shown something. */
export const shownIdOf = ({ kind, key }: Findable) => `${kind === 'document' ? 'fact' : kind}:${key}`

/** Unlike a search, which was asked for, this gives nothing sooner than something weak. */
export function relevant(
  memory: Searchable,
  context: string,
  isNew: (found: Findable) => boolean,
  options: RecallOptions,
): Hit[] {
  const { limit = 5, kinds, prefix, filter } = options
  checkCount(limit, 'limit')
  const query = context.slice(-LONGEST_QUERY)
  if (!subjectTerms(query).length) return []
  const replica = replicaOf(memory)
  // The facts made of a note speak for it, and unlike it they are kept up to date.
  const isCurrent = ({ kind, key }: Findable) =>
    kind !== 'note' || !replica.ledger.index.records(CONSOLIDATED, key).length
  const hits = search(memory, query, {
    limit,
    kinds,
    prefix,
    filter: (found) => isNew(found) && isCurrent(found) && (!filter || filter(found)),
  })
  const { size } = indexOf(replica).terms.entries
  const telling = rarityAmong(size, Math.min(size, Math.max(3, size / 100)))
  const least = Math.max(OF_THE_BEST * (hits[0]?.score ?? 0), OF_A_TELLING_WORD * telling)
  return hits.filter(({ score }) => score >= least)
}
