// Presence travels as y-protocols' awareness. A client sends its own entry, as `{ actor?, state? }`. The server sends
// it one entry for each of the others, as a `PresentPeer`, under client ids and clocks of the server's own.
import * as decoding from 'lib0/decoding'
import * as encoding from 'lib0/encoding'
import { byteLength, fail, type Json, orFail, readBytes, readNumber } from '../core/index.js'
import { MESSAGE_TYPES } from './messages.js'

export const presenceLimits = {
  /** UTF-8 bytes of one peer's state, as JSON. */
  stateBytes: 1024,
  /** Peers of one space on one server node. */
  peers: 100,
  /** Clients and servers pass on at most one change in this time: the latest. */
  intervalMs: 100,
  /** A connection, or a node, that has been silent this long is taken to have left. */
  silenceMs: 30_000,
} as const

/** A stock provider repeats every entry that it holds. Millions would fit in one message, and stall the server. */
const MOST_ENTRIES = 10_000

export interface AwarenessEntry {
  client: number
  clock: number
  /** `null` for a client that has left. */
  json: string
}

export function checkStateSize(state: Json | undefined): void {
  const [bytes, limit] = [byteLength(JSON.stringify(state) ?? ''), presenceLimits.stateBytes]
  if (bytes > limit)
    fail('limit_exceeded', `A presence state of ${bytes} bytes is over the limit of ${limit}. Store what is large.`)
}

export function encodeAwareness(entries: readonly AwarenessEntry[]): Uint8Array {
  return encoding.encode((encoder) => {
    encoding.writeVarUint(encoder, entries.length)
    for (const { client, clock, json } of entries) {
      encoding.writeVarUint(encoder, client)
      encoding.writeVarUint(encoder, clock)
      encoding.writeVarString(encoder, json)
    }
  })
}

/** Throws `malformed`, and nothing else, on bad bytes. The JSON is not read. */
export function decodeAwareness(update: Uint8Array): AwarenessEntry[] {
  return orFail('malformed', 'The awareness update does not decode', () => {
    const decoder = decoding.createDecoder(update)
    const entries: AwarenessEntry[] = []
    const text = new TextDecoder()
    const count = readNumber(decoder)
    if (count > MOST_ENTRIES) fail('malformed', `An awareness update may hold ${MOST_ENTRIES} entries.`)
    while (entries.length < count) {
      const [client, clock] = [readNumber(decoder), readNumber(decoder)]
      entries.push({ client, clock, json: text.decode(readBytes(decoder)) })
    }
    return entries
  })
}

/** y-protocols' "permission denied", which tells a client what of its presence was refused. A stock provider logs it. */
export function encodeDenial(reason: string): Uint8Array {
  return encoding.encode((encoder) => {
    encoding.writeVarUint(encoder, MESSAGE_TYPES.denied)
    encoding.writeVarUint(encoder, 0)
    encoding.writeVarString(encoder, reason)
  })
}

/** Takes a decoder that is past the message's type. */
export function readDenial(decoder: decoding.Decoder): string {
  readNumber(decoder)
  return decoding.readVarString(decoder)
}
