import { type Declaration, fitsType, isObject, type Json, type Source } from '../../core/index.js'
import type { Call } from './call.js'
import { chosenPart } from './keys.js'
import { contentOf, findStatement, overlap, type Statement } from './quote.js'

/** A statement and the source that it earns, or the reason why a write is only a guess. */
export type Grounds = (Statement & { readonly source: Source }) | string

export const isGuess = (grounds: Grounds): grounds is string => typeof grounds === 'string'

export const sourceOf = (grounds: Grounds): Source => (isGuess(grounds) ? 'inferred' : grounds.source)

/** Words that fit any claim vouch for none. With `strictQuotes`, nor do words on some other matter than `subject`. */
export function groundsFor({ turn, earlier, maxSource, strictQuotes }: Call, quote: string, subject: string): Grounds {
  if (maxSource === 'inferred') return 'this agent can only guess'
  const found = earlier ?? findStatement(turn.conversation, quote)
  if (typeof found === 'string') return found
  const vouches = overlap(subject, quote) > 0 || (!strictQuotes && contentOf(quote).length > 0)
  return vouches ? { ...found, source: maxSource } : 'the quote shares no word with what is written'
}

/** The names of an object's fields are the app's, and no part of what the user said. */
export function wordsIn(value: Json | undefined): string {
  if (Array.isArray(value) || isObject(value)) return Object.values(value).map(wordsIn).join(' ')
  return typeof value === 'boolean' ? '' : String(value ?? '')
}

export const namesOf = (key: string, { description = '' }: Declaration): string =>
  `${key} ${key.replace(/([a-z])([A-Z])/g, '$1 $2')} ${description}`

/**
 * The words that can state these values. "I walked forty steps" can state a number, and "I hate olives" one of a few
 * choices, by naming the key. Free text could be anything, so the quote must have some of it.
 */
export function subjectOf({ view }: Call, key: string, declaration: Declaration, values: readonly Json[]): string {
  const words = wordsIn(values as Json)
  const isChoice = values.every((value) => typeof value === 'string' && !fitsType(declaration, 'anything else'))
  const isFree = !isChoice && contentOf(words).some((term) => /\D/.test(term))
  const chosen = chosenPart(view.schema, key)
  return `${words} ${isFree ? chosen : namesOf(chosen || key, declaration)}`
}
