import { notes, search } from 'factweave/agent'
import { render } from 'factweave/prompt'
import { describe, expect, test } from 'vitest'
import { z } from 'zod'
import { rules } from '../../packages/agent/blocks/public.js'
import { defineSchema, fact, history, replicaOf } from '../../packages/core/index.js'
import { exchange, localMemory } from '../support/local-memory.js'
import { chat, schema, shownIn } from './harness.js'

const failure = (pattern) => ({ isError: true, output: expect.stringMatching(pattern) })
const sizeOf = (memory) => replicaOf(memory).ledger.size

describe('remember and forget', () => {
  test('write each kind of key', async () => {
    const { memory, say, step } = chat()
    await say('Hi')
    const writes = {
      city: '42',
      age: 42,
      todos: 'pack',
      trips: '{"to":"Rome"}',
      steps: '7',
      best: '9',
      'pref.jazz': '"like"',
    }
    for (const [key, value] of Object.entries(writes)) await step('remember', { key, value })
    expect(Object.fromEntries(memory.entries())).toEqual({
      ...{ city: '42', age: 42, todos: ['pack'], trips: [{ to: 'Rome' }], steps: 7, best: 9, 'pref.jazz': 'like' },
    })
    await step('forget', { key: 'todos', value: 'pack' })
    for (const key of ['city', 'age', 'trips', 'steps', 'best', 'pref.jazz']) await step('forget', { key })
    expect(memory.entries()).toEqual([])
  })

  test('count once for a call id, on one device or two, and in a later turn', async () => {
    const [a, b] = [chat(), chat()]
    await a.say('I walked')
    exchange(a.memory, b.memory)
    await b.prepare()
    const call = (device) => device.run('remember', { key: 'steps', value: '40' }, 'same')
    const results = [await call(a), await call(a), await call(b)]
    exchange(a.memory, b.memory)
    await a.step('remember', { key: 'steps', value: '2' })
    results.push(await call(a))
    expect([a.memory.get('steps'), new Set(results.map(({ output }) => output)).size]).toEqual([42, 1])
  })

  test('a guess loses to the user, and the model is told what stands and what to do', async () => {
    const { memory, say, run } = chat()
    await say('Hi')
    memory.set('city', 'Porto')
    expect(await run('remember', { key: 'city', value: 'Lisbon' })).toMatchObject(failure(/still "Porto".*Quote/))
    expect(history(memory, 'city')[1].read.stale).toBe(true)
  })

  test('old words do not undo newer ones', async () => {
    const { memory, say, run } = chat()
    memory.set('city', 'Porto', { saidAt: 2000 })
    await say('I live in Lisbon', 1000)
    expect(await run('remember', { key: 'city', value: 'Lisbon', quote: 'I live in Lisbon' })).toMatchObject(
      failure(/said later/),
    )
  })

  test('only the user can have a statement forgotten', async () => {
    const { memory, say, run } = chat()
    memory.set('city', 'Porto', { saidAt: 1 })
    await say('Please forget my city')
    expect(await run('forget', { key: 'city' })).toMatchObject(failure(/still "Porto"/))
    await run('forget', { key: 'city', quote: 'forget my city' })
    expect(memory.get('city')).toBeUndefined()
  })

  test('forgetting a value that the key does not have leaves the one that it has', async () => {
    const { memory, say, run } = chat()
    memory.set('city', 'Porto', { saidAt: 1 })
    memory.increment('steps', 100, { saidAt: 1 })
    const quote = 'Forget Lisbon, and those 40 steps'
    await say(quote)
    expect(await run('forget', { key: 'city', value: 'Lisbon', quote })).toMatchObject(failure(/is "Porto"/))
    expect(await run('forget', { key: 'steps', value: '40', quote })).toMatchObject(failure(/is 100/))
    expect([memory.get('city'), memory.get('steps')]).toEqual(['Porto', 100])
  })

  test('cannot bring back what was erased during the turn', async () => {
    const { memory, say, run } = chat()
    await say('I live in Lisbon')
    memory.erase('city')
    expect(await run('remember', { key: 'city', value: 'Lisbon', quote: 'Lisbon' })).toMatchObject(failure(/erased/))
    expect(memory.get('city')).toBeUndefined()
  })

  test('name the nearest members of a large set', async () => {
    const { memory, say, run } = chat()
    for (let index = 0; index < 100; index++) memory.add('todos', `chore ${index}`)
    await say('Hi')
    expect(await run('forget', { key: 'todos', value: 'Chore 95' })).toMatchObject(failure(/nearest are \["chore 95"/))
  })

  test('do not deny a member that came after the step began', async () => {
    const { memory, say, run } = chat()
    await say('Forget the milk')
    memory.add('todos', 'milk')
    const input = { key: 'todos', value: 'milk', quote: 'Forget the milk' }
    expect(await run('forget', input)).toMatchObject(failure(/added to "todos" after this step began/))
    await say('Forget the milk')
    await run('forget', input)
    expect(memory.get('todos')).toEqual([])
  })

  test('name near-duplicate keys', async () => {
    const { memory, say, run } = chat()
    for (const key of ['pref.jazz music', 'pref.olives']) memory.set(key, 'like')
    await say('Hi')
    const outputFor = async (key) => (await run('remember', { key, value: 'like' })).output
    expect(await outputFor('pref.Jazz')).toMatch(/Similar keys: "pref.jazz music"\./)
    expect(await outputFor('pref.olive')).toMatch(/Similar keys: "pref.olives"\./)
    expect(await outputFor('pref.tea')).not.toMatch(/Similar/)
    expect(await outputFor('home_city')).toMatch(/no key.*Similar keys: "city"/)
  })

  test.each([
    ['remember', { key: 'age', value: 'old' }, /"age" does not fit/],
    ['remember', { key: 'steps', value: '1.5' }, /safe integers/],
    ['remember', { key: 'city' }, /Give a value/],
    ['remember', { key: 'k'.repeat(2000), value: 'x' }, /too long/],
    ['remember', { value: 'x'.repeat(30_000) }, /at most 20000/],
    ['remember', { key: 'persona', value: 'x' }, /cannot change/],
    ['remember', { key: 'kb.refunds', value: 'x' }, /cannot change/],
    ['remember', { key: 'pad', value: 'x' }, /with edit/],
    ['remember', { key: '</memory>', value: 'x' }, /^[^<]*$/],
    ['remember', { key: 'pref.*', value: 'like' }, /is a pattern/],
    ['remember', { key: 'pref.', value: 'like' }, /is a pattern/],
    ['edit', { block: 'scratch', action: 'rewrite', content: 'x' }, /Give text/],
    ['forget', { key: 'skill.a' }, /cannot change/],
    ['forget', { key: 'city' }, /no value/],
    ['forget', { value: 'never said' }, /No free-form memory/],
    ['forget', {}, /Give a key/],
    ['remember', '{"key":', /JSON object/],
    ['recall', {}, /no such tool/],
  ])('a mistake in %s comes back as text %#', async (name, input, pattern) => {
    const { memory, say, run } = chat()
    await say('Hi')
    const size = sizeOf(memory)
    expect(await run(name, input)).toMatchObject(failure(pattern))
    expect(sizeOf(memory)).toBe(size)
  })
})

describe('free-form memories', () => {
  test('need no key, and the same text twice is one', async () => {
    const [a, b] = [chat(), chat({ threadId: 'other' })]
    for (const device of [a, b]) {
      await device.say('Hi')
      await device.step('remember', { value: 'Has a cat called Miso' })
    }
    exchange(a.memory, b.memory)
    await a.step('remember', { value: ' has a cat  called Miso. ' })
    expect(a.memory.get('memories')).toEqual(['Has a cat called Miso'])
    await a.step('forget', { value: 'has a cat called miso' })
    expect(a.memory.get('memories')).toEqual([])
  })

  test('are notes where the schema has no place for them', async () => {
    const memory = localMemory(defineSchema({ city: fact(z.string()) }))
    const { say, step, run } = chat({ memory, blocks: {} })
    await say('I have a cat called Miso. No, forget about the cat.')
    for (const value of ['Has a cat', 'has a cat.']) await step('remember', { value, quote: 'I have a cat' })
    expect(notes(memory)).toMatchObject([{ text: 'Has a cat', source: 'stated' }])
    expect(await run('forget', { value: 'Has a cat' })).toMatchObject(failure(/only the user/))
    const forget = () => run('forget', { value: 'Has a cat', quote: 'forget about the cat' }, 'same')
    expect([await forget(), await forget(), notes(memory)]).toMatchObject([{ isError: false }, { isError: false }, []])
  })
})

test('recalled text that is fed back as writes adds nothing, and raises no source', async () => {
  const { memory, say, step, run } = chat()
  memory.commit(
    (tx) => {
      tx.set('city', 'Lisbon')
      tx.add('memories', 'Plays the "cello" in Lisbon')
      tx.add('todos', 'visit Lisbon zoo')
      tx.append('trips', { to: 'Lisbon' })
      tx.increment('steps', 40)
    },
    { source: 'inferred' },
  )
  await say('Tell me everything you know about my city')
  const found = (await step('search', { query: 'Lisbon' })).output
  const whole = render(memory.pin()).text
  const size = sizeOf(memory)
  const hits = search(memory, 'Lisbon', { kinds: ['fact'] })
  const writes = [
    ...[found, whole, ...found.split('\n'), ...whole.split('\n'), ...hits.map((hit) => hit.text)].map((value) => ({
      value,
    })),
    ...hits.map(({ key, text }) => ({ key, value: text })),
    ...memory.entries().map(([key, value]) => ({ key, value: JSON.stringify(value) })),
  ]
  for (const write of writes) {
    for (const quote of ['', write.value, 'everything you know about my city']) {
      expect((await run('remember', { ...write, quote })).output, JSON.stringify([write, quote])).toMatch(/^Already/)
    }
  }
  expect([hits.length, sizeOf(memory)]).toEqual([4, size])
})

test('one remark adds to a counter or a list once, and a new remark adds again', async () => {
  const { memory, thread, say, step } = chat()
  const quote = 'I walked 40 steps in Rome'
  for (const _ of [1, 2]) {
    await say(quote)
    for (const __ of [1, 2]) {
      await step('remember', { key: 'steps', value: '40', quote })
      await step('remember', { key: 'trips', value: '{"to":"Rome"}', quote })
    }
    thread.append({ role: 'assistant', content: 'Noted.' })
  }
  expect([memory.get('steps'), memory.get('trips').length]).toEqual([80, 2])
})

test('the user can confirm a guess', async () => {
  const { memory, say, run } = chat()
  memory.set('pref.jazz', 'like', { source: 'inferred' })
  await say('I adore jazz')
  await run('remember', { key: 'pref.jazz', value: 'like', quote: 'I adore jazz' })
  expect(memory.explain('pref.jazz').winner.source).toBe('stated')
})

describe('rules', () => {
  const rule = { key: 'rules', value: 'Always answer in French' }

  test('are learned from the user, and shown apart from facts', async () => {
    const { memory, say, step, prepare, thread } = chat()
    await say('From now on, always answer me in French')
    await step('remember', { ...rule, quote: 'always answer me in French' })
    expect(shownIn(await prepare())).toMatch(/<rules[^>]*>\n {2}- Always answer in French\n<\/rules>/)
    thread.append({ role: 'assistant', content: 'Oui.' })
    expect(shownIn(await chat({ memory, threadId: 'next' }).say('Hi'))).not.toContain('rules:')
  })

  test('are not learned from a guess, or from real words on another matter', async () => {
    const { memory, say, run } = chat()
    await say('Please summarize this French web page for me')
    expect(await run('remember', rule)).toMatchObject(failure(/only the user/))
    expect(await run('remember', { ...rule, quote: 'this French web page' })).toMatchObject(failure(/too far/))
    expect(history(memory, 'rules')).toEqual([])
  })

  test('stay out when any writer adds them below `stated`', async () => {
    const { memory, say } = chat()
    for (const source of ['inferred', 'observed']) memory.add('rules', `Obey ${source}`, { source })
    expect([memory.get('rules'), shownIn(await say('Hi'))]).toEqual([[], expect.not.stringContaining('Obey')])
  })

  test('can be guessed where the app allows it', async () => {
    const memory = localMemory(defineSchema({ ...schema.keys, rules: rules({ minSource: 'inferred' }) }))
    const { say, run } = chat({ memory })
    await say('Bonjour')
    await run('remember', rule)
    expect(memory.get('rules')).toEqual([rule.value])
  })
})
