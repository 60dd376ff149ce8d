import {
  checkObject,
  checkSpelling,
  FactweaveError,
  fail,
  fetchRanges,
  idOf,
  isChunk,
  isObject,
  type Ledger,
  parseJson,
  positionOf,
  type Range,
  type Replica,
  replicaOf,
  type StoredRecord,
  type WaitOptions,
} from '../../core/index.js'
import { Digest } from '../messages/digest.js'
import { type Message, type Part, partsOf, type StoredFile } from '../messages/message.js'
import { fileOf, inWords } from './stored-file.js'

/** A check of a digest lets other work run after this many chunks. */
const CHUNKS_PER_STEP = 16

/** The digests that were found right, by a file's first chunk. Every turn of a thread reads its files again. */
const checked = new WeakMap<StoredRecord, string>()

function rangeOf({ id, chunks }: StoredFile): Range {
  const { writer, clock } = positionOf(id)
  return [writer, clock, chunks]
}

const textIn = ({ value }: StoredRecord) => (isObject(value) && typeof value.text === 'string' ? value.text : '')

const failGone = () =>
  fail('not_found', 'This memory has no such file. It was erased, pruned or refused, or belongs to another space.')

function heldChunks(ledger: Ledger, file: StoredFile): StoredRecord[] {
  const [writer, clock, length] = rangeOf(file)
  const chunks = Array.from({ length }, (_, index) => ledger.find(idOf(writer, clock + index)))
  if (chunks.every((chunk) => chunk && isChunk(chunk))) return chunks as StoredRecord[]
  if (!ledger.elidedIn([rangeOf(file)]).length) return failGone()
  return fail(
    'not_loaded',
    'The file is not on this device. Pass on the part that `await loadFile(memory, part)` gives.',
  )
}

function* checkDigest(file: StoredFile, chunks: readonly StoredRecord[]): Iterable<void> {
  const first = chunks[0] as StoredRecord
  if (checked.get(first) === file.digest) return
  const digest = new Digest()
  for (const [index, chunk] of chunks.entries()) {
    if (index && index % CHUNKS_PER_STEP === 0) yield
    digest.add(textIn(chunk))
  }
  if (digest.text !== file.digest)
    fail('malformed', `The file ${file.id} does not match its digest. Erase its message, and append that again.`)
  checked.set(first, file.digest)
}

function withContent<P extends Part>(part: P, { isJson }: StoredFile, chunks: readonly StoredRecord[]): P {
  const { file: _, ...rest } = part as P & { file?: StoredFile }
  const text = chunks.map(textIn).join('')
  const field = part.type === 'attachment' ? 'url' : part.type === 'opaque' ? 'extra' : 'output'
  return { ...rest, [field]: isJson ? parseJson(text, text) : text } as unknown as P
}

async function readPart<P extends Part>(replica: Replica, part: P, options: WaitOptions): Promise<P> {
  const file = fileOf(part)
  if (!file) return part
  await fetchRanges(replica, [rangeOf(file)], options)
  const chunks = heldChunks(replica.ledger, file)
  for (const _ of checkDigest(file, chunks)) await new Promise((resolve) => setTimeout(resolve))
  // An erasure may have come meanwhile, and the file may have outlived it as a copy.
  return chunks.some(({ gone }) => gone) ? readPart(replica, part, options) : withContent(part, file, chunks)
}

/** Gives a part of a message as it was appended, fetching its content if that is stored apart as a file. */
export async function loadFile<P extends Part>(
  memory: { readonly space: string },
  part: P,
  options: WaitOptions = {},
): Promise<P> {
  const replica = replicaOf(memory)
  checkSpelling(checkObject(options, "loadFile's options, such as { signal },"), ['signal', 'timeoutMs'])
  if (!isObject(part) || typeof part.type !== 'string')
    fail('invalid_argument', "loadFile takes one part of a message's content.")
  replica.assertOpen()
  return readPart(replica, part, options)
}

export const hasFiles = ({ content }: Message): boolean => typeof content !== 'string' && content.some(fileOf)

/** For a message that reuses parts of another. It gets files of its own, as the other may be erased. */
export function withHeldFiles(ledger: Ledger, message: Message): Message {
  if (!hasFiles(message)) return message
  const content = partsOf(message).map((part) => {
    const file = fileOf(part)
    if (!file) return part
    const chunks = heldChunks(ledger, file)
    Array.from(checkDigest(file, chunks))
    return withContent(part, file, chunks)
  })
  return { ...message, content }
}

/** The messages as a model is to get them. A file that is lost for good is named in words, so the thread can go on. */
export async function withFiles<M extends Message>(
  replica: Replica,
  messages: readonly M[],
  { signal, timeoutMs }: WaitOptions,
  vet: (part: Part) => Part = (part) => part,
): Promise<M[]> {
  const read = (part: Part) =>
    readPart(replica, part, { signal, timeoutMs }).then(vet, (error) => {
      if (!(error instanceof FactweaveError && error.code === 'not_found')) throw error
      return part.type === 'attachment' ? inWords(part) : part.type === 'opaque' ? [] : part
    })
  const whole = [...messages]
  for (const [index, message] of messages.entries()) {
    if (!hasFiles(message)) continue
    const content: Part[] = []
    for (const part of partsOf(message)) content.push(...[fileOf(part) ? await read(part) : part].flat())
    whole[index] = { ...message, content }
  }
  return whole
}
