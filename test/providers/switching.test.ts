import { createHash } from 'node:crypto'
import { anthropic } from '@ai-sdk/anthropic'
import { openai } from '@ai-sdk/openai'
import { stepCountIs } from 'ai'
import { openThread } from 'factweave/prompt'
import { expect, test } from 'vitest'
import { startProvider } from '../integrations/provider-mock.js'
import { device, result, tools, user } from '../prompt/support.js'
import { seeded } from '../support/random.js'
import * as say from './replies.js'
import { APIS, sdkTool, sendNatively, sendThroughSdk } from './support.js'

const HALF_AN_EMOJI = 'Cut \ud83d'
const HOSTED = {
  anthropic: { web_search: anthropic.tools.webSearch_20250305() },
  'openai-responses': { web_search: openai.tools.webSearch() },
}

/** What Claude's thinking is bound to here: all the blocks before it, in a form that both adapters give alike. */
const signatureOf = (blocks) =>
  createHash('sha256')
    .update(JSON.stringify(blocks.map(({ type, text, id, tool_use_id }) => [type, text, id ?? tool_use_id])))
    .digest('hex')

function claudeReply(random, { messages }, id, calls) {
  const blocks = messages.flatMap(({ content }) => content)
  for (const [index, { type, signature }] of blocks.entries())
    if (type === 'thinking' && signature !== signatureOf(blocks.slice(0, index)))
      throw new Error('thinking follows what it followed')
  const open = blocks.filter(
    (one) => one.type === 'server_tool_use' && !blocks.some((other) => other.tool_use_id === one.id),
  )
  const content = open.map((one) => say.found(one.id))
  content.push({ type: 'thinking', thinking: 'Hm', signature: signatureOf([...blocks, ...content]) })
  const searchId = `srvtoolu_${id}`
  if (random() < 0.3) content.push(say.search(searchId), say.found(searchId), say.cited('At six'))
  else content.push(say.text('Well'), ...(random() < 0.5 ? [say.search(searchId)] : []))
  return say.claude([...content, ...calls.map((one) => say.toolUse(`toolu_${id}_${one}`))])
}

/** Each API's reply, with reasoning, and a call for each of `calls`. */
const REPLIES = {
  anthropic: claudeReply,
  'openai-responses': (random, _, id, calls) =>
    say.responses([
      ...(random() < 0.7 ? [say.reasoning(`rs_${id}`)] : []),
      ...(random() < 0.5 ? [say.webSearch(`ws_${id}`)] : []),
      say.said(`msg_${id}`, 'Well'),
      ...calls.map((one) => say.functionCall(`fc_${id}_${one}`)),
    ]),
  gemini: (_, __, id, calls) =>
    say.gemini([
      { text: 'Hm', thought: true },
      { text: 'Well' },
      ...calls.map((one) => ({
        functionCall: { name: 'lookup', args: { q: HALF_AN_EMOJI } },
        ...(!one && { thoughtSignature: id }),
      })),
    ]),
  'openai-chat': (_, __, id, calls) =>
    chatReply(
      {},
      calls.map((one) => say.chatCall(`call_${id}_${one}`)),
    ),
  deepseek: (_, __, ___, calls) =>
    chatReply(
      { reasoning_content: 'Hm' },
      calls.map((one) => say.chatCall(`functions.lookup:${one}`)),
    ),
  mistral: (_, __, id, calls) =>
    chatReply(
      { content: [{ type: 'thinking', thinking: [say.text('Hm')] }, say.text('Well')] },
      calls.map((one) => say.chatCall(`${one}x${id}`.padEnd(9, 'x'))),
    ),
  'xai-chat': (_, __, id, calls) =>
    chatReply(
      { reasoning_content: 'Hm' },
      calls.map((one) => say.chatCall(`${one}_${id}`.padEnd(70, '_'))),
    ),
  'google-chat': (_, __, id, calls) =>
    chatReply(
      {},
      calls.map((one) =>
        say.chatCall(`g_${id}_${one}`, !one && { extra_content: { google: { thought_signature: id } } }),
      ),
    ),
  bedrock: (_, __, id, calls) =>
    say.converse([
      { reasoningContent: { reasoningText: { text: 'Hm', signature: id } } },
      { text: 'Well' },
      ...calls.map((one) => ({ toolUse: { toolUseId: `tooluse_${id}_${one}`, name: 'lookup', input: {} } })),
    ]),
}

const chatReply = (fields, calls) =>
  say.completion({ content: 'Well', ...fields, ...(calls.length && { tool_calls: calls }) })

const callsIn = ({ content }) => (Array.isArray(content) ? content.filter(({ type }) => type === 'tool-call') : [])

test.for(Array.from({ length: Number(process.env.SEEDS ?? 8) }, (_, seed) => seed + 30))(
  'a thread that changes provider and adapter at every request sends only valid ones: seed %i',
  async (seed) => {
    const random = seeded(seed + 1)
    const script = []
    const mock = await startProvider(script)
    const memory = device()
    const thread = openThread(memory, 'chat')
    const used = new Set()
    // One adapter alone has the same tools throughout, and so keeps its thinking for longer.
    const shareOfSdk = [0, 1, 0.5][seed % 3]
    let [instructions, api] = ['Help.', undefined]
    if (random() < 0.3) thread.append({ role: 'assistant', content: 'Welcome' })
    for (let step = 0; step < 24; step++) {
      const isInLoop = thread.messages.at(-1)?.role === 'tool'
      if (!isInLoop || random() < 0.15) thread.append(user(random.pick(['Go on', HALF_AN_EMOJI, ''])))
      if (random() < 0.5) memory.set('city', `City ${step}`)
      if (random() < 0.08) instructions += ' Really.'
      if (random() < 0.05) await thread.compact({ summarize: () => 'They talked.', keep: random.pick([1, 2, 3]) })
      if (!isInLoop || random() < 0.5)
        api = random.pick([...Object.keys(APIS), 'anthropic', 'openai-responses'].filter((one) => one !== api))
      const calls = random.pick([[], [0], [0], [0, 1]])
      script.push({ raw: (body) => REPLIES[api](random, body, `s${step}`, calls).raw })
      used.add(api)
      if (!APIS[api].to || random() < shareOfSdk) {
        const options = { instructions, tools: { lookup: sdkTool() } }
        const more = { tools: { ...options.tools, ...HOSTED[api] }, stopWhen: stepCountIs(1) }
        await sendThroughSdk(APIS[api].model(mock), thread, options, more)
      } else {
        const same = [
          { name: 'lookup', description: tools[0].description, inputSchema: { type: 'object', properties: {} } },
        ]
        thread.append(await sendNatively(mock, api, await thread.prepare({ instructions, tools: same })))
      }
      const made = callsIn(thread.messages.at(-1))
      expect(made).toHaveLength(calls.length)
      for (const { id } of made)
        thread.append(result(id, random.pick(['done', { note: HALF_AN_EMOJI }, HALF_AN_EMOJI])))
    }
    expect(mock.requests).toHaveLength(24)
    expect(used.size).toBeGreaterThan(3)
  },
)
