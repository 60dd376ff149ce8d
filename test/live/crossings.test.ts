// Where two things meet in one turn: tools, stops, erasures, regeneration and devices that were offline.
import { createAnthropic } from '@ai-sdk/anthropic'
import { erase } from 'factweave'
import { createAssistant } from 'factweave/ai-sdk'
import { startReply } from 'factweave/prompt'
import { describe, expect, onTestFinished, test } from 'vitest'
import { z } from 'zod'
import { replicaOf } from '../../packages/core/index.js'
import { switchboardOf } from '../../packages/prompt/live/switchboard.js'
import { withCode } from '../support/local-memory.js'
import { startServer } from '../support/server.js'
import { lastWords, resultsIn, startModel } from './model.js'
import { call, chatOn, gate, result, said, shows, streamed, workerOn } from './support.js'

globalThis.AI_SDK_LOG_WARNINGS = false

const tool = (execute, more = {}) => ({ description: 'A tool.', inputSchema: z.object({}), execute, ...more })
const comesTo = (thread, status) => expect.poll(() => thread.live?.status).toBe(status)
const bytesOn = ({ memory }) => Buffer.from(memory.changes()).toString()

/** Two devices and an assistant. The model's nth answer is `script[n]`, or else "Rn". */
async function served(script = {}, options = {}, serving = {}) {
  const { server, url, errors } = await startServer()
  const mock = await startModel((body, n) => (typeof script === 'function' ? script(body, n) : script[n]) ?? `R${n}`)
  onTestFinished(mock.close)
  const model = createAnthropic(mock)('claude-sonnet-4-5')
  createAssistant({ model, titles: false, ...options }).serve(server, serving)
  const [one, two] = [await chatOn(url, { history: 'on-demand' }), await chatOn(url)]
  async function allShow(lines) {
    for (const { thread } of [one, two, await chatOn(url)]) {
      await shows(thread, lines)
      await comesTo(thread, undefined)
    }
  }
  return { ...one, two, url, mock, errors, allShow }
}

describe('a result that a device gives', () => {
  const tools = { locate: tool(undefined) }

  test('sets the reply going, and a second one from a device that was offline changes nothing', async () => {
    const { thread, two, mock, allShow } = await served({ 1: { tool: 'locate' } }, { tools })
    thread.ask('Go')
    await Promise.all([comesTo(thread, 'paused'), comesTo(two.thread, 'paused')])
    two.memory.disconnect()
    thread.append(result('call_1', 'Lisbon'))
    await expect.poll(() => said(thread).at(-1)).toBe('R2')
    const { receipt } = two.thread.append(result('call_1', 'Porto'))
    two.memory.connect()
    await receipt.synced()
    await allShow(['Go', 'call call_1', 'call_1: Lisbon', 'R2'])
    expect(mock.requests).toHaveLength(2)
  })

  test('counts though a tool of the same step is still running', async () => {
    const slow = gate()
    const both = { ...tools, slow: tool(() => slow.then(() => 'ok')) }
    const { thread, mock, errors } = await served({ 1: [{ tool: 'locate' }, { tool: 'slow' }] }, { tools: both })
    thread.ask('Go')
    await expect.poll(() => thread.live?.calls.length).toBe(1)
    await thread.append(result('call_1', 'Lisbon')).receipt.synced()
    slow.open()
    await expect.poll(() => [said(thread).at(-1), thread.live]).toEqual(['R2', undefined])
    expect(
      resultsIn(mock.requests[1])
        .map(({ content }) => content)
        .sort(),
    ).toEqual(['Lisbon', 'ok'])
    expect([said(thread).length, errors]).toEqual([5, []])
  })
})

describe('an approved call', () => {
  async function approving(serving) {
    const runs = []
    const inputSchema = z.object({ on: z.string().transform((day) => new Date(day)) })
    const tools = { pay: tool(({ on }) => runs.push(on), { inputSchema, needsApproval: true }) }
    const chat = await served({ 1: { tool: 'pay', input: { on: '2027-01-01' } } }, { tools }, serving)
    chat.thread.ask('Pay')
    await comesTo(chat.thread, 'paused')
    const told = () => JSON.stringify(chat.mock.requests[1].messages)
    return { ...chat, runs, told, isAnswered: () => expect.poll(() => said(chat.thread).at(-1)).toBe('R2') }
  }

  test('gets its input as its schema makes it', async () => {
    const { thread, runs, isAnswered } = await approving()
    thread.approve('call_1')
    await isAnswered()
    expect(runs).toEqual([new Date('2027-01-01')])
  })

  test('does not run after a stop', async () => {
    const { thread, memory, runs, told, isAnswered } = await approving()
    memory.disconnect()
    thread.approve('call_1')
    thread.stop()
    thread.ask('Do not pay')
    memory.connect()
    await isAnswered()
    expect([runs, told()]).toEqual([[], expect.stringContaining('so it was not run')])
  })

  test('is known not to have run, if the turn was refused', async () => {
    const refusals = [undefined, 'Out of credit']
    const { thread, runs, told, isAnswered } = await approving({ refuse: () => refusals.shift() })
    thread.approve('call_1')
    await comesTo(thread, 'failed')
    thread.retry()
    await isAnswered()
    expect([runs, told()]).toEqual([[], expect.stringContaining('so it was not run')])
  })
})

describe('a tool that returns after a stop', () => {
  async function stopped() {
    const { server, url } = await startServer()
    const [user, worker] = [await chatOn(url), await workerOn(server)]
    await user.thread.ask('Q1').receipt.synced()
    const reply = await startReply(worker.thread)
    await reply.append(call('a'))
    await shows(user.thread, ['Q1', 'call a'])
    await user.thread.stop().synced()
    await expect.poll(() => reply.signal.aborted).toBe(true)
    await reply.finish()
    return { ...user, server, worker, reply }
  }

  test('stores nothing in a thread that has been erased', async () => {
    const { memory, worker, reply } = await stopped()
    await erase(memory, { thread: 'chat' }).receipt.synced()
    await worker.memory.sync()
    await expect(reply.append(result('a'))).rejects.toThrow(withCode('erased'))
  })

  test('does not make the next turn wait again', async () => {
    const { thread, memory, server, worker, reply } = await stopped()
    await thread.ask('Q2').receipt.synced()
    const other = await workerOn(server)
    const next = await startReply(other.thread)
    await other.thread.prepare()
    await reply.append(result('a', 'late'))
    await worker.memory.sync()
    await next.finish({ role: 'assistant', content: 'R2' })
    await memory.sync()
    expect([said(thread).slice(-2), thread.live]).toEqual([['Q2', 'R2'], undefined])
  })
})

describe('a question sent while another device regenerates', () => {
  test('follows the new reply', async () => {
    const more = gate()
    const { thread, two, allShow } = await served({ 2: ['R2', more] })
    thread.ask('Q1')
    await shows(thread, ['Q1', 'R1'])
    thread.regenerate()
    await expect.poll(() => streamed(two.thread)).toBe('R2')
    await two.thread.ask('Q2').receipt.synced()
    more.open()
    await allShow(['Q1', 'R2', 'Q2', 'R3'])
  })

  test('follows the old one if its device was offline', async () => {
    const { thread, two, allShow } = await served()
    thread.ask('Q1')
    await shows(two.thread, ['Q1', 'R1'])
    two.memory.disconnect()
    two.thread.ask('Q2')
    await shows(thread, ['Q1', 'R1'])
    thread.regenerate()
    await shows(thread, ['Q1', 'R2'])
    two.memory.connect()
    await allShow(['Q1', 'R1', 'Q2', 'R3'])
  })
})

test('to regenerate what is no reply stops nothing', async () => {
  const { thread } = await chatOn((await startServer()).url)
  const { id } = thread.ask('Q')
  for (const wrong of ['none', id]) expect(() => thread.regenerate(wrong)).toThrow()
  expect(thread.live.status).toBe('waiting')
})

describe('erasing a question', () => {
  const eraseIn = (memory, { id }) => erase(memory, { thread: 'chat', message: id }).receipt.synced()

  test('drops the reply that it shares with another, which is then answered alone', async () => {
    const { thread, memory, allShow } = await served((body, n) => [
      `Re: ${lastWords(body)}`,
      ...(n > 1 ? [] : [gate()]),
    ])
    memory.disconnect()
    const first = thread.ask('PIN 1234')
    thread.ask('Two')
    memory.connect()
    await expect.poll(() => streamed(thread)).toMatch(/1234/)
    await eraseIn(memory, first)
    await allShow(['Two', 'Re: Two'])
  })

  test('takes what a device that was offline keeps by a stop', async () => {
    const { thread, memory, two, allShow } = await served({ 1: ['It is 1234', gate()] })
    const asked = thread.ask('My PIN?')
    await expect.poll(() => streamed(two.thread)).toBe('It is 1234')
    two.memory.disconnect()
    await eraseIn(memory, asked)
    two.thread.stop()
    two.memory.connect()
    await two.memory.sync()
    await allShow([])
    expect(bytesOn(two)).not.toContain('is 1234')
  })

  test('takes the reason why it failed, and the question before it can still be retried', async () => {
    const refusals = ['Not now', 'Not about PIN 1234']
    const { thread, memory, url, allShow } = await served({}, {}, { refuse: () => refusals.shift() })
    thread.ask('One')
    await comesTo(thread, 'failed')
    const second = thread.ask('PIN 1234')
    await expect.poll(() => thread.live.error).toMatch(/1234/)
    await eraseIn(memory, second)
    expect(bytesOn(await chatOn(url))).not.toContain('PIN 1234')
    expect(thread.live).toMatchObject({ status: 'failed', error: 'The reply failed.' })
    thread.retry()
    await allShow(['One', 'R1'])
  })

  test('and the end of its reply does not make the one before it wait', async () => {
    const { thread, memory } = await served({ 2: { tool: 'look' } }, { tools: { look: tool(() => 'x') } })
    thread.ask('Q1')
    await shows(thread, ['Q1', 'R1'])
    const second = thread.ask('Q2')
    await expect.poll(() => said(thread).at(-1)).toBe('R3')
    for (const message of [second, thread.messages.at(-1)]) await eraseIn(memory, message)
    expect(thread.live).toBeUndefined()
  })

  test('takes from the server what a holder that has gone had streamed', async () => {
    const { url } = await startServer()
    const [user, worker] = [await chatOn(url), await chatOn(url)]
    const asked = user.thread.ask('Q')
    await asked.receipt.synced()
    ;(await startReply(worker.thread)).write('Secret')
    await expect.poll(() => streamed(user.thread)).toBe('Secret')
    worker.memory.disconnect()
    await eraseIn(user.memory, asked)
    const late = await chatOn(url)
    const other = await startReply((await chatOn(url, {}, 'other').then(askOn)).thread)
    await askOn(late)
    const { streams } = switchboardOf(replicaOf(late.memory))
    await expect.poll(() => [...streams.keys()]).toEqual(['other'])
    await other.fail()
  })
})

const askOn = (chat) =>
  chat.thread
    .ask('New')
    .receipt.synced()
    .then(() => chat)

test('an old stop from a device that was offline leaves no later question waiting', async () => {
  const more = gate()
  const { thread, two, allShow } = await served({ 1: ['R1', more], 2: { status: 400 } })
  thread.ask('Q1')
  await expect.poll(() => streamed(two.thread)).toBe('R1')
  two.memory.disconnect()
  more.open()
  await comesTo(thread, undefined)
  thread.ask('Q2')
  await comesTo(thread, 'failed')
  two.thread.stop()
  two.memory.connect()
  await allShow(['Q1', 'R1', 'Q2', 'R3'])
})

test('a thread whose first reply is stopped gets a title', async () => {
  const { thread } = await served({ 1: ['Half', gate()] }, { titles: true })
  thread.ask('Q')
  await expect.poll(() => streamed(thread)).toBe('Half')
  thread.stop()
  await expect.poll(() => thread.info.title).toBe('A title')
})
