import { expect, test } from 'vitest'
import { percentilesOf } from './probe.js'

test('percentiles are by nearest rank', () => {
  expect(percentilesOf(Array.from({ length: 200 }, (_, index) => 200 - index))).toEqual({
    p50: 100,
    p90: 180,
    p99: 198,
    max: 200,
  })
  expect(percentilesOf([7])).toEqual({ p50: 7, p90: 7, p99: 7, max: 7 })
  expect(percentilesOf([])).toBeUndefined()
})
