// Where history on demand meets a first sync, a refusal, a prune and the disk budget.
import { erase, loadHistory } from 'factweave'
import { prune } from 'factweave/agent'
import { loadThread, loadThreads, openThread } from 'factweave/prompt'
import { expect, test } from 'vitest'
import { fitToBudget } from '../../packages/client/history/budget.js'
import { isChunk, replicaOf } from '../../packages/core/index.js'
import { device, schema } from '../server/devices.js'
import { localMemory, withCode } from '../support/local-memory.js'
import { startServer } from '../support/server.js'
import { chat, heldOf, longThread, phoneOf } from './tails.js'

async function chatted(exchanges: number) {
  const { url } = await startServer()
  const whole = await device(url)
  chat(openThread(whole, 't'), exchanges)
  await whole.sync()
  return { url, whole }
}

test('loadHistory catches up first, and fails offline only if history may be lacking', async () => {
  const { url } = await chatted(5)
  const [fresh, unheard] = [await device(url, { history: 'on-demand' }), await device(url, { history: 'on-demand' })]
  unheard.disconnect()
  await expect(loadHistory(unheard)).rejects.toThrow(withCode('not_loaded'))
  await loadHistory(fresh)
  expect(heldOf(fresh)).toHaveLength(10)
  fresh.disconnect()
  await loadHistory(fresh)
})

test('an erasure before the first sync says that it is partial, and the server completes it', async () => {
  const { url, whole } = await chatted(1)
  const [{ id }] = openThread(whole, 't').messages
  await whole.set('city', 'Porto', { evidence: { messages: [id], quote: 'asks' } }).synced()
  const { receipt, partial } = erase(
    await device(url, { history: 'on-demand' }),
    { thread: 't' },
    { citingFacts: true },
  )
  await receipt.synced()
  await whole.sync()
  expect([whole.get('city'), partial]).toEqual([undefined, true])
})

test('offline, a thread that was only listed does not open as an empty one', async () => {
  const phone = await phoneOf((await chatted(5)).url)
  await loadThreads(phone)
  phone.disconnect()
  await expect(loadThread(phone, 't')).rejects.toThrow(withCode('not_loaded'))
})

test.each([10, 300])('an open thread of %i exchanges shows again after its erasure is refused', async (exchanges) => {
  const { url, token } = await startServer({ auth: true })
  const whole = await device(url, { auth: await token() })
  chat(openThread(whole, 't'), exchanges)
  chat(openThread(whole, 'other'), 1)
  await whole.sync()
  const phone = await phoneOf(url, { auth: await token() })
  const thread = await loadThread(phone, 't')
  const last = thread.messages.at(-1)
  const { receipt } = erase(phone, { thread: 't' })
  expect(thread.messages).toEqual([])
  await expect(receipt.synced()).rejects.toThrow(withCode('refused'))
  await expect.poll(() => thread.messages.at(-1)).toEqual(last)
})

test.each([
  ['all', 301, []],
  ['on-demand', 102, ['missing_records']],
])('with history %s, a thread that is resumed across a prune is whole, or says not', async (history, kept, told) => {
  const { url } = await startServer()
  const whole = await device(url)
  await longThread(whole, 3)
  const errors = []
  const phone = await phoneOf(url, { history, historyCache: undefined, onError: ({ code }) => errors.push(code) })
  const thread = await loadThread(phone, 't')
  phone.disconnect()
  thread.append({ role: 'user', content: 'still here' })
  await (await prune(whole, { threadsBefore: Date.now() + 1e6 })).receipt.synced()
  phone.connect()
  for (const memory of [phone, whole]) await memory.sync()
  expect([openThread(whole, 't').messages.length, errors]).toEqual([kept, told])
})

test('a device is told when an erasure that had not seen its message takes it while it is unloaded', async () => {
  const { url, whole } = await chatted(1)
  const errors = []
  const phone = await phoneOf(url, { onError: ({ code }) => errors.push(code) })
  const thread = await loadThread(phone, 't')
  whole.disconnect()
  await thread.append({ role: 'user', content: 'Unseen' }).receipt.synced()
  erase(whole, { thread: 't' })
  replicaOf(phone).ledger.unload(heldOf(phone))
  whole.connect()
  for (const memory of [whole, phone]) await memory.sync()
  expect(errors).toEqual(['erased'])
})

test('the disk budget keeps a file whole or not at all, the latest first', () => {
  const memory = localMemory(schema)
  const thread = openThread(memory, 't')
  for (const letter of 'ab')
    thread.append({
      role: 'user',
      content: [{ type: 'attachment', mediaType: 'text/plain', url: `data:,${letter.repeat(4e6)}` }],
    })
  const { ledger } = replicaOf(memory)
  const chunks = ledger.allRecords().filter(isChunk)
  const { excess } = fitToBudget(ledger, 5e6, { used: [], isUnsent: () => false })
  expect(excess.map(({ id }) => id)).toEqual(chunks.slice(0, chunks.length / 2).map(({ id }) => id))
})
