import { createAnthropic } from '@ai-sdk/anthropic'
import { createOpenAI } from '@ai-sdk/openai'
import * as ai6 from 'ai'
import * as ai7 from 'ai7'
import { createAnthropic as createAnthropic7 } from 'anthropic7'
import { defineSchema, fact } from 'factweave'
import { createAgent } from 'factweave/agent'
import { prepareCall } from 'factweave/ai-sdk'
import { fileKeys, skillsBlock } from 'factweave/folder'
import { openThread } from 'factweave/prompt'
import { createOpenAI as createOpenAI7 } from 'openai7'
import { describe, expect, test } from 'vitest'
import { z } from 'zod'
import { localMemory, withCode } from '../support/local-memory.js'
import { promptOf, startProvider } from './provider-mock.js'

globalThis.AI_SDK_LOG_WARNINGS = false
const schema = defineSchema({ city: fact(z.string()), diet: fact(z.string()), ...fileKeys })
const user = (content) => ({ role: 'user', content })

function expectExtending(requests) {
  const prompts = requests.map(promptOf)
  for (const [index, prompt] of prompts.slice(1).entries())
    expect(prompt.slice(0, prompts[index].length)).toBe(prompts[index])
  return prompts
}

/** So that the provider keeps nothing, and each request carries the reasoning itself. */
const stateless = (ai, model) =>
  ai.wrapLanguageModel({
    model,
    middleware: ai.defaultSettingsMiddleware({ settings: { providerOptions: { openai: { store: false } } } }),
  })

describe.each([
  ['6, Anthropic', ai6, (mock) => createAnthropic(mock)('claude-sonnet-4-5')],
  ['6, OpenAI', ai6, (mock) => createOpenAI(mock).chat('gpt-4o')],
  ['7, Anthropic', ai7, (mock) => createAnthropic7(mock)('claude-sonnet-4-5')],
  ['7, OpenAI', ai7, (mock) => createOpenAI7(mock).chat('gpt-4o')],
  ['6, OpenAI Responses', ai6, (mock) => createOpenAI(mock)('gpt-5')],
  ['7, OpenAI Responses', ai7, (mock) => createOpenAI7(mock)('gpt-5')],
  ['7, OpenAI Responses, stateless', ai7, (mock) => stateless(ai7, createOpenAI7(mock)('gpt-5'))],
])('AI SDK %s', (name, ai, modelOn) => {
  test.each([
    ['generateText', 'app'],
    ['streamText', 'app'],
    ['generateText', 'thread'],
    ['streamText', 'thread'],
  ])('%s, messages kept by the %s: each request extends the last', async (method, store) => {
    const memory = localMemory(schema)
    memory.set('city', 'Lisbon')
    memory.set('file.skills/cook/SKILL.md', '---\ndescription: >\n  Plans\n  meals\n---\nUse lentils.\n')
    const agent = createAgent(memory, { blocks: { skills: skillsBlock(memory) }, tools: ['remember', 'load'] })
    const input = (tool, given) => ({
      ...Object.fromEntries(
        agent.tools.find((one) => one.name === tool).inputSchema.required.map((field) => [field, null]),
      ),
      ...given,
    })
    const mock = await startProvider([
      { tool: 'remember', input: input('remember', { key: 'diet', value: 'vegan' }) },
      { overloaded: true },
      { tool: 'locate', input: {} },
      { tool: 'load', input: input('load', { block: 'skills', name: 'cook' }) },
      { text: 'Lentil soup.' },
      { text: 'You are welcome.' },
      { text: 'Any time.' },
    ])
    const locate = ai.tool({
      inputSchema: z.object({}),
      execute: async () => ({ moved: !!memory.set('city', 'Porto') }),
    })
    const thread = openThread(memory, 'chat')
    const messages = []
    const say = (text) => (store === 'app' ? messages.push(user(text)) : thread.append(user(text)))
    async function reply() {
      const call = await prepareCall(thread, {
        instructions: 'Help.',
        filter: (key) => !key.startsWith('file.'),
        agent,
        tools: { locate },
        messages: store === 'app' ? messages : undefined,
      })
      const result = await ai[method]({ model: modelOn(mock), ...call, stopWhen: ai.stepCountIs(9) })
      return (await result.responseMessages) ?? (await result.response).messages
    }
    say('Dinner?')
    messages.push(...(await reply()))
    say('Thanks')
    await reply()
    memory.set('city', 'Faro')
    if (store === 'thread') thread.regenerate()
    await reply()

    const prompts = expectExtending(mock.requests)
    expect(memory.get('diet')).toBe('vegan')
    expect(prompts.map((prompt) => prompt.split('Porto').length - 1)).toEqual([0, 0, 0, 1, 1, 1, 1])
    expect(prompts[0]).toMatch(/Lisbon/)
    expect(prompts[0]).toMatch(/Plans meals/)
    expect(prompts.map((prompt) => prompt.includes('Use lentils.')).indexOf(true)).toBe(4)
    // By default, Responses is sent the ids of its own items.
    expect(prompts[5].split(name.endsWith('Responses') ? 'msg_call_5' : 'Lentil soup.')).toHaveLength(2)
    if (name.includes('Responses'))
      expect(prompts[5].match(name.endsWith('stateless') ? /sealed_call_\d/g : /rs_call_\d/g)).toHaveLength(4)
    if (name.includes('Anthropic'))
      for (const request of mock.requests) expect(request.messages.at(-1).content.at(-1).cache_control).toBeDefined()
  })

  test('a tool that waits for approval runs, and the prefix holds', async () => {
    const mock = await startProvider([{ tool: 'pay', input: {} }, { text: 'Paid.' }])
    const memory = localMemory(schema)
    memory.set('city', 'Lisbon')
    const tools = { pay: ai.tool({ inputSchema: z.object({}), needsApproval: true, execute: async () => 'receipt 7' }) }
    const ask = async (messages) =>
      ai.generateText({ model: modelOn(mock), ...(await prepareCall(openThread(memory, 'chat'), { messages, tools })) })
    const first = await ask([user('Pay')])
    const { approvalId } = first.content.find(({ type }) => type === 'tool-approval-request')
    await ask([
      user('Pay'),
      ...first.response.messages,
      { role: 'tool', content: [{ type: 'tool-approval-response', approvalId, approved: true }] },
    ])
    expect(expectExtending(mock.requests)[1]).toContain('receipt 7')
  })
})

test("the app's own breakpoints give way, and wrong messages are named", async () => {
  const thread = openThread(localMemory(schema), 'chat')
  const providerOptions = { anthropic: { cacheControl: { type: 'ephemeral' } } }
  const messages = ['user', 'assistant', 'user', 'assistant', 'user'].map((role) => ({
    role,
    content: 'Hi',
    providerOptions,
  }))
  const call = await prepareCall(thread, { instructions: 'Help.', messages })
  expect(JSON.stringify([call.system, call.messages]).match(/cacheControl/g).length).toBeLessThanOrEqual(4)
  await expect(prepareCall(thread, { messages: [{ role: 'system', content: 'x' }] })).rejects.toThrow(
    withCode('invalid_argument', /instructions/),
  )
  await expect(prepareCall(thread, { messages: [{ role: 'user', parts: [] }] })).rejects.toThrow(
    /convertToModelMessages/,
  )
})
