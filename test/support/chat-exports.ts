import { crc32, deflateRawSync } from 'node:zlib'

/** In seconds. */
export const START = 1_750_000_000

/** A ChatGPT conversation from rows of `[id, parent, role, seconds, text]`. A message's text is by default its id. */
export function chatGptChat(id, rows, more = {}) {
  const nodes = rows.map(([id, parent, role, seconds, text = id]) => [
    id,
    {
      id,
      message: {
        id,
        author: { role, name: null, metadata: {} },
        create_time: START + seconds,
        content: { content_type: 'text', parts: [text] },
        status: 'finished_successfully',
        metadata: {},
        recipient: 'all',
      },
      parent: parent || null,
      children: [],
    },
  ])
  return { title: `Chat ${id}`, create_time: START, mapping: Object.fromEntries(nodes), id, ...more }
}

/** The text of a ChatGPT export, a conversation at a time. */
export function* longExport(chats: number, messages: number, length: number): Iterable<string> {
  const text = 'Pneumonoultramicroscopicsilicovolcanoconiosis '.repeat(length / 46)
  for (let chat = 0; chat < chats; chat++) {
    const rows = Array.from({ length: messages }, (_, at) => [
      `m${at}`,
      at && `m${at - 1}`,
      at % 2 ? 'assistant' : 'user',
      chat * messages + at,
      text,
    ])
    yield (chat ? ',' : '[') + JSON.stringify(chatGptChat(`c${chat}`, rows))
  }
  yield ']'
}

export function zipOf(files: Record<string, string>, { stored = false } = {}): Buffer {
  const numbers = (bytes, ...values) =>
    Buffer.concat(values.map((value) => Buffer.from(Uint32Array.of(value).buffer, 0, bytes)))
  const [entries, directory] = [[], []]
  for (const [path, text] of Object.entries(files)) {
    const [name, data] = [Buffer.from(path), Buffer.from(text)]
    const packed = stored ? data : deflateRawSync(data)
    const header = [
      numbers(2, 20, 0, stored ? 0 : 8, 0, 33),
      numbers(4, crc32(data), packed.length, data.length),
      numbers(2, name.length, 0),
    ]
    const offset = Buffer.concat(entries).length
    entries.push(numbers(4, 0x04034b50), ...header, name, packed)
    directory.push(numbers(4, 0x02014b50), numbers(2, 20), ...header, numbers(2, 0, 0, 0), numbers(4, 0, offset), name)
  }
  const count = Object.keys(files).length
  const [body, listing] = [Buffer.concat(entries), Buffer.concat(directory)]
  const end = [
    numbers(4, 0x06054b50),
    numbers(2, 0, 0, count, count),
    numbers(4, listing.length, body.length),
    numbers(2, 0),
  ]
  return Buffer.concat([body, listing, ...end])
}
