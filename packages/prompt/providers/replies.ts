import { fail, isObject, randomText } from '../../core/index.js'
import { checkMessage } from '../check-message.js'
import type { Message } from '../message.js'

type Fields = Record<string, unknown>

const fieldsOf = (value: unknown): Fields => (isObject(value) ? value : {})
const listOf = (value: unknown): Fields[] => (Array.isArray(value) ? value.map(fieldsOf) : [])

/** What has no neutral form, such as a provider's own web search, is stored but not sent again. */
const opaque = (extra: unknown) => ({ type: 'opaque', extra })

function replyOf(found: unknown, field: string, content: readonly Fields[]): Message {
  if (!Array.isArray(found)) fail('invalid_argument', `Expected the provider's whole response, with its \`${field}\`.`)
  return checkMessage({ role: 'assistant', content } as unknown as Message, 'The reply')
}

/** A Messages response, as a message to append. */
export function fromAnthropic(response: { readonly content: readonly object[] }): Message {
  const parts = listOf(response?.content).map((block) => {
    const { type, text, thinking, signature, data, id, name, input } = block
    if (type === 'text') return { type, text }
    if (type === 'thinking') return { type, text: thinking, signature }
    if (type === 'redacted_thinking') return { type: 'thinking', text: '', redacted: data }
    return type === 'tool_use' ? { type: 'tool-call', id, name, input } : opaque(block)
  })
  return replyOf(response?.content, 'content', parts)
}

function outputParts(item: Fields): Fields[] {
  const { type, id, call_id, name } = item
  if (type === 'message')
    return listOf(item.content).map(({ text, refusal }) => ({ type: 'text', text: text ?? refusal }))
  if (type === 'function_call') return [{ type: 'tool-call', id: call_id, name, input: item.arguments }]
  if (type !== 'reasoning') return [opaque(item)]
  const text = listOf(item.summary)
    .map((part) => part.text)
    .join('\n\n')
  return [{ type: 'thinking', provider: 'openai', id, text, signature: item.encrypted_content ?? undefined }]
}

/** The first choice of a Chat Completions response, or a Responses one, as a message to append. */
export function fromOpenAI(
  response: { readonly choices: readonly object[] } | { readonly output: readonly object[] },
): Message {
  const { choices, output } = fieldsOf(response)
  if (output) return replyOf(output, 'output', listOf(output).flatMap(outputParts))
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
  const parts = listOf(fieldsOf(listOf(response?.candidates)[0]?.content).parts).map((part) => {
    const { text, thought, functionCall, thoughtSignature: signature } = part
    const { id = `call_${randomText()}`, name, args: input } = fieldsOf(functionCall)
    if (functionCall) return { type: 'tool-call', id, name, input, signature }
    if (text === undefined) return opaque(part)
    return thought ? { type: 'thinking', provider: 'gemini', text, signature } : { type: 'text', text, signature }
  })
  return replyOf(response?.candidates, 'candidates', parts)
}
