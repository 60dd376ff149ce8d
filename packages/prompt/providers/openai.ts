import { hashText } from '../../core/index.js'
import type { AttachmentPart, Part, TurnMessage } from '../messages/message.js'
import {
  base64Of,
  checkTurn,
  inputText,
  isFetchable,
  mention,
  outputText,
  plainName,
  type Request,
  wellFormed,
} from './shared.js'

export interface OpenAIOptions {
  /** Marks the breakpoints, for models that take `prompt_cache_breakpoint`. Other models and servers may refuse it. */
  breakpoints?: boolean | undefined
  /** `prompt_cache_key`. The default is the same for all threads of a space; false leaves it out. */
  cacheKey?: string | false | undefined
}

export type Marked = { prompt_cache_breakpoint?: { mode: 'explicit' } }
type Text = { type: 'text'; text: string } & Marked
type UserPart =
  | Text
  | ({ type: 'image_url'; image_url: { url: string } } & Marked)
  | ({ type: 'file'; file: { file_data: string; filename: string } } & Marked)
type Call = { id: string; type: 'function'; function: { name: string; arguments: string } }

type ChatMessage =
  | { role: 'system'; content: string | Text[] }
  | { role: 'user'; content: string | UserPart[] }
  | { role: 'assistant'; content: string | null; tool_calls?: Call[] }
  | { role: 'tool'; tool_call_id: string; content: string | Text[] }

export interface OpenAIRequest {
  messages: ChatMessage[]
  tools?: {
    type: 'function'
    function: { name: string; description: string; parameters: Record<string, unknown>; strict?: boolean }
  }[]
  prompt_cache_key?: string
}

export function markLast<T extends object>(parts: T[], isMarked: boolean | undefined): T[] {
  const last = parts[parts.length - 1]
  if (last && isMarked) Object.assign(last, { prompt_cache_breakpoint: { mode: 'explicit' } })
  return parts
}

export function cacheKeyOf(turn: Request, { cacheKey }: OpenAIOptions): { prompt_cache_key?: string } {
  // A hash, as a space's name is often a user's id.
  return cacheKey === false ? {} : { prompt_cache_key: cacheKey ?? hashText(`prompt cache of ${turn.space}`) }
}

const LONGEST_CALL_ID = 40

/** Other providers' ids can be longer than OpenAI's limit. */
export const callId = ({ id }: { id: string }): string => (id.length > LONGEST_CALL_ID ? `call_${hashText(id)}` : id)

export const isImage = (part: AttachmentPart): boolean => part.mediaType.startsWith('image/') && isFetchable(part)

export function spokenText(parts: readonly Part[]): string {
  const texts = parts.flatMap((part) =>
    part.type === 'text' ? part.text : part.type === 'attachment' ? mention(part) : [],
  )
  return wellFormed(texts.join('\n\n'))
}

function userPart(part: Part): UserPart | [] {
  if (part.type === 'attachment' && isImage(part)) return { type: 'image_url', image_url: { url: part.url } }
  if (part.type === 'attachment' && part.mediaType === 'application/pdf' && base64Of(part))
    return { type: 'file', file: { file_data: part.url, filename: part.name ?? 'attachment.pdf' } }
  const text = spokenText([part])
  return text ? { type: 'text', text } : []
}

function chatMessages({ role, content, breakpoint }: TurnMessage, marks: boolean): ChatMessage[] {
  if (role === 'tool') {
    const results = content.filter((part) => part.type === 'tool-result')
    return results.map((part, index) => {
      const text = outputText(part)
      const isMarked = breakpoint && index === results.length - 1
      return {
        role,
        tool_call_id: callId(part),
        content: marks ? markLast<Text>([{ type: 'text', text }], isMarked) : text,
      }
    })
  }
  const text = spokenText(content)
  if (role === 'user') {
    const parts = content.flatMap(userPart)
    // Plain strings suit every compatible server, so parts are used only where they are needed.
    const needsParts = marks || parts.some(({ type }) => type !== 'text')
    return parts.length ? [{ role, content: needsParts ? markLast(parts, marks && breakpoint) : text }] : []
  }
  const calls = content
    .filter((part) => part.type === 'tool-call')
    .map(
      (part): Call => ({
        id: callId(part),
        type: 'function',
        function: { name: plainName(part), arguments: inputText(part) },
      }),
    )
  return text || calls.length ? [{ role, content: text || null, ...(calls.length > 0 && { tool_calls: calls }) }] : []
}

/** The body of a Chat Completions request. Add `model`. */
export function toOpenAI(turn: Request, options: OpenAIOptions = {}): OpenAIRequest {
  const { system, messages, tools } = checkTurn(turn)
  const { breakpoints = false } = options
  const content = breakpoints
    ? system.flatMap(({ text, breakpoint }) => markLast<Text>([{ type: 'text', text: wellFormed(text) }], breakpoint))
    : wellFormed(system.map(({ text }) => text).join('\n\n'))
  return {
    messages: [{ role: 'system', content }, ...messages.flatMap((message) => chatMessages(message, breakpoints))],
    ...(tools.length > 0 && {
      tools: tools.map(({ name, description, inputSchema, strict }) => ({
        type: 'function' as const,
        function: { name, description, parameters: inputSchema, ...(strict && { strict }) },
      })),
    }),
    ...cacheKeyOf(turn, options),
  }
}
