import { fail } from './errors.js'

const SEAL_VERSION = 1
const TRAILER_BYTES = 5

let table: Int32Array | undefined

export function crc32(bytes: Uint8Array): number {
  table ??= new Int32Array(256).map((_, index) => {
    let entry = index
    for (let bit = 0; bit < 8; bit++) entry = entry & 1 ? 0xedb88320 ^ (entry >>> 1) : entry >>> 1
    return entry
  })
  let crc = -1
  for (let index = 0; index < bytes.length; index++) {
    crc = (table[(crc ^ (bytes[index] as number)) & 0xff] as number) ^ (crc >>> 8)
  }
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
  const end = sealed.length - TRAILER_BYTES
  if (end < 0 || new DataView(sealed.buffer, sealed.byteOffset).getUint32(end + 1) !== crc32(sealed.subarray(0, -4))) {
    fail('malformed', 'The changes are cut short or damaged: their checksum does not match.')
  }
  if (sealed[end] !== SEAL_VERSION)
    fail('unsupported_version', `The changes have format ${sealed[end]}; upgrade factweave.`)
  return sealed.subarray(0, end)
}
