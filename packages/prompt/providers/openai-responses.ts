import type { Part, TurnMessage } from '../message.js'
import { cacheKeyOf, isImage, type Marked, markLast, type OpenAIOptions, spokenText } from './openai.js'
import { base64Of, checkTurn, inputText, isFetchable, outputText, type Request, wellFormed } from './shared.js'

type Text = { type: 'input_text'; text: string } & Marked
type Content =
  | Text
  | ({ type: 'input_image'; image_url: string; detail: 'auto' } & Marked)
  | ({ type: 'input_file'; file_url?: string; file_data?: string; filename?: string } & Marked)

type Item =
  | { role: 'system' | 'user'; content: Content[] }
  | { role: 'assistant'; content: string }
  | { type: 'reasoning'; id: string; summary: { type: 'summary_text'; text: string }[]; encrypted_content?: string }
  | { type: 'function_call'; call_id: string; name: string; arguments: string }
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

function assistantItem(part: Part): Item | [] {
  if (part.type === 'tool-call')
    return { type: 'function_call', call_id: part.id, name: part.name, arguments: inputText(part) }
  if (part.type === 'thinking' && part.provider === 'openai' && part.id) {
    const summary = part.text ? [{ type: 'summary_text' as const, text: part.text }] : []
    return { type: 'reasoning', id: part.id, summary, ...(part.signature && { encrypted_content: part.signature }) }
  }
  const content = spokenText([part])
  return content ? { role: 'assistant', content } : []
}

function itemsOf({ role, content, breakpoint }: TurnMessage, marks: boolean): Item[] {
  if (role === 'assistant') return content.flatMap(assistantItem)
  if (role === 'user') {
    const parts = markLast(content.flatMap(userContent), marks && breakpoint)
    return parts.length ? [{ role, content: parts }] : []
  }
  const results = content.filter((part) => part.type === 'tool-result')
  return results.map((part, index) => {
    const text = outputText(part)
    const output = marks ? markLast([textItem(text)], breakpoint && index === results.length - 1) : text
    return { type: 'function_call_output', call_id: part.id, output }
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
