// A chat route for useChat, and its client. Run: ANTHROPIC_API_KEY=… npx tsx demo/examples/ai-sdk.ts
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { anthropic } from '@ai-sdk/anthropic'
import { Chat } from '@ai-sdk/react'
import { convertToModelMessages, DefaultChatTransport, stepCountIs, streamText } from 'ai'
import { defineSchema, fact, handoff, openMemory } from 'factweave'
import { createAgent } from 'factweave/agent'
import { prepareCall } from 'factweave/ai-sdk'
import { openThread } from 'factweave/prompt'
import { createServer } from 'factweave/server'
import { z } from 'zod'

const schema = defineSchema({ city: fact(z.string()), diet: fact(z.string()) })
const space = 'u1'
const data = mkdtempSync(join(tmpdir(), 'factweave-'))
const server = await createServer({ data, auth: false })

async function POST(request: Request): Promise<Response> {
  const { id, messages, handoff } = await request.json()
  await server.admit({ space, handoff })
  const memory = await server.open({ schema, space, actor: 'assistant' })
  const call = await prepareCall(openThread(memory, id), {
    instructions: 'You suggest places to eat.',
    messages: await convertToModelMessages(messages),
    agent: createAgent(memory),
  })
  const result = streamText({ model: anthropic('claude-sonnet-4-5'), ...call, stopWhen: stepCountIs(5) })
  return result.toUIMessageStreamResponse({ onFinish: () => memory.close() })
}

// This device has no socket at all, so its writes reach the answer through the handoff alone.
const device = await openMemory({ schema, space, source: 'stated', url: await server.listen({ port: 0 }) })
device.disconnect()
const transport = new DefaultChatTransport({
  api: 'http://localhost/chat',
  body: () => ({ handoff: handoff(device) }),
  fetch: (url, init) => POST(new Request(url, init)),
})
// In a component: useChat({ transport }).
const chat = new Chat({ transport, onError: console.error })

device.set('city', 'Lisbon')
await chat.sendMessage({ text: 'I am vegan. Where should I eat?' })
device.set('city', 'Porto')
await chat.sendMessage({ text: 'And tomorrow?' })
await chat.regenerate()
for (const { role, parts } of chat.messages)
  console.log(role, parts.flatMap((part) => (part.type === 'text' ? part.text : [])).join(' '))

device.connect()
await device.sync()
await device.close()
await server.close()
rmSync(data, { recursive: true })
