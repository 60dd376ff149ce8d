import type { UIMessage } from 'ai'
import { parseJson } from '../../core/index.js'
import {
  jsonText,
  type Live,
  type LivePart,
  type Part,
  partsOf,
  type ThreadMessage,
  type ToolCallPart,
  type ToolResultPart,
} from '../../prompt/index.js'

export interface ChatMetadata {
  /** The id in the thread of its first message, which `erase` and `thread.siblings` take. Unset until one is stored. */
  readonly messageId?: string | undefined
  readonly saidAt?: number | undefined
  readonly stopped?: true | undefined
}

/** A reply is one message, with all its steps. It keeps its id from its first token on. */
export type ChatMessage = UIMessage<ChatMetadata>
type ChatPart = ChatMessage['parts'][number]

/** Gives a part with its content, once a file that is stored apart has been read. */
export type Loaded = (part: Part) => Part

const inputOf = ({ input }: Pick<ToolCallPart, 'input'>) => (typeof input === 'string' ? parseJson(input) : input)

function toolPart(call: ToolCallPart, result: ToolResultPart | undefined, live: Live | undefined): ChatPart {
  const common = { type: `tool-${call.name}`, toolCallId: call.id, input: inputOf(call) } as const
  const approval = { id: call.id }
  if (result?.denied) return { ...common, state: 'output-denied', approval: { ...approval, approved: false } }
  if (result?.isError) return { ...common, state: 'output-error', errorText: jsonText(result.output) }
  if (result) return { ...common, state: 'output-available', output: result.output }
  if (!live) return { ...common, state: 'output-error', errorText: 'The call was interrupted.' }
  const progress = live.parts.find((part) => part.type === 'tool-result' && part.id === call.id)
  if (progress && 'output' in progress)
    return { ...common, state: 'output-available', output: progress.output, preliminary: true }
  const { needs, approved } = live.calls.find(({ id }) => id === call.id) ?? {}
  if (needs !== 'approval') return { ...common, state: 'input-available' }
  return approved === undefined
    ? { ...common, state: 'approval-requested', approval }
    : { ...common, state: 'approval-responded', approval: { ...approval, approved } }
}

function plainPart(part: Part): ChatPart[] {
  if (part.type === 'text') return [{ type: 'text', text: part.text, state: 'done' }]
  if (part.type === 'thinking') return part.text ? [{ type: 'reasoning', text: part.text, state: 'done' }] : []
  if (part.type !== 'attachment') return []
  // A browser would try to fetch the stand-in for a file that has yet to be read.
  return part.file ? [] : [{ type: 'file', url: part.url, mediaType: part.mediaType, filename: part.name }]
}

function streamedPart(part: LivePart, isLast: boolean): ChatPart[] {
  if ('text' in part)
    return [
      { type: part.type === 'text' ? 'text' : 'reasoning', text: part.text, state: isLast ? 'streaming' : 'done' },
    ]
  if (part.type === 'tool-result') return []
  return [{ type: `tool-${part.name}`, toolCallId: part.id, state: 'input-streaming', input: inputOf(part) }]
}

/** A user's message, or the steps of one reply. */
export interface Group {
  readonly id: string
  readonly messages: readonly ThreadMessage[]
}

const replyIdOf = (question: string) => `${question}:reply`

/** The reply that is being streamed has a group, also before any step of it is stored. */
export function groupsOf(
  messages: readonly ThreadMessage[],
  live: Live | undefined,
): { groups: Group[]; current: Group | undefined } {
  const groups: { id: string; messages: ThreadMessage[] }[] = []
  for (const message of messages) {
    const last = groups[groups.length - 1]
    if (message.role === 'user') groups.push({ id: message.id, messages: [message] })
    else if (last && last.messages[0]?.role !== 'user') last.messages.push(message)
    else groups.push({ id: last ? replyIdOf(last.id) : message.id, messages: [message] })
  }
  const at = live ? groups.findIndex(({ id }) => id === live.question) : -1
  // A tool loop may have taken in a later question, and a regenerated reply follows the last one that is shown.
  const answered = groups
    .slice(at + 1)
    .filter((group) => group.messages[0]?.role !== 'user')
    .pop()
  if (!live || (at >= 0 && answered)) return { groups, current: live && answered }
  const place = at < 0 ? groups.length : at + 1
  const current = { id: replyIdOf(groups[place - 1]?.id ?? live.question), messages: [] }
  if (live.parts.length) groups.splice(place, 0, current)
  return { groups, current }
}

/** The AI SDK refuses a message with no parts, such as one whose only file has yet to be read. */
const orBlank = (parts: ChatPart[]): ChatPart[] => (parts.length ? parts : [{ type: 'text', text: '' }])

export function toChatMessage({ id, messages }: Group, live: Live | undefined, loaded: Loaded): ChatMessage {
  const [first] = messages
  const metadata = { messageId: first?.id, saidAt: first?.saidAt, stopped: messages[messages.length - 1]?.stopped }
  if (first?.role === 'user')
    return { id, role: 'user', metadata, parts: orBlank(partsOf(first).map(loaded).flatMap(plainPart)) }
  const parts = messages.flatMap((message, index): ChatPart[] => {
    if (message.role !== 'assistant') return []
    const results = messages
      .slice(index + 1)
      .flatMap(partsOf)
      .filter((part) => part.type === 'tool-result')
    const own = partsOf(message).flatMap((part) => {
      if (part.type !== 'tool-call') return plainPart(loaded(part))
      const result = results.find((one) => one.id === part.id)
      return toolPart(part, result && (loaded(result) as ToolResultPart), live)
    })
    return [{ type: 'step-start' }, ...own]
  })
  const streamed = live?.parts.flatMap((part, index, all) => streamedPart(part, index === all.length - 1)) ?? []
  return {
    id,
    role: 'assistant',
    metadata,
    parts: streamed.length ? [...parts, { type: 'step-start' }, ...streamed] : orBlank(parts),
  }
}
