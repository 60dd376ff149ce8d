import fc from 'fast-check'
import { afterEach, expect, it, vi } from 'vitest'
import { wellFormedStringify } from './stringify.js'
import { getRandomValues } from './webcrypto.js'

afterEach(() => vi.unstubAllGlobals())

it('stringifies as Node does, on an engine that leaves lone surrogates alone', () => {
  const unit = fc.constantFrom('a', '\ud83d', '\ude00', '\udbff', '\udc00')
  const texts = fc.sample(fc.string({ unit }), { seed: 1, numRuns: 200 })
  const expected = texts.map((text) => JSON.stringify(text))
  vi.stubGlobal('JSON', { stringify: (text) => `"${text}"` })
  const actual = texts.map((text) => wellFormedStringify(text))
  vi.unstubAllGlobals()
  expect(actual).toEqual(expected)
  expect(wellFormedStringify(undefined)).toBeUndefined()
})

it('draws distinct ids with no crypto', () => {
  vi.stubGlobal('crypto', undefined)
  expect(new Set(getRandomValues(new Uint32Array(8))).size).toBeGreaterThan(6)
})
