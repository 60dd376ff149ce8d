import { describe, expect, test } from 'vitest'
import * as Y from 'yjs'
import { z } from 'zod'
import { exchange, localMemory, withCode } from '../../../test/support/local-memory.js'
import { counter, defineSchema, fact, set } from '../index.js'

const schema = defineSchema({
  city: fact(z.string()),
  diet: fact(z.string()),
  todos: set(z.string()),
  steps: counter(),
  'any.*': fact(z.unknown()),
})
const at = (time) => ({ now: () => Date.parse(`2026-01-05T${time}:00Z`) })
const pair = () => [localMemory(schema), localMemory(schema)]

describe('merging', () => {
  test('concurrent writes to different keys both survive', () => {
    const [a, b] = pair()
    a.set('city', 'Lisbon')
    b.set('diet', 'vegan')
    exchange(a, b)
    expect(a.entries()).toEqual([
      ['city', 'Lisbon'],
      ['diet', 'vegan'],
    ])
    expect(b.entries()).toEqual(a.entries())
  })

  test.each([false, true])('a statement beats a later guess, in every delivery order (guesser saw it: %s)', (saw) => {
    const a = localMemory(schema, at('10:00'))
    const b = localMemory(schema, at('11:00'))
    a.set('city', 'Lisbon')
    if (saw) b.merge(a.changes())
    const before = b.pin().version
    expect(b.set('city', 'Porto', { source: 'inferred' }).outranked).toEqual(saw ? ['city'] : [])
    const updates = [a.changes(), b.changes(before)]
    for (const order of [updates, [...updates].reverse()]) {
      const reader = localMemory(schema)
      for (const update of order) reader.merge(update)
      expect(reader.get('city')).toBe('Lisbon')
    }
    exchange(a, b)
    expect([a.get('city'), b.get('city')]).toEqual(['Lisbon', 'Lisbon'])
  })

  test('the later statement wins, not the later arrival', () => {
    const a = localMemory(schema, at('10:00'))
    const b = localMemory(schema, at('11:00'))
    a.set('city', 'Lisbon')
    b.set('city', 'Porto')
    exchange(a, b)
    expect([a.get('city'), b.get('city')]).toEqual(['Porto', 'Porto'])
  })

  test('the same member added twice at once is one member', () => {
    const [a, b] = pair()
    a.add('todos', 'milk')
    b.add('todos', 'milk')
    exchange(a, b)
    expect(a.get('todos')).toEqual(['milk'])
  })

  test('a stated retraction holds against a guess and yields to a statement', () => {
    const memory = localMemory(schema)
    memory.set('city', 'Lisbon')
    memory.retract('city')
    expect(memory.set('city', 'Lisbon', { source: 'inferred' }).outranked).toEqual(['city'])
    expect(memory.get('city')).toBeUndefined()
    memory.set('city', 'Lisbon')
    expect(memory.get('city')).toBe('Lisbon')
  })

  test('facts that arrive during a slow consolidation survive its commit', () => {
    const agent = localMemory(schema, at('10:02'))
    const phone = localMemory(schema, at('10:01'))
    agent.add('todos', 'old', { saidAt: '2026-01-05T09:00Z' })
    agent.increment('steps', 5, { saidAt: '2026-01-05T09:00Z' })
    const view = agent.pin()
    phone.set('city', 'Porto')
    phone.add('todos', 'new')
    phone.increment('steps', 7)
    agent.merge(phone.changes())
    agent.commit(
      (tx) => {
        tx.set('city', 'Lisbon')
        tx.retract('todos')
        tx.retract('steps')
      },
      { basedOn: view, saidAt: '2026-01-05T10:00Z' },
    )
    expect(Object.fromEntries(agent.entries())).toEqual({ city: 'Porto', todos: ['new'], steps: 7 })
  })

  test('a new, empty device changes nothing', () => {
    const [a, empty] = pair()
    a.set('city', 'Lisbon')
    const before = a.changes()
    exchange(a, empty)
    expect(a.changes()).toEqual(before)
    expect(empty.changes()).toEqual(before)
  })

  const cycle = { list: [] }
  cycle.list.push(cycle)
  test.each([
    [new Date(), /Date/],
    [{ deep: [Number.NaN] }, /NaN at "deep.0"/],
    [new Map(), /Map/],
    [cycle, /cycle/],
    [undefined, /undefined/],
    [10n, /bigint/],
    [() => {}, /function/],
  ])('a value that is not JSON is refused, and nothing is written (%#)', (value, message) => {
    const memory = localMemory(schema)
    const write = (tx) => {
      tx.set('city', 'Lisbon')
      tx.set('any.x', value)
    }
    expect(() => memory.commit(write)).toThrow(withCode('invalid_value', message))
    expect(memory.changes()).toEqual(localMemory(schema).changes())
  })

  test('awkward keys and values read the same on the writer and on a peer', () => {
    const [a, b] = pair()
    const text = '{"__proto__":{"x":1},"constructor":"c","half":"\\ud83d","list":[1]}'
    const value = JSON.parse(text)
    for (const key of ['any.\ud83d', 'any.__proto__', 'any.constructor']) a.set(key, value)
    value.list.push(2)
    b.merge(a.changes())
    for (const memory of [a, b]) {
      expect(memory.entries().map(([key]) => key)).toEqual(['any.__proto__', 'any.constructor', 'any.\ud83d'])
      for (const [, read] of memory.entries()) expect(JSON.stringify(read)).toBe(text)
      expect(() => memory.get('any.constructor').list.push(3)).toThrow(TypeError)
    }
  })

  test('a subscriber that throws is reported, and the others go on', () => {
    const memory = localMemory(schema)
    const seen = []
    memory.subscribe(() => {
      throw new Error('boom')
    })
    memory.subscribe((change) => seen.push(change))
    memory.set('city', 'Lisbon')
    memory.set('diet', 'vegan')
    expect(seen).toEqual([
      { keys: ['city'], local: true },
      { keys: ['diet'], local: true },
    ])
    expect(memory.errors).toEqual([withCode('callback_failed', /boom/), withCode('callback_failed', /boom/)])
  })

  test('changes are a Yjs update, and an erasure is a tombstone in it', () => {
    const memory = localMemory(schema)
    memory.set('city', 'Lisbon')
    memory.set('diet', 'vegan')
    memory.erase('city')
    const doc = new Y.Doc()
    Y.applyUpdate(doc, memory.changes())
    expect([...doc.getMap('r').values()].map((body) => JSON.parse(body).t)).toEqual(['writer', 'claim', 'erase'])
  })
})
