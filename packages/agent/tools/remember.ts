import { checkValue, type Declaration, fail, type Json, SOURCES, sameJson } from '../../core/index.js'
import { disputeOf, inertJson, jsonText, questionIn } from '../../prompt/index.js'
import { minSourceOf } from '../blocks/index.js'
import { type Call, type Tool, wasWritten } from './call.js'
import { tokenPrefixOf } from './call-token.js'
import { hasMemories, MEMORIES, newsIn, rememberNote, sameMember } from './free-form.js'
import { type Grounds, groundsFor, isGuess, sourceOf, subjectOf } from './grounds.js'
import { chosenPart, nearKeys, writableKey } from './keys.js'
import { overlap } from './quote.js'
import { commitWrite, refuseIfDisputed, valuesIn } from './writes.js'

const KNOWN = 'Already in memory; nothing changed.'

/** Whether the write would only feed back what the turn's view holds, making it longer or better trusted. */
function isEcho({ view, turn }: Call, key: string, { kind }: Declaration, value: Json, grounds: Grounds): boolean {
  const state = view.state(key)
  if (disputeOf(state)) return false
  // Any real sentence of the user's would otherwise confirm any guess.
  const named = kind === 'counter' ? key : chosenPart(view.schema, key)
  const isVouched = !isGuess(grounds) && overlap(`${named} ${jsonText(value)}`, grounds.quote) > 0
  if (kind === 'counter' && !isVouched && value === state?.value) return true
  // A new message with no id may repeat the words of an old one. Only calls in answer to it can have quoted it.
  const isUnnamed = !isGuess(grounds) && !grounds.messageId && grounds.index === questionIn(turn.conversation)
  const answering = isUnnamed ? tokenPrefixOf(turn) : ''
  return (state?.standing ?? []).some((claim) => {
    if (!sameJson(claim.value, value)) return false
    if (isGuess(grounds)) return kind !== 'counter'
    const { quote, messages } = claim.evidence ?? {}
    const isSameRemark =
      quote === grounds.quote && messages?.[0] === grounds.messageId && (claim.fields.once ?? '').startsWith(answering)
    if (kind === 'counter') return isSameRemark
    if (kind === 'list') return isSameRemark || !isVouched
    return claim.rank >= SOURCES.indexOf(grounds.source) ? claim.saidAt >= (grounds.saidAt ?? view.asOf) : !isVouched
  })
}

/** A rule steers every later turn, so real words on some other matter cannot vouch for it. */
function ruleGrounds(declaration: Declaration, rules: readonly Json[], grounds: Grounds): Grounds {
  const minSource = minSourceOf(declaration)
  if (!minSource) return grounds
  const isApart = !isGuess(grounds) && rules.some((rule) => overlap(String(rule), grounds.quote) < 0.5)
  const checked = isApart ? 'its wording is too far from the quote' : grounds
  if (SOURCES.indexOf(sourceOf(checked)) < SOURCES.indexOf(minSource)) {
    const why = isGuess(checked) ? `${checked}. Keep to their words, or ask them` : 'this agent cannot speak for them'
    fail('forbidden', `Not saved: only the user can set a rule, and ${why}.`)
  }
  return checked
}

const saved = (grounds: Grounds) =>
  isGuess(grounds)
    ? `Saved as unconfirmed, as ${grounds}.`
    : `Saved as ${grounds.source}${grounds.source === 'stated' ? ' by the user' : ''}.`

function rememberUnder(call: Call, key: string, declaration: Declaration, given: unknown[], quote: string): string {
  const { kind } = declaration
  if (kind === 'text') fail('wrong_kind', `${inertJson(key)} is a text. Change it with ${call.prefix}edit.`)
  const values = given.map((value) => checkValue(declaration, key, value))
  const found = groundsFor(call, quote, subjectOf(call, key, declaration, values))
  const grounds = ruleGrounds(declaration, values, found)
  if (wasWritten(call, key, sourceOf(grounds))) {
    refuseIfDisputed(call, key, call.replica.pin())
    return saved(grounds)
  }
  const news = given.filter((_, index) => !isEcho(call, key, declaration, values[index] as Json, grounds))
  if (!news.length) return kind === 'counter' ? `${KNOWN} To add that much more, quote the user.` : KNOWN
  commitWrite(call, key, grounds, (draft) => {
    for (const value of news) {
      if (kind === 'set') draft.add(key, value)
      else if (kind === 'list') draft.append(key, value)
      else if (kind === 'counter') draft.increment(key, value as number)
      else draft.set(key, value)
    }
  })
  const isNewName = chosenPart(call.view.schema, key) && call.view.state(key)?.value === undefined
  const near = isNewName && nearKeys(call, key)
  return saved(grounds) + (near ? `${near} If one means the same, keep that one and forget this.` : '')
}

export const remember: Tool = ({ key, value, quote }, call) => {
  if (!value.trim()) fail('invalid_value', `Give a value. To withdraw one, use ${call.prefix}forget.`)
  const isSet = hasMemories(call)
  if (isSet && !call.admits(MEMORIES) && (!key || key === MEMORIES))
    fail('forbidden', 'No free-form memory can be saved here. Use a listed key.')
  if (key && !(isSet && key === MEMORIES && !value.startsWith('['))) {
    const declaration = writableKey(call, key)
    return rememberUnder(call, key, declaration, valuesIn(value, declaration), quote)
  }
  const text = (isSet && sameMember(call.view, value)) || newsIn(call, value)
  if (!text) return KNOWN
  if (isSet) return rememberUnder(call, MEMORIES, writableKey(call, MEMORIES), [text], quote)
  const grounds = groundsFor(call, quote, text)
  rememberNote(call, text, grounds)
  return saved(grounds)
}
