import * as anthropic6 from '@ai-sdk/anthropic'
import * as openai6 from '@ai-sdk/openai'
import { MessageStream } from '@anthropic-ai/sdk/lib/MessageStream'
import * as ai6 from 'ai'
import * as ai7 from 'ai7'
import * as anthropic7 from 'anthropic7'
import { prepareCall } from 'factweave/ai-sdk'
import { fromAnthropic, fromGemini, fromOpenAI, openThread } from 'factweave/prompt'
import * as openai7 from 'openai7'
import { expect, test } from 'vitest'
import { startProvider } from '../integrations/provider-mock.js'
import { device, result, user } from '../prompt/support.js'
import { withCode } from '../support/local-memory.js'
import { OWN_REPLIES } from './replies.js'
import { SAMPLES } from './samples.js'
import { APIS, generate, sdkTool, sendNatively } from './support.js'

/** Without what carries nothing. */
const bare = (value, ...names) =>
  JSON.parse(JSON.stringify(value, (name, field) => (field === null || names.includes(name) ? undefined : field)))

const joined = (values) => values.filter((value) => typeof value === 'string').join('')

function outputOfStream(events) {
  const { output } = events.at(-1).response
  return output.length ? output : events.flatMap(({ type, item }) => (type === 'response.output_item.done' ? item : []))
}

/** What must come back of a response, by a reading of it that does not use the code under test. */
async function wanted(api, reply) {
  const isStream = Array.isArray(reply)
  if (api === 'openai-responses') return bare(isStream ? outputOfStream(reply) : reply.output)
  if (api === 'anthropic') {
    const events = isStream && reply.slice(reply.findLastIndex(({ type }) => type === 'message_start'))
    const lines = events && new Response(events.map((event) => JSON.stringify(event)).join('\n')).body
    const { content } = lines ? await MessageStream.fromReadableStream(lines).finalMessage() : reply
    // The official SDK reads these only in its beta client.
    const deltas = (index, name) => joined(events.map((one) => one.index === index && one.delta?.[name]))
    const whole = content.map((block, index) => {
      if (events && block.type === 'compaction') return { ...block, content: deltas(index, 'content') }
      return events && block.type === 'mcp_tool_use'
        ? { ...block, input: JSON.parse(deltas(index, 'partial_json')) }
        : block
    })
    return bare(whole.filter(({ type, text }) => type !== 'text' || text.trim()))
  }
  if (api === 'gemini') return isStream ? undefined : bare(reply.candidates[0].content.parts)
  if (isStream) return undefined
  const { content, tool_calls, annotations: _, ...rest } = reply.choices[0].message
  const calls = tool_calls?.map(({ index: _, ...call }) => ({ type: 'function', ...call }))
  return bare([{ ...rest, content: content || null, tool_calls: calls }])
}

/** The part of a native request that the model wrote. */
function echoIn(api, { messages, input, contents }) {
  if (api === 'gemini')
    return bare(
      contents.filter(({ role }) => role === 'model').flatMap(({ parts }) => parts),
      'id',
    )
  if (input) return bare(input.filter(({ id }) => id))
  const replies = messages.filter(({ role, content }) => role === 'assistant' && content !== '(Noted.)')
  return bare(api === 'anthropic' ? replies.flatMap(({ content }) => content) : replies)
}

/** All the text of a chat's or Gemini's response by the name of its field, whether it came in pieces or whole. */
function textsIn(value) {
  const texts = {}
  JSON.stringify(value, (name, field) => {
    const isKept = /^(content|reasoning_content|text|arguments|thoughtSignature|name)$/.test(name)
    if (isKept && typeof field === 'string' && field) texts[name] = (texts[name] ?? '') + field
    return field
  })
  return texts
}

const callsIn = ({ content }) => (Array.isArray(content) ? content.filter((part) => part.type === 'tool-call') : [])

/** A recording that answers a request that is not recorded, or that was put together by hand, breaks the rules by itself. */
const STANDS_APART = /deferred-\w+\.2\.json|^programmatic-tool-calling\.[23]/

test.for(SAMPLES.filter(({ api }) => APIS[api].to))('natively, $api: $name', async ({ api, name, replies, whole }) => {
  const mock = await startProvider([{ text: 'Bye' }], { rules: !STANDS_APART.test(name) })
  const thread = openThread(device(), 'chat')
  thread.append(user('Hi'))
  for (const [index, reply] of replies.entries()) {
    await thread.prepare()
    const calls = callsIn(thread.append(APIS[api].from(reply)))
    for (const { id } of calls) thread.append(result(id))
    if (!calls.length && index === replies.length - 1) thread.append(user('More'))
  }
  await sendNatively(mock, api, await thread.prepare())
  const echo = echoIn(api, mock.requests[0])
  const items = await Promise.all(replies.map((reply) => wanted(api, whole ?? reply)))
  if (items[0]) return expect(echo).toEqual(api === 'gemini' ? bare(items.flat(), 'id') : items.flat())
  expect(textsIn(bare(echo, 'args'))).toEqual(textsIn(bare(replies, 'args')))
})

const hostedTools = ({ anthropic, openai }) => ({
  anthropic: {
    web_search: anthropic.tools.webSearch_20250305(),
    web_fetch: anthropic.tools.webFetch_20250910(),
    code_execution: anthropic.tools.codeExecution_20260120(),
    tool_search_tool_regex: anthropic.tools.toolSearchRegex_20251119(),
    tool_search_tool_bm25: anthropic.tools.toolSearchBm25_20251119(),
    advisor: anthropic.tools.advisor_20260301({ model: 'claude-opus-4-5' }),
  },
  'openai-responses': {
    web_search: openai.tools.webSearch(),
    file_search: openai.tools.fileSearch({ vectorStoreIds: ['vs_1'] }),
    code_interpreter: openai.tools.codeInterpreter(),
    image_generation: openai.tools.imageGeneration(),
    mcp: openai.tools.mcp({ serverLabel: 'bank', serverUrl: 'https://example.com/mcp' }),
    local_shell: openai.tools.localShell({}),
    shell: openai.tools.shell({}),
    apply_patch: openai.tools.applyPatch({}),
    tool_search: openai.tools.toolSearch(),
    write_sql: openai.tools.customTool({ name: 'write_sql' }),
  },
})

const OUTPUTS = {
  local_shell: { output: 'done' },
  shell: { output: [{ stdout: 'done', stderr: '', outcome: { type: 'exit', exitCode: 0 } }] },
  apply_patch: { status: 'completed' },
  tool_search: { tools: [] },
}

/** The app's answer to the messages of one step: results for its calls, and approvals. */
function answerTo([said = { content: [] }, errors = { content: [] }]) {
  const isOpen = ({ toolCallId, providerExecuted }) =>
    !providerExecuted && !errors.content.some((one) => one.toolCallId === toolCallId)
  const results = callsIn(said)
    .filter(isOpen)
    .map(({ toolCallId, toolName }) => ({
      type: 'tool-result',
      toolCallId,
      toolName,
      output: { type: 'json', value: OUTPUTS[toolName] ?? 'done' },
    }))
  return results.length ? [{ role: 'tool', content: results }] : []
}

/** The conversation in a request, without the system's part and the breakpoints. */
function conversationIn({ input, contents, messages = input ?? contents }) {
  const said = messages.filter(({ role }) => role !== 'system' && role !== 'developer')
  return bare(said, 'cache_control').map((one) =>
    Array.isArray(one.content)
      ? { ...one, content: one.content.filter(({ cachePoint, text }) => !cachePoint && text?.trim() !== '') }
      : one,
  )
}

const VERSIONS = {
  6: { ai: ai6, hosted: hostedTools({ ...anthropic6, ...openai6 }), modelOf: (api) => APIS[api].model },
  7: {
    ai: ai7,
    hosted: hostedTools({ ...anthropic7, ...openai7 }),
    modelOf: (api) =>
      ({
        anthropic: (mock) => anthropic7.createAnthropic(mock)('claude-sonnet-4-5'),
        'openai-responses': (mock) => openai7.createOpenAI(mock)('gpt-5'),
      })[api],
  },
}

/** What the SDK cannot read by itself: a stream that starts again, tools that it does not know, a result with no call, and in version 6 programs. */
const UNREADABLE = {
  6: /^spliced-|^github-copilot|^program|^(computer|toolset)$/,
  7: /^spliced-|^programmatic-tool-calling.3.json|^(computer|toolset)$/,
}

const throughSdk = [6, 7].flatMap((version) =>
  SAMPLES.filter(({ api, name }) => VERSIONS[version].modelOf(api) && !UNREADABLE[version].test(name)).map((one) => ({
    ...one,
    version,
  })),
)

test.for(throughSdk)(
  'through AI SDK $version, $api: $name goes back as the SDK alone would send it',
  async ({ version, api, replies }) => {
    const { ai, hosted, modelOf } = VERSIONS[version]
    const steps = [...replies.map((raw) => ({ raw })), { text: 'Bye' }, { text: 'Bye' }]
    const mock = await startProvider(steps, { rules: false })
    const names = JSON.stringify(replies).matchAll(/"name":"([\w-]+)"/g)
    const tools = { ...Object.fromEntries([...names].map(([, name]) => [name, sdkTool()])), ...hosted[api] }
    const options = {
      model: modelOf(api)(mock, replies.flat()[0].model),
      providerOptions: { openai: { store: false } },
    }
    const thread = openThread(device(), 'chat')
    const plain = [user('Hi')]
    thread.append(plain[0])
    for (const reply of replies) {
      const added = await generate({ ...options, ...(await prepareCall(thread, { tools })) }, Array.isArray(reply), ai)
      const answers = answerTo(added)
      for (const { toolCallId, output } of answers[0]?.content ?? []) thread.append(result(toolCallId, output.value))
      const isOver = reply === replies.at(-1) && added.length + answers.length < 2
      if (isOver) thread.append(user('More'))
      plain.push(
        ...added,
        ...answers.map(({ content }) => ({ role: 'tool', content: content.map(asAppended) })),
        ...(isOver ? [user('More')] : []),
      )
    }
    await generate({ ...options, ...(await prepareCall(thread, { tools })) }, false, ai)
    await generate({ ...options, tools, messages: plain }, false, ai)
    const [ours, sdks] = mock.requests.slice(-2).map(conversationIn)
    // Where the SDK alone would be refused, the repairs differ: these have tests of their own.
    const repaired = ['extra_content', 'reasoning_content'].filter((name) => !JSON.stringify(sdks).includes(name))
    const whole = sdks.filter(({ type }, at) => type !== 'reasoning' || sdks[at + 1].role !== 'user')
    expect(bare(ours, ...repaired)).toEqual(whole)
  },
)

const asAppended = (part) =>
  typeof part.output.value === 'string' ? { ...part, output: { ...part.output, type: 'text' } } : part

test('a stream that failed or was cut off is no reply', () => {
  const streams = [
    [fromAnthropic, OWN_REPLIES.anthropic['search, streamed']],
    [fromOpenAI, OWN_REPLIES.deepseek['call, streamed']],
    [fromGemini, OWN_REPLIES.gemini['arguments, streamed']],
  ]
  for (const [from, { raw }] of streams) {
    expect(() => from(raw.slice(0, 3))).toThrow(withCode('invalid_argument', /ended before/))
    expect(() => from([...raw, { error: { message: 'Overloaded' } }])).toThrow(
      withCode('invalid_argument', /Overloaded/),
    )
  }
})
