import { crc32 as reference } from 'node:zlib'
import { expect, test } from 'vitest'
import { seeded } from '../../../test/support/random.js'
import { crc32 } from './seal.js'

test("the checksum is zlib's CRC-32, at every length and alignment", () => {
  const random = seeded(1)
  const bytes = Uint8Array.from({ length: 300 }, () => random.int(256))
  for (let end = 0; end < bytes.length; end++) {
    const part = bytes.subarray(random.int(end + 1), end)
    expect(crc32(part)).toBe(reference(part))
  }
})
