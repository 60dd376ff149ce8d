// Every adapter passes a turn through here, and then only has to put its parts into one API's shape.
// A repair depends on nothing that comes later in the turn, so requests still extend each other. The one exception
// is a provider's own call that turns out to be abandoned.

import { fail } from '../../core/index.js'
import type { Part, Role, ThinkingPart, TurnMessage } from '../messages/message.js'
import { cameThroughSdk, sdkPartOf } from '../messages/native.js'
import type { Turn } from '../types.js'
import { withValidCalls } from './calls.js'
import { withoutLastThinking, withoutThinking } from './reasoning.js'
import { holdBackMemory, ownerOf, withoutServerParts } from './server-calls.js'
import { checkToolNames, type Target } from './targets.js'
import { wellFormed, wellFormedJson, withValidText } from './text.js'

/** What the formats read of a turn, whatever its schema. */
export type Request = Pick<Turn, 'space' | 'tools' | 'system' | 'messages'>

export function checkTurn(turn: Request): Request {
  return Array.isArray(turn?.system) && Array.isArray(turn.messages)
    ? turn
    : fail('invalid_argument', 'Expected a turn: pass what `await thread.prepare(…)` gave.')
}

const filler = (role: Role, text: string): TurnMessage => ({ role, content: [{ type: 'text', text }] })

/** Thinking that came through the AI SDK with no sign of its writer is left for the SDK's provider to judge. */
function takesThinking(part: ThinkingPart, { provider, isSdk }: Target): boolean {
  if (isSdk && cameThroughSdk(part) && !(part.provider && provider)) return true
  return provider === undefined || (part.provider ?? 'anthropic') === provider
}

/** Azure serves OpenAI's items. */
const isOwnedBy = (part: Part, { provider }: Target) => ownerOf(part) === (provider === 'azure' ? 'openai' : provider)

function takesOpaque(part: Part, target: Target): boolean {
  const { provider, isSdk } = target
  if (!isSdk) return !cameThroughSdk(part) && (provider === undefined || isOwnedBy(part, target))
  const type = sdkPartOf(part)?.type
  if (type === undefined) return false
  if (provider === undefined) return true
  if (ownerOf(part) !== undefined) return isOwnedBy(part, target)
  // Neither of these APIs has tools of its own that it could be sent.
  return !(/^(chat|bedrock)/.test(provider) && (type === 'tool-call' || type === 'tool-result'))
}

/** Leaves out what another provider wrote for itself, and what only another adapter can send. */
function withOwnParts(messages: readonly TurnMessage[], target: Target): TurnMessage[] {
  const goes = (part: Part) => part.type === 'opaque' && !takesOpaque(part, target)
  const isOwn = (part: Part) => part.type === 'opaque' && (target.provider === undefined || isOwnedBy(part, target))
  let hasParted = false
  const unbound = messages.map((message) => {
    // Only one adapter can send such a part. From there on they show the model different things, which its thinking is bound to.
    hasParted ||= message.content.some(isOwn)
    const isUnbound = (part: Part) =>
      part.type === 'thinking' &&
      (!takesThinking(part, target) || (hasParted && cameThroughSdk(part) !== !!target.isSdk))
    const isAllUnbound = message.content.every((part) => part.type !== 'thinking' || isUnbound(part))
    const content = isAllUnbound ? withoutThinking(message.content) : message.content.filter((part) => !isUnbound(part))
    return { ...message, content }
  })
  return withoutServerParts(unbound, goes)
}

/** Joining a message to the one before would change what was already sent, so a short one goes between them. */
function withFillers(messages: readonly TurnMessage[], target: Target): TurnMessage[] {
  return messages.flatMap((message, index) => {
    const before = messages[index - 1]?.role
    const hasCall = message.content.some(({ type }) => type === 'tool-call')
    if (target.wantsCallAfterUser && hasCall && before === 'assistant') return [filler('user', '(Go on.)'), message]
    const isAfterResult = message.role === 'user' && before === 'tool'
    return target.wantsReplyAfterResult && isAfterResult ? [filler('assistant', '(Noted.)'), message] : message
  })
}

/** The turn as the target will take it. */
export function repair(turn: Request, target: Target): Request {
  const { space, tools, system, messages: given } = checkTurn(turn)
  checkToolNames(tools, target)
  const needsOpening = target.wantsUserFirst && given[0]?.role === 'assistant'
  let messages = withOwnParts(needsOpening ? [filler('user', '(The conversation begins.)'), ...given] : given, target)
  if (target.holdsServerCalls) messages = holdBackMemory(messages)
  messages = withValidCalls(messages, target).flatMap((message) => {
    const parts = target.wantsItemAfterReasoning ? withoutLastThinking(message.content) : message.content
    return parts.length ? { ...message, content: parts.map((part) => withValidText(part, target)) } : []
  })
  return {
    space,
    tools: wellFormedJson(tools) as Request['tools'],
    system: system.map((block) => ({ ...block, text: wellFormed(block.text) })),
    messages: withFillers(messages, target),
  }
}
