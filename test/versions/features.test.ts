import { counter, defineSchema, fact, history, revert, set } from 'factweave'
import {
  learn,
  link,
  linksOf,
  pack,
  proposals,
  prune,
  settle,
  sourcesOf,
  startDerivations,
  unlink,
} from 'factweave/agent'
import { explainReply, openThread, subjectOf } from 'factweave/prompt'
import { importMemory } from 'factweave/transfer'
import { describe, expect, onTestFinished, test } from 'vitest'
import { z } from 'zod'
import { offsetOf, replicaOf } from '../../packages/core/index.js'
import { exchange, localMemory, withCode } from '../support/local-memory.js'
import { v1, v2 } from './apps.js'

function apps(schemas = [v1, v2]) {
  let time = 1_000_000
  return schemas.map((schema) => localMemory(schema, { now: () => (time += 10) }))
}
const valuesOf = (memory) => Object.fromEntries(memory.entries())

test('links are followed and withdrawn under either name', () => {
  const [old, next] = apps()
  old.commit((tx) => [tx.set('city', 'Lisbon'), tx.set('pref.tea', 'like'), tx.set('age', '31')])
  link(old, 'city', 'explains', 'pref.tea')
  exchange(old, next)
  expect(linksOf(next, 'home')).toMatchObject([{ from: 'home', to: 'like.tea', other: 'like.tea', value: 'like' }])
  link(next, 'age', 'since', 'home')
  unlink(next, 'home', 'explains', 'like.tea')
  exchange(old, next)
  expect(linksOf(old, 'city')).toMatchObject([{ from: 'age', to: 'city', value: '31' }])
})

describe('a pack', () => {
  test('shows the write that it was told to wait for, unless its filter hides the key', async () => {
    const [, next] = apps()
    for (let n = 0; n < 50; n++) next.set(`like.${n}`, 'like')
    const after = [next.set('ounces', 32)]
    const options = { query: 'nothing', tokenBudget: 60, after }
    expect((await pack(next, options)).text).toContain('ounces: 32')
    expect((await pack(next, { ...options, filter: (key) => key !== 'ounces' })).text).not.toContain('32\n')
  })

  test('shows the converted members that were written, of a set that is too large', async () => {
    const [old, next] = apps()
    for (let n = 0; n < 200; n++) next.commit((tx) => [tx.add('tags', { name: `${n}` }), tx.add('pets', `hen ${n}`)])
    const after = [old.commit((tx) => [tx.add('tags', 'tea'), tx.set('pet', 'dog, eel')])]
    exchange(old, next)
    const { text } = await pack(next, { query: 'nothing', tokenBudget: 120, after })
    for (const word of ['{"name":"tea"}', '"dog"', '"eel"']) expect(text).toContain(word)
  })
})

test('a record of the old app is imported as that version meant it', async () => {
  const [, next] = apps()
  const file = {
    city: 'Lisbon',
    pounds: 2,
    age: '31',
    pet: 'dog, eel',
    dollars: 3,
    tags: ['tea'],
    pref: { tea: 'like' },
  }
  for (const _ of [1, 2]) expect((await importMemory(next, JSON.stringify(file))).warnings).toEqual([])
  expect(valuesOf(next)).toEqual({
    home: 'Lisbon',
    ounces: 32,
    age: 31,
    pets: ['dog', 'eel'],
    cents: 300,
    tags: [{ name: 'tea' }],
    'like.tea': 'like',
  })
})

describe('a proposal', () => {
  async function propose(memory, said) {
    const quote = 'I live in Lisbon, am 31, weigh 2 or 32, like tea, and have a dog, an eel and a hen.'
    openThread(memory, 'chat').append({ role: 'user', content: quote })
    const changes = Object.entries(said).map(([key, value]) => ({ action: 'add', quote, key, value: String(value) }))
    await learn(memory, { generate: () => JSON.stringify({ changes }), review: () => 'confirm' })
  }
  const acceptAll = (memory) => proposals(memory).map(({ id }) => settle(memory, id, true))

  test('that waits over an upgrade is accepted in its new form', async () => {
    const [old, next] = apps()
    const said = { city: 'Lisbon', pounds: 2, age: '31', pet: 'dog, eel', tags: 'tea' }
    await propose(old, said)
    exchange(old, next)
    acceptAll(next)
    expect(valuesOf(next)).toEqual({
      home: 'Lisbon',
      ounces: 32,
      age: 31,
      pets: ['dog', 'eel'],
      tags: [{ name: 'tea' }],
    })
    expect(proposals(next)).toEqual([])
  })

  test('of several members is pruned only once each is settled', async () => {
    const [old, next] = apps()
    await propose(old, { pet: 'dog, eel' })
    exchange(old, next)
    for (const left of [['eel'], []]) {
      settle(next, proposals(next)[0].id, false)
      const { records } = await prune(next, { claimsBefore: 2e12 })
      expect(proposals(next).map(({ value }) => value)).toEqual(left)
      expect(records).toEqual(left.length ? {} : { proposal: 1, settled: 2 })
    }
  })

  test('is put to an old version in its terms, or not at all', async () => {
    const [old, next] = apps()
    const said = { home: 'Lisbon', ounces: 32, pets: 'hen' }
    await propose(next, said)
    exchange(old, next)
    acceptAll(old)
    expect(valuesOf(old)).toEqual({ city: 'Lisbon', pounds: 2 })
    exchange(old, next)
    expect(proposals(next)).toMatchObject([{ key: 'pets', value: 'hen' }])
  })
})

describe('a derivation', () => {
  function derive(memory, derivation) {
    const runner = startDerivations(memory, { derivation })
    onTestFinished(() => runner.stop())
    return runner
  }

  test("names its sources as today's version does, and does not run again", async () => {
    const [old, next] = apps()
    old.set('city', 'Lisbon')
    await derive(old, { keys: ['city'], writes: ['pref.*'], fromFacts: () => ({ 'pref.sun': 'like' }) }).idle()
    exchange(old, next)
    await derive(next, { keys: ['home'], writes: ['like.*'], fromFacts: () => ({ 'like.sun': 'dislike' }) }).idle()
    expect([next.get('like.sun'), sourcesOf(next, 'like.sun')[0].keys]).toEqual(['like', ['home']])
  })

  test('withdraws, once, a member that this version cannot read', async () => {
    const [old, next] = apps([
      defineSchema({ a: counter(), b: set(z.string()) }),
      defineSchema({ a: counter(), b: set(z.number(), { was: { as: set(z.string()), up: Number, down: String } }) }),
    ])
    old.increment('a')
    const first = derive(old, { keys: ['a'], writes: ['b'], fromFacts: () => ({ b: ['many'] }) })
    await first.idle()
    first.stop()
    exchange(old, next)
    const second = derive(next, { version: 2, keys: ['a'], writes: ['b'], fromFacts: () => ({ b: [1] }) })
    next.subscribe(() => history(next, 'b').length > 10 && second.stop())
    await second.idle()
    exchange(old, next)
    expect([history(next, 'b').length, old.get('b')]).toEqual([3, ['1']])
  })
})

describe('a revert', () => {
  test('by the old version restores all that the new one wrote', () => {
    const [old, next] = apps()
    next.increment('cents', 149)
    exchange(old, next)
    old.retract('dollars')
    revert(old, { key: 'dollars' })
    exchange(old, next)
    expect(next.get('cents')).toBe(149)
  })

  test('by the new version restores what the old one wrote, with no `down`', () => {
    const [old, next] = apps([v1, defineSchema({ age: fact(z.number(), { was: { as: v1.keys.age, up: Number } }) })])
    old.set('age', '31')
    exchange(old, next)
    next.set('age', 40)
    revert(next, { key: 'age' })
    exchange(old, next)
    expect([old.get('age'), next.get('age')]).toEqual(['31', 31])
  })
})

test("a section of the old version's reply is explained by the claims that it repeated", async () => {
  const [old, next] = apps()
  old.set('city', 'Lisbon')
  const thread = openThread(old, 'chat')
  thread.append({ role: 'user', content: 'Hello' })
  await thread.prepare({ sections: () => [{ name: 'plan', text: 'Fly to Lisbon', about: [subjectOf.key('city')] }] })
  thread.append({ role: 'assistant', content: 'Lisbon.', id: 'reply' })
  exchange(old, next)
  expect((await explainReply(openThread(next, 'chat'), 'reply')).items).toMatchObject([{ claims: [{ key: 'home' }] }])
})

test("a counter's `down` must give a whole number, or a server would refuse the commit", () => {
  const was = { as: counter(), up: (n) => n * 100, down: (n) => n / 100 }
  const [memory] = apps([defineSchema({ cents: counter({ was }) })])
  expect(() => memory.increment('cents', 149)).toThrow(withCode('invalid_schema', /`down` of "cents"/))
})

test('a value of today is not read through the fallback of an earlier type', () => {
  const as = fact(z.enum(['red', 'other']).catch('other'))
  const [memory] = apps([defineSchema({ hue: fact(z.enum(['red', 'teal', 'other']), { was: { key: 'color', as } }) })])
  memory.set('hue', 'teal')
  expect(memory.get('hue')).toBe('teal')
})

test('a guess fills a manual fact whose statement cannot be read', () => {
  const [old, next] = apps([z.string(), z.number()].map((type) => defineSchema({ a: fact(type, { merge: 'manual' }) })))
  old.set('a', 'many')
  exchange(old, next)
  next.set('a', 3, { source: 'inferred' })
  expect(next.get('a')).toBe(3)
})

test('a manual fact is in conflict between a retraction and a value that cannot be converted', () => {
  const as = fact(z.string(), { merge: 'manual' })
  const was = { as, up: Number, down: String }
  const [old, next] = apps([defineSchema({ a: as }), defineSchema({ a: fact(z.number(), { merge: 'manual', was }) })])
  old.set('a', 'many')
  next.retract('a')
  exchange(old, next)
  expect([old.conflicts().length, next.conflicts().length]).toEqual([1, 1])
})

describe('the erasure of a member of a set that was a fact', () => {
  test('keeps the other members of a value that holds at another time', () => {
    const [old, next] = apps()
    old.set('pet', 'ferret, eel', { validFrom: 2_000_000 })
    exchange(old, next)
    next.erase('pets', { member: 'ferret' })
    expect([next.get('pets'), next.pin({ asOf: 3_000_000 }).get('pets')]).toEqual([[], ['eel']])
  })

  test('keeps a value that holds at another time', () => {
    const [old, next] = apps()
    old.set('pet', 'ferret')
    old.set('pet', 'eel', { validFrom: 2_000_000 })
    exchange(old, next)
    next.erase('pets', { member: 'ferret' })
    expect([next.get('pets'), next.pin({ asOf: 3_000_000 }).get('pets')]).toEqual([[], ['eel']])
  })

  test.each([
    ['slow', 1000, 9000, ['ferret']],
    ['fast', 9000, -8000, []],
  ])("goes by the server's measure of an old phone's %s clock", (_, time, offset, pets) => {
    const [old, next] = [localMemory(v1, { now: () => time }), localMemory(v2, { now: () => 5000 })]
    next.erase('pets', { member: 'ferret' })
    old.set('pet', 'ferret')
    exchange(old, next)
    replicaOf(next).ledger.claims('', 'pet')[0].offset = offsetOf(offset - 50, offset + 50)
    expect(next.get('pets')).toEqual(pets)
  })

  test('spares what an old phone with a slow clock says after it', () => {
    const [old, next] = [localMemory(v1, { now: () => 1000 }), localMemory(v2, { now: () => 5000 })]
    old.set('pet', 'ferret')
    exchange(old, next)
    next.erase('pets', { member: 'ferret' })
    exchange(old, next)
    old.set('pet', 'ferret')
    exchange(old, next)
    expect([old.get('pet'), next.get('pets')]).toEqual(['ferret', ['ferret']])
  })
})

test('an erasure elsewhere does not have a set read again', () => {
  let reads = 0
  const type = z.object({ n: z.number().refine(() => ++reads), m: z.number().default(0) })
  const [memory] = apps([defineSchema({ a: set(type), b: counter() })])
  memory.subscribe(() => {})
  for (let n = 0; n < 20; n++) memory.add('a', { n })
  const before = [memory.get('a'), reads]
  memory.erase('b')
  expect(memory.get('a')).toBe(before[0])
  expect(reads).toBe(before[1])
})
