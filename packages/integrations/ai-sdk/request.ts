// From a turn to the AI SDK's messages.
import type { ModelMessage, SystemModelMessage } from 'ai'
import { parseJson } from '../../core/index.js'
import {
  type AttachmentPart,
  base64Of,
  cameThroughSdk,
  type Fields,
  fieldsOf,
  listOf,
  type Message,
  mediaIn,
  mention,
  nativeOf,
  type Part,
  repair,
  sdkOptionsOf,
  sdkPartOf,
  type TextPart,
  type ToolResultPart,
  type TurnMessage,
  without,
  withoutFields,
} from '../../prompt/index.js'
import { toAttachment } from './messages.js'
import type { ProviderOptions, SdkTarget } from './models.js'

export interface Request {
  system: SystemModelMessage[]
  messages: ModelMessage[]
}

function merged(given: unknown, more: Fields): ProviderOptions {
  const each = Object.entries(more).map(([name, own]) => [
    name,
    { ...fieldsOf(fieldsOf(given)[name]), ...fieldsOf(own) },
  ])
  return { ...fieldsOf(given), ...Object.fromEntries(each) }
}

/** What a native format kept of the part, under the SDK's names. */
function nativeOptions(part: Part): Fields {
  if (part.type === 'thinking') {
    const { signature, redacted, id, provider = 'anthropic' } = part
    if (provider === 'anthropic') return { anthropic: { signature, redactedData: redacted } }
    return provider === 'openai' ? { openai: { itemId: id, reasoningEncryptedContent: signature } } : {}
  }
  const { citations } = nativeOf(part, 'anthropic') ?? {}
  const { id, phase, namespace } = nativeOf(part, 'openai') ?? {}
  const itemId = part.type === 'text' ? id : undefined
  return {
    ...(!!citations && { anthropic: { citations } }),
    ...(!!(itemId || phase || namespace) && { openai: { itemId, phase, namespace } }),
  }
}

/** The fields of the SDK's part, beside those that have a neutral form. */
function sdkFields(part: Part, { takesSignatures }: SdkTarget): Fields {
  const isSdks = cameThroughSdk(part)
  const options = isSdks ? sdkOptionsOf(part) : nativeOptions(part)
  const isGeminis = 'signature' in part && part.signature && (part.type !== 'thinking' || part.provider === 'gemini')
  const signed =
    isGeminis && takesSignatures ? merged(options, { google: { thoughtSignature: part.signature } }) : options
  const providerOptions = takesSignatures ? signed : without(signed, 'google')
  const rest = isSdks ? without(fieldsOf(part.extra), 'providerOptions') : {}
  return Object.keys(providerOptions).length ? { ...rest, providerOptions } : rest
}

function contentItem(part: TextPart | AttachmentPart): Fields {
  if (part.type === 'text') return { type: 'text', text: part.text }
  const [kind, data] = [part.mediaType.startsWith('image') ? 'image' : 'file', base64Of(part)]
  return data ? { type: `${kind}-data`, data, mediaType: part.mediaType } : { type: `${kind}-url`, url: part.url }
}

/** Version 7 wants a file's address as an object, which JSON cannot hold. */
function withUrl(item: Fields): Fields {
  const { type, url } = fieldsOf(item.data)
  return type === 'url' ? { ...item, data: { type, url: new URL(String(url)) } } : item
}

function outputOf({ output, isError, extra }: ToolResultPart): Fields {
  const plain = { type: `${isError ? 'error-' : ''}${typeof output === 'string' ? 'text' : 'json'}` }
  const form = fieldsOf(fieldsOf(extra).output ?? plain)
  if (form.type === 'execution-denied') return form
  if (form.type === 'content') return { ...form, value: listOf(output).map(withUrl) }
  const media = !isError && mediaIn(output)
  return media ? { type: 'content', value: media.map(contentItem) } : { ...form, value: output }
}

function filePart(part: AttachmentPart, role: Message['role'], target: SdkTarget): Fields {
  const { mediaType, name: filename, url } = part
  const fields = sdkFields(part, target)
  // Of the providers, only Google's takes a model's own file back.
  const isTaken =
    role === 'user'
      ? !/^(blob|file|content):/.test(url) && (target.takesFile?.(part) ?? true)
      : target.provider === undefined || (target.provider === 'gemini' && base64Of(part))
  if (!isTaken) return { type: 'text', text: mention(part) }
  const data = (fields.type && base64Of(part)) || url
  if (fields.type === 'image') return { ...fields, image: data, ...(mediaType !== 'image/*' && { mediaType }) }
  return { ...fields, type: 'file', data, mediaType, filename }
}

/** `toolNames` remembers the calls so far, as a result repeats its tool's name. */
function sdkPart(part: Part, role: Message['role'], target: SdkTarget, toolNames: Map<string, string>): unknown {
  const fields = sdkFields(part, target)
  switch (part.type) {
    case 'text':
      return { ...fields, type: 'text', text: part.text }
    case 'thinking':
      return { ...fields, type: 'reasoning', text: part.text }
    case 'tool-call': {
      const { id: toolCallId, name: toolName, input } = part
      const isText = typeof input === 'string' && !cameThroughSdk(part)
      toolNames.set(toolCallId, toolName)
      return { ...fields, type: 'tool-call', toolCallId, toolName, input: isText ? parseJson(input, input) : input }
    }
    case 'tool-result': {
      const toolName = toolNames.get(part.id) ?? fields.toolName ?? ''
      return { ...fields, type: 'tool-result', toolCallId: part.id, toolName, output: outputOf(part) }
    }
    case 'attachment':
      return filePart(part, role, target)
    case 'opaque':
      return part.extra
  }
}

/** The first release kept the SDK's files as opaque parts, and `fromGemini` keeps a model's so. */
function withAttachments(message: TurnMessage): TurnMessage {
  const lift = (part: Part) => {
    const { inlineData, thoughtSignature, thought } = (part.type === 'opaque' && nativeOf(part, 'gemini')) || {}
    const { data, mimeType: mediaType } = fieldsOf(inlineData)
    const file = { type: 'file', data, mediaType, providerOptions: { google: { thoughtSignature, thought } } }
    return (part.type === 'opaque' && toAttachment(sdkPartOf(part) ?? file)) || part
  }
  return { ...message, content: message.content.map(lift) }
}

/** Bedrock takes four cache points, so the app's own give way. */
function withoutCachePoint(holder: Fields): Fields {
  const { bedrock, ...others } = fieldsOf(holder.providerOptions)
  return bedrock
    ? { ...holder, providerOptions: { ...others, bedrock: without(fieldsOf(bedrock), 'cachePoint') } }
    : holder
}

/** `breakpoint` goes on each message that ends a cached prefix. */
export function toRequest(
  turn: Parameters<typeof repair>[0],
  target: SdkTarget,
  breakpoint: ProviderOptions | undefined,
): Request {
  const { space, tools, system: blocks } = turn
  const { system, messages } = repair(
    { space, tools, system: blocks, messages: turn.messages.map(withAttachments) },
    target,
  )
  const mark = breakpoint ? { options: breakpoint } : target.cachePoint
  const unmarked = (holder: Fields) => (mark?.options.bedrock ? withoutCachePoint(holder) : holder)
  const marked = (holder: Fields, ends: boolean | undefined) =>
    ends && mark && (mark.roles?.includes(String(holder.role)) ?? true)
      ? { ...holder, providerOptions: merged(holder.providerOptions, mark.options) }
      : holder
  const toolNames = new Map<string, string>()
  const toMessage = ({ role, content: parts, extra, breakpoint: ends }: TurnMessage) => {
    const has = (wanted: Part['type']) => parts.some(({ type }) => type === wanted)
    // The SDK sends an item's id in place of its words, and OpenAI may not have kept it. Only reasoning needs that id.
    const loose = (part: Part) => (has('thinking') || cameThroughSdk(part) ? part : withoutFields(part, 'openai', 'id'))
    const content = parts.map((part) => unmarked(fieldsOf(sdkPart(loose(part), role, target, toolNames))))
    // DeepSeek refuses a call with no reasoning beside it, and takes an empty one.
    if (target.provider === 'chat:deepseek' && has('tool-call') && !has('thinking'))
      content.unshift({ type: 'reasoning', text: '' })
    const { providerOptions } = fieldsOf(extra)
    return marked(unmarked({ role, content, ...(!!providerOptions && { providerOptions }) }), ends) as ModelMessage
  }
  return {
    system: system.map(
      ({ text, breakpoint: ends }) => marked({ role: 'system', content: text }, ends) as SystemModelMessage,
    ),
    messages: messages.map(toMessage),
  }
}
