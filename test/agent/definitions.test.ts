import { createAgent } from 'factweave/agent'
import { toStrictJsonSchema } from 'openai/lib/transform'
import { expect, test } from 'vitest'
import { z } from 'zod'
import { defineSchema, fact, set } from '../../packages/core/index.js'
import { localMemory } from '../support/local-memory.js'
import { blocks, chat, schema } from './harness.js'

const tree = z.object({ name: z.string(), children: z.array(z.lazy(() => tree)).optional() })
const awkward = defineSchema({
  tree: fact(tree),
  shape: fact(
    z.discriminatedUnion('is', [
      z.object({ is: z.literal('a') }),
      z.object({ is: z.literal('b'), n: z.number().min(1) }),
    ]),
  ),
  scores: fact(z.record(z.string(), z.number())),
  pairs: set(z.tuple([z.string(), z.number().nullable()])),
  odd: fact(z.custom(() => true)),
  trimmed: fact(z.string().transform((text) => text.trim())),
  '*': fact(z.json()),
})

test.each([
  ['every kind of key and block', schema, blocks],
  ['unions, records, recursion and custom types', awkward, {}],
  ['no keys', defineSchema({}), {}],
])('tools keep to the strict subset for %s', (_, appSchema, appBlocks) => {
  for (const { name, inputSchema, strict } of createAgent(localMemory(appSchema), {
    blocks: appBlocks,
    toolPrefix: 'memory_',
  }).tools) {
    const { properties } = inputSchema
    expect([name, strict]).toEqual([expect.stringMatching(/^memory_[a-z]+$/), true])
    expect(inputSchema).toEqual({
      type: 'object',
      properties,
      required: Object.keys(properties),
      additionalProperties: false,
    })
    for (const { enum: choices = ['any'], ...rest } of Object.values(properties)) {
      expect(rest).toEqual({ type: 'string', description: expect.any(String) })
      expect(new Set(choices).size).toBe(Math.max(choices.length, 1))
    }
    expect(toStrictJsonSchema(structuredClone(inputSchema))).toEqual(inputSchema)
  }
})

test('values of those types can still be written', async () => {
  const { memory, say, run } = chat({ memory: localMemory(awkward), blocks: {} })
  await say('Hi')
  const values = {
    tree: { name: 'a', children: [{ name: 'b' }] },
    shape: { is: 'b', n: 2 },
    scores: { x: 1 },
    free: [1],
  }
  for (const [key, value] of Object.entries({ ...values, pairs: ['a', null] }))
    await run('remember', { key, value: JSON.stringify(value) })
  expect(Object.fromEntries(memory.entries())).toEqual({ ...values, pairs: [['a', null]] })
})

test('the bytes depend on neither the facts nor the order of declaration, and are pinned', async () => {
  const reversed = (object) => Object.fromEntries(Object.entries(object).reverse())
  const memory = localMemory(defineSchema(reversed(schema.keys)))
  memory.set('pref.jazz', 'like')
  memory.set('skill.deploy', 'Deploy')
  const bytes = JSON.stringify(chat({ memory, blocks: reversed(blocks) }).agent.tools, null, 2)
  expect(bytes).toBe(JSON.stringify(chat().agent.tools, null, 2))
  await expect(bytes).toMatchFileSnapshot('golden/tools.json')
})

test('a tool that is not offered cannot be run', async () => {
  const { memory, agent, say, run } = chat({ tools: ['search'] })
  await say('Hi')
  const { isError } = await run('remember', { key: 'city', value: 'Lisbon' })
  expect([agent.handles('remember'), isError, memory.entries()]).toEqual([false, true, []])
})
