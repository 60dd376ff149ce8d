import { STOP_WORDS, stem } from './english.js'
import { SCRIPT_STOP_WORDS, stemByScript } from './scripts.js'

/** Thai, Lao, Myanmar, Khmer, kana, Han and Hangul: words have no spaces between them, or carry their particles. */
const UNSPACED =
  /([\u0e01-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u3007\u3041-\u30ff\u3400-\u9fff\uac00-\ud7a3\u{20000}-\u{323af}]+)/u
// A literal, which React Native's compiler can rewrite for engines that lack Unicode properties.
const TOKEN = /[a-z](?:\+\+|#)(?![a-z])|[\p{L}\p{N}\p{M}]+|\p{Extended_Pictographic}/gu
const NOT_ASCII = /[^\t-~]/
/** As in `TOKEN`, "C++" and "C#" keep their signs. */
const ASCII_WORD = /[a-z](?:\+\+|#)(?![a-z])|[a-z0-9]+/g

/** Accents, the optional vowel marks of Hebrew and Arabic, the tatweel, soft hyphens and emoji selectors. */
const MARKS = /[\u0300-\u036f]|[\u0591-\u05c7]|[\u064b-\u065f]|\u0640|\u00ad|\ufe0f/g
/** Letters that do not decompose, as people type them on a keyboard that lacks them. */
const PLAIN: Record<string, string> = {
  ß: 'ss',
  æ: 'ae',
  œ: 'oe',
  ø: 'o',
  đ: 'd',
  ð: 'd',
  þ: 'th',
  ł: 'l',
  ı: 'i',
  ς: 'σ',
}
const UNDECOMPOSED = new RegExp(`[${Object.keys(PLAIN).join('')}]`, 'g')

/** A longer run of letters is a hash or an encoded file. Its start is enough to find it by. */
const LONGEST_WORD = 64

/** Marks a stop word. It is indexed, so that "The Who" can be found, but counts only when a query has nothing else. */
const WEAK = '~'
/** A Han character is often a word, unless it is one of these particles and pronouns. A lone syllable seldom is. */
const MEANINGFUL_ALONE = /^(?![的了是在我你他她它们們吗嗎呢吧和有不这這那个個什么麼私何])[\u3400-\u9fff\ud800-\udbff]/
/** "US", or "Will" in the middle of a sentence. */
const NAME = /\b[A-Z]{2,}\b|(?<=[a-z,] )[A-Z][a-z]+/g

function fold(text: string): string {
  // Russian endings depend on the breve of this letter.
  const bare = text
    .normalize('NFKD')
    .toLowerCase()
    .replace(/и\u0306/g, 'й')
    .replace(MARKS, '')
  return bare.replace(UNDECOMPOSED, (letter) => PLAIN[letter] ?? letter).normalize('NFC')
}

/** The words of a text, folded. A run of an unspaced script is one word. */
export function wordsIn(text: string): string[] {
  if (!NOT_ASCII.test(text)) return text.toLowerCase().match(ASCII_WORD) ?? []
  return (fold(text).match(TOKEN) ?? []).flatMap((token) => token.split(UNSPACED).filter(Boolean))
}

export function termOf(word: string): string {
  if (STOP_WORDS.has(word) || SCRIPT_STOP_WORDS.has(word)) return WEAK + word
  const start = word.slice(0, LONGEST_WORD)
  return NOT_ASCII.test(start) ? stemByScript(start) : stem(start)
}

/**
 * Unspaced scripts give each character and each pair, which needs no dictionary, and so unlike `Intl.Segmenter` is the
 * same on every engine. `known` saves stemming a word twice.
 */
export function termsOfWords(words: readonly string[], known?: Map<string, string>): string[] {
  const terms: string[] = []
  const addCharacter = (character: string, index: number, run: string[]) => {
    terms.push(MEANINGFUL_ALONE.test(character) ? character : WEAK + character)
    if (index) terms.push(run[index - 1] + character)
  }
  for (const word of words) {
    let term = known?.get(word)
    if (term === undefined && !UNSPACED.test(word)) {
      term = termOf(word)
      known?.set(word, term)
    }
    if (term === undefined) [...word].forEach(addCharacter)
    else terms.push(term)
  }
  return terms
}

/** The terms of a text, in order. A word has the same term wherever it stands. */
export const termsOf = (text: string, known?: Map<string, string>): string[] => termsOfWords(wordsIn(text), known)

export const isWeak = (term: string): boolean => term.startsWith(WEAK)

/** The distinct terms that say what a query is about. None, if it has only stop words. */
export function subjectTerms(query: string): string[] {
  const terms = [...new Set(termsOf(query))]
  if (!terms.some(isWeak)) return terms
  const names = new Set(termsOf(query.match(NAME)?.join(' ') ?? ''))
  return terms.filter((term) => !isWeak(term) || names.has(term))
}
