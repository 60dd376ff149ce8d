import { decodeUtf8, encodeUtf8 } from 'lib0/string'
import { type StorageEvents, seal } from '../core/index.js'
import { unsealRows } from './rows.js'

/** A note is stored as JSON, which keeps the lone surrogates that UTF-8 would replace. */
export function sealNote(text: string): Uint8Array {
  return seal(encodeUtf8(JSON.stringify(text)))
}

/** A damaged note is reported, and reads as absent. */
export function unsealNote(row: Uint8Array | undefined, space: string, events: StorageEvents): string | undefined {
  const [bytes] = unsealRows(row ? [row] : [], space, events)
  return bytes && JSON.parse(decodeUtf8(bytes))
}
