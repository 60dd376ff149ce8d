import { isObject } from '../../core/index.js'
import { mediaIn } from '../messages/media.js'
import type { AttachmentPart, Part } from '../messages/message.js'
import { fieldsOf, without } from '../messages/native.js'
import type { Target } from './targets.js'

/** Half an emoji is valid in a JavaScript string, and makes providers refuse the whole request. */
export const wellFormed = (text: string): string =>
  text.replace(/[\ud800-\udbff][\udc00-\udfff]|[\ud800-\udfff]/g, (found) => (found.length > 1 ? found : '\ufffd'))

export function wellFormedJson(value: unknown): unknown {
  if (typeof value === 'string') return wellFormed(value)
  if (Array.isArray(value)) return value.map(wellFormedJson)
  if (!isObject(value) || 'toJSON' in value) return value
  return Object.fromEntries(Object.entries(value).map(([name, field]) => [wellFormed(name), wellFormedJson(field)]))
}

/** Stands in for an attachment that a provider cannot take. */
export function mention({ name, mediaType, url }: AttachmentPart): string {
  return wellFormed(
    `[Attachment: ${JSON.stringify({ name, mediaType, url: url.startsWith('data:') ? undefined : url })}]`,
  )
}

/** JSON that goes as text needs nothing, as half an emoji is then written as an escape. */
export function withValidText(part: Part, target: Target): Part {
  if (part.type === 'text' || part.type === 'thinking') return { ...part, text: wellFormed(part.text) }
  if (part.type === 'tool-call')
    return target.wantsObjectInput || !target.provider || typeof part.input === 'string'
      ? { ...part, input: wellFormedJson(part.input) }
      : part
  if (part.type === 'attachment' && part.name) return { ...part, name: wellFormed(part.name) }
  if (part.type !== 'tool-result') return part
  const media = mediaIn(part.output)
  if (media && target.wantsTextOutput) {
    // As text, an image would be a hundred thousand tokens that no model can read.
    const output = media.map((one) => (one.type === 'text' ? wellFormed(one.text) : mention(one))).join('\n')
    return { ...part, output, extra: without(fieldsOf(part.extra), 'output') }
  }
  const isList = !!media || fieldsOf(fieldsOf(part.extra).output).type === 'content'
  const isJsonText = typeof part.output !== 'string' && !isList && !target.wantsObjectOutput
  return isJsonText ? part : { ...part, output: wellFormedJson(part.output) }
}
