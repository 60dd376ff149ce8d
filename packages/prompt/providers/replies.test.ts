import { expect, test } from 'vitest'
import { device, result, user } from '../../../test/prompt/support.js'
import { withCode } from '../../../test/support/local-memory.js'
import { openThread, toAnthropic, toGemini, toOpenAI, toOpenAIResponses } from '../public.js'
import { fromAnthropic, fromGemini, fromOpenAI } from './replies.js'

async function turnAfter(reply) {
  const thread = openThread(device(), 'chat')
  thread.append(user('Hi'))
  await thread.prepare()
  thread.append(reply)
  thread.append(result('c'))
  return thread.prepare()
}

const input = { z: 1, a: 2 }
const text = '{"z": 1,  "a": 2}'

test('an Anthropic reply goes back verbatim, and its thinking to no other provider', async () => {
  const content = [
    { type: 'thinking', thinking: 'Hm', signature: 's' },
    { type: 'redacted_thinking', data: 'd' },
    { type: 'text', text: 'Looking' },
    { type: 'tool_use', id: 'c', name: 'lookup', input },
  ]
  const turn = await turnAfter(fromAnthropic({ content }))
  expect(JSON.stringify(toAnthropic(turn).messages[1].content)).toBe(JSON.stringify(content))
  expect(JSON.stringify([toGemini(turn), toOpenAI(turn), toOpenAIResponses(turn)])).not.toContain('Hm')
})

test('OpenAI replies go back verbatim', async () => {
  const message = {
    role: 'assistant',
    content: null,
    tool_calls: [{ id: 'c', type: 'function', function: { name: 'lookup', arguments: text } }],
  }
  expect(toOpenAI(await turnAfter(fromOpenAI({ choices: [{ message }] }))).messages[2]).toEqual(message)
  const output = [
    { type: 'reasoning', id: 'r', summary: [], encrypted_content: 'e' },
    { type: 'function_call', call_id: 'c', name: 'lookup', arguments: text },
  ]
  expect(toOpenAIResponses(await turnAfter(fromOpenAI({ output }))).input.slice(2, 4)).toEqual(output)
})

test('a Gemini reply keeps its signatures', async () => {
  const parts = [
    { text: 'Hm', thought: true },
    { functionCall: { id: 'c', name: 'lookup', args: input }, thoughtSignature: 's' },
  ]
  expect(toGemini(await turnAfter(fromGemini({ candidates: [{ content: { parts } }] }))).contents[1].parts).toEqual(
    parts,
  )
})

test('anything but a response is refused', () => {
  for (const from of [fromAnthropic, fromOpenAI, fromGemini])
    expect(() => from({})).toThrow(withCode('invalid_argument', /response/))
})
