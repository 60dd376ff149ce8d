import fc from 'fast-check'
import { afterEach, expect, it, vi } from 'vitest'
import { getRandomValues } from './webcrypto.js'

afterEach(() => vi.unstubAllGlobals())

it('stringifies as Node does, on an engine that leaves lone surrogates alone', async () => {
  const unit = fc.constantFrom('a', '\ud83d', '\ude00', '\udbff', '\udc00')
  const texts = fc.sample(fc.string({ unit }), { seed: 1, numRuns: 200 })
  const { stringify } = JSON
  const expected = texts.map((text) => stringify(text))
  vi.stubGlobal('JSON', {
    parse: JSON.parse,
    stringify: (value) =>
      typeof value === 'string' && /[\ud800-\udfff]/.test(value) ? `"${value}"` : stringify(value),
  })
  const { wellFormedStringify } = await import('./stringify.js')
  const actual = texts.map((text) => wellFormedStringify(text))
  vi.unstubAllGlobals()
  expect(actual).toEqual(expected)
  expect(wellFormedStringify(undefined)).toBeUndefined()
})

it('draws distinct ids with no crypto', () => {
  vi.stubGlobal('crypto', undefined)
  expect(new Set(getRandomValues(new Uint32Array(8))).size).toBeGreaterThan(6)
})
