import { defineSchema, fact, set, text } from 'factweave'
import { note, observe, pack, recall, search } from 'factweave/agent'
import { openThread, render } from 'factweave/prompt'
import { expect, test } from 'vitest'
import { z } from 'zod'
import { replicaOf, subjects } from '../../packages/core/index.js'
import { exchange, localMemory, withCode } from '../support/local-memory.js'

const schema = defineSchema({ '*': fact(z.string()), todos: set(z.string()) })
const stored = (memory) => Buffer.from(memory.changes()).toString('latin1')
const sent = (turn) =>
  JSON.stringify([turn.system.map(({ text }) => text), turn.messages.map(({ content }) => content)])

/** More than a budget of 60 tokens shows, with the interesting facts last in line for it. */
function crowded() {
  const memory = localMemory(schema)
  for (let index = 0; index < 80; index++) {
    memory.set(`fact.${index}`, `filler number ${index}`)
    memory.add('todos', `chore number ${index}`)
  }
  memory.set('zoo', 'the giraffe is called Bartholomew')
  memory.add('todos', 'renew the passport in Coimbra')
  return memory
}

function chat(memory, id = 'chat') {
  const thread = openThread(memory, id)
  return async (content) => {
    thread.append({ role: 'user', content })
    const turn = await thread.prepare({ tokenBudget: 60, recall: recall(memory), recallBudget: 150 })
    thread.append({ role: 'assistant', content: 'Right.' })
    return turn
  }
}

test('a message is found with its thread and role, and tool traffic is not', () => {
  const [memory, other] = [localMemory(schema), localMemory(schema)]
  const thread = openThread(memory, 'trip')
  const { id } = thread.append({ role: 'user', content: 'Book the ferry' })
  thread.append({ role: 'assistant', content: [{ type: 'tool-call', id: 'c', name: 'ferry', input: {} }] })
  thread.append({ role: 'tool', content: [{ type: 'tool-result', id: 'c', output: 'ferry booked' }] })
  exchange(memory, other)
  expect(search(other, 'ferries')).toMatchObject([{ kind: 'message', key: id, thread: 'trip', role: 'user' }])
})

test('what the budget leaves out stays findable', () => {
  const memory = crowded()
  const { omitted } = render(memory.pin(), { tokenBudget: 60 })
  expect(omitted).toContain('zoo')
  for (const key of omitted) expect(search(memory, key, { limit: 1 })[0].key).toBe(key)
})

test('recall goes beside the new turn, once, and a query that differs every turn changes no earlier byte', async () => {
  const memory = crowded()
  openThread(memory, 'old').append({ role: 'user', content: 'My cello is from Cremona' }, { saidAt: '2024-05-01' })
  const say = chat(memory)
  const turns = []
  for (const said of ['Hello there', 'Any giraffes?', 'And my passport?', 'The cello?', 'Giraffe, passport, cello'])
    turns.push(await say(said))
  const counts = (word) => turns.map((turn) => sent(turn).split(word).length - 1)
  expect(counts('Bartholomew')).toEqual([0, 1, 1, 1, 1])
  expect(counts('Coimbra')).toEqual([0, 0, 1, 1, 1])
  expect(counts('2024-05-01: My cello is from Cremona')).toEqual([0, 0, 0, 1, 1])
  for (const [index, turn] of turns.slice(1).entries()) expect(sent(turn)).toContain(sent(turns[index]).slice(0, -2))
})

test('what was recalled and is then erased is in no record, index, pack or later request', async () => {
  const memory = crowded()
  openThread(memory, 'old').append({ role: 'user', content: 'My cello is from Cremona' })
  const say = chat(memory)
  for (const said of ['Any giraffes?', 'And my passport?']) await say(said)
  const before = sent(await say('The cello?'))
  const secrets = ['Bartholomew', 'Coimbra', 'Cremona']
  for (const secret of secrets) expect(before).toContain(secret)
  memory.erase('zoo')
  memory.erase('todos', { member: 'renew the passport in Coimbra' })
  replicaOf(memory).commit((draft) => draft.erase([subjects.thread('old')]))
  const later = sent(await say('Giraffe, passport, cello')) + stored(memory) + (await pack(memory)).text
  for (const secret of secrets) expect(later).not.toContain(secret)
  expect(search(memory, secrets.join(' '))).toEqual([])
})

test('recalled text fed back as writes adds nothing, and gains no trust', () => {
  const memory = crowded()
  memory.set('pet', 'perhaps a giraffe', { source: 'inferred' })
  const [before, hits] = [stored(memory), observe(memory, 'giraffe')]
  expect(hits.map(({ source }) => source).sort()).toEqual(['inferred', 'stated'])
  for (let round = 0; round < 3; round++)
    for (const { key, value } of observe(memory, 'giraffe')) memory.set(key, value, { source: 'inferred' })
  expect(stored(memory)).toBe(before)
  expect(observe(memory, 'giraffe')).toEqual(hits)
})

test('observe gives each memory once to a thread, and again once it has changed', () => {
  const memory = crowded()
  const thread = openThread(memory, 'chat')
  thread.append({ role: 'user', content: 'Tell me of the giraffe' })
  const seen = () => observe(memory, 'giraffe', { thread }).map(({ key }) => key)
  expect([seen(), seen()]).toEqual([['zoo'], []])
  memory.set('zoo', 'the giraffe has left')
  expect(seen()).toEqual(['zoo'])
})

test('observe leaves out the keys that a turn shows', async () => {
  const memory = crowded()
  const thread = openThread(memory, 'chat')
  thread.append({ role: 'user', content: 'Hello' })
  expect(observe(memory, 'giraffe', { turn: await thread.prepare({ tokenBudget: 60 }) })).toHaveLength(1)
  thread.append({ role: 'user', content: 'Again' })
  expect(observe(memory, 'giraffe', { turn: await thread.prepare() })).toEqual([])
})

test('observe leaves out the notes and the recalled messages that a turn shows', async () => {
  const memory = localMemory(schema)
  note(memory, 'The "cello" needs a new bow')
  openThread(memory, 'old').append({ role: 'user', content: 'My cello is from Cremona' })
  const thread = openThread(memory, 'chat')
  thread.append({ role: 'user', content: 'Cremona?' })
  const turn = await thread.prepare({ recall: recall(memory) })
  expect([observe(memory, 'cello').length, observe(memory, 'cello', { turn })]).toEqual([2, []])
})

test('recall does not bring back a key that the turn filters out', async () => {
  const memory = crowded()
  const thread = openThread(memory, 'chat')
  thread.append({ role: 'user', content: 'Giraffe and passport' })
  const turn = await thread.prepare({ recall: recall(memory), filter: (key) => key.startsWith('fact.') })
  expect(sent(turn)).not.toMatch(/Bartholomew|Coimbra/)
})

test('a demanded message is in the pack, and one that only matches is not', async () => {
  const memory = crowded()
  const { receipt } = openThread(memory, 'chat').append({ role: 'user', content: 'Book the ferry' })
  expect((await pack(memory, { after: receipt, tokenBudget: 40 })).text).toContain('user said: "Book the ferry"')
  expect((await pack(memory, { query: 'ferry', tokenBudget: 40 })).text).not.toContain('ferry')
})

test('observe keeps quiet on small talk and common words, and within its budget', () => {
  const memory = crowded()
  note(memory, 'The giraffe eats acacia leaves all day long, and sleeps standing up for minutes at a time')
  for (const context of ['', 'What is the', 'Pick a number']) expect(observe(memory, context)).toEqual([])
  expect(observe(memory, 'giraffe')).toHaveLength(2)
  expect(observe(memory, 'giraffe', { tokenBudget: 20 })).toMatchObject([{ key: 'zoo' }])
  expect(() => observe(memory, undefined)).toThrow(withCode('invalid_argument'))
})

test('observe wants more than one shared word of two long texts, and one of a short fact', () => {
  const memory = crowded()
  note(memory, 'Spent the whole weekend repainting the kitchen, fixing a window and arguing about curtains with Marta')
  const kindsFor = (context) => observe(memory, context).map(({ kind }) => kind)
  expect(kindsFor('How do I resize a browser window from a script on this laptop?')).toEqual([])
  expect(kindsFor('Which curtains would suit the kitchen now that winter is coming?')).toEqual(['note'])
  expect(kindsFor('My niece drew a lovely giraffe at school today and wants a story at bedtime')).toEqual(['fact'])
})

test('a recalled message says which of its facts have since been withdrawn or changed', async () => {
  const memory = crowded()
  const facts = (tx) => {
    tx.set('instrument', 'cello')
    tx.set('city', 'Cremona')
    tx.add('todos', 'buy rosin')
  }
  openThread(memory, 'old').append({ role: 'user', content: 'I play the cello in Cremona' }, { facts, saidAt: 1 })
  const outdated = () => search(memory, 'cello', { filter: ({ thread }) => thread === 'old' })[0].outdated
  memory.set('city', 'Cremona')
  expect(outdated()).toBeUndefined()
  memory.retract('instrument')
  memory.remove('todos', 'buy rosin')
  expect(sent(await chat(memory)('The cello?'))).toContain('(since changed or withdrawn: instrument, todos): I play')
  memory.set('city', 'Parma')
  memory.erase('todos')
  expect(outdated()).toEqual(['city', 'instrument'])
})

test('a demanded deletion from a long text shows no excerpt', async () => {
  const memory = localMemory(defineSchema({ pad: text() }))
  const lines = Array.from({ length: 100 }, (_, index) => `line ${index}`)
  memory.set('pad', lines.join('\n'))
  const after = memory.set('pad', lines.slice(1).join('\n'))
  expect(await pack(memory, { after, tokenBudget: 40 })).toMatchObject({ text: '', omitted: ['pad'] })
})

test("a model's guess is recalled as unconfirmed", async () => {
  const memory = crowded()
  note(memory, `Perhaps plays the cello, ${'or so it seems, '.repeat(12)}`, { source: 'inferred' })
  expect(sent(await chat(memory)('The cello?'))).toContain('Note (unconfirmed)')
})
