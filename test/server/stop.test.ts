import { expect, test, vi } from 'vitest'
import { httpClient } from '../ops/http-client.js'
import { startServer } from '../support/server.js'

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
