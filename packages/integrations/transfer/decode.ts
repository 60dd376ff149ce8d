import { fail } from '../../core/index.js'
import type { Allowance } from './allowance.js'
import { MOST_IMPORT_BYTES } from './summary.js'

const ARCHIVES: [string, number[]][] = [
  ['a gzip archive', [0x1f, 0x8b]],
  ['a zip archive or an office document', [0x50, 0x4b, 3, 4]],
]

const startsWith = (bytes: Uint8Array, start: number[]) => start.every((byte, index) => bytes[index] === byte)

export function lineAt(text: string, offset: number): number {
  return countOf('\n', text.slice(0, Math.max(0, offset)), Infinity) + 1
}

/** How often a character occurs. It stops counting once past `most`. */
export function countOf(character: string, text: string, most: number): number {
  let count = 0
  for (let at = text.indexOf(character); at >= 0 && count <= most; at = text.indexOf(character, at + 1)) count++
  return count
}

/** By the byte-order mark; without one, UTF-16 shows by the zero half of its spaces and punctuation. */
function encodingOf(bytes: Uint8Array): string {
  if (startsWith(bytes, [0xff, 0xfe, 0, 0]) || startsWith(bytes, [0, 0, 0xfe, 0xff]))
    fail('malformed', 'The file is in UTF-32. Save it as UTF-8.')
  if (startsWith(bytes, [0xff, 0xfe])) return 'utf-16le'
  if (startsWith(bytes, [0xfe, 0xff])) return 'utf-16be'
  const start = bytes.subarray(0, 1024)
  const [even = 0, odd = 0] = [0, 1].map((side) => start.filter((byte, index) => !byte && index % 2 === side).length)
  return Math.max(even, odd) * 20 <= start.length ? 'utf-8' : odd > even ? 'utf-16le' : 'utf-16be'
}

function decodeBytes(bytes: Uint8Array): string {
  const archive = ARCHIVES.find(([, start]) => startsWith(bytes, start))
  if (archive) fail('malformed', `The file is ${archive[0]}. Unpack it, and import the text inside.`)
  const encoding = encodingOf(bytes)
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes)
  } catch {
    const lossy = new TextDecoder(encoding).decode(bytes)
    const line = lineAt(lossy, lossy.indexOf('\ufffd'))
    return fail('malformed', `Line ${line} is not valid ${encoding.toUpperCase()}. Save the file as UTF-8.`)
  }
}

/** The one place where a file's bytes become text: no byte-order marks, and `\n` for every kind of line end. */
export function decodeText(content: Uint8Array | string, allowance: Allowance): string {
  if (typeof content !== 'string' && !ArrayBuffer.isView(content))
    fail('invalid_argument', "Pass the file's content, as bytes or a string.")
  if (content.length > MOST_IMPORT_BYTES)
    fail('limit_exceeded', `The file is over ${MOST_IMPORT_BYTES} bytes; split it.`)
  const given = typeof content === 'string' ? content : decodeBytes(content)
  if (['\n', '\r'].some((end) => countOf(end, given, allowance.mostValues) > allowance.mostValues))
    allowance.refuse(`${allowance.mostValues} lines`)
  // Files that were joined with `cat` have a mark at the start of each.
  const text = given.replace(/\r\r?\n|\r/g, '\n').replace(/(^|\n)\ufeff+/g, '$1')
  if (text.includes('\0'))
    fail('malformed', `Line ${lineAt(text, text.indexOf('\0'))} holds a zero byte, so the file is not text.`)
  return text.trim() ? text : fail('malformed', 'The file is empty.')
}
