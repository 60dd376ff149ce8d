import { expect, test, vi } from 'vitest'
import { counter, defineSchema } from '../../packages/index.js'
import { memoryStore } from '../../packages/server/index.js'
import { httpClient } from '../ops/http-client.js'
import { startServer } from '../support/server.js'
import { faultyStore } from './faulty-store.js'

// Spares the test the ten seconds that a stop gives to requests.
vi.mock('node:timers/promises', async (original) => {
  const timers = await original()
  return { ...timers, setTimeout: (ms, ...rest) => timers.setTimeout(ms === 10_000 ? 0 : ms, ...rest) }
})

test('a request that still waits when the server stops is told to retry', async () => {
  const { url, server, events } = await startServer()
  const waiting = httpClient(url).post('pack', { minSeq: 1, timeoutMs: 60_000 })
  await expect.poll(() => events).toContainEqual(expect.objectContaining({ type: 'loaded' }))
  await server.close()
  expect(await waiting).toMatchObject({ status: 503, error: { code: 'closed' } })
})

test('a stop that the store holds up can be given a deadline, and still finishes later', async () => {
  const store = faultyStore(memoryStore())
  const { server } = await startServer({ store })
  const memory = await server.open({ schema: defineSchema({ steps: counter() }), space: 'u1', source: 'stated' })
  const release = store.hold('write')
  const synced = memory.increment('steps', 1).synced()
  await expect(server.close({ timeoutMs: 10 })).rejects.toMatchObject({ code: 'timeout' })
  await expect(server.close({ signal: AbortSignal.abort() })).rejects.toMatchObject({ code: 'aborted' })
  release()
  await server.close()
  expect(await synced).toMatchObject({ seq: 1 })
})

test('a hook that never answers holds neither authorize nor admit past their deadline', async () => {
  const { server } = await startServer({ auth: { authenticate: () => new Promise(() => {}) } })
  const caller = { space: 'u1', token: 'any' }
  await expect(server.authorize(caller, { timeoutMs: 10 })).rejects.toMatchObject({ code: 'timeout' })
  await expect(server.admit({ ...caller, handoff: '', timeoutMs: 10 })).rejects.toMatchObject({ code: 'timeout' })
})
