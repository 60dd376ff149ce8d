import { defineSchema, erase } from 'factweave'
import { recall } from 'factweave/agent'
import { explainReply, loadThread, openThread, startReply, toText } from 'factweave/prompt'
import { expect, test } from 'vitest'
import { released } from '../../../../test/compat/builds.js'
import { longThread, phoneOf } from '../../../../test/on-demand/tails.js'
import { bytesOf, call, device, reply, result, schema, user } from '../../../../test/prompt/support.js'
import { device as connected } from '../../../../test/server/devices.js'
import { exchange, localMemory, withCode } from '../../../../test/support/local-memory.js'
import { seeded } from '../../../../test/support/random.js'
import { startServer } from '../../../../test/support/server.js'
import { replicaOf, stagePrune } from '../../../core/index.js'

async function answer(thread, options = {}, text = 'Well?') {
  thread.append(user(text))
  await thread.prepare(options)
  return thread.append(reply('So.')).id
}

const say = (thread, text, write) => thread.append(user(text), { facts: write }).id
const quoting = (quote) => ({ evidence: { quote } })
const rowsOf = ({ facts }) => facts.map(({ key, value, status, current }) => [key, value, status, current])

test('another device gives each fact with its quote, its message and what became of it, and writes nothing', async () => {
  let time = 1000
  const [memory, other] = [device({ now: () => time }), device({ now: () => time })]
  const said = say(openThread(memory, 'intro'), 'I live in Lisbon', (tx) =>
    tx.set('city', 'Lisbon', quoting('in Lisbon')),
  )
  memory.set('diet', 'vegan', { source: 'inferred' })
  memory.set('mood', 'ill', { validTo: 2000 })
  memory.set('pet', 'cat')
  const id = await answer(openThread(memory, 'chat'))
  time = 3000
  memory.set('city', 'Porto')
  memory.set('diet', 'vegan')
  memory.retract('pet')
  memory.set('job', 'baker')
  await answer(openThread(memory, 'chat'))
  exchange(memory, other)
  const before = bytesOf(other)
  const why = await explainReply(openThread(other, 'chat'), id)
  expect(why).toMatchObject({ journal: 'complete', steps: [id], erased: 0, hasPrivate: false })
  expect(rowsOf(why)).toEqual([
    ['city', 'Lisbon', 'changed', 'Porto'],
    ['mood', 'ill', 'expired', undefined],
    ['pet', 'cat', 'retracted', undefined],
    ['diet', 'vegan', 'current', 'vegan'],
  ])
  expect(why.facts[0].claims).toMatchObject([
    { source: 'stated', quote: 'in Lisbon', messages: [{ id: said, thread: 'intro', text: 'I live in Lisbon' }] },
  ])
  expect(why.facts[3].claims[0].source).toBe('inferred')
  expect(bytesOf(other)).toBe(before)
})

test('each member of a set has its own evidence, also when it was told as a difference', async () => {
  const memory = device()
  const thread = openThread(memory, 'chat')
  const long = 'a'.repeat(300)
  say(thread, 'First', (tx) => tx.add('todos', long, quoting('First')))
  await answer(thread)
  say(thread, 'Second', (tx) => tx.add('todos', 'pack', quoting('Second')))
  const id = await answer(thread)
  memory.remove('todos', 'pack')
  const [fact] = (await explainReply(thread, id)).facts
  expect(fact).toMatchObject({ value: [long, 'pack'], via: 'change', status: 'changed', current: [long] })
  expect(fact.text).toContain('todos += ["pack"]')
  expect(fact.claims.map(({ quote, status }) => `${quote} ${status}`)).toEqual(['First current', 'Second retracted'])
})

test('any step of a tool loop explains all of them, on whichever branch', async () => {
  const memory = device()
  const thread = openThread(memory, 'chat')
  memory.set('city', 'Lisbon')
  const question = thread.append(user('Weather?'))
  await thread.prepare()
  const first = thread.append(reply([call('c1')])).id
  memory.set('city', 'Porto')
  thread.append(result('c1'))
  await thread.prepare()
  const last = thread.append(reply('Sunny.')).id
  thread.edit(question.id, 'Tides?')
  const { messages } = thread
  const why = await explainReply(thread, first)
  expect(why.facts.map(({ value, steps }) => [value, steps])).toEqual([
    ['Lisbon', [first]],
    ['Porto', [last]],
  ])
  expect(await explainReply(thread, last)).toEqual(why)
  expect(thread.messages).toBe(messages)
})

test('live replies, and their regenerations', async () => {
  const memory = device()
  const thread = openThread(memory, 'chat')
  memory.set('city', 'Lisbon')
  thread.ask('Where?')
  for (let round = 0; round < 2; round++) {
    if (round) thread.regenerate()
    const live = await startReply(thread)
    await thread.prepare()
    await live.finish(reply(`There ${round}.`))
    expect(rowsOf(await explainReply(thread, thread.messages[1].id))).toEqual([['city', 'Lisbon', 'current', 'Lisbon']])
  }
})

test('recalled messages and members, sections and summaries are listed', async () => {
  const memory = device()
  const said = say(openThread(memory, 'old'), 'My zeppelin is moored in Faro', () => {})
  memory.commit((tx) => {
    for (let index = 0; index < 200; index++) tx.add('todos', `chore number ${index}`)
    tx.add('todos', 'wash the zeppelin', quoting('wash it'))
  })
  const thread = openThread(memory, 'chat')
  for (let turn = 0; turn < 3; turn++) await answer(thread, { tokenBudget: 100 })
  await thread.compact({ keep: 2, summarize: () => 'Small talk.' })
  const options = { tokenBudget: 100, dates: true, recall: recall(memory), sections: [{ name: 'plan', text: 'Pro' }] }
  const { facts, items } = await explainReply(thread, await answer(thread, options, 'The zeppelin?'))
  expect(facts).toEqual([])
  expect(items.map(({ kind }) => kind).sort()).toEqual(['recall', 'recall', 'section', 'summary'])
  expect(items.flatMap(({ messages }) => messages)).toMatchObject([{ id: said, thread: 'old' }])
  expect(items.flatMap(({ claims }) => claims)).toMatchObject([{ value: 'wash the zeppelin', quote: 'wash it' }])
})

test('thread and shared layers are told apart, and private context and erased text are withheld', async () => {
  const [memory, team, staff] = [device(), device({ space: 'team' }), device({ space: 'staff' })]
  const thread = openThread(memory, 'chat', { schema, shared: [team, { memory: staff, private: true }] })
  team.set('tone', 'dry')
  team.set('hush-shared', 'hush')
  staff.set('hush-risk', 'hush')
  memory.set('hush-own', 'hush')
  thread.facts.set('topic', 'tea')
  const said = say(thread, 'hush, Lisbon', (tx) => tx.set('city', 'Lisbon', quoting('hush')))
  const id = await answer(thread, { sections: [{ name: 'hush', text: 'hush', private: true }] })
  erase(memory, { key: 'hush-own' })
  erase(memory, { message: said })
  erase(team, { key: 'hush-shared' })
  const why = await explainReply(thread, id)
  expect(JSON.stringify(why)).not.toContain('hush')
  expect(why).toMatchObject({ journal: 'partial', erased: 2, hasPrivate: true })
  expect(why.facts.map(({ scope, space, key, status }) => `${scope} ${space} ${key} ${status}`)).toEqual([
    'shared team tone current',
    'user test city current',
    'thread test topic current',
  ])
  const bare = await explainReply(openThread(memory, 'chat'), id)
  expect(rowsOf(bare)).toContainEqual(['tone', 'dry', 'unknown', undefined])
})

test('it says when there was no request or the journal is gone, and checks its arguments', async () => {
  const memory = device()
  const thread = openThread(memory, 'chat')
  memory.set('city', 'Lisbon')
  const id = await answer(thread)
  const unprompted = thread.append(reply('One more thing.')).id
  const question = thread.append(user('Hm?')).id
  for (const one of [unprompted, thread.append(reply('Canned.')).id])
    expect(await explainReply(thread, one)).toMatchObject({ journal: 'no_request', steps: [one], facts: [] })
  const replica = replicaOf(memory)
  memory.set('city', 'Porto')
  replica.commit((draft) => stagePrune(draft, replica.claims('city').slice(0, 1)))
  expect((await explainReply(thread, id)).facts).toMatchObject([{ value: 'Lisbon', claims: [], status: 'changed' }])
  replica.commit((draft) => stagePrune(draft, replica.ledger.recordsOf('piece')))
  expect(await explainReply(thread, id)).toMatchObject({ journal: 'gone', facts: [], erased: 0 })
  replica.commit((draft) => stagePrune(draft, replica.ledger.records('journal', 'chat')))
  expect(await explainReply(thread, id)).toMatchObject({ journal: 'gone', facts: [] })
  await expect(explainReply(thread, question)).rejects.toThrow(withCode('invalid_argument'))
  await expect(explainReply(thread, 'nothing')).rejects.toThrow(withCode('not_found'))
  await expect(explainReply(thread, id, { timeoutMS: 1 })).rejects.toThrow(withCode('invalid_argument'))
})

test('on demand it fetches the reply, its journal and the messages cited, or fails offline', async () => {
  const { url } = await startServer()
  const whole = await connected(url)
  say(openThread(whole, 'intro'), 'I live in Lisbon', (tx) => tx.set('city', 'Lisbon', quoting('Lisbon')))
  const early = await answer(openThread(whole, 't'))
  const all = await longThread(whole, 3)
  const phone = await phoneOf(url)
  const thread = await loadThread(phone, 't')
  const { length } = thread.messages
  phone.disconnect()
  await expect(explainReply(thread, early)).rejects.toThrow(withCode('not_loaded'))
  const late = all.messages.at(-1).id
  expect((await explainReply(thread, late)).facts[0].claims).toMatchObject([
    { quote: 'Lisbon', messages: [{ thread: 'intro', text: undefined }] },
  ])
  phone.connect()
  await phone.sync()
  for (const id of [late, early]) expect(await explainReply(thread, id)).toEqual(await explainReply(all, id))
  expect(thread.messages.length).toBe(length)
})

test('a thread that version 0.1 wrote', async () => {
  const old = await released.openMemory({ space: 'test', schema: released.schema, source: 'stated' })
  const thread = released.openThread(old, 'chat')
  await answer(thread)
  const said = say(thread, 'I live in Lisbon', (tx) => tx.set('city', 'Lisbon', quoting('Lisbon')))
  const id = await answer(thread)
  const memory = device()
  memory.merge(old.changes())
  await old.close()
  memory.set('city', 'Porto')
  expect((await explainReply(openThread(memory, 'chat'), id)).facts).toMatchObject([
    { value: 'Lisbon', status: 'changed', claims: [{ quote: 'Lisbon', messages: [{ id: said, thread: 'chat' }] }] },
  ])
})

/** What a reader of the request's text believes. */
function factsIn(text) {
  const facts = {}
  for (const [, key, sign, json] of text.matchAll(/^(k\d|todos)(:| \+=| -=) (.*)$/gm)) {
    if (json.startsWith('(removed')) delete facts[key]
    else if (sign === ':') facts[key] = JSON.parse(json)
    else if (sign === ' +=') facts[key] = [...facts[key], ...JSON.parse(json)].sort()
    else facts[key] = facts[key].filter((member) => !JSON.parse(json).includes(member))
  }
  return facts
}

test.for(Array.from({ length: 12 }, (_, seed) => seed))(
  "the facts listed are those in the request's text: %i",
  async (seed) => {
    const random = seeded(seed)
    const devices = [device(), device()]
    const tokenBudget = random.pick([undefined, 80, 400])
    const member = () => `${random.int(8)} ${'long '.repeat(12)}`
    const expected = new Map()
    for (let round = 0; round < 20; round++) {
      const memory = random.pick(devices)
      const thread = openThread(memory, 'chat')
      for (let writes = random.int(5); writes > 0; writes--) {
        const key = `k${random.int(10)}`
        random.pick([
          () => memory.set(key, `<v${random.int(99)}>`, { source: random.pick(['stated', 'inferred']) }),
          () => memory.set(key, { n: random.int(9) }),
          () => memory.retract(key),
          () => memory.add('todos', member()),
          () => memory.add('todos', member()),
          () => memory.remove('todos', member()),
        ])()
      }
      if (random.chance(0.1)) await thread.compact({ keep: 2, summarize: () => 'Talk.' })
      if (random.chance(0.15) && thread.messages.at(-1)?.role === 'assistant') thread.regenerate()
      else thread.append(user(`Question ${round}`))
      const recalled = [{ id: `fact:k${random.int(10)}`, text: '' }]
      const turn = await thread.prepare({ tokenBudget, recall: () => recalled })
      expected.set(thread.append(reply('So.')).id, factsIn(toText(turn)))
      if (random.chance(0.7)) exchange(...devices)
    }
    exchange(...devices)
    // This one has no declarations for the keys, so it has only the lines to go by.
    const stranger = localMemory(defineSchema({}))
    stranger.merge(devices[0].changes())
    for (const [id, shown] of expected) {
      const { facts, journal } = await explainReply(openThread(devices[0], 'chat'), id)
      expect([journal, Object.fromEntries(facts.map(({ key, value }) => [key, value]))]).toEqual(['complete', shown])
      for (const { key, value, status, claims } of facts) {
        expect(status === 'current').toBe(JSON.stringify(devices[0].get(key)) === JSON.stringify(value))
        expect(claims.map((claim) => claim.value)).toEqual(key === 'todos' ? value : [value])
      }
      const read = (await explainReply(openThread(stranger, 'chat'), id)).facts
      expect(Object.fromEntries(read.map(({ key, value }) => [key, key === 'todos' ? value.sort() : value]))).toEqual(
        shown,
      )
    }
  },
)
