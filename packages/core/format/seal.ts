import { fail } from '../base/errors.js'

const SEAL_VERSION = 1
const TRAILER_BYTES = 5

let tables: Int32Array | undefined

/** Four tables in a row, so that a step can take four bytes. */
function makeTables(): Int32Array {
  const made = new Int32Array(1024)
  for (let index = 0; index < made.length; index++) {
    let entry = index < 256 ? index : (made[index - 256] as number)
    for (let bit = 0; bit < 8; bit++) entry = entry & 1 ? 0xedb88320 ^ (entry >>> 1) : entry >>> 1
    made[index] = entry
  }
  return made
}

/** `before` is the CRC of the bytes that precede these. */
export function crc32(bytes: Uint8Array, before = 0): number {
  tables ??= makeTables()
  const table = tables
  const words = new DataView(bytes.buffer, bytes.byteOffset, bytes.length)
  let crc = ~before
  let index = 0
  for (; index + 4 <= bytes.length; index += 4) {
    const word = crc ^ words.getInt32(index, true)
    crc = (table[768 + (word & 0xff)] as number) ^ (table[512 + ((word >>> 8) & 0xff)] as number)
    crc ^= (table[256 + ((word >>> 16) & 0xff)] as number) ^ (table[word >>> 24] as number)
  }
  for (; index < bytes.length; index++) crc = (table[(crc ^ words.getUint8(index)) & 0xff] as number) ^ (crc >>> 8)
  return ~crc >>> 0
}

/** Appends a version byte and a CRC-32. Yjs ignores trailing bytes, so a sealed update is still an update. */
export function seal(update: Uint8Array): Uint8Array {
  const sealed = new Uint8Array(update.length + TRAILER_BYTES)
  sealed.set(update)
  sealed[update.length] = SEAL_VERSION
  new DataView(sealed.buffer).setUint32(update.length + 1, crc32(sealed.subarray(0, -4)))
  return sealed
}

export function unseal(sealed: Uint8Array): Uint8Array {
  if (!ArrayBuffer.isView(sealed)) fail('invalid_argument', 'Changes must be the Uint8Array that changes() returned.')
  return unsealWith(sealed, crc32(sealed.subarray(0, -4)))
}

/** For whoever has worked out the CRC of all but the last four bytes. */
export function unsealWith(sealed: Uint8Array, crc: number): Uint8Array {
  const end = sealed.length - TRAILER_BYTES
  if (end < 0 || new DataView(sealed.buffer, sealed.byteOffset).getUint32(end + 1) !== crc) {
    fail('malformed', 'The changes are cut short or damaged: their checksum does not match.')
  }
  if (sealed[end] !== SEAL_VERSION)
    fail('unsupported_version', `The changes have format ${sealed[end]}; upgrade factweave.`)
  return sealed.subarray(0, end)
}
