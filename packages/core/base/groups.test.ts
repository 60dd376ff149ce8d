import fc from 'fast-check'
import { expect, it } from 'vitest'
import { neededFirst } from './groups.js'

it('orders items as a recursive walk does, rings included', () => {
  const property = fc.property(fc.array(fc.array(fc.nat(9), { maxLength: 4 }), { maxLength: 10 }), (needs) => {
    const [met, expected] = [new Set(), []]
    const visit = (item) => {
      if (met.has(item)) return
      met.add(item)
      for (const needed of needs[item] ?? []) visit(needed)
      expected.push(item)
    }
    for (const item of needs.keys()) visit(item)
    expect(neededFirst(needs.keys(), (item) => needs[item] ?? [])).toEqual(expected)
  })
  fc.assert(property, { seed: 1, numRuns: 200 })
})

it('follows a chain that is deeper than the stack', () => {
  expect(neededFirst([100_000], (item) => (item ? [item - 1] : [])).slice(0, 2)).toEqual([0, 1])
})
