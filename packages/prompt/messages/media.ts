// Images and files inside a tool's output, in the shapes that SDKs and MCP servers give them.

import type { AttachmentPart, TextPart } from './message.js'
import { type Fields, fieldsOf, listOf, textOr } from './native.js'

/** How the base64 of each kind of file starts. */
const STARTS = {
  iVBORw0KGgo: 'image/png',
  '/9j/': 'image/jpeg',
  R0lGOD: 'image/gif',
  UklGR: 'image/webp',
  JVBER: 'application/pdf',
}

export const mediaTypeOf = (base64: string): string | undefined =>
  Object.entries(STARTS).find(([start]) => base64.startsWith(start))?.[1]

/** From a URL or from bare base64. `guess` is the media type where neither the content nor its sender tells. */
export function attachmentOf(content: string, given: string | undefined, guess: string): AttachmentPart {
  const isUrl = /^[a-z][a-z0-9+.-]{0,31}:/i.test(content)
  const found = isUrl ? /^data:([^;,]{1,200})/.exec(content)?.[1] : given?.includes('/') ? given : mediaTypeOf(content)
  const mediaType = found ?? (given || guess)
  return { type: 'attachment', mediaType, url: isUrl ? content : `data:${mediaType};base64,${content}` }
}

export function base64Of({ url }: AttachmentPart): string | undefined {
  const header = /^data:[^,]*;base64,/.exec(url)?.[0]
  return header && url.slice(header.length)
}

const MEDIA = /^(attachment|media|audio|document|(input_)?(image|file)|(image|file)-(data|url))$/

function partOf(item: Fields): TextPart | AttachmentPart | undefined {
  const { type, text } = item
  if (type === 'text' || type === 'input_text') return typeof text === 'string' ? { type: 'text', text } : undefined
  const inner = fieldsOf(item.source ?? item.data ?? item.image ?? item.file)
  const places = [item.data, item.url, item.image_url, item.file_data, item.image, item.file, inner.data, inner.url]
  const content = places.map(textOr).find(Boolean)
  if (!MEDIA.test(String(type)) || !content || inner.type === 'text') return undefined
  const given = textOr(item.mediaType ?? item.mimeType ?? inner.mediaType ?? inner.media_type)
  // An app's own data may have a `type` and a `url` too.
  if ((type === 'image' || type === 'file') && !given && !item.source && !content.startsWith('data:')) return undefined
  const name = textOr(item.name ?? item.filename)
  const guess = String(type).includes('image') ? 'image/jpeg' : 'application/pdf'
  return { ...attachmentOf(content, given, guess), ...(name && { name }) }
}

/** A tool's output as parts, if it is a list of text and media, or an MCP result with one. Otherwise it is plain JSON. */
export function mediaIn(output: unknown): (TextPart | AttachmentPart)[] | undefined {
  const isMcpResult = Object.keys(fieldsOf(output)).every((name) => ['content', 'isError', '_meta'].includes(name))
  const parts = listOf(Array.isArray(output) ? output : isMcpResult && fieldsOf(output).content).map(partOf)
  const isMedia = parts.every((part) => part !== undefined) && parts.some(({ type }) => type === 'attachment')
  return isMedia ? parts : undefined
}
