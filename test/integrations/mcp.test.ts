import { join } from 'node:path'
import { Client } from '@modelcontextprotocol/sdk/client/index.js'
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js'
import { expect, onTestFinished, test } from 'vitest'
import { factweave } from '../support/in-process-cli.js'
import { seeded } from '../support/random.js'
import { startServer } from '../support/server.js'
import { tempDir } from '../support/temp-dir.js'

async function connect(args, env?) {
  const client = new Client({ name: 'test', version: '1' })
  onTestFinished(() => client.close())
  await client.connect(new StdioClientTransport({ command: process.execPath, args, env, stderr: 'ignore' }))
  return client
}
const ours = (...flags) => connect(['--import', 'tsx', 'packages/cli/main.ts', 'mcp', ...flags])
const namesIn = async (client) =>
  (await client.callTool({ name: 'read_graph', arguments: {} })).structuredContent.entities.map(({ name }) => name)
const create = (client, name) =>
  client.callTool({ name: 'create_entities', arguments: { entities: [{ name, entityType: 't', observations: [] }] } })

function randomCall(random) {
  const some = (items, most = 3) => random.shuffle(items).slice(0, random.int(most + 1))
  const names = ['Zoe', 'Ali', 'a.b', '猫', '__proto__', '']
  const texts = ['likes Tea', 'b', 'a', 'two\nlines']
  const relations = some(names).map((from) => ({
    from,
    to: random.pick(names),
    relationType: random.pick(['owns', 'knows']),
  }))
  const entities = some(names).map((name) => ({
    name,
    entityType: random.pick(['person', 'pet']),
    observations: some(texts),
  }))
  const [name, input] = random.pick(
    Object.entries({
      create_entities: { entities },
      create_relations: { relations },
      add_observations: { observations: some(names, 2).map((entityName) => ({ entityName, contents: some(texts) })) },
      delete_entities: { entityNames: some(names, 1) },
      delete_observations: { deletions: some(names).map((entityName) => ({ entityName, observations: some(texts) })) },
      delete_relations: { relations },
      read_graph: {},
      search_nodes: { query: random.pick(['TEA', 'pet', 'zo', '', 'absent']) },
      open_nodes: { names: some(names) },
    }),
  )
  return { name, arguments: random.chance(0.03) ? {} : input }
}

test('the official client gets the same tools and replies as from the reference server', async () => {
  const reference = connect(['node_modules/@modelcontextprotocol/server-memory/dist/index.js'], {
    MEMORY_FILE_PATH: join(tempDir(), 'memory.jsonl'),
  })
  const clients = await Promise.all([ours('--data', tempDir()), reference])
  const both = (ask) => Promise.all(clients.map(ask))
  const [our, their] = await both(async (client) =>
    JSON.parse(
      JSON.stringify((await client.listTools()).tools, (name, value) => (name === 'description' ? undefined : value)),
    ),
  )
  // Ours name no dialect of JSON Schema.
  const withoutDialect = (name, value) => (name === '$schema' ? undefined : value)
  expect(our.slice(0, 9)).toEqual(JSON.parse(JSON.stringify(their), withoutDialect))
  const random = seeded(8)
  for (let step = 0; step < 200; step++) {
    const call = randomCall(random)
    const [a, b] = await both((client) => client.callTool(call))
    expect(a, JSON.stringify(call)).toEqual(b)
  }
  const [a, b] = await both((client) => client.readResource({ uri: 'memory://knowledge-graph' }))
  expect(a).toEqual(b)
})

test('two processes on one folder serve an import, keep 40 of 40 parallel writes, and sync to another machine', async () => {
  const [data, { url }] = [tempDir(), await startServer()]
  expect((await factweave('import', 'packages/integrations/transfer/fixtures/graph.jsonl', '--data', data)).code).toBe(
    0,
  )
  const [a, b, far] = await Promise.all([
    ours('--data', data),
    ours('--data', data, '--url', url),
    ours('--data', tempDir(), '--url', url),
  ])
  const names = Array.from({ length: 40 }, (_, index) => `e${index}`)
  await Promise.all(names.map((name, index) => create(index % 2 ? a : b, name)))
  const expected = ['Atlas', 'Noor', 'Pixel', ...names].sort()
  for (const client of [a, b]) expect((await namesIn(client)).sort()).toEqual(expected)
  await expect.poll(async () => (await namesIn(far)).sort()).toEqual(expected)
})
