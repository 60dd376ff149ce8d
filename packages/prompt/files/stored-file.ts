import { isId, isObject, MOST_CHUNKS } from '../../core/index.js'
import type { AttachmentPart, Part, StoredFile, TextPart } from '../messages/message.js'

/** Undefined for a part that holds its own content. */
export function fileOf(part: Part): StoredFile | undefined {
  const file =
    part.type === 'attachment' || part.type === 'tool-result' || part.type === 'opaque' ? part.file : undefined
  const isFile = isObject(file) && isId(file.id) && typeof file.digest === 'string' && Number.isInteger(file.chunks)
  return isFile && file.chunks > 0 && file.chunks <= MOST_CHUNKS ? file : undefined
}

/** What a model is told of an attachment whose content cannot be had. */
export function inWords({ name, mediaType }: AttachmentPart): TextPart {
  return { type: 'text', text: `[Attachment, not available here: ${JSON.stringify({ name, mediaType })}]` }
}

/** The first release would hand a provider a URL that leads nowhere. So such an attachment is stored as text. */
export const toStoredPart = (part: Part): Part =>
  part.type === 'attachment' && fileOf(part) ? Object.assign(inWords(part), { attachment: part }) : part

export const fromStoredPart = (part: unknown): unknown =>
  isObject(part) && part.type === 'text' && isObject(part.attachment) && part.attachment.file ? part.attachment : part
