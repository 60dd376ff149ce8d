import { expect, test } from 'vitest'
import { device, result, user } from '../../../test/prompt/support.js'
import { withCode } from '../../../test/support/local-memory.js'
import { openThread, toAnthropic, toGemini, toOpenAI, toOpenAIResponses } from '../public.js'
import { fromAnthropic, fromGemini, fromOpenAI } from './replies.js'

async function turnAfter(reply, options?) {
  const thread = openThread(device(), 'chat')
  thread.append(user('Hi'))
  await thread.prepare()
  thread.append(reply)
  thread.append(result('c'))
  return thread.prepare(options)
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

test("Anthropic's server tools and citations go back to it, and to no other provider", async () => {
  const content = [
    { type: 'server_tool_use', id: 'srv', name: 'web_search', input },
    { type: 'web_search_tool_result', tool_use_id: 'srv', content: [] },
    { type: 'thinking', thinking: 'Hm', signature: 's' },
    { type: 'text', text: 'Found', citations: [{ type: 'web_search_result_location', encrypted_index: 'srv' }] },
    { type: 'tool_use', id: 'c', name: 'lookup', input, caller: { type: 'direct' } },
  ]
  const turn = await turnAfter(fromAnthropic({ content }))
  expect(toAnthropic(turn).messages[1].content).toEqual(content)
  expect(JSON.stringify([toGemini(turn), toOpenAI(turn), toOpenAIResponses(turn)])).not.toContain('srv')
})

test('Responses items keep their ids beside their reasoning, and lose both in a rebase', async () => {
  const said = { role: 'assistant', phase: 'commentary' }
  const content = [{ type: 'output_text', text: 'Looking', annotations: [] }]
  const call = { type: 'function_call', call_id: 'c', name: 'lookup', arguments: text }
  const output = [
    { type: 'reasoning', id: 'rs_1', summary: [] },
    { type: 'web_search_call', id: 'ws_1', status: 'completed' },
    { type: 'message', id: 'msg_1', status: 'completed', ...said, content },
    { ...call, id: 'fc_1' },
  ]
  const reply = fromOpenAI({ output: [...output, { type: 'reasoning', id: 'rs_cut_short', summary: [] }] })
  expect(toOpenAIResponses(await turnAfter(reply)).input.slice(2, -1)).toEqual(output)
  const rebased = toOpenAIResponses(await turnAfter(reply, { instructions: 'New' }))
  expect(rebased.input.slice(2, -1)).toEqual([{ ...said, content: 'Looking' }, call])
})

test("Gemini's own code execution goes back, and a blocked prompt is named", async () => {
  const parts = [{ executableCode: { language: 'PYTHON', code: '1' }, thoughtSignature: 's' }, { text: 'One' }]
  const turn = await turnAfter(fromGemini({ candidates: [{ content: { parts } }] }))
  expect(toGemini(turn).contents[1].parts).toEqual(parts)
  expect(() => fromGemini({ promptFeedback: { blockReason: 'SAFETY' } })).toThrow(
    withCode('invalid_argument', /SAFETY/),
  )
})

test('anything but a response is refused', () => {
  for (const from of [fromAnthropic, fromOpenAI, fromGemini])
    expect(() => from({})).toThrow(withCode('invalid_argument', /response/))
})
