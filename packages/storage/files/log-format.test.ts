import { expect, it } from 'vitest'
import { bytesOf, textsOf } from '../../../test/support/storage-contract.js'
import { frameOf, scanFrames } from './log-format.js'

const texts = ['first', 'second', 'third']
const frames = texts.map((text) => frameOf(bytesOf(text)))
const log = Buffer.concat(frames)
const ends = frames.map((_, index) => Buffer.concat(frames.slice(0, index + 1)).length)

it('takes a log cut at any byte for a torn tail, not for damage', () => {
  for (let length = 0; length <= log.length; length++) {
    const whole = ends.filter((end) => end <= length)
    const { updates, damaged, end } = scanFrames(log.subarray(0, length))
    expect([textsOf(updates), damaged, end]).toEqual([texts.slice(0, whole.length), [], whole.at(-1) ?? 0])
  }
})

it('loses only the frame that holds a flipped bit, and reports exactly its bytes', () => {
  for (let bit = 0; bit < log.length * 8; bit++) {
    const flipped = Buffer.from(log)
    flipped[bit >> 3] ^= 1 << (bit & 7)
    const hit = ends.findIndex((end) => bit >> 3 < end)
    const at = ends[hit - 1] ?? 0
    const { updates, damaged, end } = scanFrames(flipped)
    expect(textsOf(updates)).toEqual(texts.filter((_, index) => index !== hit))
    expect([damaged, end]).toEqual([[{ at, bytes: flipped.subarray(at, ends[hit]) }], log.length])
  }
})

it('finds the frames behind one that lost its middle', () => {
  const { updates, damaged } = scanFrames(Buffer.concat([frameOf(new Uint8Array(999)).subarray(0, 30), log]))
  expect([textsOf(updates), damaged.length]).toEqual([texts, 1])
})
