import { checkValue, fail, type Json, sameJson } from '../../core/index.js'
import { hasContent, inertJson } from '../../prompt/index.js'
import { search } from '../search/index.js'
import { type Tool, wasDone, wasWritten } from './call.js'
import { forgetNote, hasMemories, MEMORIES, sameMember } from './free-form.js'
import { groundsFor, isGuess, namesOf, sourceOf, wordsIn } from './grounds.js'
import { nearKeys, repeats, writableKey } from './keys.js'
import { commitWrite, refuseIfDisputed, shortJson, valuesIn } from './writes.js'

const MOST_ALIKE = 3
const DONE = 'Forgotten.'
/** "Forget that" names nothing, and is clear enough. */
const WITHDRAWING = 'forget delete remove erase'

export const forget: Tool = ({ key: given, value, quote }, call) => {
  const { view, prefix } = call
  const declared = given && view.schema.declarationOf(given)
  const named = declared ? `${namesOf(given, declared)} ${value ? '' : wordsIn(view.state(given)?.value)}` : ''
  const grounds = groundsFor(call, quote, `${WITHDRAWING} ${named} ${value}`)
  if (!given && !value) fail('invalid_argument', "Give a key, or a free-form memory's text as the value.")
  if (wasDone(call) || wasWritten(call, given || MEMORIES, sourceOf(grounds))) return DONE
  const member = !given && hasMemories(call) && call.admits(MEMORIES) ? sameMember(call.view, value) : undefined
  if (!given && member === undefined) {
    if (forgetNote(call, value, grounds)) return DONE
    fail('not_found', `No free-form memory has that text. Find its exact words with ${prefix}search.`)
  }

  const key = given || MEMORIES
  const declaration = writableKey(call, key)
  const state = view.state(key)
  const { kind } = declaration
  // Forgetting one rival would take them all.
  if (value) refuseIfDisputed(call, key, view)
  // The user's word is recorded even against nothing, as it must hold against a guess that is yet to arrive.
  const near = hasContent(state) ? '' : nearKeys(call, key)
  if (!hasContent(state) && isGuess(grounds)) fail('not_found', `${inertJson(key)} has no value.${near}`)
  if (kind === 'text') fail('wrong_kind', `${inertJson(key)} is a text. Change it with ${prefix}edit.`)
  if (!value || (kind !== 'set' && kind !== 'list')) {
    if (value && state?.value !== undefined && !sameJson(valuesIn(value, declaration)[0] as Json, state.value)) {
      repeats(call, key)
      fail('not_found', `${inertJson(key)} is ${shortJson(state.value)}. To forget all of that, give no value.`)
    }
    commitWrite(call, key, grounds, (draft) => draft.retract(key))
    return DONE + (near && ` It had no value.${near}`)
  }

  if (kind === 'list')
    fail('wrong_kind', `${inertJson(key)} is a list. Only all of it can be forgotten, with no value.`)
  const members = member === undefined ? valuesIn(value, declaration) : [member]
  const isHeldIn = (held: typeof state) =>
    members.every((one) => held?.standing.some((claim) => sameJson(claim.value, checkValue(declaration, key, one))))
  if (!isHeldIn(state)) {
    repeats(call, key)
    if (isHeldIn(call.replica.pin().state(key)))
      fail(
        'refused',
        `Not applied: that was added to ${inertJson(key)} after this step began. Try again in the next one.`,
      )
    const alike = search(call.memory, value, {
      limit: MOST_ALIKE,
      kinds: ['fact'],
      filter: (found) => found.key === key,
    })
    const held = alike.length
      ? `The nearest are ${shortJson(alike.map((hit) => hit.value))}`
      : `It holds ${shortJson(view.get(key))}`
    fail('not_found', `${inertJson(key)} has no such member. ${held}.`)
  }
  commitWrite(call, key, grounds, (draft) => {
    for (const one of members) draft.remove(key, one)
  })
  return DONE
}
