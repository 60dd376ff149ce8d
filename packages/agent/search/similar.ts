import type { Findable } from './hit.js'
import { best, matches, rarityAmong } from './rank.js'
import type { TermIndex } from './term-index.js'
import { isWeak, termsOf } from './terms.js'

/** How many of the best matches are compared in full. */
const CANDIDATES = 50

const distinctTerms = (text: string) => new Set(termsOf(text).filter((term) => !isWeak(term)))

/** What shares words with a text, most alike first, with the cosine of their terms weighted by rarity: 0 to 1. */
export function similarTo(index: TermIndex, text: string, accepts: (found: Findable) => boolean) {
  const rarityOf = (term: string) => rarityAmong(index.entries.size, index.postings.get(term)?.size ?? 0)
  const weigh = (terms: Iterable<string>) => [...terms].reduce((sum, term) => sum + rarityOf(term) ** 2, 0)
  const own = distinctTerms(text)
  const ownWeight = weigh(own)
  return best(matches(index, [...own], ''), CANDIDATES, accepts)
    .map(({ entry: { item } }) => {
      const other = distinctTerms(item.found.text)
      const shared = weigh([...other].filter((term) => own.has(term)))
      return { found: item.found, similarity: shared && shared / Math.sqrt(ownWeight * weigh(other)) }
    })
    .sort((a, b) => b.similarity - a.similarity)
}
