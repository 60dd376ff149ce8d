// Between the AI SDK's messages and a thread's. What only the SDK knows travels in `extra`, so a round trip is exact.
import type { ModelMessage, ToolResultPart } from 'ai'
import { fail, isObject, parseJson } from '../../core/index.js'
import type { Message, Part, TurnMessage } from '../../prompt/index.js'

type SdkPart = Exclude<ModelMessage['content'], string>[number]
export type ProviderOptions = NonNullable<ModelMessage['providerOptions']>

/** A provider takes four breakpoints, and the SDK drops the last of five: ours, which moves with the conversation. */
function withoutBreakpoint<T extends object>(holder: T): T {
  const { providerOptions } = holder as { providerOptions?: ProviderOptions }
  const { cacheControl, cache_control, ...anthropic } = providerOptions?.anthropic ?? {}
  return cacheControl || cache_control ? { ...holder, providerOptions: { ...providerOptions, anthropic } } : holder
}

function toPart(part: SdkPart, role: Message['role']): Part {
  if (part.type === 'text') {
    const { type, text, ...extra } = part
    return { type, text, extra }
  }
  if (part.type === 'reasoning') {
    const { type: _, text, ...extra } = part
    const { anthropic, openai } = part.providerOptions ?? {}
    const string = (value: unknown) => (typeof value === 'string' ? value : undefined)
    const signed = openai
      ? ({
          provider: 'openai',
          id: string(openai.itemId),
          signature: string(openai.reasoningEncryptedContent),
        } as const)
      : { signature: string(anthropic?.signature), redacted: string(anthropic?.redactedData) }
    return { type: 'thinking', text, ...signed, extra }
  }
  if (part.type === 'tool-call' && !part.providerExecuted) {
    const { type, toolCallId, toolName, input, ...extra } = part
    return { type, id: toolCallId, name: toolName, input, extra }
  }
  if (part.type === 'tool-result' && role === 'tool') {
    const { type, toolCallId, output, ...rest } = part
    const { value, ...form } = { value: undefined, ...output }
    const isError = output.type.startsWith('error') || output.type === 'execution-denied' || undefined
    return { type, id: toolCallId, output: value ?? null, isError, extra: { ...rest, output: form } }
  }
  return { type: 'opaque', extra: part }
}

export function fromModelMessage(message: ModelMessage): Message {
  if (message.role === 'system')
    fail('invalid_argument', 'The messages hold a system message. Pass its text as `instructions` instead.')
  if (message.content === undefined)
    fail(
      'invalid_argument',
      'A message has no content. For those of useChat, pass `await convertToModelMessages(messages)`.',
    )
  const { role, content, providerOptions } = withoutBreakpoint(message)
  const parts = typeof content === 'string' ? content : content.map((part) => toPart(withoutBreakpoint(part), role))
  return { role, content: parts, ...(providerOptions && { extra: { providerOptions } }) }
}

const extraOf = ({ extra }: Part | Message) => (isObject(extra) ? extra : {})

const inputOf = (input: unknown) => (typeof input === 'string' ? parseJson(input, input) : input)

/** A part with no `extra` is ours, or was appended by an app that does not use the SDK. */
function fromPart(part: Part, toolNames: Map<string, string>): unknown {
  const extra = extraOf(part)
  switch (part.type) {
    case 'text':
      return { ...extra, type: 'text', text: part.text }
    case 'thinking': {
      const { text, signature, redacted, id, provider = 'anthropic' } = part
      const providerOptions = {
        anthropic: { anthropic: { signature, redactedData: redacted } },
        openai: { openai: { itemId: id, reasoningEncryptedContent: signature } },
        gemini: { google: { thoughtSignature: signature } },
      }[provider]
      return { ...(part.extra ? extra : { providerOptions }), type: 'reasoning', text }
    }
    case 'tool-call':
      toolNames.set(part.id, part.name)
      return {
        ...extra,
        type: 'tool-call',
        toolCallId: part.id,
        toolName: part.name,
        input: part.extra ? part.input : inputOf(part.input),
      }
    case 'tool-result': {
      const type = `${part.isError ? 'error-' : ''}${typeof part.output === 'string' ? 'text' : 'json'}`
      const form = (extra.output ?? { type }) as ToolResultPart['output']
      const output = form.type === 'execution-denied' ? form : { ...form, value: part.output }
      return { toolName: toolNames.get(part.id) ?? '', ...extra, type: 'tool-result', toolCallId: part.id, output }
    }
    case 'attachment':
      return { type: 'file', data: part.url, mediaType: part.mediaType, filename: part.name }
    case 'opaque':
      return part.extra
  }
}

function marked(given: ProviderOptions | undefined, mark: ProviderOptions): ProviderOptions {
  const merged = Object.entries(mark).map(([provider, options]) => [provider, { ...given?.[provider], ...options }])
  return { ...given, ...Object.fromEntries(merged) }
}

/** `breakpoint` goes on each message that ends a cached prefix. */
export function toModelMessages(messages: readonly TurnMessage[], breakpoint: ProviderOptions): ModelMessage[] {
  const toolNames = new Map<string, string>()
  return messages.map((message) => {
    const given = extraOf(message).providerOptions as ProviderOptions | undefined
    const providerOptions = message.breakpoint ? marked(given, breakpoint) : given
    const content = message.content.map((part) => fromPart(part, toolNames))
    return { role: message.role, content, ...(providerOptions && { providerOptions }) } as ModelMessage
  })
}
