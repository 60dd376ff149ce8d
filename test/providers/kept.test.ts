// What a tool or a model gave reaches the next request, whichever adapter stored it and whichever sends it.
import { createOpenAI } from '@ai-sdk/openai'
import { threadSession } from 'factweave/openai-agents'
import { fromOpenAI, openThread, toAnthropic, toGemini, toOpenAI, toOpenAIResponses } from 'factweave/prompt'
import { expect, test } from 'vitest'
import { startProvider } from '../integrations/provider-mock.js'
import { call, device, reply, result, user } from '../prompt/support.js'
import * as say from './replies.js'
import { APIS, sendThroughSdk } from './support.js'

const FORMATS = [toAnthropic, toOpenAI, toOpenAIResponses, toGemini]
const url = 'https://example.com/a'
const data = `iVBORw0KGgo${'Qx7k'.repeat(100)}A`

async function begun() {
  const thread = openThread(device(), 'chat')
  thread.append(user('Hi'))
  await thread.prepare()
  return thread
}

async function turnWith(output) {
  const thread = await begun()
  thread.append(reply([call('c')]))
  thread.append(result('c', output))
  return thread.prepare()
}

test.for([
  { type: 'document', url, title: 'Tides', snippet: 'At six' },
  { type: 'document', url },
  { type: 'document', data: 'High tide is at six.' },
  { type: 'file', id: 'f1', name: 'a.pdf', mimeType: 'application/pdf', url },
  { type: 'file', file: 'notes.txt', mimeType: 'text/plain' },
  { type: 'image', source: 'archive', url },
  { type: 'audio', url, seconds: 3 },
  { type: 'attachment', name: 'bill.pdf', url },
  { type: 'media', url: '/films/1' },
])("an app's record is no file, though its type is $type: %#", async (record) => {
  const turn = await turnWith([record])
  const text = JSON.stringify([record])
  expect(toAnthropic(turn).messages.at(-1).content[0].content).toBe(text)
  expect(toOpenAI(turn).messages.at(-1).content).toBe(text)
})

test.for([
  [{ type: 'attachment', mediaType: 'image/png', url }],
  [{ type: 'image', source: { type: 'url', url } }],
  [{ type: 'input_image', image_url: url, detail: 'low' }],
  [{ type: 'image-url', url }],
  [{ type: 'file', mediaType: 'image/png', data: { type: 'url', url } }],
])("an SDK's image is one by its address too: %#", async (output) => {
  expect(toAnthropic(await turnWith(output)).messages.at(-1).content[0].content).toEqual([
    { type: 'image', source: { type: 'url', url } },
  ])
})

test("what a result says beside its image goes with it, and an MCP server's failure too", async () => {
  const image = { type: 'image', mimeType: 'image/png', data, caption: 'The harbour' }
  const turn = await turnWith({ content: [{ type: 'text', text: 'Found', page: 'seven' }, image], isError: true })
  for (const to of FORMATS) expect(JSON.stringify(to(turn))).toMatch(/Found.*seven.*The harbour.*isError/)
})

test("half an emoji in a file's name or a tool's description is not sent", async () => {
  const thread = await begun()
  const file = { type: 'attachment', mediaType: 'application/pdf', url: 'data:application/pdf;base64,JVBERi0x' }
  thread.append(user([{ ...file, name: 'Trip \ud83d' }]))
  const tools = [{ name: 'lookup', description: 'Cut \ud83d', inputSchema: { type: 'object', title: '\ud83d' } }]
  const turn = await thread.prepare({ tools })
  for (const to of FORMATS) expect(JSON.stringify(to(turn))).not.toContain('\\ud83d')
})

test('through the AI SDK, a native reply with no reasoning goes as its words, as OpenAI may not have kept it', async () => {
  const mock = await startProvider([{ text: 'Bye' }], { rules: false })
  const thread = await begun()
  thread.append(fromOpenAI({ output: [say.said('msg_1', 'At six')] }))
  thread.append(user('More'))
  await sendThroughSdk(createOpenAI(mock)('gpt-4.1'), thread)
  expect(JSON.stringify(mock.requests[0])).toContain('At six')
  expect(JSON.stringify(mock.requests[0])).not.toContain('msg_1')
})

test("a call keeps its namespace between the Agents SDK's session and the other adapters", async () => {
  const thread = await begun()
  const session = threadSession(thread)
  thread.append(fromOpenAI({ output: [say.functionCall('fc_1', { namespace: 'sea' })] }))
  thread.append(result('call_fc_1'))
  expect((await session.getItems(2))[0]).toMatchObject({ type: 'function_call', namespace: 'sea' })
  await session.addItems([{ type: 'function_call', callId: 'c', name: 'lookup', arguments: '{}', namespace: 'land' }])
  thread.append(result('c'))
  expect(toOpenAIResponses(await thread.prepare()).input.at(-2)).toMatchObject({ call_id: 'c', namespace: 'land' })
})

test("through the AI SDK, Gemini's image is kept with a signature as large as itself", async () => {
  const image = { inlineData: { mimeType: 'image/png', data }, thoughtSignature: 'Qx7k'.repeat(300_000) }
  const mock = await startProvider([say.gemini([image]), { text: 'Bye' }])
  const thread = await begun()
  await sendThroughSdk(APIS.gemini.model(mock), thread)
  thread.append(user('Bluer'))
  await sendThroughSdk(APIS.gemini.model(mock), thread)
  expect(mock.requests[1].contents[1].parts[0].thoughtSignature === image.thoughtSignature).toBe(true)
})
