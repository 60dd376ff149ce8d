import { readFileSync } from 'node:fs'
import { afterEach, describe, expect, test, vi } from 'vitest'
import { z } from 'zod'
import { exchange, localMemory, withCode } from '../../../test/support/local-memory.js'
import { seeded } from '../../../test/support/random.js'
import { counter, defineSchema, erase, fact, history, refusalFields, replicaOf, set, Writer } from '../../core/index.js'
import { openThread } from '../../prompt/index.js'
import { sourcesOf, startDerivations } from '../public.js'

const string = () => fact(z.string())
const schema = defineSchema({
  ...{ city: string(), shout: string(), echo: string(), 'doc.*': string(), 'title.*': string() },
  ...{ tags: set(z.string()), mood: fact(z.string(), { merge: 'latest' }), steps: counter() },
})
const shout = { keys: ['city'], writes: ['shout'], fromFacts: ([[, city]]) => ({ shout: city.toUpperCase() }) }
const echo = { keys: ['shout'], writes: ['echo'], fromFacts: ([[, value]]) => ({ echo: `${value}!` }) }
const tags = { keys: ['doc.*'], writes: ['tags'], fromFacts: (docs) => ({ tags: docs.map(([, value]) => value) }) }

const started = []
function device(derivations, { memory: options, ...rest } = {}) {
  const memory = localMemory(schema, options)
  const running = startDerivations(memory, derivations, rest)
  started.push(running)
  return Object.assign(memory, running)
}
afterEach(() => {
  for (const running of started.splice(0)) running.stop()
  vi.useRealTimers()
})

async function settle(...devices) {
  for (let round = 0; round < 10; round++) {
    await Promise.all(devices.map((one) => one.idle()))
    const size = () => devices.map((one) => replicaOf(one).ledger.size).join()
    const before = size()
    exchange(...devices)
    if (size() === before) return
  }
  throw new Error('The devices keep writing.')
}

/** What a server does to a commit that it does not allow. */
function refuse(memory, id) {
  const { ledger } = replicaOf(memory)
  const commit = ledger.since().find(({ records }) => records[0]?.id === id)
  ledger.add(new Writer().write(ledger, 1, [refusalFields(commit, 'forbidden', 'No.')]))
}

test('follows its sources through a chain, and goes when they are retracted', async () => {
  const memory = device({ echo, shout })
  for (const city of ['Lisbon', 'Porto', 'Lisbon']) {
    memory.set('city', city)
    await memory.idle()
    expect(memory.get('echo')).toBe(`${city.toUpperCase()}!`)
  }
  expect(memory.explain('shout').winner.source).toBe('inferred')
  expect(sourcesOf(memory, 'shout')).toMatchObject([{ derivation: 'shout', keys: ['city'], messages: [] }])
  memory.retract('city')
  await memory.idle()
  expect([memory.entries(), memory.errors]).toEqual([[], []])
})

test('never outranks the user, and leaves the guess that it hid', async () => {
  const memory = device({ echo, shout })
  memory.set('echo', 'mine', { saidAt: 1 })
  memory.set('shout', 'a guess', { source: 'inferred', saidAt: 1 })
  memory.set('city', 'Lisbon')
  await memory.idle()
  expect([memory.get('shout'), memory.get('echo')]).toEqual(['LISBON', 'mine'])
  memory.retract('city')
  await memory.idle()
  expect([memory.get('shout'), memory.get('echo')]).toEqual(['a guess', 'mine'])
})

test('erasing a source erases what came of it, on a device that runs no derivation too', async () => {
  const [memory, other] = [device({ echo, shout }), device({})]
  memory.set('city', 'Lisbon')
  await settle(memory, other)
  other.erase('city')
  expect(other.entries()).toEqual([])
  await settle(memory, other)
  expect(Buffer.from(memory.changes()).toString()).not.toMatch(/lisbon/i)
})

test('an erased derived fact stays away until its source changes', async () => {
  const memory = device({ shout })
  memory.set('city', 'Lisbon')
  await memory.idle()
  memory.erase('shout')
  await memory.idle()
  expect(memory.get('shout')).toBeUndefined()
  memory.set('city', 'Porto')
  await memory.idle()
  expect(memory.get('shout')).toBe('PORTO')
})

test('erasing one of several sources leaves what the others give', async () => {
  const memory = device({ tags })
  for (const name of ['a', 'b', 'c']) {
    memory.set(`doc.${name}`, name)
    await memory.idle()
  }
  memory.erase('doc.c')
  await memory.idle()
  expect(memory.get('tags')).toEqual(['a', 'b'])
  memory.erase('doc.a')
  await memory.idle()
  expect(memory.get('tags')).toEqual(['b'])
})

test('with `each`, a change to one key calls the function once', async () => {
  const fromFacts = vi.fn(([[key, value]]) => ({ [key.replace('doc', 'title')]: value.slice(0, 2) }))
  const memory = device({ titles: { keys: ['doc.*'], each: true, writes: ['title.*'], fromFacts } })
  memory.set('doc.a', 'alpha')
  memory.set('doc.b', 'beta')
  await memory.idle()
  memory.set('doc.b', 'gamma')
  await memory.idle()
  expect([memory.get('title.a'), memory.get('title.b'), fromFacts.mock.calls.length]).toEqual(['al', 'ga', 3])
})

test('watches what users say, and goes with an erased message', async () => {
  const fromMessage = ({ text }) => ({ city: /live in (\w+)/.exec(text)?.[1] })
  const memory = device({ home: { writes: ['city'], fromMessage } })
  const thread = openThread(memory, 'chat')
  thread.append({ role: 'user', content: 'I live in Lisbon' }, { saidAt: 1000 })
  thread.append({ role: 'assistant', content: 'I live in Clouds' }, { saidAt: 2000 })
  const { id } = thread.append({ role: 'user', content: 'Now I live in Porto' }, { saidAt: 3000 })
  await memory.idle()
  expect(memory.explain('city').winner).toMatchObject({ value: 'Porto', saidAt: 3000, evidence: { messages: [id] } })
  erase(memory, { message: id })
  await memory.idle()
  expect(memory.get('city')).toBe('Lisbon')
})

test('follows a validity window as time passes', async () => {
  vi.useFakeTimers()
  const memory = device({ shout })
  memory.set('city', 'Lisbon')
  memory.set('city', 'Rome', { validFrom: Date.now() + 1000, validTo: Date.now() + 2000 })
  for (const expected of ['LISBON', 'ROME', 'LISBON']) {
    await memory.idle()
    expect(memory.get('shout')).toBe(expected)
    await vi.advanceTimersByTimeAsync(1000)
  }
})

describe('across replicas', () => {
  test('a function that answers differently each time counts once, and runs no more', async () => {
    let calls = 0
    const random = { ...tags, fromFacts: async () => ({ tags: [`tag ${++calls}`] }) }
    const [a, b, late] = [device({ random }), device({ random }), device({ random })]
    a.set('doc.a', 'x')
    exchange(a, b)
    await settle(a, b)
    await settle(a, b, late)
    expect([calls, a.get('tags').length, late.get('tags')]).toEqual([2, 1, a.get('tags')])
  })

  test('a higher version takes over', async () => {
    const newer = { ...shout, version: 2, fromFacts: () => ({ shout: 'new' }) }
    const [a, b] = [device({ shout }), device({ shout: newer })]
    for (const city of ['Lisbon', 'Porto']) {
      a.set('city', city)
      await settle(a, b)
      expect(a.get('shout')).toBe('new')
    }
  })

  test('a ring that no one device declares comes to rest', async () => {
    const back = { keys: ['shout'], writes: ['city'], fromFacts: ([[, value]]) => ({ city: `${value}x` }) }
    const [a, b] = [device({ shout }), device({ back })]
    a.set('city', 'a', { source: 'inferred', saidAt: 1 })
    await settle(a, b)
    expect(history(a, 'city').length).toBeLessThan(8)
  })

  test('property: derived facts end as the function of the merged sources', async () => {
    for (let seed = 0; seed < 40; seed++) {
      const random = seeded(seed)
      const all = [0, 1, 2].map(() =>
        device({ shout, echo, tags }, { memory: { random, now: () => 1 + random.int(9) } }),
      )
      for (let step = 0; step < 25; step++) {
        const one = random.pick(all)
        const key = random.pick(['city', 'doc.a', 'doc.b'])
        if (random.chance(0.35)) one.merge(random.pick(all).changes())
        else if (random.chance(0.2)) one.retract(key)
        else if (random.chance(0.1)) one.erase(key)
        else one.set(key, random.pick(['x', 'y', 'z']))
        if (random.chance(0.7)) await one.idle()
      }
      await settle(...all)
      for (const one of all) {
        const city = one.get('city')
        const docs = [...new Set([one.get('doc.a'), one.get('doc.b')])].filter(Boolean).sort()
        expect([one.get('echo'), one.get('tags'), one.errors], `seed ${seed}`).toEqual([
          city && `${city.toUpperCase()}!`,
          docs,
          [],
        ])
      }
    }
  })

  test('a refused source takes its fact back', async () => {
    const memory = device({ shout })
    memory.set('city', 'Lisbon')
    await memory.idle()
    const { id } = memory.set('city', 'Porto')
    await memory.idle()
    refuse(memory, id)
    await memory.idle()
    expect(memory.get('shout')).toBe('LISBON')
  })

  test('a derivation whose writes are refused stops, and says so', async () => {
    const memory = device({ shout })
    memory.set('city', 'Lisbon')
    await memory.idle()
    refuse(memory, memory.explain('shout').winner.commit)
    await memory.idle()
    expect([memory.get('shout'), memory.errors]).toEqual([undefined, [withCode('refused')]])
  })

  test('stored runs of format 1 are still understood', async () => {
    const fromFacts = vi.fn(shout.fromFacts)
    const memory = device({ shout: { ...shout, fromFacts } })
    memory.merge(Buffer.from(readFileSync(new URL('golden/runs-v1.base64', import.meta.url), 'utf8'), 'base64'))
    await memory.idle()
    expect([memory.get('shout'), fromFacts.mock.calls]).toEqual(['PORTO', []])
    memory.retract('city')
    await memory.idle()
    expect(memory.get('shout')).toBeUndefined()
  })
})

test('a failure is reported and retried, and the outdated fact goes meanwhile', async () => {
  vi.useFakeTimers()
  const fromFacts = vi.fn(shout.fromFacts)
  const memory = device({ shout: { ...shout, fromFacts } }, { timeoutMs: 50 })
  memory.set('city', 'Lisbon')
  await memory.idle()
  fromFacts.mockReturnValueOnce({ echo: 'not mine' }).mockReturnValueOnce(new Promise(() => {}))
  memory.set('city', 'Porto')
  await memory.idle()
  expect(memory.get('shout')).toBeUndefined()
  await vi.advanceTimersByTimeAsync(4000)
  expect(memory.get('shout')).toBe('PORTO')
  expect(memory.errors).toEqual([withCode('invalid_value', /echo/), withCode('timeout')])
})

test.each([
  [{ shout, back: { ...echo, writes: ['city'] } }, 'invalid_argument', /"shout" watches "back" watches "shout"/],
  [{ self: { ...tags, writes: ['doc.a'] } }, 'invalid_argument', /loop/],
  [{ a: { ...shout, writes: ['mood'] } }, 'wrong_kind', /override the user/],
  [{ a: { ...shout, writes: ['steps'] } }, 'wrong_kind', /steps/],
  [{ a: { ...shout, keys: ['town'] } }, 'unknown_key', /town/],
  [{ a: { writes: ['shout'] } }, 'invalid_argument', /fromMessage/],
])('refuses a bad declaration %#', (derivations, code, message) => {
  expect(() => device(derivations)).toThrow(withCode(code, message))
})
