import { fileOf } from '../files/stored-file.js'
import { base64Of, mediaIn, mediaTypeOf } from '../messages/media.js'
import { type AttachmentPart, type Part, partText } from '../messages/message.js'
import type { CountTokens } from './tokens.js'

/** What a chat template adds to a call or a result. */
const TOKENS_PER_TOOL_PART = 16
/** Providers scale an image down to about this. It is also the guess for a file whose bytes are not here. */
const TOKENS_PER_IMAGE = 1600
const BYTES_PER_TOKEN = { text: 3, document: 30, recording: 500 }
/** Inside a provider's own part, base64 of this length is taken for a file. What is shorter is sealed text. */
const LEAST_FILE_LENGTH = 20_000

const TEXT = /^text\/|[/+](json|xml|yaml|x-yaml|x-ndjson|javascript|sql|toml)\b/

function fileTokens(mediaType: string, bytes: number | undefined): number {
  if (bytes === undefined || mediaType.startsWith('image')) return TOKENS_PER_IMAGE
  if (TEXT.test(mediaType)) return Math.ceil(bytes / BYTES_PER_TOKEN.text)
  const kind = /^(audio|video)/.test(mediaType) ? 'recording' : 'document'
  return Math.max(TOKENS_PER_IMAGE, Math.ceil(bytes / BYTES_PER_TOKEN[kind]))
}

function attachmentTokens(part: AttachmentPart): number {
  const inline = part.url.startsWith('data:') ? (base64Of(part)?.length ?? part.url.length / 0.75) * 0.75 : undefined
  return fileTokens(part.mediaType, fileOf(part)?.size ?? inline)
}

function opaqueTokens(extra: unknown, count: CountTokens): number {
  let files = 0
  const rest = JSON.stringify(extra ?? null, (_, value) => {
    if (typeof value !== 'string' || value.length < LEAST_FILE_LENGTH) return value
    const base64 = value.slice(/^data:[^,]{0,200},/.exec(value)?.[0].length)
    if (/[^\w+/=-]/.test(base64.slice(0, LEAST_FILE_LENGTH))) return value
    files += fileTokens(mediaTypeOf(base64) ?? 'image', base64.length * 0.75)
    return ''
  })
  return files + count(rest)
}

/** What a part costs a model. Images and files count as such, and not as the base64 that carries them. */
export function partTokens(part: Part, count: CountTokens): number {
  if (part.type === 'attachment') return attachmentTokens(part)
  const file = fileOf(part)
  if (file) return file.tokens ?? Math.ceil(file.size / BYTES_PER_TOKEN.text)
  if (part.type === 'opaque') return opaqueTokens(part.extra, count)
  const media = part.type === 'tool-result' && mediaIn(part.output)
  const own = media ? media.reduce((sum, one) => sum + partTokens(one, count), 0) : count(partText(part))
  return own + (part.type.startsWith('tool') ? TOKENS_PER_TOOL_PART : 0)
}
