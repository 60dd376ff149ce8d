import { once } from 'node:events'
import { createServer } from 'node:http'
import { json } from 'node:stream/consumers'
import Anthropic from '@anthropic-ai/sdk'
import {
  compareUsage,
  estimateTokens,
  fromAnthropic,
  openThread,
  toAnthropic,
  toOpenAI,
  toOpenAIResponses,
} from 'factweave/prompt'
import OpenAI from 'openai'
import { expect, onTestFinished, test } from 'vitest'
import { Meter } from '../bench/cache/billing.js'
import { anthropicBlocks, checkAnthropic, checkChat, checkResponses, signatureAfter } from './provider-rules.js'
import { call, device, extend, reply, result, tools, user } from './support.js'

const instructions = 'Be helpful and brief. '.repeat(300)

/** A provider on loopback. It answers 400 to a request that breaks a rule, and bills by the rules of the cache. */
async function provider() {
  const meter = new Meter(estimateTokens)
  const routes = {
    '/v1/messages'(body) {
      checkAnthropic(body, { signatures: true })
      const blocks = anthropicBlocks(body)
      meter.bill(blocks)
      const { read, written, plain } = meter.lastUsage
      return {
        content: [{ type: 'thinking', thinking: 'Hm.', signature: signatureAfter(blocks) }],
        usage: { input_tokens: plain, cache_read_input_tokens: read, cache_creation_input_tokens: written },
      }
    },
    '/v1/chat/completions': (body) => checkChat(body) ?? { id: 'chat', choices: [] },
    '/v1/responses': (body) => checkResponses(body) ?? { id: 'response', output: [] },
  }
  const server = createServer(async (request, response) => {
    response.setHeader('content-type', 'application/json')
    try {
      response.end(JSON.stringify(routes[request.url](await json(request))))
    } catch ({ message }) {
      response.writeHead(400).end(JSON.stringify({ error: { message } }))
    }
  }).listen(0, '127.0.0.1')
  await once(server, 'listening')
  onTestFinished(() => void server.close().closeAllConnections())
  const url = `http://127.0.0.1:${server.address().port}`
  const anthropic = new Anthropic({ baseURL: url, apiKey: 'test', maxRetries: 0 })
  return {
    claude: (body) => anthropic.messages.create({ model: 'mock', max_tokens: 10, ...body }),
    openai: new OpenAI({ baseURL: `${url}/v1`, apiKey: 'test', maxRetries: 0 }),
  }
}

test('each step of a tool loop wider than the look-back window reads all of the step before', async () => {
  const { claude } = await provider()
  const memory = device()
  const thread = openThread(memory, 'chat')
  thread.append(user('Look everything up.'))
  let cached = 0
  let previous
  for (let step = 0; step < 5; step++) {
    const turn = await thread.prepare({ instructions, tools })
    const answer = await claude(toAnthropic(turn))
    expect(answer.usage.cache_read_input_tokens).toBe(cached)
    expect(compareUsage(turn, answer.usage, { previous })).toMatchObject({
      verdict: step ? 'hit' : 'cold',
      expectedTokens: cached,
    })
    previous = answer.usage
    cached += answer.usage.cache_creation_input_tokens
    const calls = Array.from({ length: 25 }, (_, index) => call(`call.${index}`))
    thread.append(reply([...fromAnthropic(answer).content, ...calls]))
    for (const { id } of calls) thread.append(result(id))
    memory.increment('steps')
  }
  expect(cached).toBeGreaterThan(1024)
})

test('a rebase drops earlier thinking, which the provider would refuse', async () => {
  const { claude } = await provider()
  const thread = openThread(device(), 'chat')
  thread.append(user('Hello'))
  const answer = await claude(toAnthropic(await thread.prepare({ instructions })))
  thread.append(reply([...fromAnthropic(answer).content, { type: 'text', text: 'Hi' }]))
  thread.append(user('Again'))
  const kept = toAnthropic(await thread.prepare({ instructions }))
  const rebased = toAnthropic(await thread.prepare({ instructions: 'Be terse.' }))
  await expect(claude(kept)).resolves.toBeDefined()
  await expect(claude(rebased)).resolves.toBeDefined()
  await expect(claude({ ...kept, system: rebased.system })).rejects.toThrow('thinking follows')
})

test('the OpenAI SDK sends both formats through a tool loop', async () => {
  const { openai } = await provider()
  const memory = device()
  const thread = openThread(memory, 'chat')
  thread.append(
    user([
      { type: 'text', text: 'See' },
      { type: 'attachment', url: 'data:image/png;base64,AA==', mediaType: 'image/png' },
    ]),
  )
  let previous
  for (let step = 0; step < 4; step++) {
    const turn = await thread.prepare({ instructions, tools })
    const options = { breakpoints: step > 1 }
    expect((await openai.chat.completions.create({ model: 'mock', ...toOpenAI(turn, options) })).id).toBe('chat')
    expect((await openai.responses.create({ model: 'mock', ...toOpenAIResponses(turn, options) })).id).toBe('response')
    expect(extend(turn, previous ?? turn)).toBe(true)
    previous = turn
    thread.append(reply([call(`a${step}`, '{"z": 1,  "a": 2}'), call(`b${step}`)]))
    memory.set('city', `City ${step}`)
    thread.append(result(`b${step}`))
    thread.append(result(`a${step}`))
  }
  const { messages } = toOpenAI(previous)
  expect(messages[2].tool_calls[0].function.arguments).toBe('{"z": 1,  "a": 2}')
  const broken = messages.filter((_, index) => index !== 3)
  await expect(openai.chat.completions.create({ model: 'mock', messages: broken })).rejects.toThrow('results follow')
})
