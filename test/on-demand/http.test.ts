import { erase } from 'factweave'
import { openThread } from 'factweave/prompt'
import { expect, test } from 'vitest'
import { HISTORY_TYPES, replicaOf } from '../../packages/core/index.js'
import { httpClient } from '../ops/http-client.js'
import { device, peer, schema } from '../server/devices.js'
import { startServer } from '../support/server.js'

/** A server that has just started on a space with two threads, and a device that holds all of it. */
async function coldServer() {
  const started = await startServer({ schema })
  const whole = await device(started.url)
  const said = {}
  for (const id of ['a', 'b']) {
    const thread = openThread(whole, id)
    said[id] = thread.append({ role: 'user', content: `I like ${id}` })
    whole.set(`pref.${id}`, 'like', { evidence: { thread: id, messages: [said[id].id], quote: 'I like' } })
    await thread.prepare()
    thread.append({ role: 'assistant', content: 'Noted.' })
  }
  await whole.sync()
  whole.disconnect()
  const server = await started.restart()
  return { server, whole, said, api: httpClient(started.url) }
}

test('facts, writes and packs load no message', async () => {
  const { server, api } = await coldServer()
  await api.post('write', { source: 'stated', writes: [{ op: 'set', key: 'city', value: 'Oslo' }] })
  expect((await api.get('facts', { key: 'city' })).facts).toMatchObject([{ value: 'Oslo' }])
  expect((await api.get('history', { key: 'city' })).entries).toHaveLength(1)
  expect((await api.post('pack', {})).text).toContain('Oslo')
  for (const actor of ['factweave:http-reader', 'http'])
    expect(replicaOf(await peer(server, { actor, history: 'on-demand' })).ledger.recordsOf('message')).toEqual([])
  expect((await api.get('history')).entries.filter(({ others }) => others.message)).toHaveLength(4)
})

test.each([
  ['a key', () => [{ key: 'pref.a' }, {}]],
  ['a key with what it cites', () => [{ key: 'pref.b' }, { citedMessages: true }]],
  ['a message', ({ a }) => [{ thread: 'a', message: a.id }, { citingFacts: true }]],
  ['a bare id', ({ b }) => [{ message: b.id }, {}]],
  ['a thread', () => [{ thread: 'b' }, { citingFacts: true }]],
  ['the space', () => [{ space: 'u1' }, {}]],
])('erasing %s counts the history that was not loaded', async (_, targetIn) => {
  const { api, whole, said } = await coldServer()
  const [target, options] = targetIn(said)
  const { keys, records } = erase(whole, target, { ...options, dryRun: true })
  expect(Object.keys(records).filter((type) => HISTORY_TYPES.has(type))).not.toEqual([])
  const body = await api.post('erase', { ...target, ...options })
  expect([body.keys, body.records]).toEqual([keys, records])
})

test("a write's evidence is placed in the thread of a message that was not loaded", async () => {
  const { api, said } = await coldServer()
  const writes = [{ op: 'set', key: 'city', value: 'Oslo', evidence: { messages: [said.a.id] } }]
  await api.post('write', { source: 'stated', writes })
  const body = await api.post('erase', { thread: 'a', citingFacts: true })
  expect(body.keys).toEqual(['city', 'pref.a'])
})
