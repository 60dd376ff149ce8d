import { fail } from '../../core/index.js'
import type { Allowance } from './allowance.js'
import { MOST_IMPORT_BYTES } from './summary.js'

export const isZip = (bytes: Uint8Array): boolean => startsWith(bytes, [0x50, 0x4b]) && [3, 5].includes(bytes[2] ?? 0)

const startsWith = (bytes: Uint8Array, start: number[]) => start.every((byte, index) => bytes[index] === byte)

function lineAt(text: string, offset: number): number {
  return countOf('\n', text.slice(0, Math.max(0, offset)), Infinity) + 1
}

/** How often a character occurs. It stops counting once past `most`. */
export function countOf(character: string, text: string, most: number): number {
  let count = 0
  for (let at = text.indexOf(character); at >= 0 && count <= most; at = text.indexOf(character, at + 1)) count++
  return count
}

/** UTF-8, or UTF-16 as the first release took it: by its byte-order mark, or by the zero halves of its spaces and punctuation. */
export function encodingOf(bytes: Uint8Array): string {
  if (startsWith(bytes, [0xff, 0xfe])) return 'utf-16le'
  if (startsWith(bytes, [0xfe, 0xff])) return 'utf-16be'
  const start = bytes.subarray(0, 1024)
  const [even = 0, odd = 0] = [0, 1].map((side) => start.filter((byte, index) => !byte && index % 2 === side).length)
  return Math.max(even, odd) * 20 <= start.length ? 'utf-8' : odd > even ? 'utf-16le' : 'utf-16be'
}

export const SAVE_AS_TEXT = 'Save the file as UTF-8, or unpack it if it is an archive.'

function decodeBytes(bytes: Uint8Array): string {
  const encoding = encodingOf(bytes)
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes)
  } catch {
    // Only to say where.
    const lossy = new TextDecoder(encoding).decode(bytes)
    const line = lineAt(lossy, lossy.indexOf('\ufffd'))
    return fail('malformed', `Line ${line} is not valid ${encoding.toUpperCase()}. ${SAVE_AS_TEXT}`)
  }
}

/** Refuses a file before it is read. */
export function checkLength(length: number): void {
  if (length > MOST_IMPORT_BYTES) fail('limit_exceeded', `The file is over ${MOST_IMPORT_BYTES} bytes; split it.`)
}

/** A file as text, with no byte-order marks, and `\n` for every kind of line end. */
export function decodeText(content: Uint8Array | string, allowance: Allowance): string {
  checkLength(content.length)
  const given = typeof content === 'string' ? content : decodeBytes(content)
  if (['\n', '\r'].some((end) => countOf(end, given, allowance.mostValues) > allowance.mostValues))
    allowance.refuse(`${allowance.mostValues} lines`)
  // Files that were joined with `cat` have a mark at the start of each.
  const text = given.replace(/\r\r?\n|\r/g, '\n').replace(/(^|\n)\ufeff+/g, '$1')
  if (text.includes('\0'))
    fail('malformed', `Line ${lineAt(text, text.indexOf('\0'))} holds a zero byte, so it is not text. ${SAVE_AS_TEXT}`)
  return text.trim() ? text : fail('malformed', 'The file is empty.')
}
