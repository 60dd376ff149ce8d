import { setTimeout as sleep } from 'node:timers/promises'
import { defineSchema, erase, fact, history } from 'factweave'
import { prune } from 'factweave/agent'
import { openThread } from 'factweave/prompt'
import { expect, test } from 'vitest'
import { z } from 'zod'
import { startServer } from '../support/server.js'
import { device, schema, syncAll } from '../sync/devices.js'

const DAY = 86_400_000
const own = defineSchema({ topic: fact(z.string()) })
const threadOf = (memory) => openThread(memory, 'chat', { schema: own })
const said = (memory) => threadOf(memory).messages.map(({ content }) => content)

/** A thread of two turns, which the phone holds and a worker has answered. */
async function setUp() {
  const { url, token, server } = await startServer({ auth: true })
  const phone = await device({ url, auth: await token() })
  const worker = await server.open({ schema, space: 'u1', actor: 'worker', source: 'inferred' })
  threadOf(phone).facts.set('topic', 'bees')
  for (const turn of [1, 2]) {
    threadOf(phone).append({ role: 'user', content: `Q${turn}` })
    await syncAll(phone, worker)
    const thread = threadOf(worker)
    await thread.prepare()
    thread.append({ role: 'assistant', content: `A${turn}` })
    await syncAll(worker, phone)
  }
  await sleep(5)
  return { phone, worker, url, token, threadsBefore: Date.now() }
}

async function expectWhole(memory, more) {
  expect(said(memory)).toEqual(['Q1', 'A1', 'Q2', 'A2', ...more])
  expect(threadOf(memory).facts.get('topic')).toBe('bees')
}

test('a thread that is resumed offline while it is pruned is whole after sync', async () => {
  const { phone, worker, threadsBefore } = await setUp()
  phone.disconnect()
  const thread = threadOf(phone)
  thread.append({ role: 'user', content: 'Q3' })
  const { receipt, records } = await prune(worker, { threadsBefore })
  await receipt.synced()
  expect(records.message).toBe(4)
  phone.connect()
  await syncAll(phone, worker)
  for (const memory of [phone, worker]) await expectWhole(memory, ['Q3'])
  await thread.prepare()
  thread.append({ role: 'assistant', content: 'A3' })
  await syncAll(phone, worker)
  await expectWhole(worker, ['Q3', 'A3'])
})

test('so is one that is resumed while the prune is on its way', async () => {
  const { phone, worker, url, token, threadsBefore } = await setUp()
  const pruner = await device({ url, auth: await token({ erase: true }) })
  await pruner.sync()
  // It goes offline between its sync and its commit.
  const { sync } = pruner
  await prune({ ...pruner, sync: () => sync().then(pruner.disconnect) }, { threadsBefore })
  await threadOf(phone).append({ role: 'user', content: 'Q3' }).receipt.synced()
  await phone.close()
  pruner.connect()
  await syncAll(pruner, worker)
  for (const memory of [pruner, worker]) await expectWhole(memory, ['Q3'])
})

test('but a thread that was erased after the prune stays erased', async () => {
  const { phone, worker, threadsBefore } = await setUp()
  phone.disconnect()
  threadOf(phone).append({ role: 'user', content: 'Q3' })
  await prune(worker, { threadsBefore })
  await erase(worker, { thread: 'chat' }).receipt.synced()
  phone.connect()
  await syncAll(phone, worker)
  expect([said(phone), said(worker)]).toEqual([[], []])
})

test('a resumed thread that meets a prune and an older erasure at once keeps all that was said after the erasure', async () => {
  const { phone, worker, url, token } = await setUp()
  const eraser = await device({ url, auth: await token({ erase: true }) })
  await syncAll(eraser)
  eraser.disconnect()
  erase(eraser, { space: 'u1' })
  await sleep(300)
  await threadOf(phone).append({ role: 'user', content: 'Q3' }).receipt.synced()
  phone.disconnect()
  threadOf(phone).append({ role: 'assistant', content: 'A3' })
  await (await prune(worker, { threadsBefore: Date.now() + 1000 })).receipt.synced()
  eraser.connect()
  await eraser.sync()
  phone.connect()
  await syncAll(phone, worker)
  for (const memory of [phone, worker]) expect(said(memory)).toEqual(['Q3', 'A3'])
})

test('a clock in 2001 does not make a thread look idle, or history look old', async () => {
  const { url, server } = await startServer()
  const behind = Date.UTC(2001, 0, 1) - Date.now()
  const phone = await device({ url, now: () => Date.now() + behind })
  threadOf(phone).append({ role: 'user', content: 'Hello' })
  phone.set('city', 'Ghent')
  await phone.set('city', 'Lille').synced()
  const cutOff = Date.now() - 30 * DAY
  for (const pruner of [await server.open({ schema, space: 'u1' }), await device({ url })]) {
    await pruner.sync()
    expect((await prune(pruner, { threadsBefore: cutOff, claimsBefore: cutOff })).records).toEqual({})
  }
  await phone.sync()
  expect([said(phone), history(phone, 'city').length]).toEqual([['Hello'], 2])
})

test('a clock 400 days fast does not keep a thread or history from a pruner whose own clock is right', async () => {
  const { url } = await startServer()
  const now = () => Date.now() + 400 * DAY
  const phone = await device({ url, now })
  threadOf(phone).append({ role: 'user', content: 'Hello' })
  phone.set('city', 'Ghent')
  await phone.set('city', 'Lille').synced()
  const [right, asFast] = [await device({ url }), await device({ url, now })]
  await syncAll(right, asFast)
  const pruned = async (pruner, cutOff) =>
    (await prune(pruner, { threadsBefore: cutOff, claimsBefore: cutOff })).records
  expect([await pruned(asFast, now() - DAY), await pruned(right, Date.now() - DAY)]).toEqual([{}, {}])
  expect(await pruned(right, Date.now() + DAY)).toEqual({ claim: 1, message: 1 })
})
