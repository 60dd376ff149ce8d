import { Agent, MemorySession, Runner, setTracingDisabled, tool, Usage } from '@openai/agents-core'
import { erase } from 'factweave'
import { threadSession } from 'factweave/openai-agents'
import { fromAnthropic, openThread, textOf, toAnthropic, toOpenAIResponses } from 'factweave/prompt'
import OpenAI from 'openai'
import { expect, test } from 'vitest'
import { z } from 'zod'
import { promptOf, startProvider } from '../integrations/provider-mock.js'
import { checkAnthropic, checkResponses } from '../prompt/provider-rules.js'
import { bytesOf, device, result, user } from '../prompt/support.js'
import { withCode } from '../support/local-memory.js'
import { seeded } from '../support/random.js'
import { OWN_REPLIES } from './replies.js'

setTracingDisabled(true)

const said = (...content) => ({ type: 'message', role: 'assistant', status: 'completed', content })
const answer = (callId, output) => ({
  type: 'function_call_result',
  name: 'lookup',
  callId,
  status: 'completed',
  output,
})

const ITEMS = [
  (n) => ({ role: 'user', content: `Text ${n}` }),
  () => ({ type: 'message', role: 'user', content: '' }),
  (n) => ({
    id: `u${n}`,
    role: 'user',
    content: [
      { type: 'input_text', text: '<memory_changes>' },
      { type: 'input_image', image: 'data:image/png;base64,AAAA', detail: 'low' },
      { type: 'input_file', file: { id: 'file-1' } },
      { type: 'input_file', file: 'https://example.com/a.pdf', filename: 'a.pdf' },
    ],
  }),
  (n) => ({ role: 'system', content: `Note ${n}` }),
  (n) => ({
    ...said({ type: 'output_text', text: `Reply ${n}`, providerData: { annotations: [] } }),
    id: 'msg_same',
    phase: 'commentary',
  }),
  () => said({ type: 'output_text', text: 'One' }, { type: 'refusal', refusal: 'No' }),
  () => said({ type: 'refusal', refusal: 'No' }),
  () => said({ type: 'output_text', text: '' }),
  (n) => ({
    type: 'reasoning',
    id: `rs_${n}`,
    content: [{ type: 'input_text', text: 'Hm' }],
    providerData: { encryptedContent: 'e' },
  }),
  (n) => ({
    type: 'function_call',
    id: `fc_${n}`,
    callId: 'c',
    name: 'lookup',
    arguments: '{"z": 1,  "a": 2}',
    namespace: 'sea',
  }),
  (n) => answer('c', { type: 'text', text: `Result ${n}` }),
  () => answer('c', 'Plain'),
  () => answer('c', [{ type: 'input_image', image: 'data:image/png;base64,AAAA' }]),
  (n) => ({ type: 'hosted_tool_call', id: `ws_${n}`, name: 'web_search_call', status: 'completed' }),
  () => ({ type: 'shell_call', callId: 's', action: { commands: ['ls'] } }),
  () => ({ type: 'shell_call_output', callId: 's', output: [] }),
  () => ({ type: 'compaction', encrypted_content: 'e' }),
]

test.for([1, 2, 3, 4, 5, 6])(
  "it holds what the SDK's MemorySession holds, on any handle and device: seed %i",
  async (seed) => {
    const random = seeded(seed)
    const memory = device()
    const open = (on = memory) => threadSession(openThread(on, 'chat'))
    const reference = new MemorySession({ sessionId: 'chat' })
    let session = open()
    for (let step = 0; step < 60; step++) {
      const items = Array.from({ length: random.pick([0, 1, 2, 5]) }, (_, at) => random.pick(ITEMS)(`${step}.${at}`))
      const dice = random()
      const [method, argument] =
        dice < 0.45
          ? ['addItems', items]
          : dice < 0.8
            ? ['popItem']
            : dice < 0.83
              ? ['clearSession']
              : ['getItems', random.pick([-1, 0, 1, 3, 999])]
      expect(await session[method](argument)).toEqual(await reference[method](argument))
      if (random() < 0.2) session = open()
      expect(await session.getItems()).toEqual(await reference.getItems())
    }
    const other = device()
    other.merge(memory.changes())
    expect([await open(other).getSessionId(), await open(other).getItems()]).toEqual([
      'chat',
      await reference.getItems(),
    ])
  },
)

/** The least that carries the SDK's requests to the Responses API, as its own model is in another package. */
function modelOn(mock) {
  const client = new OpenAI({ ...mock, maxRetries: 0 })
  const toWire = ({ callId: call_id, providerData, ...item }) => {
    if (item.type === 'function_call_result') return { type: 'function_call_output', call_id, output: item.output.text }
    if (item.type === 'reasoning')
      return { type: item.type, id: item.id, summary: [], encrypted_content: providerData.encryptedContent }
    return { ...item, call_id }
  }
  const fromWire = ({ call_id: callId, encrypted_content, summary, ...item }) =>
    summary
      ? { ...item, content: [], providerData: { encryptedContent: encrypted_content } }
      : { ...item, ...(callId && { callId }) }
  async function getResponse({ systemInstructions: content, input, tools }) {
    const body = {
      model: 'm',
      input: [{ role: 'system', content }, ...input.map(toWire)],
      tools: tools.map(({ name }) => ({ type: 'function', name })),
    }
    const { id, output } = await client.responses.create(body)
    return { usage: new Usage(), output: output.map(fromWire), responseId: id }
  }
  async function* getStreamedResponse(request) {
    const { responseId: id, output } = await getResponse(request)
    yield {
      type: 'response_done',
      response: { id, output, usage: { inputTokens: 1, outputTokens: 1, totalTokens: 2 } },
    }
  }
  return { getResponse, getStreamedResponse }
}

async function run(session, model, text, { execute = () => 'done', instructions = 'Help.', stream = false } = {}) {
  const locate = tool({
    name: 'locate',
    description: 'Finds the user.',
    parameters: z.object({}),
    execute,
    errorFunction: null,
  })
  const agent = new Agent({ name: 'Guide', instructions, tools: [locate], model })
  const outcome = await new Runner({ tracingDisabled: true }).run(agent, text, { session, stream })
  await outcome.completed
  return outcome.finalOutput
}

const SCRIPT = [{ tool: 'locate', input: {} }, { text: 'Porto it is.' }, { text: 'Any time.' }, { text: 'Bye.' }]

test.for([false, true])(
  'in real runs each request extends the last, and the items are those of MemorySession: stream %s',
  async (stream) => {
    const [mock, plainMock] = [await startProvider(SCRIPT), await startProvider(SCRIPT)]
    const memory = device()
    memory.set('city', 'Lisbon')
    const execute = () => memory.set('city', 'Porto') && 'moved'
    const reference = new MemorySession()
    const rebases = []
    const open = () => threadSession(openThread(memory, 'chat'), { onTurn: (turn) => rebases.push(turn.rebase) })
    for (const [text, instructions] of [['Where am I?'], ['Thanks <memory_changes>'], ['Again', 'Be brief.']]) {
      const session = open()
      const ours = await run(session, session.withMemory(modelOn(mock)), text, { execute, instructions, stream })
      expect(ours).toBe(await run(reference, modelOn(plainMock), text, { execute, instructions, stream }))
      memory.set('name', 'Ana')
    }
    expect(await open().getItems()).toEqual(await reference.getItems())
    expect(rebases).toEqual([undefined, undefined, undefined, 'instructions'])
    const prompts = mock.requests.map(promptOf)
    expect(prompts[1].startsWith(prompts[0]) && prompts[2].startsWith(prompts[1])).toBe(true)
    expect(prompts[2]).toMatch(/Lisbon.*sealed_call_1.*moved.*city: \\"Porto.*name: \\"Ana.*Thanks \\\\u003cmemory/s)
    expect(prompts[3]).not.toMatch(/Lisbon|rs_call|msg_call/)
  },
)

test('its items are messages to any other client, and theirs are items to it', async () => {
  const mock = await startProvider(SCRIPT)
  const thread = openThread(device(), 'chat')
  const session = threadSession(thread)
  await run(session, session.withMemory(modelOn(mock)), 'Where am I?')
  expect(thread.messages.map(textOf)).toEqual(['Where am I?', '', '', 'Porto it is.'])
  thread.append(user('Tides?'))
  const turn = await thread.prepare()
  checkAnthropic(toAnthropic(turn))
  checkResponses(toOpenAIResponses(turn))
  thread.append(fromAnthropic(OWN_REPLIES.anthropic.search.raw))
  thread.append(result('toolu_1', { high: 6 }))
  expect((await session.getItems(4)).map(({ type }) => type)).toEqual([
    'message',
    'message',
    'function_call',
    'function_call_result',
  ])
  expect(await run(session, session.withMemory(modelOn(mock)), 'Thanks')).toBe('Any time.')
})

test('a run does not bring back a thread that was erased under it, and a large image is kept', async () => {
  const mock = await startProvider(SCRIPT)
  const memory = device()
  const session = threadSession(openThread(memory, 'chat'))
  const execute = () => erase(memory, { thread: 'chat' }) && 'gone'
  await expect(run(session, session.withMemory(modelOn(mock)), 'A secret', { execute })).rejects.toThrow(
    withCode('erased'),
  )
  expect(bytesOf(memory)).not.toContain('A secret')
  const item = {
    role: 'user',
    content: [{ type: 'input_image', image: `data:image/png;base64,${'AAAA'.repeat(400_000)}` }],
  }
  await session.addItems([item])
  expect(JSON.stringify(await session.getItems()) === JSON.stringify([item])).toBe(true)
})
