import { isObject, parseJson } from '../base/json.js'
import { CHUNK, chunksOf, commitOf, ownerOf } from '../format/chunks.js'
import { positionOf } from '../format/ids.js'
import type { StoredRecord } from '../format/record.js'
import type { Ledger } from './ledger.js'

/** Whether the record or a copy of it is there, loaded or not. */
export const stands = (ledger: Ledger, id: string): boolean => !!ledger.find(id) || ledger.isElided(positionOf(id))

/** The first id of a chunk of the message that is gone, if one is. */
export function lostChunkOf(ledger: Ledger, message: StoredRecord): string | undefined {
  for (const id of chunksOf(message)) if (ledger.find(id)?.type !== CHUNK && !ledger.isElided(positionOf(id))) return id
  return undefined
}

/** Whether a chunk's message has come and gone. */
export const isOrphan = (ledger: Ledger, chunk: StoredRecord): boolean =>
  ledger.has(commitOf(chunk)) && !stands(ledger, ownerOf(chunk))

export const orphansIn = (ledger: Ledger, thread: string): StoredRecord[] =>
  ledger.records(CHUNK, thread).filter((chunk) => isOrphan(ledger, chunk))

/** The URLs that the messages among these records attach, other than `data:` URLs. Sorted. */
export function urlsIn(records: Iterable<StoredRecord>): string[] {
  const urls = new Set<string>()
  for (const { type, value } of records) {
    const json = type === 'message' && isObject(value) && value.json
    const body = typeof json === 'string' && json.includes('"attachment"') && parseJson(json)
    for (const part of isObject(body) && Array.isArray(body.content) ? body.content : [])
      if (part?.type === 'attachment' && typeof part.url === 'string' && !/^data:/i.test(part.url)) urls.add(part.url)
  }
  return [...urls].sort()
}
