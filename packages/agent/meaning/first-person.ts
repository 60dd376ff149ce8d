import { withoutDate } from '../search/dates.js'
import type { Entry } from '../search/entry.js'
import { termsOf } from '../search/terms.js'

const WORD = /(\p{L}+)(['’]s\b)?/gu
/** What a name of several words has become. */
const REPEATED = /\b(?:I )+(I|my)\b/g

/** Those of a query's terms that name the speaker of some "Name: text", in order. */
export function speakersIn(terms: readonly string[], entries: Iterable<Entry>): string[] {
  const speakers = new Set<string>()
  for (const { speaker } of entries) for (const term of speaker ?? []) speakers.add(term)
  return terms.filter((term) => speakers.has(term))
}

/**
 * The query as the speakers that it names would put it. To a model, "Where is Ana's dog?" is closer to "Thanks, Ana!"
 * than to what Ana said of her dog. The ranking matches the speaker and the date by itself.
 */
export function inFirstPerson(query: string, speakers: readonly string[]): string {
  if (!speakers.length) return query
  const pronounFor = (word: string, name: string, possessive?: string) =>
    speakers.includes(termsOf(name).join()) ? (possessive ? 'my' : 'I') : word
  return withoutDate(query.replace(WORD, pronounFor).replace(REPEATED, '$1'))
}
