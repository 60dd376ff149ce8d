import { fail } from '../../core/index.js'

/** Fields that only one provider or SDK knows, such as the AI SDK's `providerOptions`. Kept verbatim. */
interface Extensible {
  readonly extra?: unknown
}

export interface TextPart extends Extensible {
  readonly type: 'text'
  readonly text: string
  /** Gemini's thought signature. */
  readonly signature?: string | undefined
  /** Set in a turn, on the text that factweave added. */
  readonly memory?: true | undefined
}

/** Sent back only to the provider that wrote it, and only while all that precedes it is unchanged. */
export interface ThinkingPart extends Extensible {
  readonly type: 'thinking'
  readonly text: string
  /** Anthropic's or Gemini's signature, or OpenAI's encrypted content. */
  readonly signature?: string | undefined
  /** The data of an Anthropic `redacted_thinking` block. */
  readonly redacted?: string | undefined
  /** The id of an OpenAI reasoning item. */
  readonly id?: string | undefined
  /** Who wrote it: `anthropic`, which is the default, `openai`, `gemini`, or another that an adapter names. */
  readonly provider?: string | undefined
}

export interface ToolCallPart extends Extensible {
  readonly type: 'tool-call'
  readonly id: string
  readonly name: string
  /** An object, or the JSON text that the model wrote. Either is kept verbatim, with its order of keys. */
  readonly input: unknown
  /** Gemini's thought signature. */
  readonly signature?: string | undefined
}

/** Content that was too large for its message, and is stored beside it. `loadFile` reads it. */
export interface StoredFile {
  readonly id: string
  /** In bytes; of an attachment, after decoding its base64. */
  readonly size: number
  /** Detects damage, and is no defence against a forger. */
  readonly digest: string
  readonly chunks: number
  /** Set for content that is not text. */
  readonly isJson?: true | undefined
  /** An estimate, for JSON, whose size says little where it holds an image. */
  readonly tokens?: number | undefined
}

export interface ToolResultPart extends Extensible {
  readonly type: 'tool-result'
  /** The id of the call. */
  readonly id: string
  /** Text, any JSON, or a list of text and attachment parts. */
  readonly output: unknown
  readonly isError?: boolean | undefined
  /** Set where the call needed the user's approval, and did not get it. */
  readonly denied?: true | undefined
  /** What the output repeats, as memory tools report it. Erasing any of that erases this message. */
  readonly about?: readonly string[] | undefined
  /** Set in a stored message, where `output` only stands in for the content. */
  readonly file?: StoredFile | undefined
}

/** A URL where the bytes live, or a `data:` URL of up to 25 MiB. */
export interface AttachmentPart extends Extensible {
  readonly type: 'attachment'
  readonly url: string
  readonly mediaType: string
  readonly name?: string | undefined
  /** Gemini's thought signature. */
  readonly signature?: string | undefined
  /** Set in a stored message, where `url` only stands in for the content. */
  readonly file?: StoredFile | undefined
}

/** What has no neutral form, such as a provider's own web search. */
export interface OpaquePart extends Extensible {
  readonly type: 'opaque'
  /** The format that sends `extra` back as it is. Without one, only an SDK's adapter does. */
  readonly provider?: string | undefined
  /** Set on an item of OpenAI's whose reply had no reasoning. Any other is sent only beside its reasoning. */
  readonly standsAlone?: true | undefined
  /** Set in a stored message, where `extra` has only the short fields of the content. */
  readonly file?: StoredFile | undefined
}

export type Part = TextPart | ThinkingPart | ToolCallPart | ToolResultPart | AttachmentPart | OpaquePart

export type Role = 'user' | 'assistant' | 'tool'

export interface Message extends Extensible {
  readonly role: Role
  readonly content: string | readonly Part[]
  /** Made up if left out. Appending the same message under the same id again adds nothing. */
  readonly id?: string | undefined
}

export interface ThreadMessage extends Message {
  readonly id: string
  /** Epoch milliseconds. */
  readonly saidAt: number
  /** Set on a reply that was stopped. It holds what had been read by then. */
  readonly stopped?: true | undefined
}

/** A message as a request carries it. */
export interface TurnMessage extends Message {
  readonly content: readonly Part[]
  /** Place a cache breakpoint after it. */
  readonly breakpoint?: true | undefined
}

export interface ToolDefinition {
  /** Up to 128 letters, digits, `_`, `-`, `.` or `:`. Every provider takes a letter, then up to 63 with no `.` or `:`. */
  readonly name: string
  readonly description: string
  /** The JSON Schema of an object. */
  readonly inputSchema: { readonly type: 'object'; readonly [keyword: string]: unknown }
  /** Whether the schema keeps to the subset that providers can enforce. */
  readonly strict?: boolean | undefined
}

export function partsOf({ content }: Message): readonly Part[] {
  return typeof content === 'string' ? [{ type: 'text', text: content }] : content
}

export const subjectsIn = (message: Message): string[] =>
  partsOf(message).flatMap((part) => (part.type === 'tool-result' && part.about) || [])

/** The index of the user message that the model is answering, or -1. */
export function questionIn(conversation: readonly Message[]): number {
  let index = conversation.length - 1
  while (index >= 0 && conversation[index]?.role !== 'user') index--
  return index
}

/** What was said, without thinking, tool traffic or memory. */
export function textOf(message: Message): string {
  if (typeof message.content === 'string') return message.content
  return partsOf(message)
    .flatMap((part) => (part.type === 'text' && !part.memory ? part.text : []))
    .join('\n')
}

/** A tool's input or output as text. */
export function jsonText(value: unknown): string {
  try {
    return typeof value === 'string' ? value : JSON.stringify(value ?? null)
  } catch (error) {
    return fail('invalid_value', `A tool's input or output is not JSON: ${(error as Error).message}`)
  }
}

/** The part as a model reads it, near enough to count and compare. */
export function partText(part: Part): string {
  if (part.type === 'text' || part.type === 'thinking') return part.text
  if (part.type === 'tool-call') return `${part.name}(${jsonText(part.input)})`
  if (part.type === 'tool-result') return jsonText(part.output)
  if (part.type === 'opaque') return part.provider ? jsonText(part.extra) : ''
  return `[${part.mediaType}: ${part.name ?? part.url.slice(0, 2048)}]`
}
