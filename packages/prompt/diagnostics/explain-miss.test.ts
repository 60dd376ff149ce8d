import { expect, test } from 'vitest'
import { chat, device, tools } from '../../../test/prompt/support.js'
import { withCode } from '../../../test/support/local-memory.js'
import {
  compareUsage,
  explainMiss,
  openThread,
  toAnthropic,
  toGemini,
  toOpenAI,
  toOpenAIResponses,
  toText,
} from '../public.js'

test.for([toAnthropic, toOpenAI, toOpenAIResponses, toGemini, toText, (turn) => turn])(
  'misses are found and named: %#',
  async (format) => {
    const memory = device()
    memory.set('city', 'Lisbon')
    const thread = openThread(memory, 'chat')
    const first = format(await chat(thread, 'One'))
    const edited = format(await chat(openThread(memory, 'other'), 'Uno'))
    memory.set('city', 'Porto')
    expect(explainMiss(first, format(await chat(thread, 'Two')))).toBeUndefined()
    const fresh = explainMiss(first, format(await chat(openThread(memory, 'new'), 'One')))
    expect(fresh).toMatchObject({
      cause: 'memory',
      before: expect.stringContaining('Lisbon'),
      after: expect.stringContaining('Porto'),
    })
    expect(explainMiss(first, edited).cause).toBe('history')
    expect(explainMiss(first, edited).lostTokens).toBeLessThan(fresh.lostTokens)
  },
)

test("a turn's rebase is the cause, and a body's is worked out", async () => {
  const thread = openThread(device(), 'chat')
  const [first, second] = [
    await chat(thread, 'One', { instructions: 'At 10:00' }),
    await chat(thread, 'Two', { instructions: 'At 10:01' }),
  ]
  expect(explainMiss(first, second)).toMatchObject({ path: 'system[0].text', offset: 7, cause: 'instructions' })
  expect(explainMiss(toAnthropic(first), toAnthropic(second)).cause).toBe('system')
  expect(explainMiss(toAnthropic(first), toAnthropic({ ...first, tools })).cause).toBe('tools')
  expect(() => explainMiss({}, first)).toThrow(withCode('invalid_argument'))
})

test.for([
  [{ input_tokens: 0, cache_read_input_tokens: 3600, cache_creation_input_tokens: 400 }, 'hit'],
  [{ prompt_tokens: 4000, prompt_tokens_details: { cached_tokens: 1024 } }, 'partial'],
  [{ input_tokens: 4000, input_tokens_details: { cached_tokens: 3584 } }, 'hit'],
  [{ promptTokenCount: 4000 }, 'miss'],
  [{ inputTokens: 500, inputTokenDetails: { cacheReadTokens: 0 } }, 'too_short'],
  [{ prompt_n: 400, cache_n: 3600 }, 'hit'],
])('the usage %j is judged %s', ([usage, verdict]) => {
  expect(compareUsage({ tokens: { total: 5000, cached: 4500 } }, usage).verdict).toBe(verdict)
})

test.for([
  { inputTokens: 100, cacheReadInputTokens: 3600, cacheWriteInputTokens: 300 },
  { input_tokens: 4000, input_token_details: { cache_read: 3600, cache_creation: 300 } },
  { prompt_tokens: 4000, prompt_cache_hit_tokens: 3600, prompt_cache_miss_tokens: 400 },
  { prompt_token_count: 4000, cached_content_token_count: 3600 },
  { inputTokens: 4000, cachedInputTokens: 3600 },
  { inputTokens: 4000, inputTokensDetails: [{ cached_tokens: 3600 }] },
  { inputTokens: { total: 4000, cacheRead: 3600 } },
])('the usage %j is read', (usage) => {
  expect(compareUsage({ tokens: { total: 5000, cached: 4500 } }, usage)).toMatchObject({
    inputTokens: 4000,
    cachedTokens: 3600,
    verdict: 'hit',
  })
})

test('a format that is not known is no miss', () => {
  const unknown = withCode('invalid_argument', /unknown format/)
  for (const usage of [{ tokens: 4 }, { input_tokens: 4000, from_cache: 3600 }, undefined])
    expect(() => compareUsage({ tokens: { total: 5000, cached: 4500 } }, usage)).toThrow(unknown)
  expect(() => explainMiss({ model: 'm', turns: ['a'] }, { model: 'm', turns: ['b'] })).toThrow(unknown)
})

const point = { cachePoint: { type: 'default' } }
const BODIES = {
  Bedrock: (system, tool, said) => ({
    toolConfig: { tools: [{ toolSpec: { name: tool } }] },
    system: [{ text: system }, point],
    messages: [
      { role: 'user', content: said.flatMap((text, at) => [{ text }, ...(at === said.length - 1 ? [point] : [])]) },
    ],
  }),
  OpenRouter: (system, tool, said) => ({
    tools: [{ function: { name: tool } }],
    messages: [
      { role: 'system', content: system },
      ...said.map((text, at) => ({
        role: 'user',
        content: at === said.length - 1 ? [{ type: 'text', text, cache_control: { type: 'ephemeral' } }] : text,
      })),
    ],
  }),
  "Gemini's REST API": (system, tool, said) => ({
    tools: [{ functionDeclarations: [{ name: tool }] }],
    systemInstruction: { parts: [{ text: system }] },
    contents: said.map((text) => ({ role: 'user', parts: [{ text }] })),
  }),
}

test.for(Object.entries(BODIES))('in a body of %s, a mark that moves is no miss, and any change is one', ([, body]) => {
  const causeOf = (...later) => explainMiss(body('Help', 'look', ['One']), body(...later))?.cause
  expect(causeOf('Help', 'look', ['One', 'Two'])).toBeUndefined()
  expect(causeOf('Hurry', 'look', ['One', 'Two'])).toBe('system')
  expect(causeOf('Help', 'find', ['One', 'Two'])).toBe('tools')
  expect(causeOf('Help', 'look', ['Uno', 'Two'])).toBe('history')
})

test("a field of a tool's own is never taken for a mark", () => {
  const body = (breakpoint) => ({
    messages: [{ role: 'assistant', content: [{ type: 'tool_use', input: { breakpoint } }] }],
  })
  expect(explainMiss(body(1), body(2))?.path).toBe('messages[0].content[0].input.breakpoint')
})
