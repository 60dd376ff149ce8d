import { fail, randomText } from '../../core/index.js'
import { checkMessage } from '../messages/check-message.js'
import type { Message } from '../messages/message.js'
import { type Fields, fieldsOf, listOf, textOr, without } from '../messages/native.js'
import { chat } from '../repair/targets.js'
import type { ChatProvider } from './openai.js'
import { awaitedCall } from './openai-calls.js'
import { joinAnthropic, joinGemini, joinOpenAI } from './streams.js'

const opaque = (extra: unknown, provider: string) => ({ type: 'opaque', provider, extra })

/** What SDKs and servers add to a response, and no request may hold. */
const OUTPUT_ONLY = ['parsed', 'parsed_output', 'parsed_arguments', 'created_by', 'index']

function given(fields: Fields): Fields {
  const entries = Object.entries(without(fields, ...OUTPUT_ONLY))
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined && value !== null))
}

const isEmpty = (fields: Fields) => !Object.keys(fields).length

/** The fields that only this provider knows, which its format puts back. */
const nativeTo = (provider: string, fields: Fields) =>
  isEmpty(given(fields)) ? {} : { extra: { [provider]: given(fields) } }

function replyOf(found: unknown, field: string, content: readonly Fields[]): Message {
  if (!Array.isArray(found)) fail('invalid_argument', `Expected the provider's whole response, with its \`${field}\`.`)
  return checkMessage({ role: 'assistant', content } as unknown as Message, 'The reply')
}

function blockPart(block: Fields): Fields {
  const { type, text, thinking, signature, data, id, name, input } = block
  const rest = (...taken: string[]) => nativeTo('anthropic', without(block, 'type', ...taken))
  if (type === 'text') return { type, text, ...rest('text') }
  if (type === 'thinking') return { type, text: thinking, signature, ...rest('thinking', 'signature') }
  if (type === 'redacted_thinking') return { type: 'thinking', text: '', redacted: data, ...rest('data') }
  if (type === 'tool_use') return { type: 'tool-call', id, name, input, ...rest('id', 'name', 'input') }
  return opaque(block, 'anthropic')
}

/** A Messages response, or the events of its stream, as a message to append. */
export function fromAnthropic(response: { readonly content: readonly object[] } | readonly object[]): Message {
  const { content, stop_reason } = Array.isArray(response) ? joinAnthropic(response) : fieldsOf(response)
  const reply = replyOf(content, 'content', listOf(content).map(blockPart))
  return stop_reason === 'pause_turn' ? { ...reply, extra: { paused: true } } : reply
}

function callPart(item: Fields, output: readonly Fields[]): Fields | undefined {
  const { type, id, call_id, name } = item
  if (type === 'function_call') {
    const rest = nativeTo('openai', without(item, 'call_id', 'name', 'arguments'))
    return { type: 'tool-call', id: call_id, name, input: item.arguments, ...rest }
  }
  const kind = awaitedCall(item, output)
  if (!kind) return undefined
  const input = kind.inputIn ? item[kind.inputIn] : given(without(item, 'type', 'id', 'call_id', 'status'))
  const rest = nativeTo('openai', without(item, 'call_id', kind.inputIn))
  return { type: 'tool-call', id: call_id ?? id, name: type === 'custom_tool_call' ? name : kind.name, input, ...rest }
}

function outputPart(item: Fields, output: readonly Fields[]): Fields {
  if (item.type === 'reasoning') {
    const { id, encrypted_content, summary } = item
    const text = listOf(summary).map((part) => part.text)
    const isLoneText = text.length === 1 && text[0]
    const rest = without(item, 'type', 'id', 'encrypted_content', isLoneText || !text.length ? 'summary' : '')
    const signature = encrypted_content ?? undefined
    return { type: 'thinking', provider: 'openai', id, text: text.join('\n\n'), signature, ...nativeTo('openai', rest) }
  }
  const said = item.type === 'message' ? listOf(item.content).map(given) : []
  const text = said.map((one) => one.text ?? one.refusal).join('')
  // Blank text is never sent, and the reasoning before this item would be refused without it.
  if (text.trim()) {
    const content = said.length === 1 ? said.map((one) => without(one, 'text')) : said
    return { type: 'text', text, ...nativeTo('openai', { ...item, content }) }
  }
  const standsAlone = !output.some(({ type }) => type === 'reasoning') && { standsAlone: true }
  return callPart(item, output) ?? { ...opaque(without(item, ...OUTPUT_ONLY), 'openai'), ...standsAlone }
}

/** The fields in which providers of Chat Completions give reasoning as text, and the one that holds it signed. */
const REASONING_TEXTS = ['reasoning_content', 'reasoning', 'reasoning_text']
const REASONING_DATA = ['reasoning_details', 'reasoning_opaque', 'thinking_blocks']

function chatCallPart(call: Fields, provider: string): Fields {
  const { name, arguments: text, input } = fieldsOf(call.function ?? call.custom)
  const rest = given({ ...without(call, 'id', 'type', 'function'), custom: call.custom && true })
  const signature = textOr(fieldsOf(fieldsOf(call.extra_content).google).thought_signature)
  const id = call.id || `call_${randomText()}`
  const native = nativeTo(provider, { call: isEmpty(rest) ? undefined : rest })
  return { type: 'tool-call', id, name, input: text ?? input, ...(signature && { signature }), ...native }
}

function chunkPart(chunk: Fields, provider: string): Fields {
  if (chunk.type === 'text' && typeof chunk.text === 'string') return { type: 'text', text: chunk.text }
  if (chunk.type !== 'thinking') return opaque({ chunk }, provider)
  const text =
    textOr(chunk.thinking) ??
    listOf(chunk.thinking)
      .map((one) => one.text ?? '')
      .join('')
  return { type: 'thinking', provider, text, ...nativeTo(provider, { chunk }) }
}

function chatParts(message: Fields, provider: string): Fields[] {
  const { role: _, content, refusal, tool_calls, audio, ...rest } = given(message)
  const said = content || refusal || fieldsOf(audio).transcript
  const chunks = typeof said === 'string' ? [{ type: 'text', text: said }] : listOf(said)
  const calls = listOf(tool_calls).map((call) => chatCallPart(call, provider))
  const parts = [...chunks.map((chunk) => chunkPart(chunk, provider)), ...calls]

  const fields = Object.entries(rest).filter(([, value]) => !Array.isArray(value) || value.length)
  const text = REASONING_TEXTS.map((name) => textOr(rest[name])).find(Boolean) ?? ''
  const textIn = REASONING_TEXTS.filter((name) => rest[name] === text)
  const isReasoning = ([name]: [string, unknown]) => [...REASONING_TEXTS, ...REASONING_DATA].includes(name)
  const data = Object.fromEntries(fields.filter(isReasoning).filter(([name]) => !textIn.includes(name)))
  if (fields.some(isReasoning))
    parts.unshift({ type: 'thinking', provider, text, ...nativeTo(provider, { textIn, message: data }) })

  const others = Object.fromEntries(fields.filter((field) => !isReasoning(field)))
  // A rebase drops the reasoning, but a provider that gave this field beside a call demands it back.
  if (calls.length && 'reasoning_content' in rest) others.reasoning_content = ''
  return isEmpty(others) ? parts : [...parts, opaque({ message: others }, provider)]
}

/** The first choice of a Chat Completions response, or a Responses one, or the stream of either, as a message to append. */
export function fromOpenAI(
  response: { readonly choices: readonly object[] } | { readonly output: readonly object[] } | readonly object[],
  options: ChatProvider = {},
): Message {
  const { choices, output } = Array.isArray(response) ? joinOpenAI(response) : fieldsOf(response)
  const items = listOf(output)
  if (output)
    return replyOf(
      output,
      'output',
      items.map((item) => outputPart(item, items)),
    )
  const provider = chat(options.provider).provider as string
  return replyOf(choices, 'choices', chatParts(fieldsOf(listOf(choices)[0]?.message), provider))
}

function geminiPart(part: Fields): Fields {
  const { text, thought, functionCall, thoughtSignature: signature } = given(part)
  const { id = `call_${randomText()}`, name, args: input } = given(fieldsOf(functionCall))
  if (functionCall) return { type: 'tool-call', id, name, input, signature }
  // Blank text is never sent, but a stream ends with some that holds the signature.
  if (typeof text !== 'string' || (signature && !thought && !text.trim())) return opaque(part, 'gemini')
  return thought ? { type: 'thinking', provider: 'gemini', text, signature } : { type: 'text', text, signature }
}

/**
 * The first candidate of a `generateContent` response, or the chunks of its stream, as a message to append.
 * A call with no id is given one.
 */
export function fromGemini(
  response: { readonly candidates?: readonly object[] | undefined } | readonly object[],
): Message {
  const { candidates, promptFeedback } = Array.isArray(response) ? joinGemini(response) : fieldsOf(response)
  const { blockReason } = fieldsOf(promptFeedback)
  if (blockReason)
    fail('invalid_argument', `Gemini blocked the prompt (${blockReason}), so there is no reply to append.`)
  return replyOf(candidates, 'candidates', listOf(fieldsOf(listOf(candidates)[0]?.content).parts).map(geminiPart))
}
