import { describe, expect, test } from 'vitest'
import { z } from 'zod'
import { exchange, localMemory, withCode } from '../../../test/support/local-memory.js'
import { seeded } from '../../../test/support/random.js'
import {
  audit,
  counter,
  defineSchema,
  diff,
  fact,
  history,
  list,
  max,
  prunableClaims,
  replicaOf,
  revert,
  set,
  stagePrune,
  text,
} from '../index.js'

const schema = defineSchema({
  city: fact(z.string()),
  todos: set(z.string()),
  steps: counter(),
  log: list(z.string()),
  best: max(),
  pad: text(),
})

function ticking(options) {
  let time = 1000
  return localMemory(schema, { now: () => time++, ...options })
}

test('history puts no claim before one that it replaces, whatever the clocks say', () => {
  const [fast, slow] = [localMemory(schema, { now: () => 9000 }), ticking()]
  fast.set('city', 'Braga')
  slow.merge(fast.changes())
  slow.set('city', 'Porto')
  const view = slow.pin()
  slow.retract('city')
  expect(history(slow, 'city').map(({ value }) => value)).toEqual(['Braga', 'Porto', undefined])
  expect(history(view, 'city')).toHaveLength(2)
  expect(() => history(slow, 'town')).toThrow(withCode('unknown_key'))
})

test('diff lists changed values, between local pins, reopened ones, and times', async () => {
  const memory = ticking()
  memory.commit((tx) => [tx.set('city', 'Braga', { validTo: 5000 }), tx.add('todos', 'a'), tx.set('best', 5)])
  const before = memory.pin()
  memory.commit((tx) => [tx.increment('steps', 2), tx.remove('todos', 'a'), tx.set('best', 1)])
  const expected = [
    { key: 'steps', before: undefined, after: 2 },
    { key: 'todos', before: ['a'], after: undefined },
  ]
  expect(diff(before, memory)).toEqual(expected)
  expect(diff(await memory.at(before.version), memory.pin())).toEqual(expected)
  expect(diff(memory.pin(), memory.pin({ asOf: 5000 }))).toEqual([{ key: 'city', before: 'Braga', after: undefined }])
})

describe('audit', () => {
  test('pages through every commit once, newest first, with a cursor that works on another replica', () => {
    const [phone, agent] = [ticking({ actor: 'phone' }), ticking({ actor: 'agent' })]
    const ids = Array.from({ length: 25 }, (_, step) => (step % 2 ? phone : agent).increment('steps', 1, { step }).id)
    exchange(phone, agent)
    const seen = []
    for (let cursor, page = 0; !page || cursor; page++) {
      const result = audit(page % 2 ? phone : agent, { limit: 10, cursor })
      seen.push(...result.entries)
      cursor = result.next
    }
    expect(seen.map(({ commit }) => commit).sort()).toEqual(ids.sort())
    expect(seen.map(({ recordedAt }) => recordedAt)).toEqual(
      seen.map(({ recordedAt }) => recordedAt).sort((a, b) => b - a),
    )
    expect(audit(agent, { actor: 'phone', key: 'steps' }).entries.map(({ claims }) => claims[0].step % 2)).toEqual(
      Array(12).fill(1),
    )
    expect(() => audit(agent, { cursor: 'x' })).toThrow(withCode('invalid_argument'))
  })

  test('shows that something was erased, and not what', () => {
    const memory = ticking()
    memory.set('city', 'Braga')
    expect(audit(memory).entries).toHaveLength(1)
    memory.erase('city')
    expect(audit(memory).entries).toMatchObject([{ claims: [], others: { erase: 1 } }])
  })
})

describe('revert', () => {
  test('of a key undoes its last real change, as a new claim', () => {
    const memory = ticking()
    memory.set('city', 'Braga')
    memory.set('city', 'Porto')
    memory.set('city', 'Faro', { source: 'inferred' })
    revert(memory, { key: 'city' })
    expect(memory.get('city')).toBe('Braga')
    expect(history(memory, 'city')).toHaveLength(4)
    expect(() => revert(memory, { key: 'steps' })).toThrow(withCode('not_found'))
  })

  test('of a commit leaves later writes alone, and counts once from two devices', () => {
    const [a, b] = [ticking(), ticking()]
    a.commit((tx) => [
      tx.set('city', 'Braga'),
      tx.add('todos', 'old'),
      tx.increment('steps', 5),
      tx.append('log', 'one'),
    ])
    const { id } = a.commit((tx) => [
      tx.set('city', 'Porto'),
      tx.add('todos', 'bad'),
      tx.remove('todos', 'old'),
      tx.retract('steps'),
      tx.append('log', 'bad'),
    ])
    a.commit((tx) => [tx.set('city', 'Faro'), tx.increment('steps', 1), tx.append('log', 'two')])
    exchange(a, b)
    for (const memory of [a, b]) revert(memory, { commit: id })
    exchange(a, b)
    expect(Object.fromEntries(a.entries())).toEqual({ city: 'Faro', todos: ['old'], steps: 6, log: ['one', 'two'] })
  })

  test('to a version brings back every value, at every time (seeded)', () => {
    for (let seed = 1; seed <= 100; seed++) {
      const random = seeded(seed)
      const memory = ticking()
      const word = () => random.pick(['a', 'b', 'c'])
      const window = () =>
        random.chance(0.2) ? { validFrom: random.pick([500, 2000]), validTo: random.pick([3000, undefined]) } : {}
      const writes = [
        () => memory.set('city', word(), window()),
        () => memory[random.pick(['add', 'remove'])]('todos', word(), window()),
        () => memory.increment('steps', random.int(5), window()),
        () => memory.append('log', word()),
        () => memory.set('best', random.int(9)),
        () => memory.set('pad', `${word()}\n${word()}\n`),
        () => memory.retract(random.pick(Object.keys(schema.keys))),
      ]
      const write = () => Array.from({ length: 12 }, () => random.pick(writes)())
      const values = () => [0, 1500, 2500, 4000].map((asOf) => memory.pin({ asOf }).entries())
      write()
      const [{ version }, expected] = [memory.pin(), values()]
      for (let round = 0; round < 2; round++) {
        write()
        revert(memory, { version })
        expect(values(), `seed ${seed}`).toEqual(expected)
      }
    }
  })

  test('of one retraction, repeated or made on two devices that differ, restores each claim once', () => {
    const [a, b] = [ticking(), ticking()]
    a.increment('steps', 5)
    const { id } = a.retract('steps')
    exchange(a, b)
    b.increment('steps', 1)
    for (const memory of [a, a, b]) revert(memory, { commit: id })
    exchange(a, b)
    expect(a.get('steps')).toBe(6)
  })

  test('of either of two commits that count once undoes the write, and can be kept to one key', () => {
    const [a, b] = [ticking(), ticking()]
    const write = (tx) => [tx.increment('steps', 5), tx.set('city', 'Porto')]
    const ids = [a, b].map((memory) => memory.commit(write, { idempotencyKey: 'call' }).id)
    exchange(a, b)
    for (const [index, memory] of [a, b].entries()) {
      revert(memory, { commit: ids[index], key: 'steps' })
      expect(memory.entries()).toEqual([['city', 'Porto']])
    }
  })

  test('says so when the earlier value is pruned', () => {
    const memory = ticking()
    memory.set('city', 'Braga')
    memory.set('city', 'Porto')
    const replica = replicaOf(memory)
    replica.commit((draft) => stagePrune(draft, prunableClaims(replica.pin(), Infinity)))
    expect(() => revert(memory, { key: 'city' })).toThrow(withCode('missing_records', /pruned/))
    expect(memory.get('city')).toBe('Porto')
  })
})
