// log    = header, frame*
// header = "factweave-log", format (1 byte), 14 random bytes, CRC-32: these 32 bytes in every format
// frame  = marker (4 bytes), length of the update, CRC-32 of the update, CRC-32 of those 12 bytes, update
import { randomBytes } from 'node:crypto'
import { crc32, fail } from '../../core/index.js'

export const HEADER_BYTES = 32
const MAGIC = Buffer.from('factweave-log')
const FORMAT = 1
/** Not valid UTF-8, so no stored text can pose as a frame. */
const MARKER = Buffer.from([0xff, 0x66, 0x77, 0xfe])
const FRAME_HEAD_BYTES = 16

/** Fills the last four bytes with the checksum of the others. */
function sign(bytes: Buffer): Buffer {
  bytes.writeUInt32BE(crc32(bytes.subarray(0, -4)), bytes.length - 4)
  return bytes
}

const isSigned = (bytes: Buffer) => bytes.readUInt32BE(bytes.length - 4) === crc32(bytes.subarray(0, -4))

/** No two headers are alike, which tells a reader that the log was replaced. */
export function newHeader(): Buffer {
  return sign(Buffer.concat([MAGIC, Buffer.of(FORMAT), randomBytes(14)], HEADER_BYTES))
}

/** Whether the header is whole. Throws if it is, and names a format that this release does not know. */
export function checkHeader(header: Buffer, path: string): boolean {
  if (header.length < HEADER_BYTES || !isSigned(header)) return false
  const format = header[MAGIC.length]
  if (format !== FORMAT) fail('unsupported_version', `${path} has format ${format}; upgrade factweave to open it.`)
  return true
}

export function frameOf(update: Uint8Array): Buffer {
  const head = Buffer.concat([MARKER], FRAME_HEAD_BYTES)
  head.writeUInt32BE(update.length, 4)
  head.writeUInt32BE(crc32(update), 8)
  return Buffer.concat([sign(head), update])
}

export interface Scan {
  readonly updates: Uint8Array[]
  /** Each stretch of bytes that is not a whole frame, and where it starts. */
  readonly damaged: { at: number; bytes: Buffer }[]
  /** What follows this is the start of a frame whose writer died, and was never reported as saved. */
  readonly end: number
}

/** After damage, this looks for the next marker, so only the damaged frames are lost. */
export function scanFrames(bytes: Buffer): Scan {
  const updates: Uint8Array[] = []
  const damaged: Scan['damaged'] = []
  let end = 0
  let at = 0
  const skipTo = (next: number) => {
    if (next > end) damaged.push({ at: end, bytes: bytes.subarray(end, next) })
    end = next
  }
  while (at < bytes.length) {
    const head = bytes.subarray(at, at + FRAME_HEAD_BYTES)
    const marked = head.subarray(0, MARKER.length).equals(MARKER.subarray(0, head.length))
    if (marked && head.length < FRAME_HEAD_BYTES && at === end) break
    if (marked && head.length === FRAME_HEAD_BYTES && isSigned(head)) {
      const next = at + FRAME_HEAD_BYTES + head.readUInt32BE(4)
      const update = bytes.subarray(at + FRAME_HEAD_BYTES, next)
      if (next <= bytes.length && crc32(update) === head.readUInt32BE(8)) {
        skipTo(at)
        updates.push(new Uint8Array(update.buffer, update.byteOffset, update.length))
        at = end = next
        continue
      }
      if (next > bytes.length && !hasLaterFrame(bytes, at)) break
    }
    const marker = bytes.indexOf(MARKER, at + 1)
    at = marker < 0 ? bytes.length : marker
  }
  skipTo(at)
  return { updates, damaged, end }
}

/** A frame that runs past the end of the log is a torn tail only if it is the last. */
function hasLaterFrame(bytes: Buffer, after: number): boolean {
  for (let at = bytes.indexOf(MARKER, after + 1); at >= 0; at = bytes.indexOf(MARKER, at + 1)) {
    if (isSigned(bytes.subarray(at, at + FRAME_HEAD_BYTES))) return true
  }
  return false
}
