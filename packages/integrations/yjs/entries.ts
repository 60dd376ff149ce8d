import { encodeUtf8 } from 'lib0/string'
import {
  type Commit,
  crc32,
  fail,
  idOf,
  isId,
  limits,
  type Position,
  parseRuns,
  positionOf,
  quote,
  type Range,
  tombstonesAt,
} from '../../core/index.js'

// A space is one root Y.Map of strings. A record is under its id, and the removal of records is under
// `<first id>+<count>`. Two peers that copy the same thing set the same key, and Yjs keeps one of the two.
//
// A value is `<format> <checksum> <body>` in every format, so that a later format can be told from damage.
// The checksum also covers the key. A removal has no body.

const FORMAT = '1'
const HEAD = /^(\d+) ([0-9a-f]{8}) /
const COUNT = /^[1-9a-z][0-9a-z]{0,6}$/

/** JSON escapes half characters, which would reach other peers as something else. */
export const mapNameOf = (space: string) => `factweave:${JSON.stringify(space).slice(1, -1)}`

export const removalKeyOf = ([writer, clock, length]: Range) => `${idOf(writer, clock)}+${length.toString(36)}`

const checksumOf = (bytes: Uint8Array) => crc32(bytes).toString(16).padStart(8, '0')
const bytesFor = (key: string, format: string, body: string) => encodeUtf8(`${key} ${format} ${body}`)

export const valueFor = (key: string, body = '') => `${FORMAT} ${checksumOf(bytesFor(key, FORMAT, body))} ${body}`

/** Undefined unless the key is an id that a record can have, spelt the one right way. */
export function positionIn(key: string): Position | undefined {
  if (!isId(key)) return undefined
  const position = positionOf(key)
  const { writer, clock } = position
  const fits = writer > 0 && Number.isSafeInteger(writer) && clock < limits.clock
  return fits && idOf(writer, clock) === key ? position : undefined
}

/** One record, or the tombstones of a removal. Throws `malformed` or `unsupported_version`. */
export function readEntry(key: string, value: unknown): Commit {
  const refuse = (why: string) => fail('malformed', `The entry ${quote(key)} ${why}.`)
  const [head, format = '', checksum] = (typeof value === 'string' && HEAD.exec(value)) || []
  if (!head) return refuse("is not one of factweave's")
  const body = (value as string).slice(head.length)
  const bytes = bytesFor(key, format, body)
  if (checksumOf(bytes) !== checksum) refuse('is damaged: its checksum does not match')
  if (format !== FORMAT) fail('unsupported_version', `The entry ${quote(key)} has format ${format}; upgrade factweave.`)

  const [id = '', count, ...rest] = key.split('+')
  const { writer, clock } = positionIn(id) ?? refuse('is not under the id of a record')
  if (count === undefined) {
    if (bytes.length - `${key} ${format} `.length > limits.recordBytes) refuse(`is over ${limits.recordBytes} bytes`)
    return parseRuns([{ writer, clock, entries: [body] }])[0] as Commit
  }
  const size = Number.parseInt(count, 36)
  if (!COUNT.test(count) || rest.length || body || clock + size > limits.clock) refuse('is no valid removal')
  return tombstonesAt([writer, clock, size])
}
