// From the AI SDK's messages to a thread's. What only the SDK knows travels in `extra`, so a round trip is exact.
import type { ModelMessage } from 'ai'
import { fail, toBase64 } from '../../core/index.js'
import { attachmentOf, type Fields, fieldsOf, listOf, type Message, type Part, textOr } from '../../prompt/index.js'
import { asJson } from './json.js'
import type { ProviderOptions } from './models.js'

type SdkPart = Exclude<ModelMessage['content'], string>[number]

/** Gemini's signature of an image can outgrow a message. An opaque part is then stored whole beside it. */
const LONGEST_SIGNATURE = 64 * 1024

/** A provider takes four breakpoints, and the SDK drops the last of five: ours, which moves with the conversation. */
function withoutBreakpoint<T extends object>(holder: T): T {
  const { providerOptions } = holder as { providerOptions?: ProviderOptions }
  const { cacheControl, cache_control, ...anthropic } = providerOptions?.anthropic ?? {}
  return cacheControl || cache_control ? { ...holder, providerOptions: { ...providerOptions, anthropic } } : holder
}

/** A file's URL or base64. Undefined for what only names a file that a provider keeps. */
function contentOf(data: unknown): string | undefined {
  if (data instanceof URL) return data.href
  if (data instanceof ArrayBuffer || data instanceof Uint8Array) return toBase64(new Uint8Array(data))
  if (typeof data === 'string') return /^(file|assistant)-/.test(data) ? undefined : data
  // Version 7 may wrap it.
  const wrapped = fieldsOf(data)
  return wrapped.type === 'data' || wrapped.type === 'url' ? contentOf(wrapped.data ?? wrapped.url) : undefined
}

/** Gemini's, under whichever name the app gave its provider. */
function signatureIn({ providerOptions }: Fields): { signature?: string } {
  const signature = Object.values(fieldsOf(providerOptions))
    .map((one) => textOr(fieldsOf(one).thoughtSignature))
    .find(Boolean)
  return signature ? { signature } : {}
}

/** Undefined for a part that is no image or file, or has no content of its own. */
export function toAttachment(part: Fields): Part | undefined {
  const { data, image, mediaType, filename, ...extra } = part
  const content = (part.type === 'file' || part.type === 'image') && contentOf(data ?? image)
  if (!content) return undefined
  const attachment = attachmentOf(content, textOr(mediaType), 'image/*')
  return { ...attachment, name: textOr(filename), ...signatureIn(part), extra }
}

function toThinking(
  { type: _, text, ...extra }: Extract<SdkPart, { type: 'reasoning' }>,
  writer: string | undefined,
): Part {
  const { anthropic, openai, azure, google, vertex, bedrock } = extra.providerOptions ?? {}
  const named = Object.entries({ anthropic, openai, azure, gemini: google ?? vertex, bedrock }).find(([, own]) => own)
  const item = openai ?? azure
  const signed = item
    ? { id: textOr(item.itemId), signature: textOr(item.reasoningEncryptedContent) }
    : { signature: textOr(anthropic?.signature), redacted: textOr(anthropic?.redactedData), ...signatureIn(extra) }
  return { type: 'thinking', text, provider: writer ?? named?.[0], ...signed, extra }
}

/** In a list of content, version 7 lets a file be bytes. */
const withBase64 = (item: Fields) =>
  fieldsOf(item.data).type === 'data' ? { ...item, data: { type: 'data', data: contentOf(item.data) } } : item

function toPart(part: SdkPart, role: Message['role'], writer: string | undefined): Part {
  // Blank text is never sent, and the reasoning before one of OpenAI's items would be refused without it.
  const isBlankItem = part.type === 'text' && !part.text.trim() && part.providerOptions?.openai?.itemId
  if (part.type === 'text' && !isBlankItem) {
    const { type, text, ...extra } = part
    return { type, text, ...signatureIn(extra), extra }
  }
  if (part.type === 'reasoning') return toThinking(part, writer)
  if (part.type === 'tool-call' && !part.providerExecuted) {
    const { type, toolCallId, toolName, input, ...extra } = part
    return { type, id: toolCallId, name: toolName, input: input && asJson(input), ...signatureIn(extra), extra }
  }
  if (part.type === 'tool-result' && role === 'tool') {
    const { type, toolCallId, output, ...rest } = part
    const { value, ...form } = { value: undefined, ...output }
    const isError = output.type.startsWith('error') || output.type === 'execution-denied' || undefined
    const said = asJson(output.type === 'content' ? listOf(value).map(withBase64) : value)
    return { type, id: toolCallId, output: said, isError, extra: { ...rest, output: form } }
  }
  const fits = (signatureIn({ ...part }).signature?.length ?? 0) <= LONGEST_SIGNATURE
  return (fits && toAttachment({ ...part })) || { type: 'opaque', extra: asJson(part) }
}

/** `writer` is the provider that the message came from, where that is known. */
export function fromModelMessage(message: ModelMessage, writer?: string): Message {
  if (message.role === 'system')
    fail('invalid_argument', 'The messages hold a system message. Pass its text as `instructions` instead.')
  if (message.content === undefined)
    fail(
      'invalid_argument',
      'A message has no content. For those of useChat, pass `await convertToModelMessages(messages)`.',
    )
  const { role, content, providerOptions } = withoutBreakpoint(message)
  const parts =
    typeof content === 'string' ? content : content.map((part) => toPart(withoutBreakpoint(part), role, writer))
  return { role, content: parts, ...(providerOptions && { extra: { providerOptions } }) }
}
