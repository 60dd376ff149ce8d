import { expect, test } from 'vitest'
import { z } from 'zod'
import { pack } from '../../packages/agent/public.js'
import { defineSchema, fact, openMemory } from '../../packages/index.js'
import { openThread, render } from '../../packages/prompt/public.js'
import { localMemory, withCode } from '../support/local-memory.js'
import { SECRET, startServer } from '../support/server.js'

const schema = defineSchema({ city: fact(z.string()) })
const hello = { role: 'user', content: 'Hello' }

test.each([
  ['source', (memory) => memory.set('city', 'Porto', { sorce: 'inferred' })],
  ['source', (memory) => memory.commit((tx) => tx.set('city', 'Porto', { soruce: 'inferred' }))],
  ['saidAt', (memory) => memory.retract('city', { said_at: 1 })],
  ['ifUnchanged', (memory) => memory.set('city', 'Porto', { ifUnChanged: true })],
  ['merge', () => fact(z.string(), { merges: 'manual' })],
  ['invariants', () => defineSchema({}, { invariant: {} })],
  ['storage', () => openMemory({ schema, space: 'u1', storge: {} })],
  ['url', () => openMemory({ schema, space: 'u1', URL: 'ws://127.0.0.1' })],
  ['tokenBudget', (memory) => render(memory.pin(), { tokensBudget: 5 })],
  ['shared', (memory) => openThread(memory, 'chat', { shard: [] })],
  ['facts', (memory) => openThread(memory, 'chat').append(hello, { fact() {} })],
  ['instructions', (memory) => openThread(memory, 'chat').prepare({ instruction: 'Be brief.' })],
  ['minSeq', (memory) => pack(memory, { min_seq: 1 })],
  ['timeoutMs', (memory) => pack(memory, { timeout: 1 })],
  ['schema', () => startServer({ schemas: schema })],
  ['audience', () => startServer({ auth: { secret: SECRET, audiance: 'app' } })],
  ['grant', async () => (await startServer()).server.open({ schema, space: 'u1', grants: {} })],
])('a misspelt %s is named, and nothing is written', async (meant, call) => {
  const memory = localMemory(schema)
  const before = memory.changes()
  await expect(async () => call(memory)).rejects.toThrow(withCode('invalid_argument', `Did you mean "${meant}"`))
  expect(memory.changes()).toEqual(before)
})

test("an app's own fields pass, as does a look-alike beside the real option", () => {
  const memory = localMemory(schema)
  const event = { key: 'city', value: 'Porto', sessionId: 7, steps: 3, sources: ['chat'], source: 'inferred' }
  memory.set('city', event.value, { ...event, said_at: undefined })
  expect(memory.explain('city').winner).toMatchObject({ value: 'Porto', source: 'inferred' })
})
