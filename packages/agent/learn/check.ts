// The model proposes, and this decides. Each check fails with the reason why a change is dropped.

import { checkValue, type Declaration, fail, hashText, type Json, type Pin } from '../../core/index.js'
import { endOfDay, type ThreadMessage } from '../../prompt/index.js'
import { typeText } from '../tools/definitions.js'
import { LONGEST_MEMORY } from '../tools/free-form.js'
import { namesOf, wordsIn } from '../tools/grounds.js'
import { chosenPart } from '../tools/keys.js'
import { contentOf, findStatement, overlap, ownWordsOf } from '../tools/quote.js'
import { valuesIn } from '../tools/writes.js'
import type { Keys } from './keys.js'
import { heldUnder, isSame } from './news.js'
import type { Related } from './related.js'
import { idAt, type Proposed } from './request.js'
import type { Proposal } from './types.js'

/** The least share of a value's words that must be the user's own. */
const OWN_SHARE = 0.5
const DATES = /\d{4}-\d\d(-\d\d)?(T[\d:.]+Z?)?|\d?\d:\d\d/g

export interface Batch {
  readonly thread: string
  readonly view: Pin
  readonly keys: Keys
  readonly related: readonly Related[]
  readonly messages: readonly ThreadMessage[]
  versionsOf(message: ThreadMessage): string[]
}

type Change = Pick<Proposal, 'action' | 'key' | 'value' | 'replaces'>

const drop = (reason: string): never => fail('invalid_value', reason)
const isWord = (term: string) => !/\d/.test(term)

function valueFrom(key: string, declaration: Declaration | undefined, text: string): Json {
  if (!text) drop('It has no value.')
  if (text.length > LONGEST_MEMORY) drop('Its value is too long.')
  if (/[?？؟]$/.test(text)) drop('Its value is a question.')
  if (!declaration) return text
  const [value, other] = valuesIn(text, declaration)
  if (other !== undefined) drop('It has several values.')
  if (declaration.kind === 'counter' && !Number.isSafeInteger(value)) drop('A counter takes a whole number.')
  return declaration.kind === 'counter' ? (value as number) : checkValue(declaration, key, value)
}

/** A real quote on some other matter must not carry what the model has made up, or read in the memory or in a reply. */
function assertSaid(view: Pin, { key, value, replaces }: Change, quote: string, message: ThreadMessage): void {
  const declaration = key ? view.schema.declarationOf(key) : undefined
  const chosen = declaration ? chosenPart(view.schema, key) : ''
  // The names of a type's choices are the app's, and a date is worked out.
  const given = new Set(
    contentOf(declaration ? typeText(declaration).replace(/"(type|properties|required)":("\w+")?/g, '') : ''),
  )
  const terms = contentOf(`${chosen} ${wordsIn(value)}`).filter((term) => isWord(term) && !given.has(term))
  const numbersIn = (text: string): string[] =>
    text
      .normalize('NFKC')
      .replace(/(?<=\d)[,.](?=\d)/g, '')
      .match(/\d+/g) ?? []
  const said = numbersIn(`${ownWordsOf(message)} ${wordsIn(replaces)}`)
  if (typeof value === 'string' && numbersIn(value.replace(DATES, '')).some((number) => !said.includes(number)))
    drop('It has a number that the user did not give.')
  if (!terms.length) {
    const isNamed = overlap(`${wordsIn(value)} ${declaration ? namesOf(key, declaration) : ''}`, quote) > 0
    if (!isNamed && !(typeof value === 'number' && /\p{N}/u.test(quote))) drop('The quote does not name it.')
    return
  }
  const quoted = new Set(contentOf(quote))
  const own = new Set(contentOf(`${ownWordsOf(message)} ${wordsIn(replaces)}`))
  if (!terms.some((term) => quoted.has(term))) drop('It shares no word with its quote.')
  if (terms.filter((term) => own.has(term)).length < OWN_SHARE * terms.length)
    drop("Most of its words are not the user's.")
}

function changeOf({ view, keys, related }: Batch, proposed: Proposed, message: ThreadMessage): Change {
  const { action, quote } = proposed
  const old = related.find((_, at) => idAt(at) === proposed.replaces)
  const key = proposed.key || (old?.key ?? keys.freeForm ?? drop('It fits no key.'))
  const declaration = key ? (keys.declarationOf(key) ?? drop('There is no such key.')) : undefined
  const isMember = !declaration || declaration.kind === 'set'
  const replaces = isMember && old?.key === key ? old.value : undefined
  if (action === 'add') {
    const value = valueFrom(key, declaration, proposed.value)
    const change = { action, key, value, replaces: isSame(replaces, value) ? undefined : replaces } as const
    assertSaid(view, change, quote, message)
    return change
  }
  if (action !== 'retract') return drop('Its action is neither add nor retract.')
  if (declaration?.kind === 'list') drop('An entry of a list cannot be retracted.')
  const value = isMember ? (replaces ?? valueFrom(key, declaration, proposed.value)) : undefined
  const names = isMember ? wordsIn(value) : `${namesOf(key, declaration)} ${wordsIn(view.state(key)?.value)}`
  if (!overlap(names, quote)) drop('The quote does not name what it retracts.')
  return {
    action,
    key,
    value: isMember ? (heldUnder(view, key).find((one) => isSame(one.value, value))?.value ?? value) : value,
  }
}

/** `passed` are the batch's changes so far. */
export function check(batch: Batch, proposed: Proposed, passed: readonly Proposal[]): Proposal {
  const { thread, messages } = batch
  const found = findStatement(messages, proposed.quote)
  if (typeof found === 'string') return drop(`It is not grounded: ${found}.`)
  const message = messages[found.index] as ThreadMessage
  const change = changeOf(batch, proposed, message)
  const validTo = proposed.until && change.action === 'add' ? endOfDay(proposed.until, message) : undefined
  if (validTo !== undefined && !(validTo > message.saidAt))
    drop('Its last day is no date, or was over when it was said.')
  const id = hashText(JSON.stringify([thread, message.id, message.saidAt, change]))
  // Two messages may say the same, and each add to a total.
  const earlier = messages.slice(0, found.index)
  const adds = ['counter', 'list'].includes(batch.keys.declarationOf(change.key)?.kind ?? '')
  if (adds && passed.some((one) => one.id === id) && typeof findStatement(earlier, proposed.quote) !== 'string')
    return check({ ...batch, messages: earlier }, proposed, passed)
  const versions = adds ? batch.versionsOf(message) : []
  const source = { quote: proposed.quote, thread, message: message.id, saidAt: message.saidAt }
  return { id, ...change, validTo, ...source, ...(versions.length > 0 && { versions }) }
}
