import { checkValue, fail, sameJson } from '../../core/index.js'
import { inertJson } from '../../prompt/index.js'
import { type Tool, wasDone, wasWritten } from './call.js'
import { forgetNote, hasMemories, MEMORIES, sameMember } from './free-form.js'
import { nearKeys, repeats, writableKey } from './keys.js'
import { findStatement } from './quote.js'
import { commitWrite, isGuess, shortJson, valuesIn } from './writes.js'

const DONE = 'Forgotten.'

export const forget: Tool = ({ key: given, value, quote }, call) => {
  const { view, turn, prefix } = call
  const grounds = findStatement(turn.conversation, quote, `${given} ${value}`)
  if (!given && !value) fail('invalid_argument', "Give a key, or a free-form memory's text as the value.")
  if (wasDone(call) || wasWritten(call, given || MEMORIES)) return DONE
  const member = !given && hasMemories(call) ? sameMember(call, value) : undefined
  if (!given && member === undefined) {
    if (forgetNote(call, value, grounds)) return DONE
    fail('not_found', `No free-form memory has that text. Find its exact words with ${prefix}search.`)
  }

  const key = given || MEMORIES
  const declaration = writableKey(call, key)
  const state = view.state(key)
  const { kind } = declaration
  // The user's word is recorded even against nothing, as it must hold against a guess that is yet to arrive.
  const near = state?.value === undefined ? nearKeys(call, key) : ''
  if (state?.value === undefined && isGuess(grounds)) fail('not_found', `${inertJson(key)} has no value.${near}`)
  if (kind === 'text') fail('wrong_kind', `${inertJson(key)} is a text. Change it with ${prefix}edit.`)
  if (!value || (kind !== 'set' && kind !== 'list')) {
    commitWrite(call, key, grounds, (draft) => draft.retract(key))
    return DONE + (near && ` It had no value.${near}`)
  }

  if (kind === 'list')
    fail('wrong_kind', `${inertJson(key)} is a list. Only all of it can be forgotten, with no value.`)
  const members = member === undefined ? valuesIn(value, declaration) : [member]
  const isHeld = (one: unknown) =>
    state?.standing.some((claim) => sameJson(claim.value, checkValue(declaration, key, one)))
  if (!members.every(isHeld)) {
    repeats(call, key)
    fail('not_found', `${inertJson(key)} has no such member. It holds ${shortJson(view.get(key))}.`)
  }
  commitWrite(call, key, grounds, (draft) => {
    for (const one of members) draft.remove(key, one)
  })
  return DONE
}
