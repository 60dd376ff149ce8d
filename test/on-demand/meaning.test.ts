import { erase } from 'factweave'
import { observe, recall, search, searchHistory } from 'factweave/agent'
import { loadThread, openThread } from 'factweave/prompt'
import { memoryStore } from 'factweave/server'
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest'
import { fetchVectors, isVectorRecord, messageVectorsOf } from '../../packages/agent/meaning/vector-records.js'
import { replicaOf } from '../../packages/core/index.js'
import { findNearest } from '../../packages/server/meaning/nearest.js'
import { SpaceVectors } from '../../packages/server/meaning/space-vectors.js'
import { postgresStore } from '../../packages/server/postgres/postgres-store.js'
import { answerFromLedger } from '../../packages/server/room/archive.js'
import { findWordsIn } from '../../packages/server/words/ledger-words.js'
import { model } from '../agent/toy-embedder.js'
import { device, peer, schema } from '../server/devices.js'
import { localMemory } from '../support/local-memory.js'
import { startPostgres } from '../support/postgres.js'
import { startServer } from '../support/server.js'
import { phoneOf } from './tails.js'

let postgres
beforeAll(async () => {
  postgres = await startPostgres()
})
afterAll(() => postgres?.stop())

async function onPostgres() {
  const store = postgresStore(await postgres.createDatabase())
  onTestFinished(() => store.close())
  return store
}

function ownStore() {
  const inner = memoryStore()
  return { ...inner, read: (...given) => inner.read(...given), write: (...given) => inner.write(...given) }
}

const STORES = { SQLite: () => undefined, PostgreSQL: onPostgres, "an app's own store": ownStore }
const PUPPY = 'We adopted a puppy'

const say = (memory, thread, content, options?) => openThread(memory, thread).append({ role: 'user', content }, options)
const held = (memory) => replicaOf(memory).ledger.recordsOf('message').length
const vectorsIn = (memory) => replicaOf(memory).ledger.allRecords().filter(isVectorRecord)

async function bestOf(memory, embed, options = {}) {
  const { hits, partial } = await searchHistory(memory, 'pet', { embed, limit: 1, ...options })
  return [hits[0]?.text, partial]
}

/** A laptop that has said one thing about a pet, and then `count` others. */
async function spaceOf(count, options = {}) {
  const started = await startServer(options)
  const laptop = await device(started.url, options.auth && { auth: await started.token() })
  say(laptop, 'old', PUPPY)
  for (let index = 0; index < count; index++) say(laptop, `chat ${index >> 1}`, `Remark ${index}`)
  await laptop.sync()
  return { ...started, laptop }
}

describe.each(Object.entries(STORES))('on %s', (_, storeOf) => {
  test('a phone and a server peer find an unloaded message by its stored vector, until it is erased', async () => {
    const { url, server, laptop, errors } = await spaceOf(200, { store: await storeOf() })
    await search(laptop, 'pet', { embed: model() })
    await laptop.sync()
    const [phone, agent, embed] = [await phoneOf(url), await peer(server, { history: 'on-demand' }), model()]
    for (const memory of [phone, agent]) expect(await bestOf(memory, embed)).toEqual([PUPPY, undefined])
    expect(embed.texts).toEqual([])
    expect(held(phone)).toBeLessThanOrEqual(100)

    const forget = vi.spyOn(SpaceVectors.prototype, 'forget')
    onTestFinished(() => forget.mockRestore())
    await erase(laptop, { thread: 'old' }).receipt.synced()
    expect(forget).toHaveBeenCalled()
    await Promise.all([phone.sync(), agent.sync()])
    for (const memory of [phone, agent, await phoneOf(url)])
      expect(await bestOf(memory, embed)).toEqual([expect.stringMatching(/^Remark/), undefined])
    expect([embed.texts, errors]).toEqual([[], []])
  })

  test('the vectors stay in memory while facts change, and go with a message', async () => {
    const { url, laptop } = await spaceOf(2, { store: await storeOf() })
    await search(laptop, 'pet', { embed: model() })
    await laptop.sync()
    expect(await bestOf(await phoneOf(url), model())).toEqual([PUPPY, undefined])
    const forget = vi.spyOn(SpaceVectors.prototype, 'forget')
    onTestFinished(() => forget.mockRestore())
    for (const city of ['Porto', 'Faro']) await laptop.set('city', city).synced()
    for (const title of ['One', 'Two']) await openThread(laptop, 'old').setInfo({ title }).synced()
    expect(forget).not.toHaveBeenCalled()
    await erase(laptop, { thread: 'old', message: openThread(laptop, 'old').messages[0].id }).receipt.synced()
    expect(forget).toHaveBeenCalled()
  })

  test('the HTTP search embeds what has no vector, once, also for a caller who may only read', async () => {
    const embed = model()
    const options = { store: await storeOf(), auth: true, http: { embed } }
    const { url, token, restart, laptop } = await spaceOf(20, options)
    const headers = { authorization: `Bearer ${await token({ readOnly: true })}`, 'content-type': 'application/json' }
    const address = `${url.replace('ws', 'http')}/v1/spaces/${replicaOf(laptop).options.space}/search`
    const body = JSON.stringify({ query: 'pet', limit: 1 })
    const post = async () => (await fetch(address, { method: 'POST', headers, body })).json()
    expect(await post()).toEqual({ hits: [expect.objectContaining({ text: PUPPY })] })
    await expect.poll(() => vectorsIn(laptop).length).toBe(21)
    if (!options.store) await restart()
    expect((await post()).hits).toMatchObject([{ text: PUPPY }])
    expect(embed.texts).toHaveLength(21)
  })
})

test('each search embeds 1,000 more of the messages that have no vector, latest first, and says if any are left', async () => {
  const { url } = await spaceOf(1010)
  const [phone, embed] = [await phoneOf(url), model()]
  expect([await bestOf(phone, embed), embed.texts.length]).toEqual([[expect.stringMatching(/^Remark/), 'embed'], 1000])
  await phone.sync()
  expect([await bestOf(await phoneOf(url), embed), embed.texts.length]).toEqual([[PUPPY, undefined], 1011])
})

test('a function with no name, or a grant that cannot store, finds unloaded messages too', async () => {
  const { url, token, laptop } = await spaceOf(5, { auth: true })
  expect(await bestOf(await phoneOf(url, { auth: await token() }), model(''))).toEqual([PUPPY, undefined])
  const [guest, embed] = [await phoneOf(url, { auth: await token({ readOnly: true }) }), model()]
  for (const _ of [1, 2]) expect(await bestOf(guest, embed)).toEqual([PUPPY, undefined])
  await laptop.sync()
  expect([embed.texts.length, vectorsIn(laptop)]).toEqual([6, []])
})

test('a filter makes it look deeper, and what the filter hides is not embedded', async () => {
  const { url, laptop } = await spaceOf(0)
  for (let index = 0; index < 60; index++) say(laptop, 'pets', `Pet ${index}`)
  say(laptop, 'wanted', 'A puppy in town')
  await search(laptop, 'pet', { embed: model() })
  say(laptop, 'pets', 'A later pet')
  await laptop.sync()
  const [embed, filter] = [model(), ({ thread }) => thread === 'wanted']
  expect([await bestOf(await phoneOf(url), embed, { filter }), embed.texts]).toEqual([
    ['A puppy in town', undefined],
    [],
  ])
})

test('offline it goes by the meaning of what is loaded, and online again stores each vector once', async () => {
  const { url, laptop } = await spaceOf(3)
  const [phone, embed] = [await phoneOf(url), model()]
  await loadThread(phone, 'old')
  phone.disconnect()
  expect(await bestOf(phone, embed)).toEqual([PUPPY, 'offline'])
  phone.connect()
  await phone.sync()
  expect(await bestOf(phone, embed)).toEqual([PUPPY, undefined])
  await phone.sync()
  await laptop.sync()
  expect([embed.texts.length, vectorsIn(laptop).length]).toEqual([4, 4])
})

test('recall draws on unloaded threads by meaning, but on no temporary thread and no private context', async () => {
  const { server, url, laptop } = await spaceOf(20)
  const [agent, embed] = [await peer(server, { history: 'on-demand' }), model()]
  say(laptop, 'aside#temporary', 'A secret puppy')
  await laptop.sync()
  const thread = await loadThread(agent, 'new')
  thread.append({ role: 'user', content: 'Food for my pet?' })
  const sections = [{ name: 'risk', text: 'Their puppy bites', private: true }]
  const turn = await thread.prepare({ sections, recall: recall(agent, { embed, timeoutMs: 30_000 }) })
  expect(JSON.stringify(turn.messages)).toContain(PUPPY)
  await agent.sync()
  const phone = await phoneOf(url)
  expect((await observe(phone, 'pet', { embed })).map(({ text }) => text).sort()).toEqual(['Food for my pet?', PUPPY])
  expect(await observe(phone, 'What is a quasar?', { embed })).toEqual([])
  expect(embed.texts.filter((text) => /secret|bites/.test(text))).toEqual([])
})

const tiny = Object.assign((texts) => texts.map((text) => (/pet|puppy/.test(text) ? [1, 0] : [0, 1])), {
  model: 'tiny',
})

test('one thread and day may have more vectors than a page lists', { timeout: 120_000 }, async () => {
  const { url, server } = await startServer({ store: memoryStore() })
  const writer = await peer(server)
  const thread = openThread(writer, 'long')
  for (let saidAt = 0; saidAt < 5010; saidAt++)
    thread.append({ role: 'user', content: saidAt ? 'So' : PUPPY }, { saidAt })
  await search(writer, 'pet', { embed: tiny })
  await writer.sync()
  const [phone, embed] = [await phoneOf(url), Object.assign(vi.fn(tiny), { model: 'tiny' })]
  expect([await bestOf(phone, embed), embed.mock.calls.length]).toEqual([[PUPPY, undefined], 1])
  // The vectors of facts are listed in this way.
  expect(await fetchVectors(replicaOf(phone), [messageVectorsOf('tiny')], new AbortController().signal)).toBe(true)
  expect(vectorsIn(phone)).toHaveLength(5010)
})

describe("the server's comparison", () => {
  function serve(memory) {
    const { ledger } = replicaOf(memory)
    const reads = []
    const stored = new SpaceVectors(async (ask) => {
      if (ask.ranges) reads.push(ask)
      return answerFromLedger(ledger, ask)
    })
    const query = { of: 'near', model: 'tiny', int8: 'fwA', count: 1, also: [] }
    const near = async (most?) => (await findNearest(query, stored, (pick) => findWordsIn(ledger, pick), most)).near
    return { near, stored, reads, ledger }
  }

  test('reads each vector once, until it is told to forget them', async () => {
    const memory = localMemory(schema)
    const { ledger, near, reads, stored } = serve(memory)
    for (const content of [PUPPY, 'So']) say(memory, 'chat', content)
    await search(memory, 'pet', { embed: tiny })
    const whole = { compared: 2, closest: [ledger.recordsOf('message')[0].id], lacking: [], isWhole: true }
    expect([await near(), await near(), reads.length]).toEqual([whole, whole, 1])
    stored.forget()
    expect([await near(), reads.length]).toEqual([whole, 2])
  })

  test('searches that begin together share their reads', async () => {
    const memory = localMemory(schema)
    for (let saidAt = 0; saidAt < 1001; saidAt++) say(memory, 'chat', 'So', { saidAt })
    await search(memory, 'pet', { embed: tiny })
    const { near, reads } = serve(memory)
    expect(await Promise.all([near(), near(), near()])).toMatchObject(Array(3).fill({ compared: 1001 }))
    expect(reads).toHaveLength(3)
  })

  test('past its limit it says so, and does not have the older messages embedded again', async () => {
    const memory = localMemory(schema)
    for (const saidAt of [5, 6, 7, 1, 2]) say(memory, 'chat', `Said at ${saidAt}`, { saidAt })
    await search(memory, 'pet', { embed: tiny })
    expect(await serve(memory).near(3)).toMatchObject({ compared: 1, lacking: [], isWhole: false })
  })
})
