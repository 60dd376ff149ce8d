// Some models number their calls from 0 in every reply, so an id alone does not name a call. Its place in the
// conversation does: a retry has the same place on any device, and a new call has another.

import { hashText, type Replica } from '../../core/index.js'
import { type Message, partsOf, questionIn, type ToolCallPart, type Turn, textOf } from '../../prompt/index.js'
import { argumentsOf, TOOL_CALL } from './call.js'

type Named = Pick<ToolCallPart, 'id' | 'name' | 'input'>

const callsIn = (messages: readonly Message[]) => messages.flatMap(partsOf).filter((part) => part.type === 'tool-call')

const isLike = (call: Named) => {
  const args = JSON.stringify(argumentsOf(call.input))
  return (other: Named) => other.name === call.name && JSON.stringify(argumentsOf(other.input)) === args
}

/** How the tokens of all calls in answer to one user message begin. One with no id is known by all that led up to it. */
export function tokenPrefixOf({ threadId, conversation }: Pick<Turn, 'threadId' | 'conversation'>): string {
  const index = questionIn(conversation)
  const id = conversation[index]?.id
  const said = conversation.slice(id === undefined ? 0 : index, index + 1).map(textOf)
  return `call:${hashText(JSON.stringify([threadId, id, said]))}:`
}

/** Whether anything was stored under the token, by a call with these arguments. */
function isUsed(replica: Replica, token: string, keys: readonly string[]): boolean {
  return (
    replica.ledger.records(TOOL_CALL, token).length > 0 ||
    keys.some((key) => replica.claims(key).some((claim) => claim.fields.once === token))
  )
}

/** The call's idempotency key. `keys` are those that it may write. */
export function tokenOf(replica: Replica, turn: Turn, call: Named, keys: readonly string[]): string {
  const { threadId, conversation } = turn
  const named = [threadId, call.id, call.name, argumentsOf(call.input)]
  const isSame = isLike(call)
  // The first release left the place out. What it stored is of this call, unless the thread has an earlier one like it.
  const placeless = `call:${hashText(JSON.stringify(named))}`
  if (isUsed(replica, placeless, keys) && !callsIn(conversation).some((one) => one.id === call.id && isSame(one)))
    return placeless
  // The answer's results, prose and other calls play no part, as those of a retry may differ.
  const earlier = callsIn(conversation.slice(questionIn(conversation) + 1)).filter(isSame)
  return tokenPrefixOf(turn) + hashText(JSON.stringify([named, earlier.length]))
}

/** For a provider that tells retries by it: the model's id, unless an earlier call of the thread had that one. */
export const distinctIdOf = ({ conversation }: Turn, id: string, token: string): string =>
  callsIn(conversation).some((call) => call.id === id) ? `${id}:${hashText(token)}` : id
