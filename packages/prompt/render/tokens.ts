import { fail } from '../../core/index.js'

export type CountTokens = (text: string) => number

/** Against plain input: Anthropic's prices for reading its cache, and for writing to it for five minutes. */
export const PRICES = { cached: 0.1, fresh: 1.25 } as const

const isUpper = (unit: number) => unit >= 65 && unit <= 90
const isLower = (unit: number) => unit >= 97 && unit <= 122
const isDigit = (unit: number) => unit >= 48 && unit <= 57
const isVowel = (unit: number) => 'aeiou'.includes(String.fromCharCode(unit | 32))

/** Twelfths of a token for one code unit outside ASCII. A script that vocabularies neglect costs a token a byte. */
function weightOf(unit: number): number {
  if (unit >= 0x400 && unit < 0x460) return 10
  if (unit >= 0x370 && unit < 0x400) return 15
  if (unit >= 0x5d0 && unit < 0x700) return 17
  if (unit < 0x800) return 24
  if (unit >= 0x3000 && unit < 0x3100) return 16
  if (unit >= 0x4e00 && unit < 0xe000) return 24
  return unit >= 0x900 && unit < 0xe80 ? 26 : 36
}

/** Vocabularies hold JSON's quotes together with the marks beside them, as in `":"` and `"]`. */
const isJoinedQuote = (text: string, index: number) =>
  text[index] === '"' && (' :,[{'.includes(text[index - 1] ?? '?') || ':,]}\n'.includes(text[index + 1] ?? '?'))

/**
 * A count that needs no vocabulary and errs high. Words cost by their length, and more where capitals
 * or clusters of consonants suggest an id or a hash, which tokenizers cut small.
 */
export function estimateTokens(text: string): number {
  let twelfths = 0
  for (let index = 0; index < text.length; ) {
    const unit = text.charCodeAt(index++)
    if (isUpper(unit) || isLower(unit)) {
      const isGlued = isDigit(text.charCodeAt(index - 2)) || isLower(text.charCodeAt(index - 2) | 32)
      let word = isGlued ? 9 : 4
      let consonants = isVowel(unit) ? 0 : 1
      for (; isLower(text.charCodeAt(index)); index++) {
        consonants = isVowel(text.charCodeAt(index)) ? 0 : consonants + 1
        word += consonants > 2 ? 11 : 4
      }
      twelfths += Math.max(12, word + 1)
    } else if (isDigit(unit)) {
      if (isDigit(text.charCodeAt(index))) index++
      twelfths += 12
    } else if (unit > 127) twelfths += weightOf(unit)
    else if (unit === 32 ? !isLower(text.charCodeAt(index) | 32) : !isJoinedQuote(text, index - 1)) twelfths += 12
  }
  return Math.ceil(twelfths / 12)
}

const checked = new WeakMap<CountTokens, CountTokens>()

/** The app's counter, checked at each call, or the estimate. One counter always gives the same function. */
export function counterOf(given: CountTokens | undefined): CountTokens {
  if (given === undefined || given === estimateTokens) return estimateTokens
  if (typeof given !== 'function') fail('invalid_argument', 'countTokens must be a function from text to a number.')
  const counter =
    checked.get(given) ??
    ((text: string) => {
      const count = given(text)
      return typeof count === 'number' && count >= 0
        ? count
        : fail('invalid_argument', 'countTokens must return a number, 0 or more.')
    })
  checked.set(given, counter).set(counter, counter)
  return counter
}

export function checkBudget(budget: number | undefined, name = 'tokenBudget'): number {
  if (budget === undefined) return Number.POSITIVE_INFINITY
  return typeof budget === 'number' && budget >= 0
    ? budget
    : fail('invalid_argument', `${name} is ${String(budget)}; give a number, 0 or more.`)
}

const counts = new WeakMap<object, { count: CountTokens; tokens: number }>()

/** Counts the text of an immutable object once, as a real tokenizer is slow. */
export function countOnce(owner: object, count: CountTokens, text: () => string): number {
  const known = counts.get(owner)
  if (known?.count === count) return known.tokens
  const tokens = count(text())
  counts.set(owner, { count, tokens })
  return tokens
}
