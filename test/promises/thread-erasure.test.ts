import { setTimeout as sleep } from 'node:timers/promises'
import { erase } from 'factweave'
import { createAgent, note, notes, prune } from 'factweave/agent'
import { openThread } from 'factweave/prompt'
import { describe, expect, onTestFinished, test } from 'vitest'
import { z } from 'zod'
import { importReleased } from '../compat/released.js'
import { bytesOf, contents, device, reply, schema, user } from '../prompt/support.js'
import { exchange, withCode } from '../support/local-memory.js'
import { startServer } from '../support/server.js'
import { device as client, syncAll } from '../sync/devices.js'

const quoteOf = (memory, key) => memory.explain(key).winner?.evidence?.quote
const said = (memory, id) => contents(openThread(memory, id))

async function releasedDevice() {
  const [core, prompt] = await Promise.all(['factweave', 'factweave/prompt'].map(importReleased))
  const schema = core.defineSchema({ '*': core.fact(z.string()) })
  const memory = await core.openMemory({ schema, space: 'test', source: 'stated' })
  onTestFinished(() => memory.close())
  return Object.assign(memory, { open: prompt.openThread, eraseTarget: (target) => core.erase(memory, target) })
}

/** A message, a fact quoted with it, one quoted afterwards, and a summary. */
async function fill(memory, name, id = '1') {
  const thread = (memory.open ?? openThread)(memory, name)
  const quote = `words of ${name}`
  thread.append(user(`The ${quote}`, id), { facts: (tx) => tx.set(`with.${name}`, 'x', { evidence: { quote } }) })
  memory.set(`after.${name}`, 'x', { evidence: { messages: [id], quote } })
  thread.append(reply(`Reply in ${name}`, '2'))
  await thread.compact({ summarize: () => `Summary of the ${quote}`, keep: 0 })
}

function expectWhole(memory, name) {
  expect(said(memory, name)).toEqual([`The words of ${name}`, `Reply in ${name}`])
  expect(openThread(memory, name).summaries).toHaveLength(1)
  for (const key of ['with', 'after']) expect(quoteOf(memory, `${key}.${name}`)).toBe(`words of ${name}`)
}

describe.each([
  ['this version', async () => device()],
  ['the release', releasedDevice],
])('two threads that %s wrote, each with a message "1"', (_, writerOf) => {
  test.for([
    [{ thread: 'A' }, {}, []],
    [{ thread: 'A' }, { citingFacts: true }, ['after.A', 'with.A']],
    [{ thread: 'A', message: '1' }, {}, []],
    [{ thread: 'A', message: '1' }, { citingFacts: true }, ['after.A', 'with.A']],
    [{ key: 'after.A' }, { citedMessages: true }, ['after.A']],
  ])('erasing %j with %j leaves the other whole', async ([target, options, keys]) => {
    const { url } = await startServer()
    const [writer, old] = [await writerOf(), await releasedDevice()]
    for (const name of ['B', 'A']) await fill(writer, name)
    const [eraser, peer] = [await client({ url, schema }), await client({ url, schema })]
    eraser.merge(writer.changes())
    await syncAll(eraser, peer)
    const planned = erase(eraser, target, { ...options, dryRun: true })
    expect(erase(eraser, target, options)).toMatchObject({ keys, records: planned.records })
    await syncAll(eraser, peer)
    for (const memory of [writer, old]) memory.merge(peer.changes())
    for (const memory of [eraser, peer, writer, old]) expect(bytesOf(memory)).not.toContain('words of A')
    const reader = device()
    reader.merge(old.changes())
    for (const memory of [eraser, peer, reader]) {
      expectWhole(memory, 'B')
      expect(said(memory, 'A')).toEqual(Object.keys(target).join() === 'thread' ? [] : ['Reply in A'])
      expect(memory.errors).toEqual([])
    }
  })

  test('a thread that the eraser had not seen is whole too', async () => {
    const [eraser, away] = [device(), await writerOf()]
    await fill(eraser, 'A')
    await fill(away, 'B')
    erase(eraser, { thread: 'A' }, { citingFacts: true })
    exchange(eraser, away)
    expectWhole(eraser, 'B')
  })

  test('a bare id still stands for the message in every thread, and a missing one for none', async () => {
    const [writer, memory] = [await writerOf(), device()]
    for (const name of ['A', 'B']) await fill(writer, name)
    memory.merge(writer.changes())
    expect(() => erase(memory, { thread: 'A', message: undefined })).toThrow(withCode('invalid_argument'))
    erase(memory, { message: '1' })
    expect(bytesOf(memory)).not.toContain('words of')
  })
})

test.for([{ thread: 'A' }, { message: '1' }])("the release's erasure of %j takes today's records", async (target) => {
  const [memory, old] = [device(), await releasedDevice()]
  await fill(memory, 'A')
  old.merge(memory.changes())
  old.eraseTarget(target)
  memory.merge(old.changes())
  expect(bytesOf(memory) + bytesOf(old)).not.toContain('words of A')
})

test('a quote that the release wrote offline goes with the thread of a generated id', async () => {
  const [memory, old] = [device(), await releasedDevice()]
  const { id } = openThread(memory, 'A').append(user('The secret'))
  old.merge(memory.changes())
  old.set('key', 'x', { evidence: { messages: [id], quote: 'secret' } })
  erase(memory, { thread: 'A' })
  exchange(memory, old)
  expect(bytesOf(memory) + bytesOf(old)).not.toContain('secret')
})

describe.each(['written offline', 'pruned'])('a thread is erased whose message was %s', (fate) => {
  test.for([false, true])('its words go from evidence and notes (citingFacts: %s)', async (citingFacts) => {
    const [eraser, away] = [device(), device({ now: () => 1000 })]
    await fill(away, 'A')
    note(away, 'Noted: words of A', { evidence: { messages: ['1'] } })
    if (fate === 'pruned') {
      eraser.merge(away.changes())
      expect((await prune(eraser, { threadsBefore: Date.now() })).records.message).toBe(2)
      expect(quoteOf(eraser, 'with.A')).toBe('words of A')
    }
    erase(eraser, { thread: 'A' }, { citingFacts })
    exchange(eraser, away)
    for (const memory of [eraser, away]) {
      expect(bytesOf(memory)).not.toContain('words of A')
      expect(notes(memory)).toEqual([])
      expect(memory.explain('with.A').winner?.evidence).toEqual(citingFacts ? undefined : { messages: ['1'] })
    }
  })
})

test("a quote from the app's own messages goes with its thread, and no other", async () => {
  const memory = device()
  await fill(memory, 'B')
  const agent = createAgent(memory)
  const turn = await openThread(memory, 'A').prepare({ ...agent.context, messages: [user('Call me Ana today', '1')] })
  await agent.run({ id: 'c', name: 'remember', input: { key: 'name', value: 'Ana', quote: 'Call me Ana' } }, turn)
  memory.set('day', 'x', { evidence: { thread: 'A', messages: ['1'], quote: 'Ana today' } })
  const other = device()
  other.merge(memory.changes())
  erase(other, { thread: 'B' })
  expect([quoteOf(other, 'name'), quoteOf(other, 'day')]).toEqual(['Call me Ana', 'Ana today'])
  erase(memory, { thread: 'A' })
  expect(bytesOf(memory)).not.toMatch(/Call me|Ana today/)
  expectWhole(memory, 'B')
})

describe.each(['the speaker', 'the eraser'])('while %s is offline', (absent) => {
  test.for([false, true])(
    'a message said after the erasure keeps its quotes (citingFacts: %s)',
    async (citingFacts) => {
      const { url } = await startServer()
      const [eraser, speaker] = [await client({ url, schema }), await client({ url, schema })]
      const thread = openThread(speaker, 'A')
      thread.append(user('The old words', 'old'), {
        facts: (tx) => tx.set('old', 'x', { evidence: { quote: 'old words' } }),
      })
      await syncAll(speaker, eraser)
      const away = absent === 'the speaker' ? speaker : eraser
      away.disconnect()
      erase(eraser, { thread: 'A' }, { citingFacts })
      await sleep(300)
      const evidence = { quote: 'new words' }
      const { receipt } = thread.append(user('The new words', 'new'), {
        facts(tx) {
          tx.set('city', 'Ghent', { evidence })
          tx.increment('steps', 2, { evidence })
          tx.append('log', 'walk', { evidence })
        },
      })
      note(speaker, 'A new note', { evidence: { messages: ['new'] } })
      // The other thread's later message must not vouch for a quote of the erased one.
      openThread(speaker, 'B').append(user('Elsewhere', 'old'))
      speaker.set('again', 'x', { evidence: { thread: 'A', messages: ['old'], quote: 'old words' } })
      await (away === speaker ? eraser : speaker).sync()
      away.connect()
      await syncAll(away, eraser, speaker)
      await receipt.synced()
      const old = await releasedDevice()
      old.merge(eraser.changes())
      expect(quoteOf(old, 'city')).toBe('new words')
      for (const memory of [eraser, speaker]) {
        expect(said(memory, 'A')).toEqual(['The new words'])
        expect(['city', 'steps', 'log'].map((key) => memory.get(key))).toEqual(['Ghent', 2, ['walk']])
        expect(quoteOf(memory, 'city')).toBe('new words')
        expect(notes(memory).map(({ text }) => text)).toEqual(['A new note'])
        expect(bytesOf(memory)).not.toContain('old words')
      }
    },
  )
})
