import { describe, expect, test } from 'vitest'
import { z } from 'zod'
import { exchange, localMemory, withCode } from '../../../test/support/local-memory.js'
import { counter, defineSchema, erase, fact, history, list, set, text } from '../../core/index.js'
import { openThread } from '../../prompt/public.js'
import { createAgent, learn, notes, proposals, prune, settle } from '../public.js'

const DAY = 86_400_000
const NOW = Date.parse('2027-03-03T12:00Z')
const keys = {
  city: fact(z.string()),
  steps: counter(),
  walks: list(z.string()),
  'likes.*': fact(z.enum(['like', 'dislike'])),
  notes: text(),
}
const schema = defineSchema({ ...keys, memories: set(z.string()) })

function start(given = schema) {
  const clock = { now: NOW }
  const memory = localMemory(given, { now: () => clock.now })
  const thread = openThread(memory, 'chat')
  const requests = []
  /** The user says this, and the model proposes those. */
  function hear(content, changes, options = {}) {
    clock.now += 1000
    thread.append({ role: 'user', content })
    const generate = async (request) => {
      requests.push(request)
      return { changes: await (typeof changes === 'function' ? changes(request) : changes) }
    }
    return learn(thread, { generate, ...options })
  }
  return { clock, memory, thread, requests, hear }
}

const add = (value, quote, more = {}) => ({ action: 'add', value, quote, ...more })
const idOf = ({ prompt }, words) =>
  prompt
    .split('\n')
    .find((line) => /^m\d/.test(line) && line.includes(words))
    .split(' ')[0]

test('it writes to the keys of the schema, with the quote, the message and its time', async () => {
  const { memory, thread, hear, requests } = start()
  const learned = await hear('I moved to Porto, walked 4,000 steps, and I hate olives', [
    add('Porto', 'I moved to Porto', { key: 'city' }),
    add(4000, 'walked 4,000 steps', { key: 'steps' }),
    add('dislike', 'I hate olives', { key: 'likes.olives' }),
  ])
  expect([learned.messages, learned.applied.length, learned.dropped]).toEqual([1, 3, []])
  expect(['city', 'steps', 'likes.olives'].map((key) => memory.get(key))).toEqual(['Porto', 4000, 'dislike'])
  const { id, saidAt } = thread.messages[0]
  expect(memory.explain('city').winner).toMatchObject({
    source: 'stated',
    saidAt,
    evidence: { quote: 'I moved to Porto', messages: [id] },
  })
  expect(requests[0].system).toMatch(/- city: one value.*- likes\.\*.*"dislike"/s)
  expect(requests[0].system).not.toContain('- notes')
  expect(requests[0].prompt).toContain('On Wednesday 2027-03-03')
})

describe.each([
  ['the set `memories`', schema, (memory) => memory.get('memories')],
  ['notes', defineSchema(keys), (memory) => notes(memory).map(({ text }) => text)],
])('free-form memories in %s', (_, given, held) => {
  test.each([
    ['English', 'I have a dog', 'Has a dog', 'has a dog.', 'The dog died, I have no dog now', 'Has no dog'],
    ['Spanish', 'Tengo un perro', 'Tiene un perro', 'tiene un perro.', 'Ya no tengo perro', 'No tiene perro'],
    [
      'Japanese',
      '犬を飼っています',
      '犬を飼っている',
      '犬を飼っている。',
      'もう犬を飼っていません',
      '犬を飼っていない',
    ],
  ])('merge duplicates and replace contradictions, in %s', async (_, said, memo, again, denial, corrected) => {
    const { memory, hear } = start(given)
    await hear(said, [add(memo, said), add(again, said)])
    await hear(said, [add(again, said)])
    expect(held(memory)).toEqual([memo])
    await hear(denial, (request) => [add(corrected, denial, { replaces: idOf(request, memo) })])
    expect(held(memory)).toEqual([corrected])
    if (given === schema) expect(history(memory, 'memories').map(({ value }) => value)).toContain(memo)
    await hear(denial, (request) => [{ action: 'retract', quote: denial, replaces: idOf(request, corrected) }])
    expect(held(memory)).toEqual([])
  })
})

test('a passing fact expires at the end of its day, and what it stood in for returns', async () => {
  const { memory, clock, hear } = start()
  await hear('I live in Porto', [add('Porto', 'I live in Porto', { key: 'city' })])
  const quote = 'I am in Oslo until next Friday'
  const { dropped } = await hear(quote, [
    add('Oslo', quote, { key: 'city', until: '2027-03-12' }),
    add('In Oslo until 2027-03-12', quote, { until: '2027-03-12' }),
    ...['next Friday', '2020-01-01'].map((until) => add(`Oslo ${until}`, quote, { until })),
  ])
  expect(dropped).toHaveLength(2)
  clock.now = NOW + 9.4 * DAY
  expect([memory.get('city'), memory.get('memories').length]).toEqual(['Oslo', 1])
  clock.now = NOW + 9.6 * DAY
  expect([memory.get('city'), memory.get('memories')]).toEqual(['Porto', []])
})

test('each message is read once, also one that arrives late, and a failure loses none', async () => {
  const { memory, thread, hear, requests } = start()
  const phone = localMemory(schema, { now: () => NOW })
  openThread(phone, 'chat').append({ role: 'user', content: 'Sent offline' })
  await hear('One', [])
  await expect(hear('Two', () => Promise.reject(new Error('Down')))).rejects.toThrow(withCode('callback_failed'))
  await expect(learn(thread, { generate: async () => '{"changes": [' })).rejects.toThrow(withCode('malformed'))
  exchange(memory, phone)
  await hear('Three', [])
  exchange(memory, phone)
  expect((await learn(phone, { generate: () => expect.fail() })).messages).toBe(0)
  expect(
    requests
      .at(-1)
      .prompt.match(/(?<=^user: ").*(?=")/gm)
      .sort(),
  ).toEqual(['Sent offline', 'Three', 'Two'])
})

test('imported history is read oldest first, in batches, and cannot undo what was said since', async () => {
  const { memory } = start()
  memory.set('city', 'Porto', { source: 'stated' })
  for (const [id, days] of [
    ['new', 1],
    ['old', 300],
    ['x#temporary', 2],
  ])
    for (let count = 0; count < 25; count++)
      openThread(memory, id).append(
        { role: 'user', content: `I live in ${id}town` },
        { saidAt: NOW - days * DAY + count },
      )
  const towns = []
  const generate = async ({ prompt }) => {
    const [quote, town] = /I live in (\w+)/.exec(prompt)
    towns.push(town)
    return `Sure!\n\`\`\`json\n${JSON.stringify({ changes: [add(town, quote, { key: 'city' })] })}\n\`\`\``
  }
  expect(await learn(memory, { generate })).toMatchObject({ messages: 50, applied: [] })
  expect([towns, memory.get('city')]).toEqual([['oldtown', 'oldtown', 'newtown', 'newtown'], 'Porto'])
})

test('what a memory tool has counted is not counted again, nor what two offline devices both learn', async () => {
  const { memory, thread, hear } = start()
  const quote = 'I walked 40 steps'
  thread.append({ role: 'user', content: quote })
  const agent = createAgent(memory)
  await agent.run(
    { id: 'a', name: 'remember', input: { key: 'steps', value: '40', quote } },
    await thread.prepare(agent.context),
  )
  await hear('Hi', [add(40, quote, { key: 'steps' })])
  thread.append({ role: 'user', content: 'Then 2 steps' })
  const phone = localMemory(schema, { now: () => NOW })
  exchange(memory, phone)
  for (const one of [memory, phone])
    await learn(one, { generate: async () => ({ changes: [add(2, '2 steps', { key: 'steps' })] }) })
  exchange(memory, phone)
  expect(memory.get('steps')).toBe(42)
})

test('the app can veto, hide a key, or leave it to the user, who settles it on any device', async () => {
  const { memory, hear, requests } = start()
  const quote = 'I have asthma, a cat and a boat in Porto'
  const verdicts = { 'Has asthma': 'confirm', 'Has a cat': 'confirm', 'Has a boat': false }
  const changes = [...Object.keys(verdicts).map((value) => add(value, quote)), add('Porto', quote, { key: 'city' })]
  const learned = await hear(quote, changes, {
    review: ({ value }) => verdicts[value],
    filter: (key) => key !== 'city',
  })
  expect([learned.waiting.length, learned.dropped.length, memory.get('memories')]).toEqual([2, 2, []])
  expect(requests[0].system).not.toContain('- city')
  const phone = localMemory(schema, { now: () => NOW + DAY })
  exchange(memory, phone)
  for (const { id, value } of proposals(phone)) settle(phone, id, value === 'Has a cat')
  exchange(memory, phone)
  expect([proposals(memory), memory.get('memories')]).toEqual([[], ['Has a cat']])
  expect(() => settle(memory, learned.waiting[0].id, true)).toThrow(withCode('not_found'))
})

test.each([
  ['its thread', () => ({ thread: 'chat' })],
  ['its message', ({ messages }) => ({ thread: 'chat', message: messages[0].id })],
  ['the key', () => ({ key: 'memories' })],
])('nothing is kept if %s is erased while the model is at work, and a proposal goes with it', async (_, target) => {
  const during = start()
  await during.hear('I have asthma', () => {
    erase(during.memory, target(during.thread))
    return [add('Has asthma', 'I have asthma')]
  })
  expect(during.memory.get('memories')).toEqual([])
  const after = start()
  await after.hear('I have asthma', [add('Has asthma', 'I have asthma')], { review: () => 'confirm' })
  erase(after.memory, target(after.thread))
  expect(Buffer.from(after.memory.changes()).toString()).not.toContain('Has asthma')
})

test('a temporary thread teaches nothing, by learning or by a tool', async () => {
  const { memory } = start()
  const thread = openThread(memory, 'chat#temporary')
  thread.append({ role: 'user', content: 'I live in Porto' })
  expect((await learn(thread, { generate: () => expect.fail() })).messages).toBe(0)
  const agent = createAgent(memory)
  const input = { key: 'city', value: 'Porto', quote: 'I live in Porto' }
  const { isError } = await agent.run({ id: 'a', name: 'remember', input }, await thread.prepare(agent.context))
  expect([isError, memory.get('city')]).toEqual([true, undefined])
})

test.each([
  [{}],
  [{ generate: 1 }],
  [{ generate() {}, reveiw() {} }],
  [{ generate() {}, since: 'today' }],
  [undefined],
])('the options %j are refused', (options) =>
  expect(learn(start().thread, options)).rejects.toThrow(withCode('invalid_argument')),
)

describe('what has happened since a message', () => {
  /** The user said this a minute ago, and `since` has happened. Then the model proposes the changes. */
  async function late(said, since, changes, given = schema) {
    const { memory, thread, clock } = start(given)
    thread.append({ role: 'user', content: said })
    clock.now += 60_000
    await since(memory, thread)
    await learn(thread, { generate: async (request) => ({ changes: [changes(request)].flat() }) })
    return { memory, clock }
  }
  const stated = { source: 'stated' }
  const asthma = () => add('Has asthma', 'I have asthma')
  async function run(memory, thread, name, input) {
    const agent = createAgent(memory)
    await agent.run({ id: name, name, input }, await thread.prepare(agent.context))
    thread.append({ role: 'user', content: 'Go on' })
  }

  test.each([
    ['erased', (memory) => memory.erase('memories', { member: 'Suffers from asthma' })],
    ['removed', (memory) => memory.remove('memories', 'has asthma.', stated)],
  ])('a memory that was %s in other words does not come back', async (_, since) => {
    expect((await late('I have asthma', since, asthma)).memory.get('memories')).toEqual([])
  })

  test('nor does a note that was forgotten', async () => {
    const input = { value: 'has asthma.', quote: 'I have asthma' }
    const since = (...on) => run(...on, 'remember', input).then(() => run(...on, 'forget', input))
    expect(notes((await late('I have asthma', since, asthma, defineSchema(keys))).memory)).toEqual([])
  })

  test('an older message replaces no later memory', async () => {
    const since = (memory) => memory.add('memories', 'Has no dog', stated)
    const { memory } = await late('I have a dog', since, () => add('Has a dog', 'I have a dog', { replaces: 'm1' }))
    expect(memory.get('memories')).toEqual(['Has no dog'])
  })

  test('what a tool has stored for good still expires', async () => {
    const input = { value: 'Has a cold', quote: 'I have a cold' }
    const since = (...on) => run(...on, 'remember', input)
    const { memory, clock } = await late('I have a cold', since, () =>
      add(input.value, input.quote, { until: '2027-03-05' }),
    )
    expect(memory.get('memories')).toEqual(['Has a cold'])
    clock.now += 3 * DAY
    expect(memory.get('memories')).toEqual([])
  })

  test('a repeat keeps an older message, read later, from displacing it', async () => {
    const { memory, hear } = start()
    memory.set('city', 'Porto', { ...stated, saidAt: NOW - DAY })
    const other = openThread(memory, 'other')
    other.append({ role: 'user', content: 'I moved to Lisbon' })
    await hear('Back in Porto', [add('Porto', 'Back in Porto', { key: 'city' })])
    await learn(other, { generate: async () => ({ changes: [add('Lisbon', 'moved to Lisbon', { key: 'city' })] }) })
    expect(memory.get('city')).toBe('Porto')
  })
})

test('two messages that say the same both count, and a number that nobody gave is dropped', async () => {
  const { memory, thread, hear } = start()
  const said = 'My two children and I walked 10 steps'
  thread.append({ role: 'user', content: said })
  const steps = add(10, '10 steps', { key: 'steps' })
  await hear(said, [steps, steps, steps, add('Has 7 children', said)])
  expect([memory.get('steps'), memory.get('memories')]).toEqual([20, []])
})

test('a thread that the model cannot cope with holds up no other, and learning keeps none from a prune', async () => {
  const { memory, clock } = start()
  for (const [at, id] of ['hard', 'easy'].entries())
    openThread(memory, id).append({ role: 'user', content: `I live in ${id}town` }, { saidAt: NOW + at })
  clock.now += 9 * DAY
  const changes = [add('easytown', 'easytown', { key: 'city' })]
  const generate = async ({ prompt }) => (prompt.includes('hard') ? '{' : { changes })
  await expect(learn(memory, { generate })).rejects.toThrow(withCode('malformed'))
  await prune(memory, { threadsBefore: NOW + DAY })
  expect([memory.get('city'), openThread(memory, 'easy').messages]).toEqual(['easytown', []])
})

describe('an edited message', () => {
  /** Counts the steps of each message, and lists the park. */
  const generate = async ({ prompt }) => ({
    changes: [...prompt.matchAll(/^user: "(.*)"/gm)].flatMap(([, said]) => [
      ...Array.from(said.matchAll(/(\d+) steps/g), ([quote, count]) => add(count, quote, { key: 'steps' })),
      ...(said.includes('park') ? [add('park', 'park', { key: 'walks' })] : []),
    ]),
  })

  async function walked(options = {}) {
    const started = start()
    const { memory, thread, clock } = started
    // Another thread has the same ids.
    openThread(memory, 'other').append({ role: 'user', id: 'b', content: '1 steps' })
    thread.append({ role: 'user', id: 'a', content: '10 steps' })
    thread.append({ role: 'user', id: 'b', content: '400 steps in the park, then 200 steps' })
    await learn(memory, { generate })
    async function edit(content, before = () => {}) {
      clock.now += 1000
      thread.edit(thread.messages[1].id, content)
      await before()
      await learn(thread, { generate, ...options })
    }
    return { ...started, edit }
  }

  test('counts in place of what it said before, however often it is edited', async () => {
    const { memory, thread, edit } = await walked()
    await edit('400 steps in the park, and then 200 steps')
    expect([memory.get('steps'), memory.get('walks')]).toEqual([611, ['park']])
    await edit('500 steps in the park')
    expect([memory.get('steps'), memory.get('walks')]).toEqual([511, ['park']])
    thread.append({ role: 'user', content: '500 steps' })
    await learn(thread, { generate })
    expect(memory.get('steps')).toBe(1011)
  })

  test('counts once if a memory tool has counted it too', async () => {
    const { memory, thread, edit } = await walked()
    const agent = createAgent(memory)
    const call = { id: 'a', name: 'remember', input: { key: 'steps', value: '500', quote: '500 steps' } }
    await edit('500 steps', async () => agent.run(call, await thread.prepare(agent.context)))
    expect(memory.get('steps')).toBe(511)
  })

  test('does so when the user confirms it, and not as a guess over what they stated', async () => {
    const asked = await walked({ review: () => 'confirm' })
    await asked.edit('500 steps')
    settle(asked.memory, proposals(asked.memory)[0].id, true)
    const guessed = await walked({ maxSource: 'inferred' })
    await guessed.edit('500 steps')
    expect([asked.memory.get('steps'), guessed.memory.get('steps')]).toEqual([511, 611])
  })

  test('is not added to by its earlier wording, if that is read later', async () => {
    const { memory, thread } = start()
    const phone = localMemory(schema, { now: () => NOW - 1000 })
    openThread(phone, 'chat').append({ role: 'user', id: 'a', content: '400 steps' })
    exchange(memory, phone)
    thread.edit('a', '500 steps')
    await learn(thread, { generate })
    thread.checkout('a')
    expect((await learn(thread, { generate })).messages).toBe(1)
    expect(memory.get('steps')).toBe(500)
  })
})

test('a prune takes the old proposals that are settled or stale, and leaves those that wait', async () => {
  const { memory, clock, hear } = start()
  const quote = 'I have a cat, a dog, a cold, a boat, a horse and a goat'
  const changes = ['cat', 'dog', 'cold', 'boat', 'horse', 'goat'].map((thing) =>
    add(`Has a ${thing}`, quote, thing === 'cold' ? { until: '2027-03-05' } : {}),
  )
  const { waiting } = await hear(quote, changes, { review: () => 'confirm' })
  settle(memory, waiting[0].id, true)
  settle(memory, waiting[1].id, false)
  clock.now += 1000
  memory.add('memories', 'Has a boat', { source: 'stated' })
  clock.now += 9 * DAY
  settle(memory, waiting[5].id, false)
  expect((await prune(memory, { claimsBefore: NOW - DAY })).records).toEqual({})
  expect((await prune(memory, { claimsBefore: NOW + DAY })).records).toEqual({ proposal: 4, settled: 2 })
  expect(proposals(memory).map(({ value }) => value)).toEqual(['Has a horse'])
  expect(memory.get('memories')).toEqual(['Has a boat', 'Has a cat'])
})
