// A provider's own tools, such as its web search. Their calls and results are opaque parts, which may span replies.

import { type Message, type Part, partsOf, type TurnMessage } from '../messages/message.js'
import { fieldsOf, nativeOf, sdkOptionsOf, sdkPartOf, textOr, withoutFields } from '../messages/native.js'

/** The id that a part brings in, the id that it answers, and the id of the call that it was made from. */
interface Links {
  readonly opens?: string | undefined
  readonly closes?: string | undefined
  readonly caller?: string | undefined
}

function linksOf(part: Part): Links {
  const [block, item, sdk] = [nativeOf(part, 'anthropic'), nativeOf(part, 'openai'), sdkPartOf(part)]
  const agents = nativeOf(part, 'agents')
  const from = fieldsOf((block ?? item ?? agents ?? fieldsOf(sdkOptionsOf(part).anthropic)).caller)
  const caller = textOr(from.tool_id ?? from.toolId ?? from.caller_id ?? from.callerId)
  if (part.type !== 'opaque') return { opens: part.type === 'tool-call' ? part.id : undefined, caller }
  if (block)
    return {
      opens: /tool_use$/.test(String(block.type)) ? textOr(block.id) : undefined,
      closes: textOr(block.tool_use_id),
      caller,
    }
  if (sdk?.type === 'tool-call') return { opens: textOr(sdk.toolCallId), caller }
  if (sdk?.type === 'tool-result') return { closes: textOr(sdk.toolCallId), caller }
  if (sdk?.type === 'tool-approval-request') return { opens: textOr(sdk.approvalId), caller: textOr(sdk.toolCallId) }
  if (sdk) return { closes: textOr(sdk.approvalId) }
  const { type, id, call_id, callId, approval_request_id } = item ?? agents ?? {}
  if (/_(output|result)$/.test(String(type))) return { closes: textOr(call_id ?? callId), caller }
  return { opens: textOr(call_id ?? callId ?? id), caller: caller ?? textOr(approval_request_id) }
}

/** Whose opaque part it is. The AI SDK does not say, but the ids and options that it keeps do. */
export function ownerOf(part: Part): string | undefined {
  const sdk = sdkPartOf(part)
  if (!sdk) return part.type === 'opaque' ? part.provider : undefined
  const { anthropic, openai, azure, google, vertex } = sdkOptionsOf(part)
  const id = String(sdk.toolCallId)
  if (anthropic || /^(srv|mcp)toolu_/.test(id)) return 'anthropic'
  if (openai || azure || /^(ws|fs|ci|ig|cu|mcp)_/.test(id) || /^mcp\./.test(String(sdk.toolName))) return 'openai'
  return google || vertex || sdk.toolName === 'code_execution' ? 'gemini' : undefined
}

/** A citation of a web search is refused without the search. */
function withoutSearchCitations(part: Part): Part {
  const { citations } = nativeOf(part, 'anthropic') ?? fieldsOf(sdkOptionsOf(part).anthropic)
  const cites = Array.isArray(citations) && citations.some((one) => fieldsOf(one).encrypted_index)
  return cites ? withoutFields(part, 'anthropic', 'citations') : part
}

const withoutCaller = (part: Part) =>
  ['anthropic', 'openai', 'agents'].reduce((rest, provider) => withoutFields(rest, provider, 'caller'), part)

/**
 * Takes out the opaque parts that `goes` picks, and then what hangs on a call that is no longer there: its result,
 * and the mark on a call that it made. With `isWhole`, a call that the messages do not hold counts as gone too.
 */
export function withoutServerParts<M extends Message>(
  messages: readonly M[],
  goes: (part: Part) => boolean,
  isWhole = false,
): M[] {
  const isKept = new Map<string, boolean>()
  const isGone = (id: string | undefined) => id !== undefined && !(isKept.get(id) ?? !isWhole)
  let [hasResults, hasLostResults] = [false, isWhole]
  const mend = (part: Part): Part | [] => {
    const { opens, closes, caller } = linksOf(part)
    const stays = part.type !== 'opaque' || !(goes(part) || isGone(closes) || isGone(caller))
    if (opens !== undefined) isKept.set(opens, stays)
    if (closes !== undefined && ownerOf(part) === 'anthropic') {
      hasResults ||= stays
      hasLostResults ||= !stays
    }
    if (!stays) return []
    if (part.type === 'text') return hasLostResults && !hasResults ? withoutSearchCitations(part) : part
    return isGone(caller) ? withoutCaller(part) : part
  }
  return messages.map((message) => ({ ...message, content: partsOf(message).flatMap(mend) }))
}

const isAnthropics = (part: Part) => part.type === 'opaque' && ownerOf(part) === 'anthropic'
const isMemory = ({ content }: TurnMessage) => content.every((part) => part.type === 'text' && part.memory)

/** Follows Anthropic's open calls through one message. `open` has the index of the message that made each. */
function follow(open: Map<string, number>, { content }: TurnMessage, index: number): void {
  for (const { opens, closes } of content.filter(isAnthropics).map(linksOf)) {
    if (opens !== undefined) open.set(opens, index)
    if (closes !== undefined) open.delete(closes)
  }
}

const goesOn = ({ content }: TurnMessage, open: Map<string, number>) =>
  content.some((part) => isAnthropics(part) || open.has(linksOf(part).caller as string))

/** An open call will never have its result once the user has spoken, or a reply has gone on without it. */
function withoutAbandonedCalls(messages: readonly TurnMessage[]): readonly TurnMessage[] {
  const open = new Map<string, number>()
  const abandoned = new Set<string | undefined>()
  /** The replies that were made with such a call in sight. Their thinking is bound to it. */
  const unbound = new Set<number>()
  messages.forEach((message, index) => {
    const { role } = message
    if (role === 'user' ? !isMemory(message) : role === 'assistant' && !goesOn(message, open)) {
      for (const [id, from] of open) {
        abandoned.add(id)
        for (let at = from; at <= index; at++) unbound.add(at)
      }
      open.clear()
    }
    follow(open, message, index)
  })
  if (!abandoned.size) return messages
  return withoutServerParts(messages, (part) => abandoned.has(linksOf(part).opens)).map((message, index) =>
    unbound.has(index) ? { ...message, content: message.content.filter(({ type }) => type !== 'thinking') } : message,
  )
}

/** While one of its own calls is open, Anthropic takes only tool results. So changes to memory wait until it has ended. */
export function holdBackMemory(given: readonly TurnMessage[]): TurnMessage[] {
  const messages = withoutAbandonedCalls(given)
  const open = new Map<string, number>()
  const sent: TurnMessage[] = []
  const held: TurnMessage[] = []
  messages.forEach((message, index) => {
    follow(open, message, index)
    if (message.role === 'user' && open.size) {
      const { breakpoint, ...unmarked } = message
      held.push(unmarked)
      if (breakpoint) sent.push({ ...(sent.pop() as TurnMessage), breakpoint })
      return
    }
    if (message.role === 'user') sent.push(...held.splice(0))
    sent.push(message)
    if (message.role === 'tool' && !open.size && messages[index + 1]?.role !== 'tool') sent.push(...held.splice(0))
  })
  return sent
}
