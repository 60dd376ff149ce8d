import { isObject } from '../base/json.js'
import { idOf, type Position, positionOf } from './ids.js'
import { firstIdOf, type StoredRecord } from './record.js'

// A message's files are stored in the `chunks` records just before it, with its topic and its subjects. A chunk's value
// is `{ left, text }`, where `left` counts the chunks after it. Each is a commit of its own, so no commit grows with a file.

export const CHUNK = 'chunk'

/** Of one message. */
export const MOST_CHUNKS = 2048

export const isChunk = ({ type }: StoredRecord): boolean => type === CHUNK

function countIn({ value }: StoredRecord, field: string): number {
  const count = isObject(value) && value[field]
  return Number.isInteger(count) && (count as number) > 0 && (count as number) <= MOST_CHUNKS ? (count as number) : 0
}

const idAfter = (chunk: StoredRecord, { writer, clock }: Position) => idOf(writer, clock + countIn(chunk, 'left') + 1)

/** The commit whose fate the record shares. For a chunk, that is the commit of the message written with it. */
export const commitOf = (record: StoredRecord): string => (isChunk(record) ? idAfter(record, record) : record.commit)

/** The first id of a chunk's message. */
export const ownerOf = (chunk: StoredRecord): string => idAfter(chunk, positionOf(firstIdOf(chunk)))

/** The first ids of a message's chunks, from the last backwards. */
export function* chunksOf(record: StoredRecord): Iterable<string> {
  const count = record.type === 'message' ? countIn(record, 'chunks') : 0
  if (!count) return
  const { writer, clock } = positionOf(firstIdOf(record))
  for (let back = 1; back <= count && back <= clock; back++) yield idOf(writer, clock - back)
}
