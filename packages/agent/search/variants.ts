// Lets a query meet a text when a word's letters do not say how to stem it. A text that shows its language is also
// indexed under that language's stems. A query is often too short to show one, so it looks under the stems of all.
// These variants are marked, so "care" does not find the English "car" by a rule of Spanish.
import { LANGUAGES, languagesOf } from './languages.js'
import { isWeak, termOf, termsOfWords, wordsIn } from './terms.js'

const VARIANT = '^'
const LATIN_WORD = /^[a-z]{3,64}$/
const HEBREW_WORD = /^[א-ת]{3,64}$/
const HEBREW_LETTER = /[א-ת]/
/** A shorter stem would join words that have nothing in common. */
const SHORTEST_STEM = 3
/** One sign of a language may be part of a name, as in "Die Hard". */
const SURE_SIGNS = 2

export const isVariant = (term: string): boolean => term.startsWith(VARIANT)

const marked = (stems: readonly string[]) =>
  [...new Set(stems)].filter(({ length }) => length >= SHORTEST_STEM).map((stem) => VARIANT + stem)

/** Hebrew joins "and", "the" and prepositions to a word, with letters that may as well be the word's own. */
function hebrewStems(word: string): string[] {
  const bare = word.replace(/[ךםןףץ]$/, (final) => String.fromCharCode(final.charCodeAt(0) + 1))
  const readings = [bare, bare.replace(/^[והבלמשכ]/, ''), bare.replace(/^(?:ו[הבלמשכ]|[מש]ה)/, '')]
  return readings.map((reading) => reading.replace(/^(.{3,}?)(?:ימ|ות|[הי])$/, '$1'))
}

/** All that a text is indexed under, repeats included, and its length: how many of its terms are not stop words. */
export function indexTerms(text: string, known?: Map<string, string>): { terms: string[]; length: number } {
  const words = wordsIn(text)
  const terms = termsOfWords(words, known)
  let length = 0
  for (const term of terms) if (!isWeak(term)) length++
  const { languages } = languagesOf(text, words)
  if (!languages.length && !HEBREW_LETTER.test(text)) return { terms, length }

  const variants = new Map<string, string[]>()
  for (const word of words) {
    let found = variants.get(word)
    if (!found) {
      const term = known?.get(word) ?? termOf(word)
      // A query's variants are made from its terms, which the rules of English have already cut.
      const stems = LATIN_WORD.test(term) ? languages.flatMap(({ stem }) => [stem(word.slice(0, 64)), stem(term)]) : []
      found = marked(HEBREW_WORD.test(term) ? hebrewStems(term) : stems)
      variants.set(word, found)
    }
    terms.push(...found)
  }
  return { terms, length }
}

/** Where else to look for a term of a query. */
export function variantsOf(term: string): string[] {
  if (HEBREW_WORD.test(term)) return marked(hebrewStems(term))
  return LATIN_WORD.test(term) ? marked(LANGUAGES.map(({ stem }) => stem(term))) : []
}

/** A query's terms without the stop words of its language, unless it has no others. */
export function withoutStopWords(terms: readonly string[], query: string): readonly string[] {
  const words = wordsIn(query)
  const { languages, signs } = languagesOf(query, words)
  if (signs < SURE_SIGNS) return terms
  const stops = new Set(termsOfWords(words.filter((word) => languages.some(({ stopWords }) => stopWords.has(word)))))
  const kept = terms.filter((term) => !stops.has(term))
  return kept.length ? kept : terms
}
