import type { Part, ThinkingPart, TurnMessage } from '../messages/message.js'
import { cacheKeyOf, callId, isImage, type Marked, markLast, type OpenAIOptions, spokenText } from './openai.js'
import {
  base64Of,
  checkTurn,
  inputText,
  isFetchable,
  nativeOf,
  outputText,
  plainName,
  type Request,
  wellFormed,
} from './shared.js'

type Text = { type: 'input_text'; text: string } & Marked
type Content =
  | Text
  | ({ type: 'input_image'; image_url: string; detail: 'auto' } & Marked)
  | ({ type: 'input_file'; file_url?: string; file_data?: string; filename?: string } & Marked)

type Phase = { phase?: 'commentary' | 'final_answer' }
type Said = { type: 'output_text'; text: string; annotations: [] }

type Item =
  | { role: 'system' | 'user'; content: Content[] }
  | ({ role: 'assistant'; content: string } & Phase)
  | ({ type: 'message'; id: string; role: 'assistant'; status: 'completed'; content: Said[] } & Phase)
  | { type: 'reasoning'; id: string; summary: { type: 'summary_text'; text: string }[]; encrypted_content?: string }
  | { type: 'function_call'; id?: string; call_id: string; name: string; arguments: string }
  | { type: 'function_call_output'; call_id: string; output: string | Text[] }

export interface OpenAIResponsesRequest {
  input: Item[]
  tools?: {
    type: 'function'
    name: string
    description: string
    parameters: Record<string, unknown>
    strict: boolean
  }[]
  prompt_cache_key?: string
}

const textItem = (text: string): Text => ({ type: 'input_text', text })

function userContent(part: Part): Content | [] {
  if (part.type === 'attachment' && isImage(part)) return { type: 'input_image', image_url: part.url, detail: 'auto' }
  if (part.type === 'attachment' && part.mediaType === 'application/pdf' && isFetchable(part)) {
    const file = base64Of(part)
      ? { file_data: part.url, filename: part.name ?? 'attachment.pdf' }
      : { file_url: part.url }
    return { type: 'input_file', ...file }
  }
  const text = spokenText([part])
  return text ? textItem(text) : []
}

const isReasoning = (part: Part): part is ThinkingPart & { id: string } =>
  part.type === 'thinking' && part.provider === 'openai' && !!part.id

/** A reasoning item is refused without the id of the item that followed it, and that id without the reasoning. */
function assistantItem(part: Part, hasReasoning: boolean): Item | [] {
  const native = nativeOf(part, 'openai')
  if (part.type === 'opaque') return (hasReasoning && (native as Item | undefined)) || []
  const { id, phase } = (native ?? {}) as { id?: string } & Phase
  const named = hasReasoning && id ? { id } : undefined
  if (part.type === 'tool-call')
    return { type: 'function_call', ...named, call_id: callId(part), name: plainName(part), arguments: inputText(part) }
  if (isReasoning(part)) {
    const summary = part.text ? [{ type: 'summary_text' as const, text: part.text }] : []
    return { type: 'reasoning', id: part.id, summary, ...(part.signature && { encrypted_content: part.signature }) }
  }
  const text = spokenText([part])
  if (!text) return []
  const said = { role: 'assistant', ...(phase && { phase }) } as const
  if (!named) return { ...said, content: text }
  const content: Said[] = [{ type: 'output_text', text, annotations: [] }]
  return { type: 'message', ...named, ...said, status: 'completed', content }
}

/** A reply that was cut short can end with reasoning, which nothing follows. */
function assistantItems(content: readonly Part[]): Item[] {
  const parts = [...content]
  while (parts[parts.length - 1]?.type === 'thinking') parts.pop()
  const hasReasoning = parts.some(isReasoning)
  return parts.flatMap((part) => assistantItem(part, hasReasoning))
}

function itemsOf({ role, content, breakpoint }: TurnMessage, marks: boolean): Item[] {
  if (role === 'assistant') return assistantItems(content)
  if (role === 'user') {
    const parts = markLast(content.flatMap(userContent), marks && breakpoint)
    return parts.length ? [{ role, content: parts }] : []
  }
  const results = content.filter((part) => part.type === 'tool-result')
  return results.map((part, index) => {
    const text = outputText(part)
    const output = marks ? markLast([textItem(text)], breakpoint && index === results.length - 1) : text
    return { type: 'function_call_output', call_id: callId(part), output }
  })
}

/** The body of a Responses request. Add `model`. */
export function toOpenAIResponses(turn: Request, options: OpenAIOptions = {}): OpenAIResponsesRequest {
  const { system, messages, tools } = checkTurn(turn)
  const { breakpoints = false } = options
  const content = system.flatMap(({ text, breakpoint }) =>
    markLast([textItem(wellFormed(text))], breakpoints && breakpoint),
  )
  return {
    input: [{ role: 'system', content }, ...messages.flatMap((message) => itemsOf(message, breakpoints))],
    ...(tools.length > 0 && {
      tools: tools.map(({ name, description, inputSchema, strict = false }) => ({
        type: 'function' as const,
        name,
        description,
        parameters: inputSchema,
        strict,
      })),
    }),
    ...cacheKeyOf(turn, options),
  }
}
