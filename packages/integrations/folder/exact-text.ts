// Any bytes as text, and back to the same bytes. Outside UTF-8, each high byte stands as a lone surrogate.
import { isUtf8 } from 'node:buffer'

const ESCAPE = 0xdc00

export function textOf(bytes: Buffer): string {
  if (isUtf8(bytes)) return bytes.toString('utf8')
  return bytes.toString('latin1').replace(/[\x80-\xff]/g, (byte) => String.fromCharCode(ESCAPE + byte.charCodeAt(0)))
}

export function bytesOf(text: string): Buffer {
  const parts = text.split(/([\udc80-\udcff])/u)
  return Buffer.concat(
    parts.map((part, index) => (index % 2 ? Buffer.of(part.charCodeAt(0) - ESCAPE) : Buffer.from(part))),
  )
}

/** By its byte-order mark. */
export const isUtf16 = (text: string) => /^(\udcff\udcfe|\udcfe\udcff)/.test(text)
