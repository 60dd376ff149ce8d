// Claude's memory tool over synced text. Run: ANTHROPIC_API_KEY=… npx tsx demo/examples/memory-tool.ts
import Anthropic from '@anthropic-ai/sdk'
import { betaMemoryTool } from '@anthropic-ai/sdk/helpers/beta/memory'
import { defineSchema, openMemory } from 'factweave'
import { fileKeys, memoryToolHandlers } from 'factweave/memory-tool'

// Add `storage` to keep it, and `url` to share it.
const memory = await openMemory({ schema: defineSchema(fileKeys), space: 'u1' })

await new Anthropic().beta.messages.toolRunner({
  model: 'claude-opus-4-6',
  max_tokens: 1024,
  tools: [betaMemoryTool(memoryToolHandlers(memory))],
  messages: [{ role: 'user', content: 'Remember that I like green tea.' }],
})
console.log(JSON.stringify(memory.entries()))
await memory.close()
