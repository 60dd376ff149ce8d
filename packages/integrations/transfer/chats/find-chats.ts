// Tells a ChatGPT or Claude export from any other file, by its start.
import { fail } from '../../../core/index.js'
import { type ByteSource, PIECE_BYTES, readStart, type Seekable, sourceOf } from '../byte-source.js'
import { encodingOf, isZip } from '../decode.js'
import { type JsonPath, walkJson } from '../json-reader.js'
import type { ImportContent, ImportOptions } from '../summary.js'

export interface ChatFile extends ByteSource {
  /** Its path in the zip or the folder. */
  readonly name?: string
}

/** The files of an export that hold its conversations, and the paths of the others. */
export interface ChatExport {
  readonly files: readonly ChatFile[]
  readonly others: readonly string[]
}

/** What only Node can do. */
export interface Unpacker {
  open(url: URL): Promise<Seekable | ChatExport>
  unzip(zip: Seekable): Promise<ChatExport>
}

/** Where conversations stand in a file: in a list, in the list of a wrapper, or one after another. */
const PLACES: readonly [selector: string, path: JsonPath][] = [
  ['$.*', [0]],
  ['$.conversations.*', ['conversations', 0]],
  ['$', []],
]

/** An app's own record may have a field named `mapping`, so what is inside must fit too. */
const isOfChat = ([field, , inner]: JsonPath) =>
  (field === 'mapping' && ['message', 'parent', 'children'].includes(String(inner))) ||
  (field === 'chat_messages' && inner === 'sender')

export const startOf = (source: ByteSource): Promise<Uint8Array> => readStart(source, PIECE_BYTES)

/** The selector of the conversations in a file that starts with these bytes, if it has any. */
export function selectorIn(start: Uint8Array): string | undefined {
  let found: string | undefined
  const isAt = (path: JsonPath, place: JsonPath) =>
    place.every((step, index) => (step === 0 ? typeof path[index] === 'number' : path[index] === step))
  walkJson(new TextDecoder(encodingOf(start)).decode(start), {
    name(name, { path }) {
      const isInList = path.length === 2 && isAt(path, [0]) && name === 'chat_messages'
      found ??= isInList ? '$.*' : PLACES.find(([, at]) => isAt(path, at) && isOfChat(path.slice(at.length)))?.[0]
    },
  })
  return found
}

/** Whether a file that starts with these bytes is to be read as conversations. */
export function startsChats(start: Uint8Array, { format }: Pick<ImportOptions, 'format'>): boolean {
  return format ? format === 'chatgpt' || format === 'claude' : isZip(start) || !!selectorIn(start)
}

const needNode = (what: string) =>
  fail('invalid_argument', `Only Node can open ${what}. Pass the conversations.json that is in it, as a File.`)

/** The export that the content is, or else its bytes. */
export async function chatsIn(
  content: ImportContent,
  options: ImportOptions,
  unpacker: Unpacker | undefined,
): Promise<ChatExport | ByteSource> {
  const isText = typeof content === 'string'
  const opened =
    content instanceof URL
      ? await (unpacker ?? needNode('a path')).open(content)
      : sourceOf(isText ? content.slice(0, PIECE_BYTES) : content)
  if ('files' in opened) return opened
  const start = await startOf(opened)
  if (!startsChats(start, options)) return opened
  if (isZip(start)) return (unpacker ?? needNode('a zip')).unzip(opened)
  return { files: [isText ? sourceOf(content) : opened], others: [] }
}
