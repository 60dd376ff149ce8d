import { fail, isObject, randomText } from '../../core/index.js'
import { checkMessage } from '../messages/check-message.js'
import type { Message, OpaquePart } from '../messages/message.js'

type Fields = Record<string, unknown>

const fieldsOf = (value: unknown): Fields => (isObject(value) ? value : {})
const listOf = (value: unknown): Fields[] => (Array.isArray(value) ? value.map(fieldsOf) : [])

const opaque = (extra: unknown, provider?: OpaquePart['provider']) => ({ type: 'opaque', provider, extra })

/** The fields that only this provider knows, which its format puts back. */
function nativeTo(provider: OpaquePart['provider'] & string, fields: Fields) {
  const given = Object.entries(fields).filter(([, value]) => value !== undefined && value !== null)
  return given.length ? { extra: { [provider]: Object.fromEntries(given) } } : {}
}

function replyOf(found: unknown, field: string, content: readonly Fields[]): Message {
  if (!Array.isArray(found)) fail('invalid_argument', `Expected the provider's whole response, with its \`${field}\`.`)
  return checkMessage({ role: 'assistant', content } as unknown as Message, 'The reply')
}

/** A Messages response, as a message to append. */
export function fromAnthropic(response: { readonly content: readonly object[] }): Message {
  const parts = listOf(response?.content).map((block) => {
    const { type, text, thinking, signature, data, id, name, input, citations, caller } = block
    if (type === 'text') return { type, text, ...nativeTo('anthropic', { citations }) }
    if (type === 'thinking') return { type, text: thinking, signature }
    if (type === 'redacted_thinking') return { type: 'thinking', text: '', redacted: data }
    if (type !== 'tool_use') return opaque(block, 'anthropic')
    return { type: 'tool-call', id, name, input, ...nativeTo('anthropic', { caller }) }
  })
  return replyOf(response?.content, 'content', parts)
}

function outputPart(item: Fields): Fields {
  const { type, id, call_id, name, phase } = item
  const native = nativeTo('openai', { id, phase })
  if (type === 'message') {
    const texts = listOf(item.content).map(({ text, refusal }) => text ?? refusal)
    return { type: 'text', text: texts.join(''), ...native }
  }
  if (type === 'function_call') return { type: 'tool-call', id: call_id, name, input: item.arguments, ...native }
  if (type !== 'reasoning') return opaque(item, 'openai')
  const text = listOf(item.summary)
    .map((part) => part.text)
    .join('\n\n')
  return { type: 'thinking', provider: 'openai', id, text, signature: item.encrypted_content ?? undefined }
}

/** The first choice of a Chat Completions response, or a Responses one, as a message to append. */
export function fromOpenAI(
  response: { readonly choices: readonly object[] } | { readonly output: readonly object[] },
): Message {
  const { choices, output } = fieldsOf(response)
  if (output) return replyOf(output, 'output', listOf(output).map(outputPart))
  const { content, refusal, tool_calls } = fieldsOf(listOf(choices)[0]?.message)
  const calls = listOf(tool_calls).map((call) => {
    const { name, arguments: input } = fieldsOf(call.function)
    return call.function ? { type: 'tool-call', id: call.id, name, input } : opaque(call)
  })
  const text = content ?? refusal
  return replyOf(choices, 'choices', text ? [{ type: 'text', text }, ...calls] : calls)
}

/** The first candidate of a `generateContent` response, as a message to append. A call with no id is given one. */
export function fromGemini(response: { readonly candidates?: readonly object[] | undefined }): Message {
  const { blockReason } = fieldsOf(fieldsOf(response).promptFeedback)
  if (blockReason)
    fail('invalid_argument', `Gemini blocked the prompt (${blockReason}), so there is no reply to append.`)
  const parts = listOf(fieldsOf(listOf(response?.candidates)[0]?.content).parts).map((part) => {
    const { text, thought, functionCall, thoughtSignature: signature } = part
    const { id = `call_${randomText()}`, name, args: input } = fieldsOf(functionCall)
    if (functionCall) return { type: 'tool-call', id, name, input, signature }
    if (text === undefined) return opaque(part, 'gemini')
    return thought ? { type: 'thinking', provider: 'gemini', text, signature } : { type: 'text', text, signature }
  })
  return replyOf(response?.candidates, 'candidates', parts)
}
