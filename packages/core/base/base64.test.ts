import fc from 'fast-check'
import { expect, it } from 'vitest'
import { fromBase64, fromBase64Url, toBase64, toBase64Url } from './base64.js'

it("agrees with Node's base64 in both directions", () => {
  const agrees = fc.property(fc.uint8Array({ maxLength: 10_000, size: 'max' }), (bytes) => {
    const text = Buffer.from(bytes).toString('base64').replace(/=+$/, '')
    expect(toBase64(bytes)).toBe(text)
    expect(Buffer.compare(fromBase64(text), bytes)).toBe(0)
    const urlSafe = Buffer.from(bytes).toString('base64url')
    expect(toBase64Url(bytes)).toBe(urlSafe)
    expect(Buffer.compare(fromBase64Url(`${urlSafe}==\n`), bytes)).toBe(0)
  })
  fc.assert(agrees, { seed: 1, numRuns: 40, examples: [[new Uint8Array()]] })
})
