import { byteLength, CHUNK, type Draft, EMPTY_COMMIT, fail, isObject, limits, MOST_CHUNKS } from '../../core/index.js'
import { encodeMessage } from '../conversation/nodes.js'
import { digest } from '../messages/digest.js'
import { jsonText, type Message, type Part, partsOf, type StoredFile } from '../messages/message.js'
import { fieldsOf } from '../messages/native.js'
import { partTokens } from '../render/part-tokens.js'
import { estimateTokens } from '../render/tokens.js'
import { fileOf, toStoredPart } from './stored-file.js'

const FILE_BYTES = 25 * 1024 * 1024
const MESSAGE_BYTES = 2 * FILE_BYTES
/** At six bytes for an escaped character it fits a record, and as base64 it is about one piece on the wire. */
const CHUNK_LENGTH = 128 * 1024
/** What a message's record needs beside its content. */
const ROOM = limits.recordBytes - 4096
/** Anything shorter stays in its message. */
const LEAST_LENGTH = 8192
const LONGEST_LABEL = 256
const MOST_LABELS = 16

type Body = ReturnType<typeof encodeMessage>

interface NewFile extends Omit<StoredFile, 'id'> {
  readonly text: string
}

/** What could be stored apart, if it is text already. */
function textIn(part: Part): string | undefined {
  if (part.type === 'attachment') return /^data:/i.test(part.url) ? part.url : undefined
  return part.type === 'tool-result' && typeof part.output === 'string' ? part.output : undefined
}

/** Of the content itself, which is less than its base64. It fails, without reading all of the text, if that is too much. */
function sizeOf(part: Part, text: string): number {
  const header = part.type === 'attachment' && /^data:[^,]{0,1024};base64,/i.exec(text)?.[0]
  const padding = text.endsWith('==') ? 2 : Number(text.endsWith('='))
  let size = header ? Math.floor((text.length - header.length - padding) * 0.75) : text.length
  if (!header && size <= FILE_BYTES) size = byteLength(text)
  if (size <= FILE_BYTES) return size
  return fail('limit_exceeded', `The ${part.type} is over ${FILE_BYTES} bytes. Keep it elsewhere, and give its URL.`)
}

function fits({ json = '' }: Body): boolean {
  return json.length * 6 < ROOM || (json.length < ROOM && byteLength(JSON.stringify(json)) < ROOM)
}

function newFileOf(part: Part): NewFile | undefined {
  const plain = textIn(part)
  const json = part.type === 'tool-result' ? part.output : part.type === 'opaque' && part.extra
  const text = plain ?? (isObject(json) || Array.isArray(json) ? jsonText(json) : '')
  if (text.length < LEAST_LENGTH) return undefined
  const [size, chunks] = [sizeOf(part, text), Math.ceil(text.length / CHUNK_LENGTH)]
  const file = { text, size, chunks, digest: digest(text) }
  return plain === undefined ? { ...file, isJson: true, tokens: partTokens(part, estimateTokens) } : file
}

function standIn(part: Part, { text: _, ...rest }: NewFile, id: string): Part {
  const file = { id, ...rest }
  if (part.type === 'attachment') return { ...part, url: `factweave:${file.digest}`, file }
  if (part.type === 'opaque') {
    // Its type and its ids stay, as they say what else it belongs with.
    const short = Object.entries(fieldsOf(part.extra)).filter(([, field]) => jsonText(field).length <= LONGEST_LABEL)
    return { ...part, extra: Object.fromEntries(short.slice(0, MOST_LABELS)), file }
  }
  return part.type === 'tool-result'
    ? { ...part, output: `[A result of ${file.size} bytes, not available here.]`, file }
    : part
}

/** The same for two messages with the same content, wherever their files are. */
function essenceOf(message: Message): string {
  const placeless = (part: Part) => (fileOf(part) ? { ...part, file: { ...fileOf(part), id: EMPTY_COMMIT } } : part)
  const { content } = message
  return JSON.stringify(
    encodeMessage({ ...message, content: typeof content === 'string' ? content : (content.map(placeless) as Part[]) }),
  )
}

/** A message that is about to be stored. If it would not fit a record, its larger parts become files. */
export class NewMessage {
  private readonly message: Message
  private readonly body: Body | undefined
  /** By the index of the part. */
  private readonly files: readonly (NewFile | undefined)[] = []
  private readonly chunks: number = 0

  constructor(message: Message) {
    const parts = partsOf(message)
    this.message = message
    let bytes = 0
    for (const part of parts) bytes += sizeOf(part, textIn(part) ?? '')
    const body = bytes > MESSAGE_BYTES ? undefined : encodeMessage(message)
    if (body && fits(body)) this.body = body
    else if (body) {
      this.files = parts.map(newFileOf)
      bytes = this.files.reduce((sum, file) => sum + (file?.size ?? 0), 0)
      this.chunks = this.files.reduce((sum, file) => sum + (file?.chunks ?? 0), 0)
    }
    if (bytes > MESSAGE_BYTES || this.chunks > MOST_CHUNKS)
      fail(
        'limit_exceeded',
        `The files of one message can take ${MESSAGE_BYTES} bytes in ${MOST_CHUNKS} chunks. Split it.`,
      )
  }

  isSameAs(stored: Message): boolean {
    return essenceOf(this.withFilesAt(() => EMPTY_COMMIT)) === essenceOf(stored)
  }

  /** Stages the chunks, which must open the commit. Returns the value of the message that is to follow them. */
  stage(draft: Draft, options: { topic: string; about: readonly string[] }) {
    let left = this.chunks
    if (!left) return this.body ?? encodeMessage(this.message)
    const message = this.withFilesAt(({ text, chunks }) => {
      const ids = Array.from({ length: chunks }, (_, index) => {
        const value = { left: --left, text: text.slice(index * CHUNK_LENGTH, (index + 1) * CHUNK_LENGTH) }
        return draft.record(CHUNK, value, options).id
      })
      return ids[0] as string
    })
    return { ...encodeMessage({ ...message, content: partsOf(message).map(toStoredPart) }), chunks: this.chunks }
  }

  private withFilesAt(place: (file: NewFile) => string): Message {
    if (!this.chunks) return this.message
    const content = partsOf(this.message).map((part, index) => {
      const file = this.files[index]
      return file ? standIn(part, file, place(file)) : part
    })
    return { ...this.message, content }
  }
}
