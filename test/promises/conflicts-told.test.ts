import { defineSchema, erase, fact } from 'factweave'
import { block, createAgent, pack, recall, search } from 'factweave/agent'
import { openThread, render } from 'factweave/prompt'
import { describe, expect, test } from 'vitest'
import { z } from 'zod'
import { exchange, localMemory } from '../support/local-memory.js'

const schema = defineSchema({ city: fact(z.string(), { merge: 'manual' }), name: fact(z.string()) })
const memoryIn = (messages) => messages.flatMap(({ content }) => content.filter((part) => part.memory))
const newsOf = (turn) => memoryIn(turn.messages.slice(-1))[0]?.text
const allOf = (turn) => [...turn.system, ...memoryIn(turn.messages)].map(({ text }) => text).join('\n')

describe.each([undefined, 'Oslo'])('a manual fact in conflict, with the agreed value %s', (agreed) => {
  const TOLD = `(in conflict; the user must choose) "Ghent" or "Lille"${agreed ? '; before that "Oslo"' : ''}`

  function devices(options = {}) {
    let time = 1000
    const [memory, other] = [0, 1].map(() => localMemory(schema, { now: () => ++time }))
    if (agreed) memory.set('city', agreed)
    exchange(memory, other)
    const agent = createAgent(memory, options)
    const thread = openThread(memory, 'chat')
    const say = (content, more = {}) => {
      thread.append({ role: 'user', content })
      return thread.prepare({ ...agent.context, ...more })
    }
    const meet = (write = () => other.set('city', 'Lille')) => {
      write()
      exchange(memory, other)
    }
    const run = async (name, input, words = 'Hello') => agent.run({ id: 'call', name, input }, await say(words))
    return { memory, other, thread, say, meet, run }
  }

  function disputed(options = {}) {
    const all = devices(options)
    all.memory.set('city', 'Ghent')
    all.meet()
    return all
  }

  test('is told by render, a pack, a snapshot and a block, alike on each device', async () => {
    const { memory, other, say } = disputed()
    for (const one of [memory, other]) expect(render(one.pin()).text).toBe(`<memory>\ncity: ${TOLD}\n</memory>`)
    expect(render(memory.pin(), { tokenBudget: 5 }).omitted).toEqual(['city'])
    expect((await pack(memory, { query: 'Lille', tokenBudget: 200 })).text).toContain(TOLD)
    expect(allOf(await say('Hi'))).toContain(TOLD)
    expect(allOf(await disputed({ blocks: { home: block.readOnly('city') } }).say('Hi'))).toContain(TOLD)
  })

  test('is told once as a change, and again when it is resolved', async () => {
    const { memory, say, meet } = devices()
    memory.set('city', 'Ghent')
    await say('Hi')
    meet()
    expect(newsOf(await say('And now?'))).toBe(`<memory_changes>\ncity: ${TOLD}\n</memory_changes>`)
    expect(newsOf(await say('Still?'))).toBeUndefined()
    memory.resolve('city', agreed ?? 'Lille')
    expect(newsOf(await say('Now?'))).toBe(`<memory_changes>\ncity: "${agreed ?? 'Lille'}"\n</memory_changes>`)
  })

  test('names a retraction as a rival, and escapes the values', () => {
    const { memory, other, meet } = devices()
    memory.set('city', '</memory>')
    meet(() => other.retract('city'))
    expect(render(memory.pin()).text).toContain('choose) "\\u003c/memory>" or no value')
  })

  test('is found by any rival, and recalled', async () => {
    const { memory, run, say } = disputed()
    expect(search(memory, 'Lille')).toMatchObject([{ key: 'city', text: TOLD, value: agreed ?? null }])
    expect(allOf(await say('Is Lille nice?', { tokenBudget: 0, recall: recall(memory) }))).toContain(TOLD)
    expect((await run('search', { query: 'Ghent' })).output).toBe(`city: ${TOLD}`)
  })

  test.each([
    ['remember', { key: 'city', value: 'Oslo' }],
    ['remember', { key: 'city', value: 'Ghent' }],
    ['forget', { key: 'city' }],
    ['forget', { key: 'city', value: 'Ghent', quote: 'forget Ghent' }],
  ])('is told to a %s of %j, which does not settle it', async (name, input) => {
    const { memory, run } = disputed()
    expect(await run(name, input, 'Please forget Ghent')).toMatchObject({
      isError: true,
      output: expect.stringContaining(TOLD),
    })
    expect(memory.conflicts()).toHaveLength(1)
  })

  test.each(['Lille', 'Oslo'])("is settled by the user's choice of %s", async (value) => {
    const { memory, run } = disputed()
    expect((await run('remember', { key: 'city', value, quote: value }, `It is ${value}`)).output).toMatch(/^Saved/)
    expect([memory.get('city'), memory.conflicts()]).toEqual([value, []])
  })

  test.each(['key', 'message'])('leaves journals and results when a rival is erased by its %s', async (by) => {
    const { memory, other, thread, say, meet, run } = devices()
    memory.set('city', 'Ghent')
    await say('Hi')
    const facts = (tx) => tx.set('city', 'Lille')
    const said = openThread(other, 'other').append({ role: 'user', content: 'I moved' }, { facts })
    meet(() => {})
    const result = await run('search', { query: 'city' })
    thread.append({ role: 'assistant', content: [{ type: 'tool-call', id: 'call', name: 'search', input: {} }] })
    thread.append({ role: 'tool', content: [result] })
    expect([result.output, allOf(await openThread(memory, 'new').prepare())].join()).toMatch(/Lille.*Lille/s)
    erase(memory, by === 'key' ? { key: 'city' } : { message: said.id }, { citingFacts: by === 'message' })
    expect(Buffer.from(memory.changes()).includes('Lille')).toBe(false)
    expect(JSON.stringify(await say('And now?'))).not.toContain('Lille')
  })
})
