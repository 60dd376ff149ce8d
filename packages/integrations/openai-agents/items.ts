// Between the Agents SDK's items and a thread's messages. What a part does not hold of its item is in `extra.agents`,
// so an item comes back as it was given. A part from any other client becomes the nearest item.

import type { AgentInputItem } from '@openai/agents-core'
import { fail, isObject, toBase64 } from '../../core/index.js'
import {
  attachmentOf,
  type Fields,
  fieldsOf,
  jsonText,
  listOf,
  type Message,
  mediaIn,
  mention,
  nativeOf,
  type Part,
  partsOf,
  sdkOptionsOf,
  type ToolResultPart,
  textOr,
  without,
} from '../../prompt/index.js'

/** Bytes become base64, which the SDK takes in the same places. */
function asJson(item: unknown): Fields {
  if (!isObject(item)) return fail('invalid_argument', 'A session item must be an object.')
  const replace = function (this: Fields, name: string, value: unknown) {
    return this[name] instanceof Uint8Array ? toBase64(this[name]) : value
  }
  return JSON.parse(JSON.stringify(item, replace))
}

const opaque = (item: Fields): Part => ({ type: 'opaque', provider: 'agents', extra: item })

/** The id is kept where the other adapters find it, and where a rebase takes it out with the reasoning. */
function extraFor(item: Fields, ...taken: string[]) {
  const { id, phase, namespace } = item
  return { agents: without(item, 'id', ...taken), openai: { id, phase, namespace } }
}

function userPart(content: Fields): Part {
  const { type, text, image, file, filename } = content
  if (type === 'input_text' && typeof text === 'string')
    return { type: 'text', text, extra: { agents: without(content, 'text') } }
  const url = textOr(image ?? file)
  if (!url || !/^(data|https?):/.test(url)) return opaque(content)
  const attachment = attachmentOf(url, undefined, image ? 'image/jpeg' : 'application/pdf')
  return { ...attachment, name: textOr(filename), extra: { agents: without(content, 'image', 'file') } }
}

function resultPart(item: Fields): Part {
  const { type, text, ...rest } = fieldsOf(item.output)
  const isText = type === 'text' && typeof text === 'string'
  const agents = { ...without(item, 'callId', 'output'), ...(isText && { output: { type, ...rest } }) }
  return { type: 'tool-result', id: item.callId as string, output: isText ? text : item.output, extra: { agents } }
}

function assistantPart(item: Fields): Part {
  const content = listOf(item.content)
  const text = content.map((one) => one.text ?? one.refusal ?? one.transcript ?? '').join(item.role ? '' : '\n\n')
  if (item.type === 'function_call') {
    const [id, name] = [item.callId, item.name] as [string, string]
    return { type: 'tool-call', id, name, input: item.arguments, extra: extraFor(item, 'callId', 'name', 'arguments') }
  }
  if (item.type === 'reasoning') {
    const signature = textOr(fieldsOf(item.providerData).encryptedContent)
    return { type: 'thinking', provider: 'openai', id: textOr(item.id), text, signature, extra: { agents: item } }
  }
  if (item.role !== 'assistant' || !text.trim()) return opaque(item)
  // A lone text is stored once, in the part.
  const rest = content.length === 1 ? content.map((one) => without(one, 'text')) : content
  return { type: 'text', text, extra: extraFor({ ...item, content: rest }) }
}

/** Whether the item is the output of a call that the app ran, and so ends a reply. */
function isAppsOutput({ type, execution, callId }: Fields, last: Message | undefined): boolean {
  const call =
    last &&
    partsOf(last)
      .map((part) => nativeOf(part, 'agents'))
      .find((item) => item?.callId === callId)
  const isHosted =
    execution === 'server' || /^container/.test(String(fieldsOf(fieldsOf(call?.providerData).environment).type))
  return /_(call_result|call_output|search_output)$/.test(String(type)) && !isHosted
}

/** All that a model gave in one reply is one message, and any other item a message of its own. */
export function toMessages(items: readonly AgentInputItem[]): Message[] {
  const messages: { role: Message['role']; content: string | Part[]; extra?: Fields }[] = []
  for (const item of items.map(asJson)) {
    const last = messages.at(-1)
    if (item.role === 'user') {
      const content = textOr(item.content) ?? listOf(item.content).map(userPart)
      messages.push({ role: 'user', content, extra: { agents: without(item, 'content') } })
    } else if (item.role === 'system') messages.push({ role: 'user', content: [opaque(item)] })
    else if (item.type === 'function_call_result') messages.push({ role: 'tool', content: [resultPart(item)] })
    else if (isAppsOutput(item, last)) messages.push({ role: 'tool', content: [opaque(item)] })
    else if (last?.role === 'assistant' && Array.isArray(last.content)) last.content.push(assistantPart(item))
    else messages.push({ role: 'assistant', content: [assistantPart(item)] })
  }
  return messages
}

function userContent(part: Part): Fields | [] {
  const own = nativeOf(part, 'agents')
  if (part.type === 'text') return { type: 'input_text', ...own, text: part.text }
  if (part.type !== 'attachment') return own ?? []
  const isImage = own ? own.type === 'input_image' : part.mediaType.startsWith('image/')
  const isTaken = own || (/^(data|https?):/.test(part.url) && (isImage || part.mediaType === 'application/pdf'))
  if (!isTaken) return { type: 'input_text', text: mention(part) }
  if (isImage) return { type: 'input_image', ...own, image: part.url }
  return { type: 'input_file', ...(own ?? { filename: part.name ?? 'attachment.pdf' }), file: part.url }
}

/** A system item is kept as a user's message with one opaque part, and a turn may put memory before that. */
function userItems({ content, extra }: Message): Fields[] {
  const own = fieldsOf(fieldsOf(extra).agents ?? { type: 'message', role: 'user' })
  if (typeof content === 'string') return [{ ...own, content }]
  const all = content.flatMap<Fields>(userContent)
  const [said, system] = [all.filter(({ role }) => !role), all.filter(({ role }) => role)]
  return [...(said.length || !system.length ? [{ ...own, content: said }] : []), ...system]
}

function resultItem(part: ToolResultPart, name: string | undefined): Fields {
  const { id: callId, output, isError } = part
  const own = nativeOf(part, 'agents')
  if (own) return { ...own, callId, output: own.output ? { ...fieldsOf(own.output), text: output } : output }
  const said = mediaIn(output)?.flatMap(userContent) ?? `${isError ? 'Error: ' : ''}${jsonText(output)}`
  return { type: 'function_call_result', name: name ?? '', callId, status: 'completed', output: said }
}

function assistantItem(part: Part): Fields | undefined {
  const own = nativeOf(part, 'agents')
  const id = own && nativeOf(part, 'openai')?.id
  const { phase, namespace } = nativeOf(part, 'openai') ?? fieldsOf(sdkOptionsOf(part).openai)
  const named = !!id && { id }
  if (part.type === 'opaque' || part.type === 'thinking') return own
  if (part.type === 'tool-call') {
    const call = { callId: part.id, name: part.name, arguments: jsonText(part.input ?? {}) }
    return { type: 'function_call', ...named, ...(own ?? { namespace }), ...call }
  }
  const text = part.type === 'text' ? part.text : part.type === 'attachment' ? mention(part) : ''
  const plain = { type: 'message', role: 'assistant', status: 'completed', content: [{ type: 'output_text' }] }
  const item = own ?? { ...plain, phase }
  const content = listOf(item.content).map((one) => (one.type === 'output_text' ? { text, ...one } : one))
  return { ...named, ...item, content }
}

/** Another client's reasoning and hosted tools are left out, and with them the ids of its items. */
export function toItems(messages: readonly Message[]): AgentInputItem[] {
  const names = new Map<string, string>()
  const items = messages.flatMap((message): Fields[] => {
    if (message.role === 'user') return userItems(message)
    return partsOf(message).flatMap<Fields>((part) => {
      if (part.type === 'tool-call') names.set(part.id, part.name)
      return part.type === 'tool-result' ? resultItem(part, names.get(part.id)) : (assistantItem(part) ?? [])
    })
  })
  // A thread's messages are frozen, and the SDK's callers may change what they get.
  return items.map(asJson) as unknown as AgentInputItem[]
}
