import fc from 'fast-check'
import { expect, test } from 'vitest'
import { z } from 'zod'
import { exchange, localMemory, withCode } from '../../../test/support/local-memory.js'
import { counter, defineSchema, fact, max, min } from '../../core/index.js'
import { applyEdit } from './edits.js'

const schema = defineSchema({ age: fact(z.number()), steps: counter(), best: max(), least: min() })
const edit = (memory, key, value, view = memory.pin()) => applyEdit(memory, key, String(value), view)
const write = (memory, key, value, options) => memory[key === 'steps' ? 'increment' : 'set'](key, value, options)
const KEYS = ['age', 'steps', 'best', 'least']

test.each(KEYS)('an edit of %s gives what was typed, in either direction, and keeps the expiry', (key) => {
  const memory = localMemory(schema, { now: () => 1000 })
  write(memory, key, 50, { validTo: 2000 })
  for (const value of [10, 90, 90, -3]) {
    edit(memory, key, value)
    expect([memory.get(key), memory.pin({ asOf: 2000 }).entries()]).toEqual([value, []])
  }
})

test.each([
  ['age', 70],
  ['steps', 80],
  ['best', 70],
])('an edit of %s leaves what is to hold later', (key, later) => {
  const memory = localMemory(schema, { now: () => 1000 })
  write(memory, key, 50)
  write(memory, key, 70, { validFrom: 2000, validTo: 3000 })
  edit(memory, key, 10)
  expect([1000, 2000, 3000].map((asOf) => memory.pin({ asOf }).get(key))).toEqual([10, later, 10])
})

test('an edit that cannot work says why, and writes nothing', () => {
  let time = 1000
  const memory = localMemory(schema, { now: () => time })
  memory.increment('steps', 5)
  memory.increment('steps', 7, { validTo: 9000 })
  memory.set('age', 40, { validTo: 2000 })
  const onScreen = memory.pin()
  time = 3000
  expect(() => edit(memory, 'steps', 1)).toThrow(withCode('invalid_argument', /expire at different times/))
  expect(() => edit(memory, 'age', 41, onScreen)).toThrow(withCode('stale_read', /expired/))
  expect(memory.entries()).toEqual([['steps', 12]])
})

test('a correction keeps the increments that it had not seen, and replaces a correction that came while it was typed', () => {
  const [a, b] = [localMemory(schema), localMemory(schema)]
  a.increment('steps', 1000)
  exchange(a, b)
  edit(a, 'steps', 100)
  b.increment('steps', 5)
  const onScreen = b.pin()
  exchange(a, b)
  expect(b.get('steps')).toBe(105)
  edit(b, 'steps', 30, onScreen)
  expect(b.get('steps')).toBe(30)
})

test('however devices correct a counter and meet, its total is one that was typed', () => {
  const step = fc.record({ device: fc.nat(2), meets: fc.option(fc.nat(2)) })
  fc.assert(
    fc.property(fc.array(step, { minLength: 1, maxLength: 8 }), (steps) => {
      let time = 0
      const devices = [0, 1, 2].map(() => localMemory(schema, { now: () => ++time }))
      devices[0].increment('steps', 1000)
      exchange(...devices)
      const typed = steps.map(({ device, meets }, index) => {
        edit(devices[device], 'steps', 2 ** index)
        expect(devices[device].get('steps')).toBe(2 ** index)
        if (meets !== null) exchange(devices[device], devices[meets])
        return 2 ** index
      })
      exchange(...devices)
      expect(typed).toContain(devices[0].get('steps'))
    }),
    { seed: 19, numRuns: 100 },
  )
})
