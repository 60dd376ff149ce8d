// Each request is sent again as if its answer had been lost: to another node, and after the thread has moved on.
import { memoryStore } from 'factweave/server'
import { expect, onTestFinished, test } from 'vitest'
import { failure, httpClient } from '../ops/http-client.js'
import { startServer } from '../support/server.js'
import { call, result, said } from './support.js'

const thread = 'chat'
const idempotencyKey = 'try'
const elapsed = (ms) => ({ 'Factweave-Elapsed-Ms': String(ms) })
const OK = { status: 200 }

async function asked() {
  const store = memoryStore()
  const [one, two] = [await startServer({ store }), await startServer({ store: store.reopen() })]
  onTestFinished(() => expect([...one.errors, ...two.errors]).toEqual([]))
  const [api, other] = [httpClient(one.url), httpClient(two.url)]
  await api.post('ask', { thread, content: 'Where?', id: 'q' })
  const lease = async () => (await api.post('lease', { thread })).reply
  return {
    api,
    other,
    lease,
    page: () => api.get('messages', { thread }),
    answer: async (content) => api.post('finish', { reply: await lease(), message: { role: 'assistant', content } }),
    /** Sends a request, and returns its answer with what sends it again. */
    async send(route, fields) {
      const body = { ...fields, idempotencyKey }
      const first = await api.post(route, body)
      expect(first).toMatchObject(OK)
      return { first, again: () => other.post(route, body, elapsed(60_000)) }
    },
  }
}

test.each([
  ['a key', { key: 'city' }],
  ['a thread', { thread }],
  ['the space', { space: 'u1' }],
])('erasing %s again spares what was written since', async (_, target) => {
  const { api, send, page } = await asked()
  await api.set('city', 'Lisbon')
  const { first, again } = await send('erase', target)
  await api.set('city', 'Porto')
  await api.post('ask', { thread, content: 'When?' })
  expect(first.repeated).toBeUndefined()
  expect(await again()).toMatchObject({ ...OK, receipt: first.receipt, repeated: true, keys: [] })
  expect([await api.values(), said(await page()).at(-1)]).toEqual([{ city: 'Porto' }, 'When?'])
})

test('a key that is used again skips no other erasure, and a dry run does not use it up', async () => {
  const { api, send } = await asked()
  for (const key of ['a', 'b']) {
    await api.set(key, 1)
    await send('erase', { key, dryRun: true })
    expect((await send('erase', { key })).first.keys).toEqual([key])
  }
  expect(await api.values()).toEqual({})
})

test('an erasure that was refused is not taken for done', async () => {
  const { url, token } = await startServer({ auth: true })
  const [weak, strong] = [httpClient(url, 'u1', await token()), httpClient(url, 'u1', await token({ erase: true }))]
  await weak.set('city', 'Lisbon')
  const request = { key: 'city', idempotencyKey }
  for (const _ of [1, 2]) expect(await weak.post('erase', request)).toMatchObject(failure(403, 'forbidden'))
  expect(await strong.post('erase', request)).toMatchObject({ ...OK, keys: ['city'] })
})

test.each([
  ['ask', { content: 'Hi' }],
  ['messages', { message: { role: 'user', content: 'Hi' } }],
])('%s stores one message, and does not bring it back after an erasure', async (route, fields) => {
  const { api, send, page } = await asked()
  const { first, again } = await send(route, { thread, ...fields })
  expect(await again()).toMatchObject({ receipt: first.receipt, message: first.message })
  expect(said(await page())).toEqual(['Where?', 'Hi'])
  await api.post('erase', { thread })
  expect(await again()).toMatchObject(failure(409, 'erased'))
  expect(said(await page())).toEqual([])
})

const setCity = { source: 'stated', writes: [{ op: 'set', key: 'city', value: 'Lisbon' }] }
const addTea = { source: 'stated', writes: [{ op: 'add', key: 'likes', value: 'tea' }] }
test.each([
  ['write', setCity, () => ({ key: 'city' })],
  ['write', setCity, () => ({ space: 'u1' })],
  ['write', addTea, () => ({ key: 'likes', member: 'tea' })],
  ['notes', { source: 'stated', text: 'Hi' }, ({ noteId }) => ({ message: noteId })],
  ['threads', { thread, title: 'Dinner' }, () => ({ thread })],
  ['ask', { thread, content: 'Hi', id: 'own' }, () => ({ thread, message: 'own' })],
])('%s does not undo an erasure that came after its first try (%#)', async (route, fields, targetOf) => {
  const { api, other, send } = await asked()
  const { first, again } = await send(route, fields)
  await api.post('erase', targetOf(first))
  expect(await again()).toMatchObject(failure(409, 'erased'))
  // A request that began after the erasure is stored, and its own retry finds it.
  const later = { ...fields, idempotencyKey: 'later' }
  const { receipt } = await api.post(route, later, elapsed(0))
  expect(await other.post(route, later, elapsed(60_000))).toMatchObject({ ...OK, receipt })
})

test('a retry is stored though something else has been erased, and a bad header is refused', async () => {
  const { api } = await asked()
  await api.post('erase', { key: 'job' })
  expect(await api.post('write', setCity, elapsed(60_000))).toMatchObject(OK)
  expect(await api.post('write', setCity, elapsed('soon'))).toMatchObject(failure(400, 'invalid_argument'))
})

test('a deletion spares a space that has been reopened since, and a reopening one that has been deleted', async () => {
  const { api, other } = await asked()
  const body = { space: 'u1' }
  await api.post('delete', body, elapsed(60_000))
  expect(await api.get('facts')).toMatchObject(failure(410, 'deleted'))
  await api.post('reopen', body)
  await api.set('city', 'Porto')
  expect(await other.post('delete', body, elapsed(60_000))).toMatchObject(OK)
  expect(await api.values()).toEqual({ city: 'Porto' })
  await api.post('delete', body)
  expect(await other.post('reopen', body, elapsed(60_000))).toEqual({ ...OK, reopened: false })
  expect(await api.get('facts')).toMatchObject(failure(410, 'deleted'))
})

test('a title does not replace a later one', async () => {
  const { api, send, page } = await asked()
  const { first, again } = await send('threads', { thread, title: 'First' })
  await api.post('threads', { thread, title: 'Second', idempotencyKey: 'other' })
  expect(await again()).toMatchObject({ ...OK, receipt: first.receipt })
  expect(await page()).toMatchObject({ title: 'Second' })
})

test('a stop does not stop the next reply, nor list a thread that has not begun', async () => {
  const { api, send, page } = await asked()
  const { again } = await send('turn', { thread, action: 'stop' })
  await api.post('ask', { thread, content: 'When?' })
  expect(await again()).toMatchObject(OK)
  expect((await page()).live).toMatchObject({ status: 'waiting' })
  await send('turn', { thread: 'none', action: 'stop' })
  expect((await api.get('threads')).threads).toMatchObject([{ id: thread }])
})

test('a failed turn is retried once', async () => {
  const { api, send, lease } = await asked()
  await api.post('finish', { reply: await lease(), error: 'First' })
  const { again } = await send('turn', { thread, action: 'retry' })
  await api.post('finish', { reply: await lease(), error: 'Second' })
  expect(await again()).toMatchObject({ live: { status: 'failed', error: 'Second' } })
})

test.each([
  [{ action: 'regenerate' }, 'Where?'],
  [{ action: 'edit', id: 'q', content: 'When?' }, 'When?'],
])('%o asks for one new reply', async (fields, question) => {
  const { send, answer, page } = await asked()
  await answer('One')
  const { again } = await send('turn', { thread, ...fields })
  expect(await again()).toMatchObject({ live: { status: 'waiting' } })
  await answer('Two')
  expect(await again()).toEqual(OK)
  expect(said(await page())).toEqual([question, 'Two'])
})

test('an approval succeeds again after its call has run', async () => {
  const { api, send, lease } = await asked()
  const reply = await lease()
  await api.post('step', { reply, message: call('a'), approval: ['a'] })
  await api.post('finish', { reply, step: 1 })
  const { again } = await send('turn', { thread, action: 'approve', id: 'a' })
  await api.post('step', { reply: await lease(), message: result('a') })
  expect(await again()).toMatchObject(OK)
})

test('a lease is given again, to nobody else, and not once it has been used', async () => {
  const { api, send, page } = await asked()
  const { first, again } = await send('lease', { thread })
  expect(await again()).toEqual(first)
  expect((await api.post('lease', { thread, idempotencyKey: 'other' })).reply).toBeUndefined()
  await api.post('finish', { reply: first.reply, message: { role: 'assistant', content: 'Here' } })
  await api.post('ask', { thread, content: 'When?' })
  expect((await again()).reply).toBeUndefined()
  expect((await page()).live).toMatchObject({ status: 'waiting' })
})

test('a lease is given again with its approved calls, whose outcome is not taken for unknown', async () => {
  const { api, send, lease, page } = await asked()
  const paused = await lease()
  await api.post('step', { reply: paused, message: call('a', 'b'), approval: ['a', 'b'] })
  await api.post('finish', { reply: paused, step: 1 })
  await api.post('turn', { thread, action: 'approve', id: 'a' })
  await api.post('turn', { thread, action: 'deny', id: 'b' })
  const { first, again } = await send('lease', { thread })
  const { reply, approved } = await again()
  expect([first.approved, approved]).toMatchObject([[{ id: 'a' }], [{ id: 'a' }]])
  await api.post('step', { reply, message: result('a', 'booked') })
  await api.post('finish', { reply, step: 1, message: { role: 'assistant', content: 'Done' } })
  expect(said(await page()).slice(2)).toEqual([expect.stringContaining('denied'), 'a: booked', 'Done'])
})
