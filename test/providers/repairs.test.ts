import { anthropic } from '@ai-sdk/anthropic'
import { createOpenAI, openai } from '@ai-sdk/openai'
import { createOpenAICompatible } from '@ai-sdk/openai-compatible'
import { stepCountIs } from 'ai'
import { createAssistant, prepareCall } from 'factweave/ai-sdk'
import {
  explainMiss,
  fromAnthropic,
  fromGemini,
  fromOpenAI,
  loadFile,
  openThread,
  toAnthropic,
  toGemini,
  toOpenAI,
  toOpenAIResponses,
} from 'factweave/prompt'
import { describe, expect, test } from 'vitest'
import { promptOf, startProvider } from '../integrations/provider-mock.js'
import { checkAnthropic, checkChat, checkResponses } from '../prompt/provider-rules.js'
import { call, device, reply, result, user } from '../prompt/support.js'
import { withCode } from '../support/local-memory.js'
import * as say from './replies.js'
import { APIS, bedrock, generate, sdkTool, sendNatively, sendThroughSdk } from './support.js'

const claude = APIS.anthropic.model
const web_search = anthropic.tools.webSearch_20250305()
const png = (bytes) => `iVBORw0KGgo${'Qx7k'.repeat(bytes / 3)}A`
const textOf = (request) => JSON.stringify(request)

const codesOf = (memory) => memory.errors.splice(0).map(({ code }) => code)

async function begun() {
  const memory = device()
  const thread = openThread(memory, 'chat')
  thread.append(user('Hi'))
  await thread.prepare()
  return { memory, thread }
}

/** Sends the thread's next request, one way or the other, and stores the reply. */
const ADAPTERS = {
  natively: async (mock, api, thread, options?) =>
    thread.append(await sendNatively(mock, api, await thread.prepare(options))),
  'through the AI SDK': (mock, api, thread, options?) => {
    const hosted = { anthropic: { web_search }, 'openai-responses': { web_search: openai.tools.webSearch() } }[api]
    return sendThroughSdk(APIS[api].model(mock), thread, options, { tools: { lookup: sdkTool(), ...hosted } })
  },
}

describe.for(Object.entries(ADAPTERS))('%s', ([, send]) => {
  const opened = say.claude([say.search('srvtoolu_1'), say.toolUse('toolu_1')], 'tool_use')
  const paused = say.claude([say.text('Looking'), say.search('srvtoolu_1')], 'pause_turn')
  const closed = say.claude([say.found('srvtoolu_1'), say.cited('At six')])

  test.for([opened, paused])("changes wait while Claude's own call is open: %#", async (first) => {
    const mock = await startProvider([first, closed, { text: 'Bye' }])
    const { memory, thread } = await begun()
    await send(mock, 'anthropic', thread)
    if (first === opened) thread.append(result('toolu_1'))
    memory.set('city', 'Porto')
    await send(mock, 'anthropic', thread)
    expect(textOf(toOpenAI(await thread.prepare()))).toContain('Porto')
    thread.append(user('Thanks'))
    await send(mock, 'anthropic', thread)
    const prompts = mock.requests.map(promptOf)
    expect(prompts.map((prompt) => prompt.includes('Porto'))).toEqual([false, false, true])
    expect(prompts[2].startsWith(prompts[1]) && prompts[1].startsWith(prompts[0])).toBe(true)
    expect(mock.requests[1].messages.at(-1).content.at(-1).cache_control).toBeDefined()
  })

  test('a thread in which the user spoke over an open call heals', async () => {
    const mock = await startProvider([opened, { text: 'Yes' }])
    const { memory, thread } = await begun()
    await send(mock, 'anthropic', thread)
    thread.append(result('toolu_1'))
    memory.set('city', 'Porto')
    await thread.prepare()
    thread.append(user('Hello?'))
    await send(mock, 'anthropic', thread)
    expect(promptOf(mock.requests[1])).toMatch(/toolu_1.*Porto.*Hello\?/s)
    expect(promptOf(mock.requests[1])).not.toContain('srvtoolu')
  })

  test('a result whose call was erased goes too, with its citations', async () => {
    const mock = await startProvider([paused, closed, { text: 'Bye' }])
    const { thread } = await begun()
    await send(mock, 'anthropic', thread)
    await send(mock, 'anthropic', thread)
    const messages = thread.messages.toSpliced(1, 1)
    const turn = await openThread(device(), 'rest').prepare({ messages: [...messages, user('More')] })
    checkAnthropic(toAnthropic(turn))
    expect(textOf(turn.messages)).toContain('At six')
    expect(textOf(turn.messages)).not.toMatch(/srvtoolu|encrypted_index/)
  })

  test('a rebase drops the search with its reasoning, and keeps one that had none', async () => {
    const mock = await startProvider([
      say.responses([say.reasoning('rs_1'), say.webSearch('ws_1'), say.said('msg_1', 'At six')]),
      say.responses([say.webSearch('ws_2'), say.said('msg_2', 'At ten')]),
      { text: 'Bye' },
    ])
    const { thread } = await begun()
    for (const instructions of ['', '', 'New']) {
      await send(mock, 'openai-responses', thread, { instructions })
      thread.append(user('More'))
    }
    expect(textOf(mock.requests[1])).toMatch(/rs_1.*ws_1.*msg_1/)
    expect(textOf(mock.requests[2])).toMatch(/At six.*ws_2/)
    expect(textOf(mock.requests[2])).not.toMatch(/rs_1|ws_1|msg_1/)
  })

  test.for(Object.keys(APIS).filter((api) => APIS[api].to))(
    '%s takes repeated ids, half an emoji and a rebase in a loop',
    async (api) => {
      const mock = await startProvider([{ text: 'Bye' }])
      const { thread } = await begun()
      const id = 'functions.weather:0'
      for (const count of [1, 2]) {
        thread.append(reply([{ type: 'text', text: 'Cut \ud83d' }, ...Array(count).fill(call(id, { q: '\udc00' }))]))
        for (let at = 0; at < count; at++) thread.append(result(id, `Result ${count}.${at} \ud83d`))
      }
      await send(mock, api, thread, { instructions: 'New \ud83d' })
      expect(textOf(mock.requests[0])).toMatch(/Result 1.0.*Result 2.0.*Result 2.1/)
    },
  )

  test.for(['anthropic', 'openai-responses', 'gemini', 'openai-chat'])(
    'a screenshot in a result is an image to %s, or is named',
    async (api) => {
      const mock = await startProvider([{ text: 'Bye' }])
      const { thread } = await begun()
      const data = png(150_000)
      thread.append(reply([call('c')]))
      thread.append(
        result('c', [
          say.text('The page'),
          { type: 'attachment', url: `data:image/png;base64,${data}`, mediaType: 'image/png' },
        ]),
      )
      await send(mock, api, thread)
      const sent = textOf(mock.requests[0]).replace(data, 'DATA')
      expect(sent).toMatch(
        api === 'openai-chat' ? /Attachment.*image\/png/ : /"data":"DATA"|"image_url":"data:image\/png;base64,DATA"/,
      )
      expect(sent.length).toBeLessThan(5000)
    },
  )
})

test('the mocks refuse what these repairs prevent', () => {
  const ask = { role: 'user', content: [say.text('Hi')] }
  const open = { role: 'assistant', content: [say.search('srvtoolu_1')] }
  expect(() => checkAnthropic({ messages: [ask, open, ask] })).toThrow('open server call')
  expect(() => checkAnthropic({ messages: [{ ...ask, content: [say.text('\ud83d')] }] })).toThrow('emoji')
  const loop = [ask, { role: 'assistant', tool_calls: [say.chatCall('c')] }, { role: 'tool', tool_call_id: 'c' }]
  for (const [provider, rule] of [
    ['deepseek', 'reasoning_content'],
    ['google', 'signed'],
    ['mistral', 'nine'],
  ])
    expect(() => checkChat({ messages: loop }, provider)).toThrow(rule)
  const issued = new Map([['ws_1', { reasoning: 'rs_1' }]])
  expect(() => checkResponses({ input: [say.webSearch('ws_1')] }, issued)).toThrow('its reasoning')
  expect(() => checkResponses({ input: [say.CALL_ITEMS.shell] })).toThrow('left open')
})

test('the assistant goes on with a paused turn', async () => {
  const mock = await startProvider([
    say.claudeStream([say.text('Looking'), say.search('srvtoolu_1')], 'pause_turn'),
    say.claudeStream([say.found('srvtoolu_1'), say.cited('At six')]),
  ])
  const thread = openThread(device(), 'chat')
  thread.ask('Tides?')
  const assistant = createAssistant({ model: claude(mock), tools: { web_search }, titles: false, learning: false })
  expect(await assistant.answer(thread, { offline: true })).toMatchObject({ outcome: 'finished' })
  expect(mock.requests[1].messages.at(-1).content.at(-1)).toMatchObject({ type: 'server_tool_use' })
  expect([thread.live, textOf(thread.messages.at(-1))]).toEqual([undefined, expect.stringContaining('At six')])
})

test('a screenshot is not put into the request for a summary', async () => {
  const mock = await startProvider(Array(3).fill({ text: 'Done' }))
  const { thread } = await begun()
  thread.append(reply([call('c')]))
  thread.append(result('c', [{ type: 'image-data', data: png(150_000), mediaType: 'image/png' }]))
  for (const message of [reply('Seen'), user('One'), reply('Yes'), user('Two'), reply('No')]) thread.append(message)
  thread.ask('Three')
  const assistant = createAssistant({ model: claude(mock), contextWindow: 2400, titles: false, learning: false })
  await assistant.answer(thread, { offline: true })
  const summaries = mock.requests.map(textOf).filter((body) => body.includes('Summarize'))
  expect(summaries.join()).toContain('image/png')
  expect(Math.max(...summaries.map(({ length }) => length))).toBeLessThan(5000)
})

describe('Chat Completions at other providers', () => {
  const message = {
    content: null,
    reasoning_content: 'Hm',
    tool_calls: [say.chatCall('c', { extra_content: { a: 1 } })],
  }
  async function turnAfter(options, prepareOptions?) {
    const { thread } = await begun()
    thread.append(fromOpenAI(say.completion(message).raw, options))
    thread.append(result('c'))
    return thread.prepare(prepareOptions)
  }

  test('their own fields go back with no name given, and a rebase leaves the one that DeepSeek demands', async () => {
    expect(toOpenAI(await turnAfter()).messages[2]).toEqual({ role: 'assistant', ...message })
    expect(toOpenAI(await turnAfter({}, { instructions: 'New' })).messages[2].reasoning_content).toBe('')
  })

  test('with a name they go to no other', async () => {
    const turn = await turnAfter({ provider: 'moonshot' })
    expect(toOpenAI(turn, { provider: 'moonshot' }).messages[2]).toEqual({ role: 'assistant', ...message })
    for (const to of [toOpenAI, toOpenAIResponses, toAnthropic, toGemini])
      expect(textOf(to(turn))).not.toMatch(/Hm|extra_content/)
  })

  test('through the AI SDK a model gets its own call ids back', async () => {
    const mock = await startProvider([{ tool: 'lookup', input: {}, id: 'functions.lookup:0' }, { text: 'Bye' }])
    const model = createOpenAICompatible({ ...mock.at('moonshot'), name: 'moonshot' })('kimi-k2')
    await sendThroughSdk(
      model,
      (await begun()).thread,
      { tools: { lookup: sdkTool(() => 'done') } },
      { stopWhen: stepCountIs(2) },
    )
    expect(mock.requests[1].messages.at(-1).tool_call_id).toBe('functions.lookup:0')
  })
})

describe('the calls of the Responses API', () => {
  const { custom, shell, localShell, patch, computer, toolSearch, approval } = say.CALL_ITEMS
  const screen = { type: 'computer_screenshot', image_url: 'https://example.com/a.png' }
  test.for([
    [custom, '1 row', { type: 'custom_tool_call_output', output: '1 row' }],
    [
      shell,
      'a.txt',
      { type: 'shell_call_output', max_output_length: 99, output: [{ stdout: 'a.txt', outcome: { exit_code: 0 } }] },
    ],
    [localShell, 'a.txt', { type: 'local_shell_call_output', output: 'a.txt' }],
    [patch, 'Deleted', { type: 'apply_patch_call_output', status: 'completed', output: 'Deleted' }],
    [computer, screen, { type: 'computer_call_output', output: screen }],
    [toolSearch, [{ type: 'function', name: 'tides' }], { type: 'tool_search_output', tools: [{ name: 'tides' }] }],
    [approval, true, { type: 'mcp_approval_response', approval_request_id: approval.id, approve: true }],
    [approval, 'no', { approve: false }],
  ])('can be answered, and go on after a rebase and at another provider: %#', async ([item, output, answer]) => {
    const { thread } = await begun()
    const { content } = thread.append(fromOpenAI({ output: [say.reasoning('rs_1'), item] }))
    thread.append(result(content[1].id, output))
    const { input } = toOpenAIResponses(await thread.prepare())
    expect(input.slice(-2)).toMatchObject([item, { ...answer, ...(item.call_id && { call_id: item.call_id }) }])
    const rebased = await thread.prepare({ instructions: 'New' })
    checkResponses(toOpenAIResponses(rebased), new Map([[item.id, { reasoning: 'rs_1' }]]))
    checkAnthropic(toAnthropic(rebased))
  })

  test('an output repeats its caller', async () => {
    const { thread } = await begun()
    thread.append(fromOpenAI(say.OWN_REPLIES['openai-responses'].program.raw))
    thread.append(result('call_fc_1'))
    expect(toOpenAIResponses(await thread.prepare()).input.at(-1).caller).toEqual({
      type: 'program',
      caller_id: 'call_program',
    })
    expect(textOf(toOpenAIResponses(await thread.prepare({ instructions: 'New' })))).not.toContain('call_program')
  })

  test('what the first release stored keeps its bytes, and its unanswerable call heals', async () => {
    const { thread } = await begun()
    const opaque = (extra) => ({ type: 'opaque', provider: 'openai', extra })
    thread.append(reply([opaque(say.webSearch('ws_1')), { ...say.text('At six'), extra: { openai: { id: 'msg_1' } } }]))
    thread.append(user('More'))
    expect(toOpenAIResponses(await thread.prepare()).input.slice(2, -1)).toEqual([
      { role: 'assistant', content: 'At six' },
    ])
    thread.append(reply([{ type: 'thinking', provider: 'openai', id: 'rs_1', text: '' }, opaque(shell)]))
    thread.append(user('Well?'))
    checkResponses(toOpenAIResponses(await thread.prepare()))
  })
})

describe('a native reply through the AI SDK', () => {
  test("keeps Gemini's signatures and images", async () => {
    const mock = await startProvider([{ text: 'Bye' }])
    const { thread } = await begun()
    const parts = [
      { text: 'Look', thoughtSignature: 'one' },
      { inlineData: { mimeType: 'image/png', data: png(30) }, thoughtSignature: 'two' },
      { functionCall: { id: 'c', name: 'lookup', args: {} }, thoughtSignature: 'three' },
    ]
    thread.append(fromGemini(say.gemini(parts).raw))
    thread.append(result('c'))
    await sendThroughSdk(APIS.gemini.model(mock), thread)
    expect(mock.requests[0].contents[1].parts).toEqual(parts)
  })

  test("keeps Claude's thinking, and is valid where it has blocks that the SDK cannot take", async () => {
    const mock = await startProvider([{ text: 'One' }, { text: 'Two' }])
    const { thread } = await begun()
    const content = [
      { type: 'thinking', thinking: 'Hm', signature: 's' },
      say.toolUse('toolu_0', { caller: { type: 'direct' } }),
    ]
    thread.append(fromAnthropic({ content }))
    thread.append(result('toolu_0'))
    await sendThroughSdk(claude(mock), thread)
    expect(mock.requests[0].messages[1].content).toEqual([content[0], say.toolUse('toolu_0')])
    thread.append(fromAnthropic(say.OWN_REPLIES.anthropic.search.raw))
    thread.append(result('toolu_1'))
    await sendThroughSdk(claude(mock), thread)
    expect(textOf(mock.requests[1])).toContain('At six')
  })
})

describe('what an AI SDK step holds', () => {
  async function after(output, more = {}) {
    const mock = await startProvider([{ tool: 'lookup', input: {} }, { text: 'Done' }])
    const { memory, thread } = await begun()
    await sendThroughSdk(
      claude(mock),
      thread,
      { tools: { lookup: sdkTool(() => output, more) } },
      { stopWhen: stepCountIs(2) },
    )
    expect(thread.messages.map(({ role }) => role)).toEqual(['user', 'assistant', 'tool', 'assistant'])
    return { errors: codesOf(memory), thread, sent: mock.requests[1].messages.at(-1).content[0].content }
  }
  const cycle = { a: 1 }
  Object.assign(cycle, { self: cycle })

  test.for([
    [
      { at: new Date(0), n: Number.NaN, gone: undefined, list: [undefined] },
      '{"at":"1970-01-01T00:00:00.000Z","n":null,"list":[null]}',
    ],
    [{ big: 10n, cycle }, '{"big":"10","cycle":{"a":1,"self":"[Circular]"}}'],
    [undefined, 'null'],
    ['x'.repeat(1_200_000), 'x'.repeat(1_200_000)],
    [{ rows: 'x'.repeat(1_200_000) }, `{"rows":"${'x'.repeat(1_200_000)}"}`],
  ])('is stored as the SDK would send it: %#', async ([output, text]) => {
    const { errors, sent } = await after(output)
    expect([errors, sent === text]).toEqual([[], true])
  })

  test('a result that cannot be stored is reported, and the model is told', async () => {
    const { errors, sent } = await after(JSON.parse(`${'['.repeat(200)}${']'.repeat(200)}`))
    expect([errors, sent]).toEqual([['limit_exceeded'], expect.stringContaining('could not be stored')])
  })

  test('a reply that cannot be stored is reported, and ends the loop', async () => {
    const mock = await startProvider([{ tool: 'lookup', input: { a: 'x'.repeat(1_200_000) } }, { text: 'Done' }])
    const { memory, thread } = await begun()
    const sending = sendThroughSdk(
      claude(mock),
      thread,
      { tools: { lookup: sdkTool(() => 'done') } },
      { stopWhen: stepCountIs(2) },
    )
    await expect(sending).rejects.toThrow(withCode('limit_exceeded'))
    expect([codesOf(memory), mock.requests.length]).toEqual([['limit_exceeded'], 1])
  })

  test.for([150_000, 1_200_000])('a screenshot of %i bytes is sent and counted as an image', async (bytes) => {
    const value = [{ type: 'image-data', data: png(bytes), mediaType: 'image/png' }]
    const { thread, sent } = await after('', { toModelOutput: () => ({ type: 'content', value }) })
    expect(sent[0].source.data === png(bytes)).toBe(true)
    expect((await thread.prepare()).tokens.total).toBeLessThan(3000)
  })

  test.for(Object.entries(ADAPTERS))('an image of 1.2 MB in a reply is kept: %s', async ([, send]) => {
    const data = png(1_200_000)
    const image = { type: 'image_generation_call', id: 'ig_1', status: 'completed', result: data }
    const mock = await startProvider([
      say.gemini([{ inlineData: { mimeType: 'image/png', data } }]),
      { text: 'Bye' },
      say.responses([say.reasoning('rs_1'), image]),
      { text: 'Bye' },
    ])
    const { memory, thread } = await begun()
    for (const api of ['gemini', 'gemini', 'openai-responses']) {
      await send(mock, api, thread)
      thread.append(user('More'))
    }
    expect(mock.requests[1].contents[1].parts[0].inlineData.data === data).toBe(true)
    const parts = await Promise.all(thread.messages.at(-2).content.map((part) => loadFile(memory, part)))
    expect(textOf(parts).includes(data)).toBe(true)
    expect((await thread.prepare()).tokens.total).toBeLessThan(6000)
    await send(mock, 'openai-responses', thread, { instructions: 'New' })
  })

  test("the app's own images, as bytes or URLs, go as the SDK would send them", async () => {
    const mock = await startProvider([{ text: 'One' }, { text: 'Two' }])
    const content = [
      { type: 'image', image: Buffer.from(png(30), 'base64') },
      { type: 'image', image: new URL('https://example.com/a.png') },
      { type: 'file', data: 'JVBERi0x', mediaType: 'application/pdf', filename: 'a.pdf' },
    ]
    const options = {
      model: createOpenAI(mock)('gpt-5'),
      experimental_download: async (files) => files.map(() => null),
    }
    await generate({ ...options, messages: [user(content)] })
    await generate({ ...options, ...(await prepareCall(openThread(device(), 'chat'), { messages: [user(content)] })) })
    expect(mock.requests[1].input.at(-1)).toEqual(mock.requests[0].input.at(-1))
  })
})

test.for(['anthropic', 'openai-responses', 'openai-chat', 'mistral', 'xai-chat', 'bedrock'])(
  'through the AI SDK, a file that %s does not take is named',
  async (api) => {
    const mock = await startProvider([{ text: 'Bye' }])
    const { thread } = await begun()
    const file = (mediaType, data) => ({
      type: 'attachment',
      url: `data:${mediaType};base64,${data}`,
      mediaType,
      name: 'mine',
    })
    thread.append(reply([file('image/png', 'AAAA')]))
    thread.append(user([file('application/zip', 'UEsD'), file('image/png', png(30))]))
    await sendThroughSdk(APIS[api].model(mock), thread)
    expect(textOf(mock.requests[0])).toMatch(/Attachment.*image\/png.*Attachment.*application\/zip.*iVBOR/)
  },
)

describe('Bedrock', () => {
  const points = (request) => textOf(request).split('"cachePoint"').length - 1
  test.for([
    [undefined, [3, 4]],
    ['us.amazon.nova-pro-v1:0', [3, 3]],
    ['meta.llama3-70b-instruct-v1:0', [0, 0]],
  ])('has cache points where the model has a cache: %s', async ([id, counts]) => {
    const mock = await startProvider([say.OWN_REPLIES.bedrock.call, { text: 'Bye' }])
    const memory = device()
    memory.set('city', 'Lisbon')
    const own = id ? {} : { providerOptions: { bedrock: { cachePoint: { type: 'default' } } } }
    const messages = [{ ...user('Hi'), ...own }, { ...reply('Yes'), ...own }, user('Go')]
    const options = { messages, tools: { lookup: sdkTool(() => 'done') } }
    await sendThroughSdk(bedrock(mock, id), openThread(memory, 'chat'), options, { stopWhen: stepCountIs(2) })
    expect(mock.requests.map(points)).toEqual(counts)
    expect(explainMiss(...mock.requests)).toBeUndefined()
  })
})

test.for([
  ['1password_get', ['anthropic', 'openai-chat', 'openai-responses']],
  ['_private', ['anthropic', 'openai-chat', 'openai-responses', 'gemini']],
  ['a'.repeat(100), ['anthropic', 'gemini']],
  ['files.read', ['gemini']],
])('a tool name is accepted where its provider does, and is named where not: %s', async ([name, takers]) => {
  const mock = await startProvider(Array(9).fill({ text: 'Bye' }))
  const { thread } = await begun()
  thread.append(reply([{ ...call('c'), name }]))
  thread.append(result('c'))
  const tools = [{ name, description: '', inputSchema: { type: 'object' } }]
  for (const api of ['anthropic', 'openai-chat', 'openai-responses', 'gemini']) {
    const sends = [
      async () => sendNatively(mock, api, await thread.prepare({ tools })),
      () => sendThroughSdk(APIS[api].model(mock), thread, { tools: { [name]: sdkTool() } }, { onStepFinish() {} }),
    ]
    for (const send of sends) {
      if (takers.includes(api))
        expect(textOf((await send()) && mock.requests.at(-1)).split(name).length).toBeGreaterThan(2)
      else await expect(send()).rejects.toThrow(withCode('invalid_argument', /refuses the tool name/))
    }
  }
  await expect(thread.prepare({ tools: [{ ...tools[0], name: 'two words' }] })).rejects.toThrow(
    withCode('invalid_argument'),
  )
})
