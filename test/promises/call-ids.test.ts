import { createOpenAI } from '@ai-sdk/openai'
import * as ai6 from 'ai'
import * as ai7 from 'ai7'
import { counter, defineSchema, fact, list, set, text } from 'factweave'
import { createAgent, search } from 'factweave/agent'
import { prepareCall } from 'factweave/ai-sdk'
import { openThread } from 'factweave/prompt'
import { createOpenAI as createOpenAI7 } from 'openai7'
import { describe, expect, test } from 'vitest'
import { z } from 'zod'
import { startProvider } from '../integrations/provider-mock.js'
import { exchange, localMemory } from '../support/local-memory.js'

const schema = defineSchema({
  city: fact(z.string()),
  laps: counter(),
  drinks: list(z.string()),
  todos: set(z.string()),
  pad: text(),
})
const ID = 'remember:0'
const TEN_LAPS = { key: 'laps', value: '10', quote: 'I swam 10 laps' }

/** A conversation with a model that gives every call the same id. */
function chat(store, { memory = localMemory(schema), threadId = 'chat', messages = [], blocks = {} } = {}) {
  const agent = createAgent(memory, { blocks })
  const thread = openThread(memory, threadId)
  const append = (message) => (store === 'app' ? messages.push(message) : thread.append(message))
  const prepare = () => thread.prepare({ ...agent.context, ...(store === 'app' && { messages }) })
  return {
    ...{ memory, agent, thread, messages, prepare, append },
    say: (content) => append({ role: 'user', content }),
    async step(name, input) {
      const turn = await prepare()
      const call = { type: 'tool-call', id: ID, name, input }
      append({ role: 'assistant', content: [call] })
      const result = await agent.run(call, turn)
      append({ role: 'tool', content: [result] })
      return result.output
    },
  }
}

describe.each(['thread', 'app'])('one call id in every reply, with messages kept by the %s', (store) => {
  test.each(['turns', 'steps'])('Ghent, Lille, Ghent in three %s ends in Ghent', async (spread) => {
    const { memory, say, step } = chat(store)
    if (spread === 'steps') say('Guess where I live')
    for (const value of ['Ghent', 'Lille', 'Ghent']) {
      const quote = spread === 'turns' ? `I live in ${value}` : ''
      if (quote) say(quote)
      await step('remember', { key: 'city', value, quote })
    }
    expect(memory.get('city')).toBe('Ghent')
  })

  test('the same words three times are three increments and three entries', async () => {
    const { memory, say, step } = chat(store)
    for (let round = 0; round < 3; round++) {
      say('I swam 10 laps and had tea')
      await step('remember', TEN_LAPS)
      await step('remember', { key: 'drinks', value: 'tea', quote: 'had tea' })
    }
    expect([memory.get('laps'), memory.get('drinks')]).toEqual([30, ['tea', 'tea', 'tea']])
    expect(await step('remember', TEN_LAPS)).toMatch(/^Already/)
    say('Thanks')
    expect(await step('remember', TEN_LAPS)).toMatch(/^Already/)
  })

  test('a member and a note can be forgotten twice', async () => {
    const { memory, say, step } = chat(store)
    say('Keep my list')
    for (let round = 0; round < 2; round++) {
      for (const input of [{ key: 'todos', value: 'pack' }, { value: 'Keeps bees' }]) {
        await step('remember', input)
        expect(search(memory, input.value, { kinds: ['fact', 'note'] })).toHaveLength(1)
        await step('forget', input)
        expect(search(memory, input.value, { kinds: ['fact', 'note'] })).toEqual([])
      }
    }
  })

  test('each edit is made, also by a provider that skips a callId that it has seen', async () => {
    const writes = new Map()
    const get = () => [...writes.values()].at(-1)
    const board = { get, set: (next, { callId }) => writes.has(callId) || writes.set(callId, next) }
    const { memory, say, step } = chat(store, { blocks: { board } })
    say('Keep a tally')
    for (const block of ['pad', 'pad', 'board', 'board', 'board'])
      await step('edit', { block, action: 'insert', text: 'x' })
    expect([memory.get('pad'), get()]).toEqual(['x\nx', 'x\nx\nx'])
  })

  test('two threads count apart', async () => {
    const memory = localMemory(schema)
    for (const threadId of ['a', 'b']) {
      const { say, step } = chat(store, { memory, threadId })
      say('I swam 10 laps')
      await step('remember', TEN_LAPS)
    }
    expect(memory.get('laps')).toBe(20)
  })

  test.each(['before', 'after'])('a retry on a device that syncs %s it counts once', async (when) => {
    const first = chat(store)
    first.say('I swam 10 laps')
    await first.step('remember', TEN_LAPS)
    first.say('I swam 10 laps')
    const memory = localMemory(schema)
    exchange(first.memory, memory)
    const second = chat(store, { memory, messages: structuredClone(first.messages) })
    const turns = [await first.prepare(), await second.prepare()]
    const call = { id: ID, name: 'remember', input: TEN_LAPS }
    await first.agent.run(call, turns[0])
    await first.agent.run(call, turns[0])
    if (when === 'before') exchange(first.memory, memory)
    await second.agent.run({ ...call, input: JSON.stringify(TEN_LAPS) }, turns[1])
    exchange(first.memory, memory)
    expect([first.memory.get('laps'), memory.get('laps')]).toEqual([20, 20])
  })

  test("another tool's result under a search's id is not taken for recalled memory", async () => {
    const { say, step, append } = chat(store)
    say('Look it up')
    await step('search', { query: 'ferry' })
    append({ role: 'assistant', content: [{ type: 'tool-call', id: ID, name: 'web', input: {} }] })
    append({ role: 'tool', content: [{ type: 'tool-result', id: ID, output: 'The ferry leaves at nine' }] })
    expect(await step('remember', { value: 'The ferry leaves at nine' })).toMatch(/^Saved/)
  })

  test.each([
    [6, ai6, createOpenAI],
    [7, ai7, createOpenAI7],
  ])('AI SDK %i: three equal steps are three edits', async (_, ai, create) => {
    const { memory, agent, thread, messages, say } = chat(store)
    const edit = { id: ID, tool: 'edit', input: { block: 'pad', action: 'insert', target: '', text: 'x' } }
    const model = create(await startProvider([edit, edit, edit, { text: '' }])).chat('gpt-4o')
    say('Keep a tally')
    const call = await prepareCall(thread, { agent, ...(store === 'app' && { messages }) })
    await ai.generateText({ model, ...call, stopWhen: ai.stepCountIs(9) })
    expect(memory.get('pad')).toBe('x\nx\nx')
    expect(thread.messages).toHaveLength(store === 'app' ? 0 : 7)
  })
})

test('a message edited back to its first words is a new question', async () => {
  const { memory, thread, say, step } = chat('thread')
  say('Hello')
  for (const value of ['Ghent', 'Lille', 'Ghent']) {
    thread.edit(thread.messages[0].id, `I live in ${value}`)
    await step('remember', { key: 'city', value, quote: `I live in ${value}` })
  }
  expect(memory.get('city')).toBe('Ghent')
})
