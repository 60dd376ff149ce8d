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
