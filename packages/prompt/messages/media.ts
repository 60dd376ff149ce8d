// Images and files inside a tool's output, in the shapes that SDKs and MCP servers give them.

import type { AttachmentPart, TextPart } from './message.js'
import { type Fields, fieldsOf, listOf, textOr, without } from './native.js'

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

/** No app's own data has these types. */
const SDK_TYPE = /^(input_(image|file)|(image|file)-(data|url))$/
/** An app's own records may have these too, such as the hits of a search or the files of a folder. */
const COMMON_TYPE = /^(attachment|media|audio|document|image|file)$/

const CONTENT_FIELDS = ['source', 'data', 'url', 'image_url', 'file_data', 'image', 'file']
const LABEL_FIELDS = ['mediaType', 'mimeType', 'name', 'filename']
/** These are for an SDK or a provider, and tell the model nothing. */
const SETTINGS = 'type detail cache_control citations annotations providerOptions providerData _meta extra'.split(' ')

const isBase64 = (content: string) => /^[A-Za-z0-9+/\r\n]+=*$/.test(content.slice(0, 1000))

function attachmentIn(item: Fields): AttachmentPart | undefined {
  const type = String(item.type)
  const inner = fieldsOf(item.source ?? item.data ?? item.image ?? item.file)
  const places = [item.data, item.url, item.image_url, item.file_data, item.image, item.file, inner.data, inner.url]
  const content = places.map(textOr).find(Boolean)
  if (!content || inner.type === 'text') return undefined
  const given = textOr(item.mediaType ?? item.mimeType ?? inner.mediaType ?? inner.media_type)
  const hasBytes = /^data:[^,]{0,200},/.test(content) || (!!(given ?? mediaTypeOf(content)) && isBase64(content))
  const isLinked = inner.type === 'url' || (type === 'attachment' && !!item.mediaType)
  if (!SDK_TYPE.test(type) && !(COMMON_TYPE.test(type) && (hasBytes || isLinked))) return undefined
  const name = textOr(item.name ?? item.filename)
  const guess = type.includes('image') ? 'image/jpeg' : 'application/pdf'
  return { ...attachmentOf(content, given, guess), ...(name && { name }) }
}

/** What else an item says, such as an image's caption, goes as JSON after it. */
function restOf(item: Fields, ...taken: string[]): TextPart[] {
  const text = JSON.stringify(without(item, ...SETTINGS, ...taken))
  return text === '{}' ? [] : [{ type: 'text', text }]
}

/** A tool's output as parts, if it is a list of text and media, or an MCP result with one. Otherwise it is plain JSON. */
export function mediaIn(output: unknown): (TextPart | AttachmentPart)[] | undefined {
  const result = fieldsOf(output)
  const isMcpResult = Object.keys(result).every((name) => ['content', 'isError', '_meta'].includes(name))
  const parts: (TextPart | AttachmentPart)[] = []
  for (const item of listOf(Array.isArray(output) ? output : isMcpResult && result.content)) {
    const { type, text } = item
    const attachment = attachmentIn(item)
    if (attachment) parts.push(attachment, ...restOf(item, ...CONTENT_FIELDS, ...LABEL_FIELDS))
    else if ((type === 'text' || type === 'input_text') && typeof text === 'string')
      parts.push({ type: 'text', text }, ...restOf(item, 'text'))
    else return undefined
  }
  if (!parts.some(({ type }) => type === 'attachment')) return undefined
  return result.isError ? [...parts, ...restOf(result, 'content')] : parts
}
