import { readFileSync } from 'node:fs'
import { history, openMemory } from 'factweave'
import { expect, onTestFinished, test } from 'vitest'
import { replicaOf } from '../../packages/core/index.js'
import { exchange, localMemory } from '../support/local-memory.js'
import { startServer } from '../support/server.js'
import { chat, schema } from './harness.js'

/** A block of the app's own, which leaves no claim to tell a retry by. */
function board() {
  const provider = { text: '', get: () => provider.text, set: (text) => Object.assign(provider, { text }) }
  return provider
}

const INSERT = { block: 'board', action: 'insert', target: '', text: 'call Ana' }

test('an agent whose token allows only guesses runs every tool over a server, and nothing is refused', async () => {
  const { url, token } = await startServer({ auth: true })
  const open = async (source, grant) => {
    const memory = await openMemory({ schema, space: 'u1', source, url, auth: await token(grant) })
    onTestFinished(() => memory.close())
    return memory
  }
  const phone = await open('stated', {})
  phone.set('city', 'Porto')
  await phone.sync()
  const memory = await open('inferred', { actor: 'agent', maxSource: 'inferred', threads: true })
  await memory.sync()

  const { say, step } = chat({ memory, maxSource: 'inferred', blocks: { board: board() } })
  const quote = 'I am 41, live in Lisbon, and want short answers'
  await say(quote)
  const results = [
    await step('remember', { key: 'age', value: '41', quote }),
    await step('remember', { value: 'Has a cat' }),
    await step('forget', { value: 'Has a cat' }),
    await step('edit', INSERT),
    await step('edit', { ...INSERT, block: 'pad' }),
    await step('search', { query: 'city' }),
    await step('remember', { key: 'city', value: 'Lisbon', quote }),
    await step('remember', { key: 'rules', value: 'Short answers', quote }),
  ]
  expect(results.map(({ isError }) => isError)).toEqual([...Array(6).fill(false), true, true])
  expect(results[6].output).toMatch(/still "Porto".*only guess/)
  await memory.sync()
  await phone.sync()
  expect(replicaOf(phone).ledger.topics('refusal').size).toBe(0)
  expect(Object.fromEntries(phone.entries())).toEqual({ age: 41, city: 'Porto', pad: 'call Ana' })
  expect(history(phone, 'age')).toMatchObject([{ source: 'inferred', actor: 'agent' }])
  expect(chat({ memory: phone }).thread.messages).toHaveLength(17)
})

test('quoted writes take maxSource', async () => {
  const { memory, say, run } = chat({ maxSource: 'observed' })
  await say('I live in Lisbon')
  await run('remember', { key: 'city', value: 'Lisbon', quote: 'Lisbon' })
  expect(history(memory, 'city')).toMatchObject([{ source: 'observed' }])
  expect(() => chat({ maxSource: 'sure' })).toThrow(/maxSource/)
})

test("a less trusted peer that ran a call does not make another actor's look done", async () => {
  const boards = [board(), board()]
  const guessing = localMemory(schema, { actor: 'plugin', source: 'inferred' })
  const devices = [
    chat({ memory: guessing, maxSource: 'inferred', blocks: { board: boards[0] } }),
    chat({ memory: localMemory(schema, { actor: 'user' }), blocks: { board: boards[1] } }),
  ]
  for (const { say, run } of devices) {
    await say('I live in Lisbon')
    await run('edit', INSERT, 'one')
    await run('remember', { key: 'city', value: 'Lisbon', quote: 'I live in Lisbon' }, 'two')
    exchange(...devices.map(({ memory }) => memory))
  }
  expect([boards[1].text, guessing.explain('city').winner.source]).toEqual(['call Ana', 'stated'])
})

test('calls that format 1 stored are still known to be done', async () => {
  const provider = board()
  const { memory, say, run } = chat({ blocks: { board: provider } })
  memory.merge(Buffer.from(readFileSync(new URL('golden/calls-v1.base64', import.meta.url), 'utf8'), 'base64'))
  await say('I walked')
  await run('edit', INSERT, 'one')
  await run('remember', { key: 'steps', value: '40' }, 'two')
  expect([provider.text, memory.get('steps')]).toEqual(['', 42])
})
