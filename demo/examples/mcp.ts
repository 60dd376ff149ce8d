// The MCP memory server inside an app's own process. Run: npx tsx demo/examples/mcp.ts
import { Client } from '@modelcontextprotocol/sdk/client/index.js'
import { InMemoryTransport } from '@modelcontextprotocol/sdk/inMemory.js'
import { defineSchema, openMemory } from 'factweave'
import { createMcpServer, graphKeys } from 'factweave/mcp'

const memory = await openMemory({ schema: defineSchema(graphKeys), space: 'u1' })
const [near, far] = InMemoryTransport.createLinkedPair()
const client = new Client({ name: 'example', version: '1' })
await createMcpServer(memory).connect(far)
await client.connect(near)

const entities = [{ name: 'Noor', entityType: 'person', observations: ['Likes green tea'] }]
await client.callTool({ name: 'create_entities', arguments: { entities } })
console.log(JSON.stringify(memory.get('graph.observations.Noor')))
await client.close()
await memory.close()
