import { clearDevice, defineSchema, fact } from 'factweave'
import { openThread } from 'factweave/prompt'
import { memoryStore } from 'factweave/server'
import { exportMemory, importMemory } from 'factweave/transfer'
import { expect, test } from 'vitest'
import { z } from 'zod'
import { withCode } from '../support/local-memory.js'
import { memoryDisk } from '../support/memory-storage.js'
import { startServer } from '../support/server.js'
import { device, schema } from '../sync/devices.js'

const own = defineSchema({ goal: fact(z.string()) })
const factsOf = (memory) => openThread(memory, 't', { schema: own }).facts

async function setUp(rights = {}) {
  const { server, url } = await startServer({ store: memoryStore() })
  const grant = { actor: 'agent', spaces: ['u1'], ...rights }
  const memory = await server.open({ schema, space: 'u1', source: 'inferred', grant })
  const user = await device({ actor: 'user' })
  user.set('city', 'Lisbon')
  return { url, memory, user }
}

test("a thread's facts cannot merge under a grant, however deep they lie", async () => {
  const { memory, user } = await setUp({ readOnly: true })
  for (const handle of [memory, factsOf(memory), factsOf(factsOf(memory))])
    expect(() => handle.merge(user.changes())).toThrow(withCode('forbidden'))
  expect(memory.entries()).toEqual([])
})

test.each([
  [{ readOnly: true }, () => '{"city":"Porto"}'],
  [{ writeKeys: ['key.*'] }, () => '{"key.a":"x","city":"Porto"}'],
  [{ maxSource: 'inferred' }, () => '{"city":"Porto"}'],
  [{ readOnly: true, relay: true }, exportMemory],
  [{ erase: true }, exportMemory],
])('an import cannot go beyond the grant %o', async (rights, fileOf) => {
  const { memory, user } = await setUp(rights)
  for (const dryRun of [true, false])
    await expect(importMemory(memory, fileOf(user), { dryRun })).rejects.toThrow(withCode('forbidden'))
  expect(memory.entries()).toEqual([])
})

test.each([
  [{ writeKeys: ['city'] }, () => '{"city":"Lisbon"}'],
  [{ relay: true }, exportMemory],
])('an import within the grant %o is stored', async (rights, fileOf) => {
  const { memory, user } = await setUp(rights)
  await importMemory(memory, fileOf(user))
  expect(memory.get('city')).toBe('Lisbon')
})

test("closing a thread's facts saves them, and leaves the memory open", async () => {
  const { url, memory } = await setUp()
  const phone = await device({ url, storage: memoryDisk().storage() })
  for (const parent of [memory, phone]) {
    const facts = factsOf(parent)
    facts.set('goal', 'Pack')
    await facts.close()
    expect(parent.status.unsaved).toBe(0)
    await parent.set('city', 'Porto').synced()
  }
})

test("a thread's facts cannot drop, resume or clear what their memory owns", async () => {
  const { url } = await setUp()
  const phone = await device({ url, storage: memoryDisk().storage() })
  const facts = factsOf(phone)
  await facts.set('goal', 'Pack').synced()
  facts.connect()
  expect(() => facts.disconnect()).toThrow(withCode('invalid_argument'))
  await expect(clearDevice(facts, { discardUnsent: true })).rejects.toThrow(withCode('invalid_argument'))
  expect(phone.status.connection).toBe('connected')
  phone.disconnect()
  expect(() => facts.connect()).toThrow(withCode('invalid_argument'))
  expect(phone.status.connection).toBe('disconnected')
})

test("with no grant, a thread's facts carry changes as their memory does", async () => {
  const [phone, laptop] = [await device(), await device()]
  factsOf(phone).set('goal', 'Pack')
  factsOf(laptop).merge(factsOf(phone).changes())
  expect(factsOf(laptop).get('goal')).toBe('Pack')
})
