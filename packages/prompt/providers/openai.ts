import { hashText } from '../../core/index.js'
import { base64Of } from '../messages/media.js'
import type { AttachmentPart, Part, ToolCallPart, TurnMessage } from '../messages/message.js'
import { type Fields, fieldsOf, nativeOf } from '../messages/native.js'
import { type Request, repair } from '../repair/repair.js'
import { chat } from '../repair/targets.js'
import { mention } from '../repair/text.js'
import { inputText, isFetchable, outputText } from './shared.js'

export interface OpenAIOptions {
  /** Marks the breakpoints, for models that take `prompt_cache_breakpoint`. Other models and servers may refuse it. */
  breakpoints?: boolean | undefined
  /** `prompt_cache_key`. The default is the same for all threads of a space; false leaves it out. */
  cacheKey?: string | false | undefined
}

export interface ChatProvider {
  /**
   * Names a provider other than OpenAI that serves Chat Completions. What only it knows, such as `reasoning_content`,
   * goes back under the same name alone. `deepseek`, `google` and `mistral` also have rules of their own.
   */
  provider?: string | undefined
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

export const isImage = (part: AttachmentPart): boolean => part.mediaType.startsWith('image/') && isFetchable(part)

export function spokenText(parts: readonly Part[]): string {
  const texts = parts.flatMap((part) =>
    part.type === 'text' ? part.text : part.type === 'attachment' ? mention(part) : [],
  )
  return texts.join('\n\n')
}

function userPart(part: Part): UserPart | [] {
  if (part.type === 'attachment' && isImage(part)) return { type: 'image_url', image_url: { url: part.url } }
  if (part.type === 'attachment' && part.mediaType === 'application/pdf' && base64Of(part))
    return { type: 'file', file: { file_data: part.url, filename: part.name ?? 'attachment.pdf' } }
  const text = spokenText([part])
  return text ? { type: 'text', text } : []
}

function callOf(part: ToolCallPart, provider: string): Call {
  const { name, id, signature } = part
  const { custom, ...fields } = fieldsOf(nativeOf(part, provider)?.call)
  const call = custom
    ? { type: 'custom', custom: { name, input: inputText(part) } }
    : { type: 'function', function: { name, arguments: inputText(part) } }
  const signed = provider === 'chat:google' &&
    signature && { extra_content: { google: { thought_signature: signature } } }
  return { id, ...call, ...signed, ...fields } as Call
}

/** Each part may hold fields of the message, of its call, or the `chunk` that it was in a list of content. */
function assistantMessage(parts: readonly Part[], provider: string): ChatMessage[] {
  const own = (part: Part) => nativeOf(part, provider) ?? {}
  const calls = parts.filter((part) => part.type === 'tool-call').map((part) => callOf(part, provider))
  const chunks = parts.flatMap(
    (part) => own(part).chunk ?? (part.type === 'text' ? { type: 'text', text: part.text } : []),
  )
  const content = parts.some((part) => own(part).chunk) ? chunks : spokenText(parts) || null
  if (!content && !calls.length) return []
  const [first] = calls
  const message = { role: 'assistant', content, ...(first && { tool_calls: calls }) }
  // DeepSeek refuses a call with no reasoning beside it, and takes an empty one.
  if (first && provider === 'chat:deepseek') Object.assign(message, { reasoning_content: '' })
  const thinkingLast = [
    ...parts.filter(({ type }) => type !== 'thinking'),
    ...parts.filter(({ type }) => type === 'thinking'),
  ]
  for (const part of thinkingLast) {
    const { message: fields, textIn = provider === 'chat:deepseek' ? ['reasoning_content'] : [] } = own(part) as {
      message?: Fields
      textIn?: string[]
    }
    Object.assign(message, fields)
    if (part.type === 'thinking') for (const name of textIn) Object.assign(message, { [name]: part.text })
  }
  return [message as ChatMessage]
}

function chatMessages({ role, content, breakpoint }: TurnMessage, marks: boolean, provider: string): ChatMessage[] {
  if (role === 'assistant') return assistantMessage(content, provider)
  if (role === 'tool') {
    const results = content.filter((part) => part.type === 'tool-result')
    return results.map((part, index) => {
      const text = outputText(part)
      const isMarked = breakpoint && index === results.length - 1
      return {
        role,
        tool_call_id: part.id,
        content: marks ? markLast<Text>([{ type: 'text', text }], isMarked) : text,
      }
    })
  }
  const parts = content.flatMap(userPart)
  // Plain strings suit every compatible server, so parts are used only where they are needed.
  const needsParts = marks || parts.some(({ type }) => type !== 'text')
  return parts.length
    ? [{ role, content: needsParts ? markLast(parts, marks && breakpoint) : spokenText(content) }]
    : []
}

/** The body of a Chat Completions request. Add `model`. */
export function toOpenAI(turn: Request, options: OpenAIOptions & ChatProvider = {}): OpenAIRequest {
  const target = chat(options.provider)
  const { system, messages, tools } = repair(turn, target)
  const { breakpoints = false } = options
  const content = breakpoints
    ? system.flatMap(({ text, breakpoint }) => markLast<Text>([{ type: 'text', text }], breakpoint))
    : system.map(({ text }) => text).join('\n\n')
  return {
    messages: [
      { role: 'system', content },
      ...messages.flatMap((message) => chatMessages(message, breakpoints, target.provider as string)),
    ],
    ...(tools.length > 0 && {
      tools: tools.map(({ name, description, inputSchema, strict }) => ({
        type: 'function' as const,
        function: { name, description, parameters: inputSchema, ...(strict && { strict }) },
      })),
    }),
    ...cacheKeyOf(turn, options),
  }
}
