import fc from 'fast-check'
import { expect, it } from 'vitest'
import { ClockSet } from './clock-set.js'

it('agrees with a plain set after any additions and deletions', () => {
  const range = fc.tuple(fc.integer({ min: 1, max: 2 }), fc.nat(30), fc.integer({ min: 1, max: 12 }))
  const idsIn = ([writer, clock, length]) => Array.from({ length }, (_, index) => `${writer} ${clock + index}`)
  const property = fc.property(fc.array(fc.tuple(fc.constantFrom('add', 'delete'), range, range)), (steps) => {
    const [set, plain] = [new ClockSet(), new Set<string>()]
    for (const [method, changed, asked] of steps) {
      set[method](changed)
      for (const id of idsIn(changed)) plain[method](id)
      expect(set.size).toBe(plain.size)
      expect(set.overlaps(asked)).toBe(idsIn(asked).some((id) => plain.has(id)))
      expect(set.lacking(asked).flatMap(idsIn)).toEqual(idsIn(asked).filter((id) => !plain.has(id)))
    }
  })
  fc.assert(property, { seed: 1, numRuns: 300 })
})
