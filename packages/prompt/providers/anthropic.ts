import { base64Of, mediaIn } from '../messages/media.js'
import { type AttachmentPart, jsonText, type Part, type ToolResultPart, type TurnMessage } from '../messages/message.js'
import { nativeOf } from '../messages/native.js'
import { type Request, repair } from '../repair/repair.js'
import { ANTHROPIC } from '../repair/targets.js'
import { mention } from '../repair/text.js'
import { isFetchable } from './shared.js'

type Cacheable = { cache_control?: { type: 'ephemeral'; ttl?: '5m' | '1h' } }
type ImageType = 'image/jpeg' | 'image/png' | 'image/gif' | 'image/webp'
type Source<MediaType> = { type: 'url'; url: string } | { type: 'base64'; media_type: MediaType; data: string }
type Text = { type: 'text'; text: string } & Cacheable

type Media =
  | ({ type: 'image'; source: Source<ImageType> } & Cacheable)
  | ({ type: 'document'; source: Source<'application/pdf'> } & Cacheable)

type Block =
  | Text
  | Media
  | { type: 'thinking'; thinking: string; signature: string }
  | { type: 'redacted_thinking'; data: string }
  | ({ type: 'tool_use'; id: string; name: string; input: unknown } & Cacheable)
  | ({ type: 'tool_result'; tool_use_id: string; content?: string | (Text | Media)[]; is_error?: boolean } & Cacheable)

export interface AnthropicRequest {
  system: Text[]
  messages: { role: 'user' | 'assistant'; content: Block[] }[]
  tools?: {
    name: string
    description: string
    input_schema: { type: 'object'; [keyword: string]: unknown }
    strict?: boolean
  }[]
}

const IMAGE_TYPES: readonly string[] = ['image/jpeg', 'image/png', 'image/gif', 'image/webp']

function attachmentBlock(part: AttachmentPart): Media | undefined {
  if (!isFetchable(part)) return undefined
  const data = base64Of(part)
  const source = <T>(type: T): Source<T> =>
    data ? { type: 'base64', media_type: type, data } : { type: 'url', url: part.url }
  if (part.mediaType === 'application/pdf') return { type: 'document', source: source('application/pdf' as const) }
  return IMAGE_TYPES.includes(part.mediaType)
    ? { type: 'image', source: source(part.mediaType as ImageType) }
    : undefined
}

const inWords = (part: AttachmentPart): Text => ({ type: 'text', text: mention(part) })

function resultContent({ output, isError }: ToolResultPart): string | (Text | Media)[] | undefined {
  const media = mediaIn(output)?.filter((one) => one.type !== 'text' || one.text.trim())
  if (media)
    return media.map((one) =>
      one.type === 'text' ? { type: 'text', text: one.text } : (attachmentBlock(one) ?? inWords(one)),
    )
  const text = jsonText(output)
  return text.trim() ? text : isError ? 'Error' : undefined
}

/** `toolsets` remembers the calls so far, as a result repeats the name of its call's toolset. */
function blockOf(part: Part, role: TurnMessage['role'], toolsets: Map<string, unknown>): Block | [] {
  const native = nativeOf(part, 'anthropic')
  switch (part.type) {
    case 'text':
      return { type: 'text', text: part.text, ...native }
    case 'thinking':
      if (part.redacted) return { type: 'redacted_thinking', data: part.redacted, ...native }
      return part.signature ? { type: 'thinking', thinking: part.text, signature: part.signature, ...native } : []
    case 'tool-call':
      toolsets.set(part.id, native?.toolset_name)
      return { type: 'tool_use', id: part.id, name: part.name, input: part.input, ...native }
    case 'tool-result': {
      const [content, toolset] = [resultContent(part), toolsets.get(part.id)]
      return {
        type: 'tool_result',
        tool_use_id: part.id,
        ...(content && { content }),
        ...(part.isError && { is_error: true }),
        ...(toolset !== undefined && { toolset_name: toolset }),
      }
    }
    case 'attachment':
      return (role === 'user' && attachmentBlock(part)) || inWords(part)
    default:
      return (native as Block | undefined) ?? []
  }
}

/** The body of a Messages request, with its breakpoints. Add `model` and `max_tokens`. */
export function toAnthropic(turn: Request, { ttl }: { ttl?: '5m' | '1h' | undefined } = {}): AnthropicRequest {
  const { system, tools, messages: given } = repair(turn, ANTHROPIC)
  const mark = (): Cacheable => ({ cache_control: { type: 'ephemeral', ...(ttl && { ttl }) } })
  const toolsets = new Map<string, unknown>()
  const messages: AnthropicRequest['messages'] = []
  let previous: TurnMessage | undefined
  for (const message of given) {
    const content = message.content.flatMap((part) => blockOf(part, message.role, toolsets))
    if (!content.length) continue
    const last = message.breakpoint && content.filter(({ type }) => !type.endsWith('thinking')).pop()
    if (last) Object.assign(last, mark())
    // All results of one reply go in one message, and memory after them. Nothing else is merged, so no sent message grows.
    const isMemory = message.content.every((part) => part.type === 'text' && part.memory)
    if (previous?.role === 'tool' && (message.role === 'tool' || isMemory))
      messages[messages.length - 1]?.content.push(...content)
    else messages.push({ role: message.role === 'assistant' ? 'assistant' : 'user', content })
    previous = message
  }
  return {
    system: system.map(({ text, breakpoint }) => ({ type: 'text', text, ...(breakpoint && mark()) })),
    messages,
    ...(tools.length > 0 && {
      tools: tools.map(({ name, description, inputSchema, strict }) => ({
        name,
        description,
        input_schema: inputSchema,
        ...(strict && { strict }),
      })),
    }),
  }
}
