import { type AttachmentPart, jsonText, type Part, type TurnMessage } from '../messages/message.js'
import {
  base64Of,
  checkTurn,
  inputObject,
  isFetchable,
  mention,
  nativeOf,
  plainName,
  type Request,
  userFirst,
  wellFormed,
} from './shared.js'

type Cacheable = { cache_control?: { type: 'ephemeral'; ttl?: '5m' | '1h' } }
type ImageType = 'image/jpeg' | 'image/png' | 'image/gif' | 'image/webp'
type Source<MediaType> = { type: 'url'; url: string } | { type: 'base64'; media_type: MediaType; data: string }
type Text = { type: 'text'; text: string } & Cacheable

type Block =
  | Text
  | { type: 'thinking'; thinking: string; signature: string }
  | { type: 'redacted_thinking'; data: string }
  | ({ type: 'image'; source: Source<ImageType> } & Cacheable)
  | ({ type: 'document'; source: Source<'application/pdf'> } & Cacheable)
  | ({ type: 'tool_use'; id: string; name: string; input: unknown } & Cacheable)
  | ({ type: 'tool_result'; tool_use_id: string; content?: string; is_error?: boolean } & Cacheable)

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

function attachmentBlock(part: AttachmentPart): Block | undefined {
  const data = base64Of(part)
  const source = <T>(type: T): Source<T> =>
    data ? { type: 'base64', media_type: type, data } : { type: 'url', url: part.url }
  if (part.mediaType === 'application/pdf') return { type: 'document', source: source('application/pdf' as const) }
  return IMAGE_TYPES.includes(part.mediaType)
    ? { type: 'image', source: source(part.mediaType as ImageType) }
    : undefined
}

/** Ids must be plain, and unique in the request. Those of other providers need be neither. */
class CallIds {
  private readonly used = new Set<string>()
  private readonly latest = new Map<string, string>()

  ofCall(id: string): string {
    const plain = id.replace(/[^a-zA-Z0-9_-]/g, '_')
    const unique = this.used.has(plain) ? `${plain}_${this.used.size}` : plain
    this.used.add(unique)
    this.latest.set(id, unique)
    return unique
  }

  ofResult(id: string): string {
    return this.latest.get(id) ?? id
  }
}

function blockOf(part: Part, role: TurnMessage['role'], ids: CallIds): Block | [] {
  const native = nativeOf(part, 'anthropic')
  switch (part.type) {
    case 'text':
      return { type: 'text', text: wellFormed(part.text), ...native }
    case 'thinking':
      if ((part.provider ?? 'anthropic') !== 'anthropic') return []
      if (part.redacted) return { type: 'redacted_thinking', data: part.redacted }
      return part.signature ? { type: 'thinking', thinking: part.text, signature: part.signature } : []
    case 'tool-call':
      return { type: 'tool_use', id: ids.ofCall(part.id), name: plainName(part), input: inputObject(part), ...native }
    case 'tool-result': {
      const content = wellFormed(jsonText(part.output))
      const said = content.trim() ? { content } : part.isError && { content: 'Error' }
      return {
        type: 'tool_result',
        tool_use_id: ids.ofResult(part.id),
        ...said,
        ...(part.isError && { is_error: true }),
      }
    }
    case 'attachment':
      return (role === 'user' && isFetchable(part) && attachmentBlock(part)) || { type: 'text', text: mention(part) }
    default:
      // Thinking is bound to all before it, the blocks of server tools included.
      return (native as Block | undefined) ?? []
  }
}

/** The body of a Messages request, with its breakpoints. Add `model` and `max_tokens`. */
export function toAnthropic(turn: Request, { ttl }: { ttl?: '5m' | '1h' | undefined } = {}): AnthropicRequest {
  const { system, tools } = checkTurn(turn)
  const mark = (): Cacheable => ({ cache_control: { type: 'ephemeral', ...(ttl && { ttl }) } })
  const ids = new CallIds()
  const messages: AnthropicRequest['messages'] = []
  let previous: TurnMessage | undefined
  for (const message of userFirst(turn.messages)) {
    const content = message.content.flatMap((part) => blockOf(part, message.role, ids))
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
    system: system.map(({ text, breakpoint }) => ({ type: 'text', text: wellFormed(text), ...(breakpoint && mark()) })),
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
