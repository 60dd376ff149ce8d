import * as decoding from 'lib0/decoding'
import { idOf } from './ids.js'
import { decodeOffsets, OFFSETS_CLIENT, type OffsetSpan } from './offset-spans.js'
import { crc32, unsealWith } from './seal.js'
import { type Run, readEntry, readNumber, SKIP, TOMBSTONES, widthOf } from './update-codec.js'

const SLICE_BYTES = 64 * 1024

function* readSlices(decoder: decoding.Decoder, offsets?: Map<number, OffsetSpan[]>): Generator<Run> {
  for (let writers = readNumber(decoder); writers > 0; writers--) {
    let structs = readNumber(decoder)
    const writer = readNumber(decoder)
    let clock = readNumber(decoder)
    while (structs > 0) {
      const run: Run = { writer, clock, entries: [], offsets: offsets?.get(writer) }
      for (const end = decoder.pos + SLICE_BYTES; structs > 0 && decoder.pos < end; ) {
        structs--
        const info = decoding.readUint8(decoder)
        const counted = info === TOMBSTONES || info === SKIP
        const entry = counted ? readNumber(decoder) : readEntry(decoder, info, idOf(writer, clock))
        clock += widthOf(entry)
        if (info === SKIP) break
        run.entries.push(entry)
      }
      yield run
    }
  }
}

/**
 * The runs of a sealed update of any size, a little work at each step. It yields undefined until it has checked the seal
 * and found the offsets, which come last. Elisions count as gaps.
 */
export function* runsInSlices(sealed: Uint8Array): Generator<Run | undefined> {
  const covered = sealed.subarray(0, -4)
  let crc = 0
  for (let at = 0; at < covered.length; at += SLICE_BYTES) {
    crc = crc32(covered.subarray(at, at + SLICE_BYTES), crc)
    yield
  }
  const update = unsealWith(sealed, crc)
  const decoder = decoding.createDecoder(update)
  for (const _ of readSlices(decoder)) yield
  const numbers: number[] = []
  for (let clients = readNumber(decoder); clients > 0; clients--) {
    const client = readNumber(decoder)
    for (let left = 2 * readNumber(decoder); left > 0; left--) {
      const number = readNumber(decoder)
      if (client === OFFSETS_CLIENT) numbers.push(number)
    }
  }
  yield* readSlices(decoding.createDecoder(update), decodeOffsets(numbers))
}
