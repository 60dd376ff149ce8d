import { fail } from '../../core/index.js'
import { checkLength } from './decode.js'

/** Bytes that can be read more than once, a piece at a time. */
export interface ByteSource {
  readonly size: number
  read(): AsyncIterable<Uint8Array>
}

/** One that can be read from anywhere, as a zip must be. */
export interface Seekable extends ByteSource {
  read(start?: number, end?: number): AsyncIterable<Uint8Array>
}

export const PIECE_BYTES = 256 * 1024

export function sourceOf(content: Uint8Array | string | Blob): Seekable {
  if (typeof content === 'string') return sourceOf(new TextEncoder().encode(content))
  const isBytes = ArrayBuffer.isView(content)
  if (!isBytes && typeof content?.arrayBuffer !== 'function')
    fail('invalid_argument', "Pass the file's content, as bytes, a string or a Blob.")
  const size = isBytes ? content.byteLength : content.size
  const slice = async (start: number, end: number) =>
    isBytes
      ? new Uint8Array(content.buffer, content.byteOffset + start, end - start)
      : new Uint8Array(await content.slice(start, end).arrayBuffer())
  return {
    size,
    async *read(start = 0, end = size) {
      for (let at = start; at < Math.min(end, size); at += PIECE_BYTES)
        yield await slice(at, Math.min(at + PIECE_BYTES, end, size))
    },
  }
}

/** Up to `length` bytes from the start. */
export async function readStart(source: ByteSource, length: number): Promise<Uint8Array> {
  const bytes = new Uint8Array(Math.min(length, source.size))
  let filled = 0
  for await (const piece of source.read()) {
    const part = piece.subarray(0, bytes.length - filled)
    bytes.set(part, filled)
    filled += part.length
    if (filled === bytes.length) break
  }
  return bytes.subarray(0, filled)
}

export async function readAll(source: ByteSource): Promise<Uint8Array> {
  checkLength(source.size)
  return readStart(source, source.size)
}
