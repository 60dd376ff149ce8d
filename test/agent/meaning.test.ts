import { createAnthropic } from '@ai-sdk/anthropic'
import { createOpenAI } from '@ai-sdk/openai'
import { erase } from 'factweave'
import { note, observe, pack, prune, recall, search, searchHistory } from 'factweave/agent'
import { createAssistant } from 'factweave/ai-sdk'
import { loadThread, openThread } from 'factweave/prompt'
import { fileStorage } from 'factweave/storage/file'
import { createOpenAI as createOpenAI7 } from 'openai7'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { isVectorRecord } from '../../packages/agent/meaning/vector-records.js'
import { replicaOf } from '../../packages/core/index.js'
import { startModel } from '../live/model.js'
import { chatOn, gate, shows } from '../live/support.js'
import { phoneOf } from '../on-demand/tails.js'
import { device, peer, schema } from '../server/devices.js'
import { exchange, localMemory, withCode } from '../support/local-memory.js'
import { startServer } from '../support/server.js'
import { bytesUnder } from '../support/stored-bytes.js'
import { tempDir } from '../support/temp-dir.js'
import { model, vectorFor } from './toy-embedder.js'

function fill(memory) {
  memory.set('city', 'Lisbon')
  memory.add('todos', 'walk the puppy')
  memory.add('todos', 'pay the rent')
  const { noteId } = note(memory, 'Allergic to shellfish')
  const { id } = openThread(memory, 't').append({ role: 'user', content: 'We adopted a puppy' })
  return { noteId, id }
}

const vectorsIn = (memory) => replicaOf(memory).ledger.allRecords().filter(isVectorRecord)
const textsOf = (hits) => hits.map(({ text }) => text)
const PETS = ['We adopted a puppy', 'walk the puppy']
const petsIn = async (memory, embed) => textsOf((await searchHistory(memory, 'pet', { embed, limit: 2 })).hits).sort()

describe('stored vectors', () => {
  test('a reopened memory embeds nothing twice, and another model starts afresh', async () => {
    const dir = tempDir()
    const open = () => device(undefined, { storage: fileStorage(dir) })
    const first = await open()
    fill(first)
    const hits = await search(first, 'pet', { embed: model() })
    await first.close()
    const [second, same, other] = [await open(), model(), model('other')]
    expect(await search(second, 'pet', { embed: same })).toEqual(hits)
    await search(second, 'pet', { embed: other })
    expect([same.texts.length, other.texts.length, vectorsIn(second).length]).toEqual([0, 5, 10])
  })

  test('a function with no name stores nothing, and searches at the same time store each vector once', async () => {
    const memory = localMemory(schema)
    fill(memory)
    await search(memory, 'pet', { embed: model('') })
    expect(vectorsIn(memory)).toEqual([])
    const embed = model()
    await Promise.all([petsIn(memory, embed), petsIn(memory, embed)])
    expect(vectorsIn(memory)).toHaveLength(5)
  })

  test('other devices and a server peer reuse them, and fetch them only to search', async () => {
    const { url, server } = await startServer()
    const laptop = await device(url)
    fill(laptop)
    await laptop.sync()
    await petsIn(laptop, model())
    await laptop.sync()
    const [tablet, phone, agent] = [await device(url), await phoneOf(url), await peer(server, { history: 'on-demand' })]
    await tablet.sync()
    expect([vectorsIn(phone), vectorsIn(agent)]).toEqual([[], []])
    for (const memory of [tablet, phone, agent]) {
      await loadThread(memory, 't')
      const embed = model()
      expect(await petsIn(memory, embed)).toEqual(PETS)
      expect([embed.texts, vectorsIn(memory).length]).toEqual([[], 5])
    }
  })

  test.each([
    ['a key', 'city Lisbon', (memory) => memory.erase('city')],
    ['a member', 'todos walk the puppy', (memory) => memory.erase('todos', { member: 'walk the puppy' })],
    ['a note', 'Allergic to shellfish', (memory, { noteId }) => erase(memory, { message: noteId })],
    ['a message', 'We adopted a puppy', (memory, { id }) => erase(memory, { thread: 't', message: id })],
    ['a thread', 'We adopted a puppy', (memory) => erase(memory, { thread: 't' })],
  ])('erasing %s leaves no byte of its vector on a device or the server', async (_, words, eraseIn) => {
    const [dir, { url, data: serverDir }] = [tempDir(), await startServer()]
    const [laptop, phone] = [await device(url, { storage: fileStorage(dir) }), await phoneOf(url)]
    const ids = fill(laptop)
    await laptop.sync()
    const embed = model()
    await petsIn(laptop, embed)
    await laptop.sync()
    const { int8 } = vectorsIn(laptop)[embed.texts.indexOf(words)].value
    const places = () => [dir, serverDir].map((folder) => bytesUnder(folder).includes(int8.slice(0, 40)))
    await expect.poll(places).toEqual([true, true])
    await phone.sync()
    await eraseIn(phone, ids)
    await phone.sync()
    await laptop.sync()
    await petsIn(laptop, embed)
    await expect.poll(places).toEqual([false, false])
    expect([embed.texts.length, vectorsIn(laptop).length]).toEqual([5, 4])
  })

  test('an erasure takes a vector that its device had not seen', async () => {
    const [one, other] = [localMemory(schema), localMemory(schema)]
    one.set('city', 'Lisbon')
    exchange(one, other)
    other.erase('city')
    await petsIn(one, model())
    exchange(one, other)
    expect([vectorsIn(one), vectorsIn(other)]).toEqual([[], []])
  })

  test.each([
    ['message', { message: 'm1' }],
    ["thread's message", { thread: 't', message: 'm1' }],
    ['thread', { thread: 't' }],
  ])('erasing a %s with its facts takes the vectors of those that the eraser had not seen', async (_, target) => {
    const [one, other] = [localMemory(schema), localMemory(schema)]
    openThread(one, 't').append({ id: 'm1', role: 'user', content: 'I walk my puppy in Lisbon' })
    exchange(one, other)
    const evidence = { messages: ['m1'] }
    one.set('city', 'Lisbon', { evidence })
    one.add('todos', 'walk the puppy', { evidence })
    one.add('todos', 'pay the rent')
    await petsIn(one, model())
    erase(other, target, { citingFacts: true })
    exchange(one, other)
    expect([one.get('city'), one.get('todos')]).toEqual([undefined, ['pay the rent']])
    expect([vectorsIn(one).length, vectorsIn(other).length]).toEqual([1, 1])
  })

  test('a prune leaves no vector of what it took, and keeps the others', async () => {
    const [memory, embed] = [localMemory(schema), model()]
    fill(memory)
    await petsIn(memory, embed)
    await prune(memory, { threadsBefore: Date.now() + 1000 })
    expect(vectorsIn(memory)).toHaveLength(4)
    await petsIn(memory, embed)
    expect([embed.texts.length, vectorsIn(memory).length]).toEqual([5, 4])
  })

  test.each([{ readOnly: true }, { threads: false }])('under the grant %o they stay in memory', async (grant) => {
    const { url, token } = await startServer({ auth: true })
    const owner = await device(url, { auth: await token({}) })
    fill(owner)
    await owner.sync()
    const onError = vi.fn()
    const [guest, embed] = [await device(url, { auth: await token({ actor: 'guest', ...grant }), onError }), model()]
    await guest.sync()
    for (const _ of [1, 2]) expect(await petsIn(guest, embed)).toEqual(PETS)
    await guest.sync()
    expect([embed.texts.length, vectorsIn(guest), onError.mock.calls]).toEqual([5, [], []])
  })
})

describe('recall by meaning', () => {
  const turnWith = async (memory, options, content = 'Plan dinner') => {
    const thread = openThread(memory, content)
    thread.append({ role: 'user', content })
    const recalls = recall(memory, { kinds: ['message'], ...options })
    return JSON.stringify((await thread.prepare({ recall: recalls })).messages)
  }
  function allergic() {
    const memory = localMemory(schema)
    openThread(memory, 'old').append({ role: 'user', content: 'No shellfish for me' })
    return memory
  }

  test.each([0, 2])('speaks and stays silent alike, where all texts share a likeness of %d', async (shared) => {
    const [memory, embed] = [localMemory(schema), model('toy', shared)]
    fill(memory)
    expect(observe(memory, 'Plan dinner')).toEqual([])
    expect(textsOf(await observe(memory, 'Plan dinner', { embed }))).toEqual(['Allergic to shellfish'])
    expect(await observe(memory, 'What is a quasar?', { embed })).toEqual([])
  })

  test('reaches a turn and a pack', async () => {
    const memory = allergic()
    expect(await turnWith(memory, { embed: model() })).toContain('No shellfish for me')
    for (let index = 0; index < 30; index++) memory.set(`pref.${index}`, index === 17 ? 'puppy' : 'nothing much')
    expect((await pack(memory, { query: 'pet', embed: model(), tokenBudget: 25 })).text).toContain('puppy')
  })

  test('reaches an assistant, whose turns embed no note twice', async () => {
    const [{ server, url, errors }, mock, embed] = [await startServer(), await startModel(() => 'Noted'), model()]
    onTestFinished(mock.close)
    createAssistant({
      model: createAnthropic(mock)('claude-sonnet-4-5'),
      embed,
      learning: false,
      tokenBudget: 0,
    }).serve(server)
    const { memory } = await chatOn(url)
    note(memory, 'Allergic to shellfish')
    for (const text of ['Plan dinner', 'Book the dinner']) {
      const thread = openThread(memory, text)
      thread.ask(text)
      await shows(thread, [text, 'Noted'])
    }
    expect([embed.texts.filter((text) => text === 'Allergic to shellfish').length, errors]).toEqual([1, []])
    for (const request of mock.requests) expect(JSON.stringify(request)).toMatch(/memory_recall.*Allergic to shellfish/)
  })

  test.each([
    ['fails', () => Promise.reject(new Error('quota')), withCode('callback_failed', /quota/)],
    ['hangs', () => new Promise(() => {}), withCode('timeout', /by words only/)],
  ])('a function that %s is reported, and the turn goes by words', async (_, embed, error) => {
    const memory = allergic()
    expect(await turnWith(memory, { embed, timeoutMs: 20 }, 'Any shellfish?')).toContain('No shellfish for me')
    expect(memory.errors).toEqual([error])
  })
})

test('rerank chooses among more hits than the limit, and gives none that was erased meanwhile', async () => {
  const memory = localMemory(schema)
  for (const length of [1, 2, 3]) memory.set(`pref.${length}`, `tea${' hot'.repeat(length)}`)
  const longest = (_, texts) => texts.map(({ length }) => length)
  const erasing = (query, texts) => memory.erase('pref.3') && longest(query, texts)
  expect(await search(memory, 'tea', { rerank: longest, limit: 1 })).toMatchObject([{ key: 'pref.3' }])
  expect((await searchHistory(memory, 'tea', { rerank: erasing, limit: 1 })).hits).toMatchObject([{ key: 'pref.2' }])
  await expect(search(memory, 'tea', { rerank: () => [] })).rejects.toThrow(withCode('callback_failed'))
})

test.each([
  [6, createOpenAI, () => import('ai')],
  [7, createOpenAI7, () => import('ai7')],
])('embedder() takes a model of AI SDK %d', async (_, create, sdk) => {
  vi.resetModules()
  const loaded = await sdk()
  vi.doMock('ai', () => loaded)
  const { embedder } = await import('../../packages/integrations/ai-sdk/embedder.js')
  vi.doUnmock('ai')
  const fetch = async (_url, { body }) =>
    Response.json({ data: JSON.parse(body).input.map((text) => ({ embedding: vectorFor(text) })) })
  const embed = embedder(create({ apiKey: 'none', fetch }).embedding('small'))
  const memory = localMemory(schema)
  fill(memory)
  expect([embed.model, await petsIn(memory, embed)]).toEqual(['openai.embedding/small', PETS])
})

test('a closed memory sends no more to the embedder', async () => {
  const [memory, quick] = [localMemory(schema), model()]
  for (let count = 0; count < 200; count++) note(memory, `Note ${count}`)
  const embed = async (texts, options) => (texts.length > 1 && (await memory.close())) || quick(texts, options)
  await expect(search(memory, 'pets', { embed })).rejects.toThrow(withCode('closed'))
  expect(quick.texts).toHaveLength(65)
})

test('a served assistant stores the vectors that its turn did not wait for', async () => {
  const { url, server } = await startServer()
  const [mock, quick, slow] = [await startModel(() => 'Noted'), model(), gate()]
  onTestFinished(mock.close)
  const embed = Object.assign((...given) => slow.then(() => quick(...given)), { model: 'slow' })
  const options = { embed, recall: { timeoutMs: 0 }, tokenBudget: 0, titles: false, learning: false }
  createAssistant({ model: createAnthropic(mock)('claude-sonnet-4-5'), ...options }).serve(server)
  const { memory, thread } = await chatOn(url)
  note(memory, 'Has a puppy')
  thread.ask('Any pets?')
  await shows(thread, ['Any pets?', 'Noted'])
  slow.open()
  await expect.poll(() => vectorsIn(memory).length).toBeGreaterThan(0)
})
