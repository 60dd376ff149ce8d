import { createOpenAI } from '@ai-sdk/openai'
import { generateText, stepCountIs } from 'ai'
import { defineSchema, fact, set, text } from 'factweave'
import { block, createAgent, observe, pack, recall, rules } from 'factweave/agent'
import { prepareCall } from 'factweave/ai-sdk'
import { fileKeys, skillsBlock } from 'factweave/folder'
import { openThread } from 'factweave/prompt'
import { describe, expect, test } from 'vitest'
import { z } from 'zod'
import { startProvider } from '../integrations/provider-mock.js'
import { localMemory } from '../support/local-memory.js'

const schema = defineSchema({
  city: fact(z.string()),
  salary: fact(z.string(), { description: 'SECRET' }),
  'health.*': fact(z.string(), { description: 'SECRET' }),
  'pref.*': fact(z.string()),
  memories: set(z.string()),
  orders: rules(),
  manners: rules(),
  diary: text(),
  pad: text(),
  vault: text(),
  'kb.*': text(),
  'skill.*': text(),
})
const blocks = {
  scratch: block.writable('pad'),
  safe: block.writable('vault'),
  handbook: block.searchable('kb.'),
  skills: block.loadable('skill.'),
}
const HIDDEN = /salary|health|pref\.vote\b|memories|orders|diary|vault|\bsafe\b|payroll|firing|SECRET/
const filter = (key) => !HIDDEN.test(key)

function filled() {
  const memory = localMemory(schema)
  for (const key of ['salary', 'health.heart', 'pref.vote', 'diary', 'vault', 'kb.payroll', 'skill.firing'])
    memory.set(key, 'zebra SECRET')
  for (const key of ['memories', 'orders']) memory.add(key, 'zebra SECRET')
  for (const key of ['city', 'pad', 'kb.zoo', 'skill.riding']) memory.set(key, `zebra in ${key}`)
  memory.add('manners', 'Be brief')
  const thread = openThread(memory, 'chat')
  thread.append({ role: 'user', content: 'Tell me of the zebra' })
  return { memory, thread, agent: createAgent(memory, { blocks }) }
}

describe.each([
  ["in place of the agent's", () => filter],
  ["joined with the agent's", (agent) => (key) => agent.context.filter(key) && filter(key)],
])('a filter %s', (_, filterFor) => {
  async function prepared() {
    const { memory, thread, agent } = filled()
    const prepare = () => thread.prepare({ ...agent.context, filter: filterFor(agent), recall: recall(memory) })
    await prepare()
    // The second time the turn is read back from the journal, as for a retry.
    const turn = await prepare()
    return { memory, agent, turn, run: (name, input) => agent.run({ id: 'call', name, input }, turn) }
  }

  test('keeps its keys out of the tools, blocks, rules and recall of a request', async () => {
    const { memory, turn } = await prepared()
    const request = JSON.stringify([turn.tools, turn.system, turn.messages])
    expect(request).not.toMatch(HIDDEN)
    for (const shown of ['- city', 'pref.*', 'zebra in pad', 'riding', 'Be brief']) expect(request).toContain(shown)
    expect(JSON.stringify(observe(memory, 'zebra', { turn, limit: 20 }))).not.toMatch(HIDDEN)
  })

  test.each([
    ['search', { query: 'zebra' }, /zebra in city/],
    ['search', { query: 'zebra', block: 'handbook' }, /zebra in kb.zoo/],
    ['remember', { key: 'salry', value: '1' }, /no key/],
    ['remember', { key: 'pref.votes', value: '1' }, /^Saved/],
    ['remember', { value: 'Keeps bees' }, /free-form/],
    ['forget', { key: 'pref.votes' }, /no value/],
    ['edit', { block: 'other', action: 'insert', text: 'x' }, /scratch/],
    ['edit', { block: 'scratch', action: 'insert', text: 'x' }, /^Edited/],
    ['load', { block: 'skills', name: 'riding' }, /^Loaded/],
  ])('%s of %j names no hidden key', async (name, input, expected) => {
    const { output } = await (await prepared()).run(name, input)
    expect(output).toMatch(expected)
    expect(output).not.toMatch(HIDDEN)
  })

  test.each([
    ['remember', { key: 'salary', value: '1', quote: 'the zebra' }],
    ['remember', { key: 'health.knee', value: '1' }],
    ['remember', { key: 'pref.vote', value: 'zebra SECRET' }],
    ['remember', { key: 'vault', value: '1' }],
    ['remember', { key: 'memories', value: 'Keeps bees' }],
    ['forget', { key: 'salary', quote: 'the zebra' }],
    ['forget', { key: 'salary', value: 'other' }],
    ['forget', { value: 'zebra SECRET', quote: 'the zebra' }],
    ['edit', { block: 'diary', action: 'rewrite', text: '' }],
    ['edit', { block: 'safe', action: 'rewrite', text: '' }],
    ['load', { block: 'skills', name: 'firing' }],
  ])('%s of %j is answered as if there were no such thing', async (name, input) => {
    const { memory, run } = await prepared()
    const before = memory.entries()
    const { output, isError } = await run(name, input)
    expect([isError, memory.entries()]).toEqual([true, before])
    expect(output).toMatch(/no key|No free-form|not a writable|lists no/)
    expect(output.replace(`"${input.name ?? input.key ?? input.block}"`, '')).not.toMatch(HIDDEN)
  })
})

test('a filter holds for its own turn only', async () => {
  const { memory, thread, agent } = filled()
  const turns = [
    await thread.prepare({ ...agent.context, filter }),
    await openThread(memory, 'b').prepare(agent.context),
  ]
  const call = { id: 'call', name: 'search', input: { query: 'salary' } }
  const results = await Promise.all(turns.map((turn) => agent.run(call, turn)))
  expect(results.map(({ output }) => output.includes('SECRET'))).toEqual([false, true])
  expect(turns[1].tools).toEqual(agent.tools)
})

test('a message is not said to be outdated by a hidden key', async () => {
  const { memory, thread, agent } = filled()
  const facts = (tx) => tx.set('salary', 'low')
  openThread(memory, 'old').append({ role: 'user', content: 'My zebra farm pays badly' }, { facts })
  memory.set('salary', 'high')
  const turn = await thread.prepare({ ...agent.context, filter, recall: recall(memory, { kinds: ['message'] }) })
  const { output } = await agent.run({ id: 'call', name: 'search', input: { query: 'farm' } }, turn)
  expect(output).toContain('pays badly')
  expect(output + JSON.stringify(turn.messages)).not.toMatch(HIDDEN)
})

test('a pack leaves out what its filter hides, even where a receipt demands it', async () => {
  const { memory } = filled()
  const after = memory.set('salary', 'zebra SECRET too')
  for (const tokenBudget of [undefined, 200]) {
    const { text } = await pack(memory, { query: 'zebra', filter, after, tokenBudget })
    expect(text).toContain('zebra in city')
    expect(text).not.toMatch(HIDDEN)
  }
})

test('a skill can be hidden, and a filter of all files still leaves the block of skills', async () => {
  const memory = localMemory(defineSchema(fileKeys))
  for (const name of ['riding', 'firing']) memory.set(`file.skills/${name}.md`, 'How to')
  const { context } = createAgent(memory, { blocks: { skills: skillsBlock(memory) } })
  const shown = async (id, one) => JSON.stringify(await openThread(memory, id).prepare({ ...context, filter: one }))
  expect(await shown('a', filter)).not.toContain('- firing')
  expect(await shown('b', (key) => !key.startsWith('file.'))).toContain('- firing')
})

test('through the AI SDK no request holds a hidden key, and none is written', async () => {
  const { memory, thread, agent } = filled()
  const mock = await startProvider([
    { tool: 'search', input: { query: 'zebra', block: 'memory' } },
    { tool: 'edit', input: { block: 'scratch', action: 'insert', target: '', text: 'x' } },
    { tool: 'remember', input: { key: 'salary', value: '1', quote: 'the zebra' } },
    { text: 'Done.' },
  ])
  const call = await prepareCall(thread, { agent, filter })
  await generateText({ model: createOpenAI(mock).chat('gpt-4o'), ...call, stopWhen: stepCountIs(9) })
  expect(JSON.stringify(mock.requests[2])).not.toMatch(HIDDEN)
  expect([memory.get('salary'), memory.get('pad')]).toEqual(['zebra SECRET', 'zebra in pad\nx'])
})
