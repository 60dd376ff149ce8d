import { erase, history, loadHistory } from 'factweave'
import { createAgent, note, observe, pack, recall, search, searchHistory } from 'factweave/agent'
import { loadThread, openThread } from 'factweave/prompt'
import { memoryStore } from 'factweave/server'
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest'
import { replicaOf } from '../../packages/core/index.js'
import { postgresStore } from '../../packages/server/postgres/postgres-store.js'
import { tokenizer } from '../../packages/server/words/word-index.js'
import { readLocomo } from '../bench/recall/locomo.js'
import { device, peer, schema } from '../server/devices.js'
import { localMemory, withCode } from '../support/local-memory.js'
import { outsideData } from '../support/outside-data.js'
import { query, startPostgres } from '../support/postgres.js'
import { seeded } from '../support/random.js'
import { startServer } from '../support/server.js'
import { bytesUnder } from '../support/stored-bytes.js'
import { chat, phoneOf, summarize } from './tails.js'

let postgres
beforeAll(async () => {
  postgres = await startPostgres()
})
afterAll(() => postgres?.stop())

async function onPostgres() {
  const database = await postgres.createDatabase()
  const store = postgresStore(database)
  onTestFinished(() => store.close())
  return { ...(await startServer({ store })), store, database }
}

function ownStore() {
  const inner = memoryStore()
  return { ...inner, read: (...given) => inner.read(...given), write: (...given) => inner.write(...given) }
}

const SERVERS = {
  SQLite: () => startServer(),
  PostgreSQL: onPostgres,
  'the memory store': () => startServer({ store: memoryStore() }),
  "an app's own store": () => startServer({ store: ownStore() }),
}

const WORDS = 'sailing harbour boats painted garden tomatoes café Zürich 東京の寿司 running ran the who invoices'.split(
  ' ',
)
const ledgerOf = (memory) => replicaOf(memory).ledger
const say = (memory, thread, content, id?) => openThread(memory, thread).append({ id, role: 'user', content })
const textsFor = async (memory, words, options?) =>
  (await searchHistory(memory, words, options)).hits.map(({ text }) => text)

function chatter(memory, random, count) {
  const word = () => (random() < 0.3 ? WORDS[Math.floor(random() * WORDS.length)] : `w${Math.floor(random() * 300)}`)
  const threads = ['a', 'b', 'c'].map((id) => openThread(memory, id))
  for (let index = 0; index < count; index++) {
    const content = Array.from({ length: 2 + random() * 8 }, word).join(' ') + (random() < 0.3 ? '?' : '.')
    threads[index % 3].append({ role: index % 2 ? 'assistant' : 'user', content })
  }
}

describe.each(Object.entries(SERVERS))('on %s', (_, start) => {
  test('gives the hits and scores of a whole device, also after an erasure', async () => {
    const { url, server, errors } = await start()
    const whole = await device(url)
    chatter(whole, seeded(1), 150)
    whole.set('pref.boat', 'a painted boat in the harbour')
    note(whole, 'Sail to Zurich')
    const [phone, inProcess] = [await phoneOf(url), await peer(server, { actor: 'app', history: 'on-demand' })]
    for (const erased of ['none', 'b']) {
      erase(whole, { thread: erased })
      await whole.sync()
      const other = await phoneOf(url)
      await Promise.all([phone.sync(), inProcess.sync()])
      for (const words of ['Who sailed the boat?', 'zurich cafe', '寿司', 'runs w7', 'The Who', 'unheard'])
        for (const memory of [other, phone, inProcess, whole])
          expect(await searchHistory(memory, words), words).toEqual({ hits: search(whole, words) })
    }
    expect(errors).toEqual([])
  })

  test('finds an old message by words that thousands have, and loads few', async () => {
    const { url } = await start()
    const whole = await device(url)
    say(whole, 'old', 'harbour garden')
    say(whole, 'old', 'harbour kiwi')
    const thread = openThread(whole, 'new')
    for (let index = 0; index < 4600; index++)
      thread.append({ role: 'user', content: index % 2 ? 'harbour view' : 'garden view' }, { saidAt: index * 9e7 })
    for (let index = 0; index < 200; index++) say(whole, `kiwi ${index}`, 'kiwi view')
    await whole.sync({ timeoutMs: 60_000 })
    const phone = await phoneOf(url)
    for (const words of ['harbour garden', 'harbour kiwi']) {
      const [[hit], [expected]] = [(await searchHistory(phone, words)).hits, search(whole, words)]
      expect([hit.text, expected.text]).toEqual([words, words])
      expect(hit.score / expected.score).toBeCloseTo(1, 0.5)
    }
    expect(ledgerOf(phone).recordsOf('message').length).toBeLessThan(750)
    expect((await searchHistory(phone, 'view', { limit: Infinity })).partial).toBe('limit')
  })
})

test('a store that the first release wrote is searched after its migration', async () => {
  const [store, old] = [memoryStore(), localMemory(schema, { space: 'u1' })]
  say(old, 'a', 'the lighthouse keeper')
  await store.write('u1', 0, () => ({ update: old.changes() }))
  const { url } = await startServer({ store })
  expect(await textsFor(await phoneOf(url), 'lighthouses')).toEqual(['the lighthouse keeper'])
})

describe('an erased message leaves no word or stem', () => {
  async function eraseBeside(url) {
    const whole = await device(url)
    say(whole, 'a', 'qzxwalking quokkas', 'secret')
    chatter(whole, seeded(2), 200)
    say(whole, 'a', 'keptword keptword')
    await whole.sync()
    const phone = await phoneOf(url)
    expect(await textsFor(phone, 'qzxwalked')).toHaveLength(1)
    return async () => {
      await erase(await phoneOf(url), { thread: 'a', message: 'secret' }).receipt.synced()
      expect(await textsFor(await phoneOf(url), 'qzxwalked')).toEqual([])
    }
  }
  const found = (bytes, texts) => texts.filter((text) => bytes.includes(text))
  /** What the index holds in place of a stem. */
  const tokenIn = (bytes, stem) => tokenizer(/"salt":"(\w{24})","next"/.exec(bytes.toString('latin1'))[1])(stem)

  test('in SQLite, nor its hash', async () => {
    const { url, data } = await startServer()
    const eraseIt = await eraseBeside(url)
    // FTS5 leaves out the start that a token shares with the one before it.
    const texts = ['qzxwalk', 'quokka', tokenIn(bytesUnder(data), 'qzxwalk').slice(3), 'keptword']
    expect(found(bytesUnder(data), texts)).toEqual(texts)
    await eraseIt()
    await expect.poll(() => found(bytesUnder(data), texts)).toEqual(['keptword'])
  })

  test('in PostgreSQL after a scrub, nor its hash', async () => {
    const { url, store, database } = await onPostgres()
    const bytes = async () => {
      await query(database, 'CHECKPOINT')
      return bytesUnder(`${postgres.dir}/base`)
    }
    const eraseIt = await eraseBeside(url)
    const [{ value }] = await query(database, "SELECT value FROM factweave_index_rows WHERE key = 'w'")
    const token = tokenIn(Buffer.from(value), 'qzxwalk')
    expect(found(await bytes(), [token])).toEqual([token])
    await eraseIt()
    await store.scrub()
    expect(found(await bytes(), ['qzxwalk', 'quokka', token])).toEqual([])
  })
})

async function wholeAndPhone() {
  const { url } = await startServer()
  const whole = await device(url)
  chatter(whole, seeded(3), 90)
  say(whole, 'old', 'My sister Ingrid keeps bees')
  whole.set('pref.honey', 'from bees')
  await whole.sync()
  return { url, whole, phone: await phoneOf(url) }
}

test('offline it searches what is loaded and says so, and a synchronous search refuses', async () => {
  const { whole, phone } = await wholeAndPhone()
  expect(() => search(phone, 'bees')).toThrow(/searchHistory/)
  expect(() => observe(phone, 'bees')).toThrow(withCode('not_loaded'))
  await expect(search(phone, 'bees', { embed: (texts) => texts.map(() => [1]) })).rejects.toThrow(
    withCode('not_loaded'),
  )
  expect(search(phone, 'bees', { kinds: ['fact'] })).toHaveLength(1)
  expect(await textsFor(phone, 'Ingrid')).toEqual(['My sister Ingrid keeps bees'])
  const thread = await loadThread(phone, 'new')
  phone.disconnect()
  thread.append({ role: 'user', content: 'Ingrid is visiting' })
  expect(await searchHistory(phone, 'Ingrid')).toMatchObject({ hits: { length: 2 }, partial: 'offline' })
  expect((await pack(phone, { query: 'bees', tokenBudget: 99 })).text).toContain('from bees')
  phone.connect()
  expect(await textsFor(phone, 'visit')).toEqual(['Ingrid is visiting'])
  await loadHistory(phone)
  await phone.sync()
  await whole.sync()
  expect(search(phone, 'bees')).toEqual(search(whole, 'bees'))
})

test('a device that has never reached its server does not say that there is nothing to find', async () => {
  const { url } = await wholeAndPhone()
  const fresh = await device(url, { history: 'on-demand' })
  fresh.disconnect()
  expect(await searchHistory(fresh, 'Ingrid')).toEqual({ hits: [], partial: 'offline' })
})

test('what was unloaded leaves the index, where no erasure would find it', async () => {
  const { phone } = await wholeAndPhone()
  expect(await textsFor(phone, 'Ingrid')).toHaveLength(1)
  ledgerOf(phone).unload(ledgerOf(phone).recordsOf('message'))
  phone.disconnect()
  erase(phone, { thread: 'old' })
  expect(await textsFor(phone, 'Ingrid')).toEqual([])
})

test('a filter makes it look deeper', async () => {
  const { url, whole } = await wholeAndPhone()
  for (let index = 0; index < 120; index++) say(whole, `t${index}`, 'bees')
  await whole.sync()
  const filter = ({ thread }) => thread === 'old'
  expect(await textsFor(await phoneOf(url), 'bees', { filter })).toEqual(['My sister Ingrid keeps bees'])
})

test('recall and the search tool draw on threads that are not loaded', async () => {
  const { phone } = await wholeAndPhone()
  const thread = await loadThread(phone, 'new')
  thread.append({ role: 'user', content: 'What about Ingrid?' })
  const turn = await thread.prepare({ recall: recall(phone), recallBudget: 300 })
  expect(JSON.stringify(turn.messages)).toContain('keeps bees')
  const find = async (words) =>
    (await createAgent(phone).run({ id: 'c', name: 'search', input: { query: words } }, turn)).output
  expect(await find('tomatoes')).toContain('tomatoes')
  phone.disconnect()
  expect(await find('unheard')).toContain('offline')
})

test('a quote from a summarized message that is not loaded is still the word of the user', async () => {
  const { url } = await startServer()
  const whole = await device(url)
  const long = openThread(whole, 't')
  long.append({ id: 'first', role: 'user', content: 'I live in Lisbon now' })
  chat(long, 150)
  await long.compact({ summarize })
  await whole.sync()
  const phone = await phoneOf(url)
  const thread = await loadThread(phone, 't')
  thread.append({ role: 'user', content: 'Remember where I live' })
  const turn = await thread.prepare()
  expect(turn.conversation.map(({ id }) => id)).not.toContain('first')
  const input = { key: 'city', value: 'Lisbon', quote: 'I live in Lisbon' }
  await createAgent(phone).run({ id: 'c', name: 'remember', input }, turn)
  expect(history(phone, 'city')).toMatchObject([{ source: 'stated', evidence: { messages: ['first'] } }])
})

const path = outsideData('recall/locomo-first5.json')

test.skipIf(!path)("top-10 recall is within 0.02 of a whole device's", { timeout: 900_000 }, async () => {
  const { url } = await startServer()
  const whole = await device(url)
  const conversations = readLocomo(path)
  for (const { name, turns } of conversations) {
    const thread = openThread(whole, name)
    for (const { id, speaker, text, saidAt } of turns) {
      const role = speaker === turns[0].speaker ? 'user' : 'assistant'
      thread.append({ id: `${name} ${id}`, role, content: `${speaker}: ${text}` }, { saidAt })
    }
  }
  await whole.sync({ timeoutMs: 600_000 })
  const phone = await phoneOf(url)
  const questions = conversations.flatMap(({ name, questions }) => questions.map((one) => ({ name, ...one })))
  const recalls = []
  for (const memory of [whole, phone]) {
    let sum = 0
    for (const { name, text, evidence } of questions) {
      const keys = (await searchHistory(memory, text)).hits.map(({ key }) => key)
      sum += evidence.filter((id) => keys.includes(`${name} ${id}`)).length / evidence.length
    }
    recalls.push(sum / questions.length)
  }
  console.log(`Top-10 recall over ${questions.length} questions, whole and on demand:`, recalls)
  expect(recalls[1]).toBeGreaterThanOrEqual(recalls[0] - 0.02)
})
