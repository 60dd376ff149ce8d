import { createAnthropic } from '@ai-sdk/anthropic'
import { presence } from 'factweave'
import { createAssistant } from 'factweave/ai-sdk'
import { loadThread, startReply } from 'factweave/prompt'
import { memoryStore } from 'factweave/server'
import { expect, it, onTestFinished } from 'vitest'
import { replicaOf } from '../../packages/core/index.js'
import { startModel } from '../live/model.js'
import { chatOn, gate, shows, streamed, workerOn } from '../live/support.js'
import { faultyStore } from '../server/faulty-store.js'
import { startServer } from '../support/server.js'
import { device, SECRET, USER } from './support.js'

globalThis.AI_SDK_LOG_WARNINGS = false

async function serve() {
  const store = memoryStore()
  return { store, ...(await startServer({ store })) }
}

it('aborts a live reply, and shows the next life nothing of it or of who was present', async () => {
  const { server, url, store, errors } = await serve()
  const ended = gate()
  server.answer(async ({ memory, threadId, signal }) => {
    const reply = await startReply(await loadThread(memory, threadId), { signal })
    reply.write(SECRET)
    await new Promise((resolve) => reply.signal.addEventListener('abort', resolve))
    await reply.finish({ role: 'assistant', content: SECRET }).finally(ended.open)
  })
  const { memory, thread } = await chatOn(url)
  presence(memory).set({ typing: SECRET })
  thread.ask('Hello')
  await expect.poll(() => streamed(thread)).toBe(SECRET)

  await server.deleteSpace('u1')
  await ended
  await expect.poll(() => [thread.messages, thread.live]).toEqual([[], undefined])
  expect(await store.spaces()).toEqual([])
  await server.reopenSpace('u1')
  const [next, other] = [await chatOn(url), await chatOn(url)]
  presence(other.memory).set({ typing: 'anew' })
  const here = presence(next.memory)
  await expect.poll(() => JSON.stringify(here.peers)).toContain('anew')
  expect([JSON.stringify(here.peers).includes(SECRET), next.thread.live, errors]).toEqual([false, undefined, []])
})

it('stores nothing of a learning run that was waiting for its model', async () => {
  const { server, url, store, errors } = await serve()
  const [asked, answer] = [gate(), gate()]
  const changes = [{ action: 'add', value: 'Has a cat', quote: 'I have a cat' }]
  const mock = await startModel(
    () => 'Ok',
    () => {
      asked.open()
      return answer.then(() => JSON.stringify({ changes }))
    },
  )
  onTestFinished(mock.close)
  const model = createAnthropic(mock)('claude-sonnet-4-5')
  const serving = createAssistant({ model, titles: false, learnAfterMs: 20 }).serve(server)
  const { thread } = await chatOn(url)
  thread.ask('I have a cat')
  await shows(thread, ['I have a cat', 'Ok'])
  await asked
  await server.deleteSpace('u1')
  await server.reopenSpace('u1')
  answer.open()
  await serving.close()
  expect([await store.spaces(), errors]).toEqual([[], []])
})

it('ends a stream of events', async () => {
  const { server, url } = await serve()
  const response = await fetch(`${url.replace('ws', 'http')}/v1/spaces/${USER}/events`)
  await server.deleteSpace(USER)
  expect(await response.text()).toContain('event: ready')
})

it.each([true, false])(
  'acknowledges no write or compaction that the deletion overtook (index: %s)',
  async (hasIndex) => {
    const inner = memoryStore()
    const store = Object.assign(faultyStore(inner, { hasIndex }), { deletions: inner.deletions })
    const { server, url, errors } = await startServer({ store })
    const phone = await device({ url })
    await phone.set('city', SECRET).synced()
    const { seq } = await inner.read(USER, 0)
    const release = store.hold('write')
    const receipts = [phone.erase('city'), phone.set('note.late', SECRET)]
    const outcomes = Promise.all(receipts.map((receipt) => receipt.synced().catch(({ code }) => code)))
    await expect.poll(async () => (await inner.read(USER, 0)).seq).toBeGreaterThan(seq)
    await server.deleteSpace(USER)
    release()
    expect(await outcomes).toEqual(['deleted', 'deleted'])
    await server.close()
    expect([await inner.reopen().spaces(), errors]).toEqual([[], []])
  },
)

it('gives the next life another key for private context', async () => {
  const { server } = await serve()
  const key = async () => {
    const { line } = replicaOf((await workerOn(server)).memory).link
    return new Promise((resolve) => {
      line.hear = (id, { secret }) => id === 1000 && resolve(secret)
      line.say(1000, { op: 'secret' })
    })
  }
  const [first, again] = [await key(), await key()]
  await server.deleteSpace('u1')
  await server.reopenSpace('u1')
  expect([typeof first, again === first, (await key()) === first]).toEqual(['string', true, false])
})
