import { defineSchema, fact } from 'factweave'
import { createAgent, pack, search } from 'factweave/agent'
import { explainReply, openThread, subjectOf } from 'factweave/prompt'
import { expect, test } from 'vitest'
import { z } from 'zod'
import { shownIn } from '../agent/harness.js'
import { exchange, localMemory } from '../support/local-memory.js'
import { v1, v2 } from './apps.js'

const newsOf = (turn) =>
  turn.messages
    .at(-1)
    .content.find((part) => part.memory)
    ?.text.split('\n')
    .slice(1, -1) ?? []
const bytesOf = (memory) => Buffer.from(memory.changes()).toString()

function chat(options = [{}, {}]) {
  let time = 1_000_000
  const [old, next] = [v1, v2].map((schema) => localMemory(schema, { now: () => (time += 10) }))
  const threadOn = (memory) => openThread(memory, 'chat', options[Number(memory === next)])
  const say = (memory, content = 'Hello', more = {}) => {
    exchange(old, next)
    threadOn(memory).append({ role: 'user', content })
    return threadOn(memory).prepare(more)
  }
  return { old, next, say, threadOn }
}

test('an open thread keeps its prefix and its names over a rename, whichever version takes the turn', async () => {
  const { old, next, say } = chat()
  old.commit((tx) => [tx.set('city', 'Lisbon'), tx.set('pref.tea', 'like')])
  const first = await say(old)
  const second = await say(next)
  expect([second.system, newsOf(second)]).toEqual([first.system, []])
  next.commit((tx) => [tx.set('home', 'Porto'), tx.retract('like.tea'), tx.set('like.jam', 'like')])
  expect(newsOf(await say(next))).toEqual(['city: "Porto"', 'like.jam: "like"', 'pref.tea: (removed, now unknown)'])
  expect(newsOf(await say(next))).toEqual([])
  expect(newsOf(await say(old))).not.toContain('city: "Porto"')
})

test('a converted value is told under its new name, and the old one is withdrawn', async () => {
  const { old, next, say } = chat()
  old.commit((tx) => [tx.set('pounds', 2), tx.set('age', '31'), tx.set('pet', 'dog')])
  await say(old)
  expect(newsOf(await say(next))).toEqual([
    'age: 31',
    'pounds: (now ounces)',
    'ounces: 32',
    'pet: (now pets)',
    'pets: ["dog"]',
  ])
  next.remove('pets', 'dog')
  expect(newsOf(await say(next))).toEqual(['pets: (removed, now unknown)'])
})

test('an erasure by the old version takes what the new one has shown and derived', async () => {
  const { old, next, say, threadOn } = chat()
  next.set('home', 'Lisbon')
  const sections = () => [{ name: 'plan', text: 'Fly to Lisbon', about: [subjectOf.key('home')] }]
  expect(shownIn(await say(next, 'Hello', { sections }))).toContain('Fly to Lisbon')
  old.erase('city')
  exchange(old, next)
  for (const memory of [old, next]) expect(bytesOf(memory)).not.toContain('Lisbon')
  expect(threadOn(next).messages).toHaveLength(1)
})

test("the same holds for a thread's own facts", async () => {
  const schemas = [{ topic: fact(z.string()) }, { theme: fact(z.string(), { was: { key: 'topic' } }) }]
  const { old, next, say, threadOn } = chat(schemas.map((keys) => ({ schema: defineSchema(keys) })))
  threadOn(next).facts.set('theme', 'Sintra')
  expect(shownIn(await say(next))).toContain('theme: "Sintra"')
  threadOn(old).facts.erase('topic')
  exchange(old, next)
  expect(bytesOf(next)).not.toContain('Sintra')
})

test('search and packs find old claims under the new name, and follow the old phone', async () => {
  const { old, next } = chat()
  const found = (query) => search(next, query).map(({ key, value }) => [key, value])
  old.commit((tx) => [tx.set('city', 'Lisbon'), tx.set('pet', 'ferret')])
  exchange(old, next)
  expect([...found('Lisbon'), ...found('ferret')]).toEqual([
    ['home', 'Lisbon'],
    ['pets', 'ferret'],
  ])
  const receipt = old.commit((tx) => [tx.set('city', 'Porto'), tx.set('pet', 'parrot')])
  exchange(old, next)
  expect(['Lisbon', 'ferret', 'Porto', 'parrot'].flatMap(found)).toEqual([
    ['home', 'Porto'],
    ['pets', 'parrot'],
  ])
  expect((await pack(next, { query: 'nothing', tokenBudget: 200, after: [receipt] })).text).toContain('home: "Porto"')
})

test('the tools take the name that the model was shown, unless a filter hides the key', async () => {
  const { old, next, say } = chat()
  const agent = createAgent(next)
  const remember = async (id, key, value, more = {}) => {
    const turn = await say(next, `It is ${value} now`, { ...agent.context, ...more })
    return agent.run({ id, name: 'remember', input: { key, value, quote: `It is ${value} now` } }, turn)
  }
  expect(await remember('1', 'city', 'Porto')).toMatchObject({ isError: false })
  expect(await remember('2', 'city', 'Oslo', { filter: (key) => key !== 'home' })).toMatchObject({ isError: true })
  expect(await remember('3', 'pounds', '3')).toMatchObject({ isError: true })
  exchange(old, next)
  expect(old.entries()).toEqual([['city', 'Porto']])
})

test('a reply of the old version is explained by the new one', async () => {
  const { old, next, say, threadOn } = chat()
  old.set('city', 'Lisbon', { evidence: { quote: 'in Lisbon' } })
  await say(old)
  threadOn(old).append({ role: 'assistant', content: 'Lisbon.', id: 'reply' })
  exchange(old, next)
  next.set('home', 'Porto')
  expect((await explainReply(threadOn(next), 'reply')).facts).toMatchObject([
    { key: 'home', value: 'Lisbon', current: 'Porto', status: 'changed', claims: [{ quote: 'in Lisbon' }] },
  ])
})
