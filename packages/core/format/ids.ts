import { digest } from 'lib0/hash/sha256'
import { encodeUtf8 } from 'lib0/string'
import { fail, quote } from '../base/errors.js'
import { limits } from '../base/limits.js'

/** How many records of each writer are held: a Yjs state vector. */
export interface Vector extends Iterable<[writer: number, clock: number]> {
  get(writer: number): number | undefined
}

/** A vector in few words: the id of a baseline record, and the clocks that go beyond it. With no baseline, it has them all. */
export interface Abridged {
  readonly baseline?: string | undefined
  readonly vector: Vector
}

/** Where a record sits: its writer's Yjs client id, and its Yjs clock. */
export interface Position {
  readonly writer: number
  readonly clock: number
}

/** The id of a commit that wrote nothing. Every replica holds it. */
export const EMPTY_COMMIT = '0.0'

/** An `@name` suffix is reserved for records in documents other than a space's main one. */
const ID = /^[0-9a-z]{1,11}\.[0-9a-z]{1,7}$/

const DIGITS = '0123456789abcdefghijklmnopqrstuvwxyz'

// Spelling a number in base 36 is slow, and ids come in runs that differ only in their last digit.
let lastWriter = 0
let lastLead = 0
let writerText = '0.'
let stem = writerText

export function idOf(writer: number, clock: number): string {
  const lead = Math.floor(clock / 36)
  if (writer !== lastWriter || lead !== lastLead) {
    if (writer !== lastWriter) writerText = `${writer.toString(36)}.`
    lastWriter = writer
    lastLead = lead
    stem = lead ? writerText + lead.toString(36) : writerText
  }
  return stem + DIGITS[clock % 36]
}

export function isId(value: unknown): value is string {
  return typeof value === 'string' && ID.test(value)
}

export function positionOf(id: string): Position {
  if (!isId(id)) fail('invalid_argument', `${quote(String(id))} is not the id of a receipt or a record.`)
  const [writer = '', clock = ''] = id.split('.')
  return { writer: Number.parseInt(writer, 36), clock: Number.parseInt(clock, 36) }
}

export function covers(vector: Vector, { writer, clock }: Position): boolean {
  return clock < (vector.get(writer) ?? 0)
}

/** Each clock is spelt like the id of its writer's next record. */
export const spellClocks = (vector: Vector): string[] => Array.from(vector, ([writer, clock]) => idOf(writer, clock))

export const parseClocks = (clocks: readonly string[]): Map<number, number> =>
  new Map(clocks.map(positionOf).map(({ writer, clock }) => [writer, clock]))

/** The last of each writer. Whoever holds it holds that writer's earlier records too. */
export function frontierOf(positions: Iterable<Position>): string[] {
  const last = new Map<number, number>()
  for (const { writer, clock } of positions) last.set(writer, Math.max(clock, last.get(writer) ?? 0))
  return Array.from(last, ([writer, clock]) => idOf(writer, clock))
}

/** The vector that covers a frontier and all before it. */
export function vectorOf(frontier: readonly string[]): Vector {
  const vector = new Map<number, number>()
  for (const { writer, clock } of frontier.map(positionOf))
    vector.set(writer, Math.max(clock + 1, vector.get(writer) ?? 0))
  return vector
}

export function frontierCovers(frontier: readonly string[], position: Position): boolean {
  return frontier.map(positionOf).some(({ writer, clock }) => writer === position.writer && clock >= position.clock)
}

/** The first 128 bits of the text's SHA-256, in hex. */
export function hashText(text: string): string {
  // JSON escapes lone surrogates, which UTF-8 would merge.
  const bytes = digest(encodeUtf8(JSON.stringify(text))).subarray(0, 16)
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, '0')).join('')
}

/** Returns numbers in [0, 1), like `Math.random`. */
export type Random = () => number

/** React Native has no `crypto`. Ids need to be distinct, not secret. */
export const systemRandom: Random = () =>
  typeof crypto === 'undefined' ? Math.random() : (crypto.getRandomValues(new Uint32Array(1))[0] ?? 0) / 2 ** 32

export function randomText(random: Random = systemRandom): string {
  return [0, 1, 2].map(() => Math.floor(random() * 36 ** 6).toString(36)).join('')
}

export function isName(value: unknown): value is string {
  return typeof value === 'string' && value.length > 0 && value.length <= limits.nameLength
}

export function checkName(value: unknown, what: string): string {
  if (isName(value)) return value
  const code = typeof value === 'string' && value ? 'limit_exceeded' : 'invalid_argument'
  return fail(code, `${what} must be a string of 1 to ${limits.nameLength} characters, not ${quote(String(value))}.`)
}
