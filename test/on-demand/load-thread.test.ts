import { erase, openMemory } from 'factweave'
import { searchHistory } from 'factweave/agent'
import { prepareCall } from 'factweave/ai-sdk'
import { loadThread, loadThreads, openThread } from 'factweave/prompt'
import { fileStorage } from 'factweave/storage/file'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { z } from 'zod'
import { orderOf, replicaOf, stagePrune } from '../../packages/core/index.js'
import { fetchTail } from '../../packages/prompt/index.js'
import { elidedUnder } from '../../packages/prompt/tail/needs.js'
import { importReleased } from '../compat/released.js'
import { device, schema } from '../server/devices.js'
import { localMemory, withCode } from '../support/local-memory.js'
import { startServer } from '../support/server.js'
import { tempDir } from '../support/temp-dir.js'
import { chat, heldOf, idsOf, longThread, phoneOf, requestOf, summarize, takeTurn, wholeCopyOf } from './tails.js'

async function setUp(rounds = 4, options = {}) {
  const { url } = await startServer()
  const whole = await device(url)
  whole.set('city', 'Lisbon')
  return { url, whole, all: await longThread(whole, rounds, options) }
}

/** Takes a turn on the phone, and checks it against a device that holds everything. */
async function expectSameTurn(phone, thread, whole, options = {}) {
  thread.append({ role: 'user', content: 'And now?' })
  await phone.sync()
  await whole.sync()
  const expected = await wholeCopyOf(whole, {}, options).prepare()
  const turn = await thread.prepare()
  expect([requestOf(turn), turn.rebase]).toEqual([requestOf(expected), expected.rebase])
  return turn
}

const contentsOf = (turn) => JSON.stringify(turn.messages)
const byOrder = (records) => [...records].sort((a, b) => orderOf(a) - orderOf(b))

test('a thread that is loaded on demand repeats the request of the device that holds everything', async () => {
  const { url } = await startServer()
  const whole = await device(url)
  whole.set('city', 'Lisbon')
  const thread = openThread(whole, 't')
  thread.append({ role: 'user', content: 'Hello' })
  const turn = await thread.prepare()
  await whole.sync()
  const phone = await device(url, { history: 'on-demand' })
  await phone.sync()
  expect(() => openThread(phone, 't')).toThrow(withCode('not_loaded'))
  const again = await (await loadThread(phone, 't')).prepare()
  expect([again.system, again.messages, again.rebase]).toEqual([turn.system, turn.messages, undefined])
})

test('with all of the history it opens at once, and checks its arguments', async () => {
  const memory = localMemory(schema)
  chat(openThread(memory, 't'), 60)
  const thread = await loadThread(memory, 't')
  await thread.loadEarlier()
  expect([thread.messages.length, thread.hasEarlier]).toEqual([120, false])
  await expect(thread.loadEarlier({ count: 0 })).rejects.toThrow(withCode('invalid_argument', /count/))
  await expect(loadThread(memory, 't', { isnew: true })).rejects.toThrow(withCode('invalid_argument', /isNew/))
})

test.each([0, 3])('a turn and a compaction take only the tail (keepFirst: %i)', async (keepFirst) => {
  const { url, whole } = await setUp(6, { keepFirst })
  const phone = await phoneOf(url)
  const thread = await loadThread(phone, 't')
  await expectSameTurn(phone, thread, whole)
  chat(thread, 5)
  await phone.sync()
  await whole.sync()
  const copy = wholeCopyOf(whole)
  const expected = await copy.compact({ summarize, keepFirst })
  expect(await thread.compact({ summarize, keepFirst })).toEqual({ ...expected, id: expect.any(String) })
  expect((await expectSameTurn(phone, thread, whole)).rebase).toBe('compaction')
  expect(heldOf(phone).length).toBeLessThan(130)

  await phone.sync()
  const next = await phoneOf(url)
  await expectSameTurn(next, await loadThread(next, 't'), whole)
  expect(heldOf(next).length).toBeLessThan(130)
})

test('the cost of a tail, and what a turn and a summary store, do not follow the length of the thread', async () => {
  const costs = []
  for (const exchanges of [3000, 9000]) {
    const { url } = await startServer()
    const whole = await device(url)
    chat(openThread(whole, 't'), exchanges)
    await longThread(whole, 2)
    const phone = await phoneOf(url)
    const { link, ledger } = replicaOf(phone)
    const asks = vi.spyOn(link, 'ask')
    const thread = await loadThread(phone, 't')
    await takeTurn(thread)
    await thread.compact({ summarize })
    await takeTurn(thread)
    const bytes = ledger.allRecords().reduce((sum, { body }) => sum + body.length, 0)
    costs.push({ asks: asks.mock.calls.length, bytes })
  }
  expect(costs[1].asks).toBe(costs[0].asks)
  expect(costs[1].asks).toBeLessThan(8)
  expect(costs[1].bytes).toBeLessThan(costs[0].bytes * 1.05)
}, 240_000)

test('pages go back to the first message without a gap, and old messages can then be edited', async () => {
  const { url, whole, all } = await setUp(3)
  const phone = await phoneOf(url)
  const thread = await loadThread(phone, 't')
  const [{ id }] = all.messages.slice(20)
  expect(() => thread.edit(id, 'Other')).toThrow(withCode('not_loaded', /loadEarlier/))
  while (thread.hasEarlier) {
    const { length } = thread.messages
    expect(thread.siblings(thread.messages[0].id)).toHaveLength(1)
    await thread.loadEarlier({ count: 70 })
    expect(idsOf(thread.messages)).toEqual(idsOf(all.messages).slice(-length - 70))
  }
  thread.edit(id, 'Other')
  expect((await expectSameTurn(phone, thread, whole)).conversation).toHaveLength(22)
})

describe('what changes before the tail reaches the request', () => {
  test.each(['before it loads', 'while it is open', 'while it is away'])('a late message, %s', async (when) => {
    const { url } = await startServer()
    const [whole, away] = [await device(url), await device(url)]
    await longThread(whole, 1)
    await away.sync()
    away.disconnect()
    openThread(away, 't').append({ role: 'user', content: 'From the plane' })
    await longThread(whole, 4)
    const phone = await phoneOf(url)
    const early = when === 'before it loads' ? undefined : await loadThread(phone, 't')
    if (when === 'while it is away') phone.disconnect()
    away.connect()
    await away.sync()
    phone.connect()
    await phone.sync()
    expect(contentsOf(await expectSameTurn(phone, early ?? (await loadThread(phone, 't')), whole))).toMatch('the plane')
  })

  test.each(['erased', 'pruned'])('a message that is %s', async (how) => {
    const { url, whole } = await setUp()
    const phone = await phoneOf(url)
    const thread = await loadThread(phone, 't')
    const record = heldOf(whole)[150]
    if (how === 'erased') erase(whole, { thread: 't', message: record.value.id })
    else replicaOf(whole).commit((draft) => stagePrune(draft, [record]))
    await whole.sync()
    const turn = await expectSameTurn(phone, thread, whole)
    expect(idsOf(turn.conversation)).toContain(heldOf(whole)[149].value.id)
  })

  test('a fact of a shared memory that is erased, and that only an old turn showed', async () => {
    const { url } = await startServer()
    const [whole, team] = [await device(url), localMemory(schema, { space: 'team' })]
    team.set('city', 'Porto')
    await longThread(whole, 1, {}, { shared: [team] })
    team.retract('city')
    await longThread(whole, 3, {}, { shared: [team] })
    team.erase('city')
    const phone = await phoneOf(url)
    const turn = await expectSameTurn(phone, await loadThread(phone, 't', { shared: [team] }), whole, {
      shared: [team],
    })
    expect(turn.rebase).toBe('erasure')
  })
})

test('an open handle catches up by itself, and waits for a receipt that came elided', async () => {
  const { url, whole, all } = await setUp()
  const phone = await phoneOf(url)
  const thread = await loadThread(phone, 't')
  const listener = vi.fn()
  thread.subscribe(listener)
  phone.disconnect()
  chat(all, 80)
  await whole.sync()
  phone.connect()
  await phone.sync()
  expect(listener).toHaveBeenCalled()
  expect(idsOf(thread.messages).slice(-200)).toEqual(idsOf(all.messages).slice(-200))

  phone.disconnect()
  const { receipt } = all.append({ role: 'user', content: 'Handed over' })
  await whole.sync()
  phone.connect()
  expect(contentsOf(await thread.prepare({ after: receipt }))).toMatch('Handed over')
  expect(thread.hasEarlier).toBe(true)
})

test('an app that keeps its own messages goes on from the journal of another device', async () => {
  const { url } = await startServer()
  const whole = await device(url)
  const messages = []
  for (let turn = 0; turn < 120; turn++) {
    whole.set('pref.a', `${turn}`)
    messages.push({ role: 'user', content: `q${turn}` })
    await openThread(whole, 't').prepare({ messages })
    messages.push({ role: 'assistant', content: `a${turn}` })
  }
  await whole.sync()
  const phone = await phoneOf(url)
  const thread = await loadThread(phone, 't')
  phone.disconnect()
  for (const given of [messages.slice(0, -1), messages.slice(0, 9)])
    expect(requestOf(await thread.prepare({ messages: given }))).toEqual(
      requestOf(await wholeCopyOf(whole).prepare({ messages: given })),
    )
})

test('a released device and a tail go on from the turns and summaries of each other', async () => {
  const [{ openMemory, defineSchema, fact }, released] = await Promise.all(
    ['factweave', 'factweave/prompt'].map(importReleased),
  )
  const { url, whole } = await setUp()
  const old = await openMemory({ schema: defineSchema({ city: fact(z.string()) }), space: 'u1', url })
  onTestFinished(() => old.close())
  for (const isCompactedByOld of [true, false, true]) {
    await old.sync()
    const theirs = released.openThread(old, 't')
    chat(theirs, 10)
    if (isCompactedByOld) await theirs.compact({ summarize })
    await takeTurn(theirs)
    await old.sync()
    const phone = await phoneOf(url)
    const thread = await loadThread(phone, 't')
    if (!isCompactedByOld) await thread.compact({ summarize })
    const turn = await expectSameTurn(phone, thread, whole)
    await phone.sync()
    await old.sync()
    expect(requestOf(await theirs.prepare())).toEqual(requestOf(turn))
    expect(heldOf(phone).length).toBeLessThan(130)
    await phone.close()
  }
})

test('the AI SDK adapter prepares its call on a tail', async () => {
  const { url, whole, all } = await setUp()
  all.append({ role: 'user', content: 'And now?' })
  await whole.sync()
  const expected = await prepareCall(wholeCopyOf(whole))
  const { system, messages } = await prepareCall(await loadThread(await phoneOf(url), 't'))
  expect([system, messages]).toEqual([expected.system, expected.messages])
})

describe('offline', () => {
  test('a handle keeps ready for it, whether another device takes a turn live or while it is away', async () => {
    const { url, whole, all } = await setUp()
    for (const city of ['Porto', 'Faro']) {
      whole.set('city', city)
      await takeTurn(openThread(whole, 'other'), city, { instructions: city })
    }
    await whole.sync()
    const phone = await phoneOf(url)
    const thread = await loadThread(phone, 't')
    for (const city of ['Porto', 'Faro']) {
      if (city === 'Faro') phone.disconnect()
      whole.set('city', city)
      all.append({ role: 'user', content: city })
      const turn = await all.prepare({ instructions: city })
      await whole.sync()
      phone.connect()
      await phone.sync()
      const [entry] = heldOf(whole, 'journal').slice(-1)
      await expect.poll(() => elidedUnder(replicaOf(phone).ledger, [entry.id])).toEqual([])
      phone.disconnect()
      expect(requestOf(await thread.prepare({ instructions: city }))).toEqual(requestOf(turn))
      phone.connect()
    }
  })

  test('a handle that was opened on an old tail catches up once it is online', async () => {
    const { url, whole, all } = await setUp()
    const storage = fileStorage(tempDir())
    const first = await phoneOf(url, { storage })
    await fetchTail(replicaOf(first), 't')
    await first.close()
    chat(all, 2, 'new')
    await whole.sync()
    const phone = await phoneOf(url, { storage })
    phone.disconnect()
    const thread = await loadThread(phone, 't')
    expect(thread.messages.at(-1).content).toBe('On More?')
    phone.connect()
    await expect.poll(() => thread.messages.at(-1).content, { timeout: 20_000 }).toBe('new answers 1')
  })

  test('the first messages, held for a summary, are not taken for the thread', async () => {
    const phone = await phoneOf((await setUp(4, { keepFirst: 2 })).url)
    await fetchTail(replicaOf(phone), 't')
    phone.disconnect()
    replicaOf(phone).ledger.unload([...byOrder(heldOf(phone)).slice(2), ...heldOf(phone, 'journal')])
    await expect(loadThread(phone, 't')).rejects.toThrow(withCode('not_loaded'))
  })

  test('what was fetched takes turns and compactions, also after a reopen', async () => {
    const [{ url, whole }, storage] = [await setUp(), fileStorage(tempDir())]
    const first = await phoneOf(url, { storage })
    await fetchTail(replicaOf(first), 't')
    await first.close()
    const phone = await device(url, { history: 'on-demand', historyCache: { threads: 0 }, storage })
    phone.disconnect()
    const [thread, copy] = [await loadThread(phone, 't'), wholeCopyOf(whole)]
    const textsOf = ({ messages }) => messages.map(({ content }) => content)
    for (const _ of [1, 2]) {
      expect(textsOf(await takeTurn(thread))).toEqual(textsOf(await takeTurn(copy)))
      for (const one of [thread, copy]) await one.compact({ summarize: (messages) => `${messages.length}` })
    }
    await expect(thread.loadEarlier()).rejects.toThrow(withCode('not_loaded'))
    phone.connect()
    await expectSameTurn(phone, thread, whole)
    expect(thread.hasEarlier).toBe(true)
  })

  test('a thread of which nothing is held is not taken for empty, unless it is new', async () => {
    const phone = await phoneOf((await setUp(1)).url)
    phone.disconnect()
    await expect(loadThread(phone, 't')).rejects.toThrow(withCode('not_loaded', /"t"/))
    await expect(fetchTail(replicaOf(phone), 't')).rejects.toThrow(withCode('not_loaded'))
    const fresh = await loadThread(phone, 'fresh', { isNew: true })
    await takeTurn(await loadThread(phone, 'other', { isNew: true }))
    replicaOf(phone).ledger.unload(replicaOf(phone).ledger.recordsOf('piece'))
    expect((await fresh.prepare()).messages).toEqual([])
    expect((await takeTurn(fresh)).messages).toHaveLength(1)
  })

  test('a handle whose oldest part is unloaded can append, and builds no request until it is back', async () => {
    const { url, whole, all } = await setUp()
    const phone = await phoneOf(url)
    const thread = await loadThread(phone, 't')
    phone.disconnect()
    replicaOf(phone).ledger.unload(byOrder(heldOf(phone)).slice(0, -4))
    expect([idsOf(thread.messages), thread.hasEarlier]).toEqual([idsOf(all.messages).slice(-3), true])
    chat(thread, 1)
    await expect(thread.prepare()).rejects.toThrow(withCode('not_loaded'))
    phone.connect()
    await expectSameTurn(phone, thread, whole)
  })

  test('a handle that is unloaded whole writes nothing, and keeps its branch', async () => {
    const { url, whole, all } = await setUp()
    const phone = await phoneOf(url)
    const thread = await loadThread(phone, 't')
    const shown = idsOf(thread.messages)
    all.edit(all.messages.at(-2).id, 'Other')
    await whole.sync()
    await phone.sync()
    replicaOf(phone).ledger.unload(replicaOf(phone).ledger.allRecords())
    expect([thread.messages, thread.hasEarlier]).toEqual([[], true])
    expect(() => chat(thread, 1)).toThrow(withCode('not_loaded'))
    await thread.prepare()
    expect(idsOf(thread.messages).slice(-6)).toEqual(shown.slice(-6))
  })

  test('a thread that was erased starts again', async () => {
    const { url, whole } = await setUp()
    const phone = await phoneOf(url)
    const thread = await loadThread(phone, 't')
    erase(whole, { thread: 't' })
    await whole.sync()
    await phone.sync()
    phone.disconnect()
    expect([thread.messages, thread.hasEarlier]).toEqual([[], false])
    expect((await takeTurn(thread)).messages).toHaveLength(1)
  })
})

test('a device that takes all history, and has never synced, waits for its server and not for one out of reach', async () => {
  const { url, server } = await startServer()
  const writer = await device(url)
  await openThread(writer, 'chat').append({ role: 'user', content: 'Bees swarm in May' }).receipt.synced()
  const onFresh = async (read) => {
    const memory = await openMemory({ schema, space: writer.space, url })
    return read(memory).finally(memory.close)
  }
  const count = async (memory) => (await loadThread(memory, 'chat')).messages.length
  expect(await onFresh(count)).toBe(1)
  expect((await onFresh((memory) => loadThreads(memory))).threads).toHaveLength(1)
  expect((await onFresh((memory) => searchHistory(memory, 'bees'))).hits).toHaveLength(1)
  await server.close()
  expect(await onFresh(count)).toBe(0)
})
