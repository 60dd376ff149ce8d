import { expect, test } from 'vitest'
import { memoryStore } from '../../packages/server/index.js'
import { withCode } from '../support/local-memory.js'
import { startServer } from '../support/server.js'
import { AGENT, device, syncAll, USER } from './devices.js'

async function setUp() {
  const store = memoryStore()
  const { url, token } = await startServer({ auth: true, store })
  return { url, token, loseEverything: () => store.reopen().restore([]) }
}

test('a write that waits for an erasure lost to a restore says so, until the erasure is back', async () => {
  const { url, token, loseEverything } = await setUp()
  const user = await device({ url, auth: await token(USER) })
  const agent = await device({ url, auth: await token(AGENT), source: 'inferred' })
  user.erase('city')
  await syncAll(user, agent)
  for (const memory of [user, agent]) memory.disconnect()
  await loseEverything()

  const receipt = agent.set('city', 'Porto')
  agent.connect()
  await expect.poll(() => agent.status.lastError).toEqual(withCode('missing_records', /erasure/))
  await expect(agent.sync({ timeoutMs: 1 })).rejects.toThrow(withCode('timeout', /device that erased/))

  user.connect()
  await user.sync()
  agent.disconnect()
  agent.connect()
  await receipt.synced()
  expect(agent.status).toMatchObject({ unsent: 0, lastError: undefined })
  expect(agent.errors.filter(({ code }) => code === 'missing_records')).toHaveLength(1)
})

test('after a restore, a write made before the actor was known says how to avoid that', async () => {
  const { url, token, loseEverything } = await setUp()
  await loseEverything()
  const agent = await device({ url, auth: () => token(AGENT), source: 'inferred' })
  await expect(agent.set('city', 'Porto').synced()).rejects.toThrow(withCode('forbidden', /Give openMemory an actor/))
})
