// A conversation of a ChatGPT export. Its `mapping` holds every node of the tree, each naming its parent.
import { parseJson, quote } from '../../../core/index.js'
import { type Chat, documentOf, type Entry, type Fields, fieldsOf, idOf, joinTexts, listOf, textOf } from './chat.js'
import type { Omissions } from './omissions.js'

/** The app draws links, names and widgets from markers between these private characters. */
const MARKER = /\ue200([^\ue200\ue201]*)\ue201|[\ue203\ue204\ue206]/g

function withoutMarkers(text: string, metadata: Fields, omissions: Omissions): string {
  if (!text.includes('\ue200')) return text
  const references = listOf(metadata.content_references).map(fieldsOf)
  const plain = new Map(references.map(({ matched_text, alt }) => [matched_text, textOf(alt)]))
  return text.replace(MARKER, (marker, inside?: string) => {
    const [kind, data = ''] = inside?.split('\ue202') ?? []
    const name = kind === 'entity' ? textOf(listOf(parseJson(data))[1]) : undefined
    return plain.get(marker) ?? name ?? (kind && omissions.content(`${kind} marker`)) ?? ''
  })
}

/** What the assistant wrote into a canvas, which the user saw as part of its reply. */
function canvasIn({ recipient }: Fields, content: Fields): string | undefined {
  if (!String(recipient).startsWith('canmore.')) return undefined
  const call = fieldsOf(parseJson(textOf(content.text) ?? textOf(listOf(content.parts)[0]) ?? ''))
  const texts = [call.content, ...listOf(call.updates).map((update) => fieldsOf(update).replacement)].filter(textOf)
  return texts.length ? documentOf(call.name, texts.join('\n')) : undefined
}

function wordsOf(message: Fields, content: Fields, omissions: Omissions): string | undefined {
  const metadata = fieldsOf(message.metadata)
  const attached = listOf(metadata.attachments).map(fieldsOf)
  const files = attached.map(({ name }) => textOf(name) ?? 'unnamed')
  const type = content.content_type
  if (type === 'code' && textOf(content.text)) return `\`\`\`\n${content.text}\n\`\`\``
  if (type !== undefined && type !== 'text' && type !== 'multimodal_text') return omissions.content(type)
  let pictures = 0
  const texts = listOf(content.parts ?? [content.text]).map((part) => {
    if (typeof part === 'string' || part === null || part === undefined) return part ?? undefined
    // A voice conversation has its words in parts of the type `audio_transcription`.
    const { text, content_type: kind } = fieldsOf(part)
    if (typeof text === 'string') return text
    if (kind !== 'image_asset_pointer') return omissions.content(kind)
    pictures++
    return undefined
  })
  // An uploaded picture is both a part and an attachment.
  const others = attached.filter(({ mime_type, mimeType }) => !pictures || !/^image\//.test(`${mime_type ?? mimeType}`))
  omissions.add('attachment', 'pictures', pictures)
  omissions.add('attachment', 'files', others.length)
  const words = texts.map((text) => text && withoutMarkers(text, metadata, omissions))
  return joinTexts(words, files.length || !pictures ? files : ['picture'])
}

function saidIn(message: Fields, omissions: Omissions): Entry['said'] {
  const { role } = fieldsOf(message.author)
  const content = typeof message.content === 'string' ? { parts: [message.content] } : fieldsOf(message.content)
  const type = content.content_type
  const isBlank = type === 'text' && !listOf(content.parts).some(textOf)
  const leaveOut = (reason: string) => void omissions.add('message', reason, Number(!isBlank))
  if (role === 'tool') return leaveOut('results of tools')
  if (role !== 'user' && role !== 'assistant') return leaveOut(`of the role ${quote(String(role))}`)
  if (type === 'user_editable_context') return leaveOut('custom instructions')
  if (fieldsOf(message.metadata).is_visually_hidden_from_conversation) return leaveOut('hidden from the user')
  const isCall = role === 'assistant' && (message.recipient ?? 'all') !== 'all'
  const text = isCall
    ? (canvasIn(message, content) ?? leaveOut('calls of tools'))
    : wordsOf(message, content, omissions)
  return text === undefined ? undefined : { role, text }
}

export function readChatGpt(chat: Fields, omissions: Omissions): Chat {
  const nodes = Object.entries(fieldsOf(chat.mapping)).map(([id, node]) => [id, fieldsOf(node)] as const)
  // Exports differ in which of the two directions they fill in.
  const parents = new Map(nodes.flatMap(([id, { children }]) => listOf(children).map((child) => [idOf(child), id])))
  const entries = nodes.map(([id, { parent, message }]) => ({
    id,
    parent: idOf(parent) ?? parents.get(id),
    saidAt: omissions.time(fieldsOf(message).create_time),
    said: message ? saidIn(fieldsOf(message), omissions) : undefined,
  }))
  return {
    format: 'chatgpt',
    id: idOf(chat.conversation_id) ?? idOf(chat.id),
    title: textOf(chat.title),
    startedAt: omissions.time(chat.create_time ?? chat.update_time),
    archived: chat.is_archived === true,
    pinned: chat.is_starred === true || !!chat.pinned_time,
    entries,
    current: idOf(chat.current_node),
  }
}
