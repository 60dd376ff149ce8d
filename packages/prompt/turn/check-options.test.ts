import { expect, test } from 'vitest'
import { z } from 'zod'
import { call, device, reply, result, user } from '../../../test/prompt/support.js'
import { withCode } from '../../../test/support/local-memory.js'
import { openThread, render } from '../public.js'

const memory = device()
const { prepare, append } = openThread(memory, 'chat')
const toolWith = (inputSchema) => ({ tools: [{ name: 'lookup', description: 'Looks.', inputSchema }] })

test.for([
  ['bare instructions', () => prepare('Be brief.'), /\{ instructions \}/],
  ['system', () => prepare({ system: 'Be brief.' }), /`instructions`/],
  ['a list as filter', () => prepare({ filter: ['city'] }), /filter must be a function/],
  ['a zod schema', () => prepare(toolWith(z.object({}))), /toJSONSchema/],
  ['a bare budget', () => render(memory.pin(), 500), /\{ tokenBudget \}/],
  ['one shared memory', () => openThread(memory, 'chat', { shared: device() }), /list/],
  ['a bare time', () => append(user('Hi'), 5), /\{ saidAt \}/],
  ["OpenAI's calls", () => append({ ...reply('Looking'), tool_calls: [{ id: 'c' }] }), /fromOpenAI/],
])('%s is refused, not ignored', async ([, run, cause]) => {
  await expect(async () => run()).rejects.toThrow(withCode('invalid_argument', cause))
})

test("zod's JSON Schema is taken, and a result that is not JSON is named", async () => {
  expect((await prepare(toolWith(z.toJSONSchema(z.object({}))))).tools).toHaveLength(1)
  const messages = [reply([call('c')]), result('c', { rows: 1n })]
  await expect(prepare({ messages })).rejects.toThrow(withCode('invalid_value', /not JSON/))
})
