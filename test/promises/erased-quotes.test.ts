import { erase } from 'factweave'
import { openThread } from 'factweave/prompt'
import { describe, expect, test } from 'vitest'
import { failure, httpClient } from '../ops/http-client.js'
import { bytesOf, schema, user } from '../prompt/support.js'
import { withCode } from '../support/local-memory.js'
import { startServer } from '../support/server.js'
import { device } from '../sync/devices.js'

describe.each(['1', 'a-generated-message-id'])('a writer that has seen the erasure cites the message %j', (id) => {
  async function setUp(target, options) {
    const { url } = await startServer()
    const memory = await device({ url, schema })
    const thread = openThread(memory, 'chat')
    thread.append(user('Secret words', id))
    await erase(memory, target, options).receipt.synced()
    return { memory, thread, api: httpClient(url), evidence: { thread: 'chat', messages: [id], quote: 'Secret words' } }
  }

  test.for([
    [{ space: 'u1' }, {}],
    [{ thread: 'chat' }, { citingFacts: true }],
    [{ thread: 'chat', message: id }, { citingFacts: true }],
  ])('after %j with %j, a guess is refused, and a statement loses its quote', async ([target, options]) => {
    const { memory, api, evidence } = await setUp(target, options)
    const guess = { source: 'inferred', evidence }
    await expect(memory.set('a', 'Secret', guess).synced()).rejects.toEqual(withCode('erased'))
    expect(await api.set('b', 'Secret', guess)).toMatchObject(failure(409, 'erased'))
    expect(await api.post('notes', { text: 'Secret', ...guess })).toMatchObject(failure(409, 'erased'))
    expect(await api.set('c', 'Stated', { evidence, saidAt: 1000 })).toMatchObject({ status: 200 })
    await memory.sync()
    expect([memory.entries(), memory.explain('c').winner.evidence]).toEqual([[['c', 'Stated']], { messages: [id] }])
    expect(bytesOf(memory)).not.toContain('Secret')
  })

  test('where the erasure left the facts, a guess loses only its quote', async () => {
    const { memory, evidence } = await setUp({ thread: 'chat' })
    await memory.set('a', 'Guess', { source: 'inferred', evidence }).synced()
    expect([memory.get('a'), bytesOf(memory).includes('Secret')]).toEqual(['Guess', false])
  })

  test('a new message with that id, and one that the app keeps, are quoted as before', async () => {
    const { memory, thread, api } = await setUp({ space: 'u1' })
    const guess = (evidence) => ({ source: 'inferred', evidence })
    thread.append(user('New words', id), { facts: (tx) => tx.set('a', 'x', guess({ quote: 'New' })) })
    await memory.set('b', 'x', guess({ messages: [id], quote: 'words' })).synced()
    await api.set('c', 'x', guess({ thread: 'own', messages: ['2'], quote: 'Kept' }))
    await memory.sync()
    expect(['a', 'b', 'c'].map((key) => memory.explain(key).winner.evidence.quote)).toEqual(['New', 'words', 'Kept'])
    erase(memory, { thread: 'own' })
    expect(bytesOf(memory)).not.toContain('Kept')
  })
})
