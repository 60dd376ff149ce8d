import { erase, loadHistory } from 'factweave'
import { loadThread, openThread } from 'factweave/prompt'
import { memoryStore } from 'factweave/server'
import { fileStorage } from 'factweave/storage/file'
import { expect, test } from 'vitest'
import { fetchRecords, replicaOf, SYSTEM_TYPES, subjects } from '../../packages/core/index.js'
import { device } from '../server/devices.js'
import { seeded } from '../support/random.js'
import { startServer } from '../support/server.js'
import { bytesUnder } from '../support/stored-bytes.js'
import { tempDir } from '../support/temp-dir.js'
import { chat, phoneOf } from './tails.js'

const THREADS = ['a', 'b', 'c']
/** Ids that recur between threads, short and long, and one that no thread has. */
const IDS = ['1', '2', '3', 'a-long-id-0001', 'a-long-id-0002', 'a-long-id-0003']
const ABSENT = ['9', 'a-long-id-0009']
const KEYS = ['pref.p', 'pref.q', 'pref.r', 'pref.s']

/** What a memory holds, without the ids of its writers. */
const contentOf = (memory) =>
  replicaOf(memory)
    .ledger.allRecords()
    .filter(({ type }) => !SYSTEM_TYPES.has(type) && type !== 'guard')
    .map(({ type, topic, key, value }) => JSON.stringify([type, topic, key, value.text ?? value]))
    .sort()

/** The first release never says which thread it means. */
function forge(memory, ...records) {
  const { ledger, writer } = replicaOf(memory)
  ledger.add(writer.write(ledger, Date.now(), records))
}

function citeByBareId(memory, key, id, words, value) {
  const claim = { t: 'claim', k: key, op: 'set', v: value, src: 2, ev: { messages: [id] } }
  forge(memory, claim, ...(words ? [{ t: 'quote', v: words, about: [subjects.message(id)] }] : []))
}

function fill(memory, random) {
  const pick = (list) => list[Math.floor(random() * list.length)]
  for (const thread of THREADS)
    for (const id of IDS.filter(() => random() < 0.55))
      openThread(memory, thread).append({ id, role: 'user', content: `said ${id} in ${thread}` })
  for (let count = 0; count < 10; count++) {
    const [key, id, thread, kind] = [pick(KEYS), pick([...IDS, ...ABSENT]), pick(THREADS), random()]
    const words = random() < 0.6 ? `${id} in ${thread}` : undefined
    if (kind < 0.25) memory.set(key, `v${count}`, { evidence: { messages: [id], quote: words } })
    else if (kind < 0.7) citeByBareId(memory, key, id, words, `v${count}`)
    else if (kind < 0.85) forge(memory, { t: 'journal', topic: 'd', v: count, about: [subjects.derived(key)] })
    else {
      const about = [subjects.message(id), ...(random() < 0.5 ? [subjects.thread(thread)] : [])]
      forge(memory, { t: 'summary', topic: thread, v: count, about })
    }
  }
  const [thread, citingFacts] = [pick(THREADS), random() < 0.5]
  return pick([
    [{ thread }, { citingFacts }],
    [{ thread }, { citingFacts }],
    [{ thread, message: pick([...IDS, ...ABSENT]) }, { citingFacts }],
    [{ thread, message: pick([...IDS, ...ABSENT]) }, { citingFacts }],
    [{ key: pick(KEYS) }, { citedMessages: true }],
    [{ key: pick(KEYS) }, { citedMessages: true }],
    [{ message: pick(IDS) }, { citingFacts }],
    [{ space: memory.space }, {}],
  ])
}

/** What is left after the erasure, and after writes that it must still reach. */
async function outcome(url, seed, history) {
  const [space, random] = [`${history}-${seed}`, seeded(seed)]
  const [writer, late] = [await device(url, { space }), await device(url, { space })]
  const [target, options] = fill(writer, random)
  await writer.sync()
  await late.sync()
  late.disconnect()
  const eraser = await device(url, { space, history })
  await eraser.sync()
  const messages = replicaOf(writer).ledger.recordsOf('message')
  const share = random()
  await fetchRecords(
    replicaOf(eraser),
    messages.filter(() => random() < share - 0.3).map(({ id }) => id),
  )
  for (const id of IDS) citeByBareId(late, 'pref.late', id, `late ${id}`, `late ${id}`)
  eraser.disconnect()
  erase(eraser, target, options)
  eraser.connect()
  await eraser.sync()
  late.connect()
  await late.sync()
  await writer.sync()
  for (const thread of THREADS)
    for (const id of IDS) {
      const evidence = { thread, messages: [id], quote: `again ${id} in ${thread}` }
      writer.set('pref.again', `${thread} ${id}`, { evidence, source: 'inferred' })
    }
  await writer.sync()
  await eraser.sync()
  await loadHistory(eraser)
  const content = contentOf(writer)
  expect(contentOf(eraser)).toEqual(content)
  await Promise.all([writer, late, eraser].map((memory) => memory.close()))
  return { target, options, content }
}

const SEEDS = Number(process.env.SEEDS ?? 30)

test('an on-demand eraser takes what a whole one would', { timeout: 600_000 }, async () => {
  const { url, errors } = await startServer({ store: memoryStore() })
  // The first three erase a message that was never stored.
  for (const seed of [152, 248, 337, ...Array.from({ length: SEEDS }, (_, index) => index + 1)]) {
    const [partial, whole] = [await outcome(url, seed, 'on-demand'), await outcome(url, seed, 'all')]
    expect(partial.content, `seed ${seed}: ${JSON.stringify([whole.target, whole.options])}`).toEqual(whole.content)
  }
  expect(errors).toEqual([])
})

async function phoneBeside(ids) {
  const { url } = await startServer()
  const whole = await device(url)
  for (const id of ids) openThread(whole, 'a').append({ id, role: 'user', content: `old ${id}` })
  await whole.sync()
  const phone = await device(url, { history: 'on-demand' })
  await phone.sync()
  return { whole, phone }
}

test('counts that leave out history say so', async () => {
  const { phone } = await phoneBeside(['1', '2'])
  expect(erase(phone, { thread: 'a' }, { dryRun: true })).toEqual({ keys: [], records: {}, urls: [], partial: true })
  await loadHistory(phone)
  expect(erase(phone, { thread: 'a' }, { dryRun: true })).toEqual({ keys: [], records: { message: 2 }, urls: [] })
})

test.each(['1', 'a-long-id-0001'])('what the eraser goes on to say under the erased id %s stays', async (id) => {
  const { whole, phone } = await phoneBeside([id, 'other'])
  const thread = await loadThread(phone, 'a')
  const { ledger } = replicaOf(phone)
  ledger.unload(ledger.recordsOf('message'))
  phone.disconnect()
  erase(phone, { thread: 'a' })
  thread.append({ id, role: 'user', content: 'new' })
  phone.connect()
  await phone.sync()
  await whole.sync()
  expect(openThread(whole, 'a').messages.map(({ content }) => content)).toEqual(['new'])
})

test('a message that the eraser has unloaded leaves no byte of its text, file, title or summary', async () => {
  const [{ url, data }, disk] = [await startServer(), tempDir()]
  const whole = await device(url)
  const thread = openThread(whole, 't')
  const file = { type: 'attachment', mediaType: 'text/plain', url: `data:,${'qzxfile '.repeat(200_000)}` }
  const { id } = thread.append({ role: 'user', content: [{ type: 'text', text: 'qzxtext' }, file] })
  thread.setInfo({ title: 'qzxtitle', metadata: { qzxkey: 1 } }, { madeFrom: [id] })
  await thread.prepare()
  chat(thread, 100)
  await thread.compact({ summarize: () => 'qzxsummary' })
  chat(openThread(whole, 'other'), 200)
  await whole.sync()
  const phone = await phoneOf(url, { storage: fileStorage(disk) })
  await loadHistory(phone)
  const words = ['qzxtext', 'qzxfile', 'qzxtitle', 'qzxkey', 'qzxsummary']
  const found = () => [data, disk].map((dir) => bytesUnder(dir)).map((all) => words.filter((one) => all.includes(one)))
  await expect.poll(found, { timeout: 10_000 }).toEqual([words, words])

  const { ledger } = replicaOf(phone)
  ledger.unload(ledger.allRecords().filter(({ topic }) => topic === 't'))
  await erase(phone, { thread: 't', message: id }).receipt.synced()
  await expect.poll(found, { timeout: 10_000 }).toEqual([[], []])
})
