import { noResult } from '../conversation/tool-pairs.js'
import { base64Of, mediaIn } from '../messages/media.js'
import type { Part, TextPart, ThinkingPart, ToolResultPart, TurnMessage } from '../messages/message.js'
import { type Fields, fieldsOf, listOf, nativeOf, sdkOptionsOf, textOr } from '../messages/native.js'
import { type Request, repair } from '../repair/repair.js'
import { RESPONSES } from '../repair/targets.js'
import { cacheKeyOf, isImage, type Marked, markLast, type OpenAIOptions, spokenText } from './openai.js'
import { awaitedCall, CALL_ITEMS } from './openai-calls.js'
import { inputText, isFetchable, outputText } from './shared.js'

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
  | { type: 'function_call_output'; call_id: string; output: string | Content[] }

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

/**
 * The fields of the part's own item. An item with its `type` was stored whole. Of the others only the id is known, which
 * goes beside the reasoning alone: each is refused without the other.
 */
function itemOf(part: Part, hasReasoning: boolean): Fields {
  const native = nativeOf(part, 'openai')
  if (native?.type) return native
  const sdk = hasReasoning ? fieldsOf(sdkOptionsOf(part).openai) : {}
  const { id = sdk.itemId, phase = sdk.phase, namespace = sdk.namespace } = native ?? {}
  return { ...(hasReasoning && !!id && { id }), ...(!!phase && { phase }), ...(!!namespace && { namespace }) }
}

function messageItem({ text }: TextPart, item: Fields): Fields {
  const { id, phase, content = [{ type: 'output_text', annotations: [] }] } = item
  const said = { role: 'assistant', ...(!!phase && { phase }) }
  if (!id) return { ...said, content: text }
  // A lone text is stored once, in the part.
  const whole = listOf(content).map(({ type, ...rest }) =>
    type === 'output_text' ? { type, text, ...rest } : { type, ...rest },
  )
  return { type: 'message', id, ...said, status: 'completed', ...item, content: whole }
}

/** The AI SDK makes a part of each paragraph of one item's summary. */
function reasoningItem(parts: readonly ThinkingPart[], item: Fields): Fields {
  const summary = parts.flatMap(({ text }) => (text ? { type: 'summary_text', text } : []))
  const signature = parts.flatMap((part) => part.signature || []).pop()
  return { type: 'reasoning', id: parts[0]?.id, summary, ...(signature && { encrypted_content: signature }), ...item }
}

/** `calls` remembers the calls so far, as each kind has its own kind of output. */
function assistantItems(parts: readonly Part[], calls: Map<string, Fields>): Fields[] {
  const reasoning = parts.filter(isReasoning)
  return parts.flatMap<Fields>((part) => {
    if (part.type === 'opaque') return reasoning.length || part.standsAlone ? (nativeOf(part, 'openai') ?? []) : []
    if (part.type === 'thinking') {
      const same = reasoning.filter(({ id }) => id === part.id)
      return same[0] === part ? reasoningItem(same, nativeOf(part, 'openai') ?? {}) : []
    }
    const item = itemOf(part, reasoning.length > 0)
    if (part.type === 'text') return messageItem(part, item)
    if (part.type !== 'tool-call') return { role: 'assistant', content: spokenText([part]) }
    const call = CALL_ITEMS.get(item.type)?.call(part, item) ?? {
      type: 'function_call',
      ...item,
      call_id: part.id,
      name: part.name,
      arguments: inputText(part),
    }
    calls.set(part.id, call)
    return call
  })
}

function outputItem(part: ToolResultPart, call: Fields, marks: boolean, isMarked: boolean | undefined): Fields {
  const media = mediaIn(part.output)?.flatMap(userContent)
  const output = media || marks ? markLast(media ?? [textItem(outputText(part))], marks && isMarked) : outputText(part)
  const own = CALL_ITEMS.get(call.type)?.output(part, call, output)
  const caller = textOr(fieldsOf(call.caller).type) && { caller: call.caller }
  return { ...(own ?? { type: 'function_call_output', call_id: part.id, output }), ...caller }
}

function itemsOf({ role, content, breakpoint }: TurnMessage, marks: boolean, calls: Map<string, Fields>): Fields[] {
  if (role === 'assistant') {
    const items = assistantItems(content, calls)
    // The first release stored some calls as opaque parts, which nothing could answer.
    const stranded = items.filter(
      (item) => item.call_id && awaitedCall(item, items) && ![...calls.values()].includes(item),
    )
    return [...items, ...stranded.map((call) => outputItem(noResult(String(call.call_id)), call, false, false))]
  }
  if (role === 'user') {
    const parts = markLast(content.flatMap(userContent), marks && breakpoint)
    return parts.length ? [{ role, content: parts }] : []
  }
  const results = content.filter((part) => part.type === 'tool-result')
  return results.map((part, index) =>
    outputItem(part, calls.get(part.id) ?? {}, marks, breakpoint && index === results.length - 1),
  )
}

/** The body of a Responses request. Add `model`. */
export function toOpenAIResponses(turn: Request, options: OpenAIOptions = {}): OpenAIResponsesRequest {
  const { system, messages, tools } = repair(turn, RESPONSES)
  const { breakpoints = false } = options
  const content = system.flatMap(({ text, breakpoint }) => markLast([textItem(text)], breakpoints && breakpoint))
  const calls = new Map<string, Fields>()
  const items = messages.flatMap((message) => itemsOf(message, breakpoints, calls)) as Item[]
  return {
    input: [{ role: 'system', content }, ...items],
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
