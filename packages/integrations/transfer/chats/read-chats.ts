// Streams the conversations of an export. Only those of one piece of a file are in memory at a time.
import { FactweaveError, fail, isObject, quote } from '../../../core/index.js'
import { encodingOf, SAVE_AS_TEXT } from '../decode.js'
import { JsonReader, JsonSyntaxError } from '../json-reader.js'
import { fieldsOf, UnreadableChat } from './chat.js'
import { readChatGpt } from './chatgpt.js'
import { readClaude } from './claude.js'
import { type ChatFile, selectorIn, startOf } from './find-chats.js'
import { type FlatChat, flatten } from './flatten.js'
import type { Omissions } from './omissions.js'

/** Of one conversation. */
const MOST_BYTES = 128 * 1024 * 1024
const MOST_VALUES = 5_000_000

function chatOf(value: unknown, omissions: Omissions): FlatChat | undefined {
  const fields = fieldsOf(value)
  try {
    const read = isObject(fields.mapping) ? readChatGpt : Array.isArray(fields.chat_messages) ? readClaude : undefined
    if (!read) throw new UnreadableChat('with no "mapping" or "chat_messages"')
    const chat = flatten(read(fields, omissions), omissions)
    if (!chat) omissions.add('conversation', 'with nothing said')
    return chat
  } catch (error) {
    if (!(error instanceof UnreadableChat)) throw error
    const name = fields.title ?? fields.name
    omissions.add('conversation', typeof name === 'string' ? `${quote(name)}, ${error.message}` : error.message)
    return undefined
  }
}

/** Yields after each piece of the file: its size, and the conversations that ended in it. */
export async function* readChats(
  file: ChatFile,
  omissions: Omissions,
): AsyncIterable<{ bytes: number; chats: FlatChat[] }> {
  const start = await startOf(file)
  const decoder = new TextDecoder(encodingOf(start), { fatal: true })
  const path = selectorIn(start) ?? '$.*'
  const chats: FlatChat[] = []
  let [count, bytes, values, isEmpty] = [0, 0, 0, true]
  const refuseSize = (limit: string) => fail('limit_exceeded', `Conversation ${count + 1} has over ${limit}.`)
  const reader = new JsonReader(
    {
      value() {
        isEmpty = false
        if (++values > MOST_VALUES) refuseSize(`${MOST_VALUES} JSON values`)
      },
      name(name, { path: { length } }) {
        if (path === '$.conversations.*' && length === 1 && name !== 'conversations')
          omissions.add('field', quote(name))
      },
      build: {
        path,
        take(value) {
          const chat = isObject(value)
            ? chatOf(value, omissions)
            : fail('malformed', `Line ${reader.line}: entry ${count + 1} is not a conversation of ChatGPT or Claude.`)
          if (chat) chats.push(chat)
          ;[count, bytes, values] = [count + 1, 0, 0]
        },
      },
    },
    { isStream: true },
  )
  try {
    for await (const piece of file.read()) {
      bytes += piece.length
      if (bytes > MOST_BYTES) refuseSize(`${MOST_BYTES} bytes`)
      reader.write(decoder.decode(piece, { stream: true }))
      yield { bytes: piece.length, chats: chats.splice(0) }
    }
    reader.write(decoder.decode())
    reader.end()
    if (isEmpty) fail('malformed', 'The file is empty.')
  } catch (error) {
    const within = file.name ? `${quote(file.name)}: ` : ''
    const place = `${within}Line ${reader.line}, in conversation ${count + 1},`
    if (error instanceof JsonSyntaxError) fail('malformed', `${place} is not valid JSON: ${error.message}.`)
    if (error instanceof FactweaveError) fail(error.code, within + error.message)
    const isUndecodable = error instanceof TypeError && /encod|decod/i.test(error.message)
    if (!isUndecodable) throw error
    fail(
      'malformed',
      `${within}The text after line ${reader.line} is not valid ${decoder.encoding.toUpperCase()}. ${SAVE_AS_TEXT}`,
    )
  }
}
