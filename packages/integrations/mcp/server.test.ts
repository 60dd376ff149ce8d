import { Client } from '@modelcontextprotocol/sdk/client/index.js'
import { InMemoryTransport } from '@modelcontextprotocol/sdk/inMemory.js'
import { ResourceUpdatedNotificationSchema } from '@modelcontextprotocol/sdk/types.js'
import { Ajv } from 'ajv'
import { Ajv2020 } from 'ajv/dist/2020.js'
import { defineSchema, fact } from 'factweave'
import { createMcpServer, graphKeys } from 'factweave/mcp'
import { expect, onTestFinished, test } from 'vitest'
import { z } from 'zod'
import { exchange, localMemory } from '../../../test/support/local-memory.js'

async function device(options = {}) {
  const memory = localMemory(defineSchema({ ...graphKeys, city: fact(z.string()) }), options)
  const client = new Client({ name: 'test', version: '1' })
  const [near, far] = InMemoryTransport.createLinkedPair()
  await createMcpServer(memory).connect(far)
  await client.connect(near)
  onTestFinished(() => client.close())
  const call = async (name, input = {}) => {
    const reply = await client.callTool({ name, arguments: input })
    return reply.structuredContent ?? reply
  }
  return { memory, client, call }
}
const mira = (...observations) => ({ name: 'Mira', entityType: 'person', observations })

test('two devices that create one entity offline keep both sets of observations', async () => {
  const [a, b] = [await device({ now: () => 1 }), await device({ now: () => 2 })]
  await a.call('create_entities', { entities: [mira('Works nights', 'Has a cat')] })
  await b.call('create_entities', { entities: [mira('Cycles')] })
  exchange(a.memory, b.memory)
  for (const { call } of [a, b])
    expect((await call('read_graph')).entities).toEqual([mira('Works nights', 'Has a cat', 'Cycles')])
  expect(a.memory.get('graph.entity.Mira')).toBe('person')
})

test('repeats within one call count once, and a new entity does not inherit from a deleted one', async () => {
  const [a, b] = [await device(), await device()]
  expect(await a.call('create_entities', { entities: [mira('x', 'x'), mira('y')] })).toEqual({
    entities: [mira('x', 'y')],
  })
  exchange(a.memory, b.memory)
  await a.call('delete_entities', { entityNames: ['Mira'] })
  await b.call('add_observations', { observations: [{ entityName: 'Mira', contents: ['late'] }] })
  exchange(a.memory, b.memory)
  await b.call('create_entities', { entities: [mira('fresh')] })
  expect((await b.call('read_graph')).entities).toEqual([mira('fresh')])
})

test('the model is told when it cannot remove what the user stated', async () => {
  const { memory, call } = await device()
  await call('create_entities', { entities: [mira()] })
  memory.add('graph.observations.Mira', 'Allergic to walnuts')
  const reply = await call('delete_observations', {
    deletions: [{ entityName: 'Mira', observations: ['Allergic to walnuts'] }],
  })
  expect(reply).toMatchObject({ isError: true, content: [{ text: expect.stringMatching(/more trusted/) }] })
  expect(memory.get('graph.observations.Mira')).toEqual(['Allergic to walnuts'])
})

test("search ranks by words over the app's facts too, and history shows what was removed", async () => {
  const { memory, call } = await device({ actor: 'laptop', now: () => 0 })
  memory.set('city', 'Lisbon')
  await call('create_entities', { entities: [mira('Cycles to work', 'Owns a cat')] })
  await call('delete_observations', { deletions: [{ entityName: 'Mira', observations: ['Owns a cat'] }] })
  const { hits } = await call('search_memory', { query: 'cycling cats in lisbon' })
  expect(hits.map(({ text }) => text).sort()).toEqual(['Cycles to work', 'Lisbon'])
  const { changes } = await call('read_history', { name: 'Mira', limit: 2 })
  const common = {
    key: 'graph.observations.Mira',
    value: 'Owns a cat',
    source: 'inferred',
    actor: 'laptop',
    saidAt: '1970-01-01T00:00:00.000Z',
  }
  expect(changes).toEqual([
    { ...common, op: 'remove' },
    { ...common, op: 'add' },
  ])
  expect((await call('read_history', { name: 'city' })).changes).toMatchObject([{ value: 'Lisbon', source: 'stated' }])
})

test("a subscriber hears of another device's write", async () => {
  const [a, b] = [await device(), await device()]
  const heard = []
  a.client.setNotificationHandler(ResourceUpdatedNotificationSchema, ({ params }) => void heard.push(params.uri))
  await a.client.subscribeResource({ uri: 'memory://knowledge-graph' })
  await b.call('create_entities', { entities: [mira()] })
  exchange(a.memory, b.memory)
  await expect.poll(() => heard).toEqual(['memory://knowledge-graph'])
})

test.each([
  ['2020-12', Ajv2020],
  ['draft 7', Ajv],
])('a client that takes only JSON Schema %s can use every tool', async (_, Validator) => {
  const { client, call } = await device()
  const { tools } = await client.listTools()
  const ajv = new Validator()
  const compiled = tools.map(({ name, inputSchema, outputSchema }) => [
    name,
    [inputSchema, outputSchema].map((schema) => ajv.compile(JSON.parse(JSON.stringify(schema)))),
  ])
  expect(compiled).toHaveLength(11)
  const [fitsInput, fitsOutput] = Object.fromEntries(compiled).create_entities
  const input = { entities: [mira('Cycles')] }
  expect([fitsInput(input), fitsOutput(await call('create_entities', input)), fitsOutput({})]).toEqual([
    true,
    true,
    false,
  ])
})
