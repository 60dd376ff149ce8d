import { prepareCall } from 'factweave/ai-sdk'
import { openThread, toAnthropic, toGemini, toOpenAI, toOpenAIResponses } from 'factweave/prompt'
import { expect, test } from 'vitest'
import { importReleased } from '../compat/released.js'
import { startProvider } from '../integrations/provider-mock.js'
import { checkAnthropic, checkChat, checkGemini, checkResponses } from '../prompt/provider-rules.js'
import { device, reply, result, user } from '../prompt/support.js'
import { SAMPLES } from './samples.js'
import { APIS, generate, sdkTool } from './support.js'

const [core, old, oldSdk] = await Promise.all(['factweave', 'factweave/prompt', 'factweave/ai-sdk'].map(importReleased))
const today = { toAnthropic, toGemini, toOpenAI, toOpenAIResponses }
const FORMATS = {
  toAnthropic: checkAnthropic,
  toOpenAI: checkChat,
  toOpenAIResponses: checkResponses,
  toGemini: checkGemini,
}

async function releasedThread() {
  const memory = await core.openMemory({ schema: core.defineSchema({}), space: 'test' })
  async function upgraded() {
    const next = device()
    next.merge(memory.changes())
    await memory.close()
    return openThread(next, 'chat')
  }
  return { thread: old.openThread(memory, 'chat'), upgraded }
}

function works(action) {
  try {
    return action() ?? true
  } catch {
    return false
  }
}

function answer(thread) {
  const { content } = thread.messages.at(-1)
  for (const { type, id } of typeof content === 'string' ? [] : content)
    if (type === 'tool-call') thread.append(result(id))
  thread.append(user('More'))
}

const whole = SAMPLES.filter(({ replies }) => !Array.isArray(replies[0]))
const readerOf = (api) => ({ anthropic: old.fromAnthropic, gemini: old.fromGemini })[api] ?? old.fromOpenAI
const readable = whole.filter(({ api, replies }) => works(() => readerOf(api)(replies[0])))

test.for(readable)(
  'what the release stored of $api: $name gives its requests, or else valid ones',
  async ({ api, replies }) => {
    const { thread, upgraded } = await releasedThread()
    thread.append(user('Hi'))
    await thread.prepare()
    thread.append(readerOf(api)(replies[0]))
    answer(thread)
    const [before, after] = [await thread.prepare(), await (await upgraded()).prepare()]
    const changed = Object.keys(FORMATS).filter(
      (name) => JSON.stringify(old[name](before)) !== JSON.stringify(today[name](after)),
    )
    const isHealed = (name) =>
      !works(() => FORMATS[name](old[name](before))) && works(() => FORMATS[name](today[name](after)))
    expect(changed.filter((name) => !isHealed(name))).toEqual([])
  },
)

const THROUGH_SDK = /^(search|two summaries|call|thinking|.*(text|reasoning|tool-call)(\.1)?\.json)$/

test.for(whole.filter(({ api, name }) => THROUGH_SDK.test(name) && api !== 'google-chat'))(
  'what the release stored of $api: $name through the AI SDK gives its request',
  async ({ api, replies }) => {
    const mock = await startProvider([{ raw: replies[0] }, { text: 'Bye' }, { text: 'Bye' }], { rules: false })
    const model = APIS[api].model(mock, api === 'bedrock' ? 'openai.gpt-oss' : replies[0].model)
    const { thread, upgraded } = await releasedThread()
    const options = { tools: { lookup: sdkTool() } }
    thread.append(user('Hi'))
    await generate({ model, ...(await oldSdk.prepareCall(thread, options)) })
    answer(thread)
    await generate({ model, ...(await oldSdk.prepareCall(thread, options)), onStepFinish() {} })
    await generate({ model, ...(await prepareCall(await upgraded(), options)) })
    const [before, after] = mock.requests.slice(1).map((request) => JSON.stringify(request))
    // Mistral refused a user's message after a result.
    expect(after.replace(',{"role":"assistant","content":"(Noted.)"}', '')).toBe(before)
  },
)

test("the release's journal of an app's own messages is found, with their keys in the order given", async () => {
  const { thread, upgraded } = await releasedThread()
  const image = { type: 'image', image: 'https://example.com/a.png' }
  const input = { zone: 1, at: 2 }
  const messages = [
    user([image]),
    reply([{ type: 'tool-call', toolCallId: 'c', toolName: 'lookup', input }]),
    {
      role: 'tool',
      content: [{ type: 'tool-result', toolCallId: 'c', toolName: 'lookup', output: { type: 'json', value: input } }],
    },
  ]
  await oldSdk.prepareCall(thread, { messages })
  const turns = []
  const made = await prepareCall(await upgraded(), {
    messages: [...messages, reply('Yes'), user('More')],
    onTurn: (turn) => turns.push(turn),
  })
  expect(turns).toMatchObject([{ rebase: undefined, prefix: { messages: 3 } }])
  expect(JSON.stringify(made.messages).split(JSON.stringify(input))).toHaveLength(3)
})
