import { createAnthropic } from '@ai-sdk/anthropic'
import { learn, prune } from 'factweave/agent'
import { createAssistant } from 'factweave/ai-sdk'
import { listThreads, loadThread, loadThreads } from 'factweave/prompt'
import { expect, onTestFinished, test } from 'vitest'
import { startModel } from '../live/model.js'
import { chatOn, gate, shows, workerOn } from '../live/support.js'
import { startServer } from '../support/server.js'

globalThis.AI_SDK_LOG_WARNINGS = false

/** Makes "Has a cat" of each "I have a cat". */
function changesFor(prompt) {
  const found = [...prompt.matchAll(/I have a (\w+)/g)]
  return JSON.stringify({ changes: found.map(([quote, thing]) => ({ action: 'add', value: `Has a ${thing}`, quote })) })
}

async function assistantOn(options = {}, aside = changesFor) {
  const mock = await startModel(
    () => 'Ok',
    (body) => aside(body.messages[0].content[0].text),
  )
  onTestFinished(mock.close)
  const model = createAnthropic(mock)('claude-sonnet-4-5')
  return { mock, assistant: createAssistant({ model, titles: false, learnAfterMs: 50, ...options }) }
}

test('two nodes learn by default, once for each message, from threads that they have answered', async () => {
  const one = await startServer()
  const two = await startServer({ data: one.data })
  const contexts = []
  const review = (_, { space, threadId }) => contexts.push([space, threadId]) > 0
  const { mock, assistant } = await assistantOn({ learning: { review } })
  for (const { server } of [one, two]) assistant.serve(server)
  const { memory, thread } = await chatOn(one.url, { history: 'on-demand' })
  const [secret, unasked] = [await loadThread(memory, 'x#temporary'), await loadThread(memory, 'log')]
  unasked.append({ role: 'user', content: 'I have a log' })
  secret.ask('I have a secret')
  await shows(secret, ['I have a secret', 'Ok'])
  for (const [at, thing] of ['cat', 'dog'].entries()) {
    thread.ask(`I have a ${thing}`)
    await expect.poll(() => memory.get('memories')).toHaveLength(at + 1)
  }
  expect(memory.get('memories')).toEqual(['Has a cat', 'Has a dog'])
  expect([mock.asides.length, contexts, one.errors, two.errors]).toEqual([2, Array(2).fill(['u1', 'chat']), [], []])
})

test('what was said before a restart is learned after it, and a failure is tried again', async () => {
  const started = await startServer()
  const first = await assistantOn({}, gate)
  first.assistant.serve(started.server)
  const { memory, thread } = await chatOn(started.url)
  thread.ask('I have a cat')
  await shows(thread, ['I have a cat', 'Ok'])
  await expect.poll(() => first.mock.asides).toHaveLength(1)
  const broken = ['{', 'No']
  const { assistant } = await assistantOn({}, (prompt) => broken.shift() ?? changesFor(prompt))
  assistant.serve(await started.restart())
  await expect.poll(() => memory.get('memories')).toEqual(['Has a cat'])
  expect([...started.errors]).toMatchObject([{ code: 'malformed' }])
})

test('answer learns after its reply, unless learning is off', async () => {
  const { memory, thread } = await chatOn((await startServer()).url)
  for (const learning of [false, undefined]) {
    thread.ask(`I have a ${learning === false ? 'cat' : 'dog'}`)
    await (await assistantOn({ learning })).assistant.answer(thread)
    expect(memory.get('memories')).toEqual(learning === false ? [] : ['Has a cat', 'Has a dog'])
  }
})

test('of three workers that learn at once, one asks the model, about more than it had loaded', async () => {
  const { server, url } = await startServer()
  const user = await chatOn(url)
  for (let count = 0; count < 120; count++) {
    user.thread.append({ role: 'user', content: count ? 'Hi' : 'I have a cat' })
    await user.thread.prepare()
    user.thread.append({ role: 'assistant', content: 'Ok' })
  }
  await user.thread.compact({ summarize: () => 'Greetings' })
  await user.thread.prepare()
  await user.memory.sync()
  const workers = [await workerOn(server), await workerOn(server), await chatOn(url, { history: 'on-demand' })]
  const [go, done] = [gate(), []]
  const generate = ({ prompt }) => go.then(() => changesFor(prompt))
  const runs = workers.map(({ thread }) => learn(thread, { generate }).then(({ messages }) => done.push(messages)))
  await expect.poll(() => done).toEqual([0, 0])
  go.open()
  await Promise.all(runs)
  for (const { thread } of workers) done.push((await learn(thread, { generate })).messages)
  await user.memory.sync()
  expect([done, user.memory.get('memories')]).toEqual([[0, 0, 120, 0, 0, 0], ['Has a cat']])
})

test("what is said while a user's learning is off is never learned", async () => {
  const { memory, thread } = await chatOn((await startServer()).url)
  let learning = false
  const { assistant } = await assistantOn({ forTurn: () => ({ learning }) })
  for (const thing of ['secret', 'dog']) {
    thread.ask(`I have a ${thing}`)
    await assistant.answer(thread)
    learning = {}
  }
  expect(memory.get('memories')).toEqual(['Has a dog'])
})

test('under a limited grant it reads each message once, and reports a refused write as dropped', async () => {
  const { url, token } = await startServer({ auth: true })
  await (await chatOn(url, { auth: await token() })).thread
    .append({ role: 'user', content: 'I have a cat' })
    .receipt.synced()
  const grant = { actor: 'agent', maxSource: 'inferred', threads: true, writeKeys: ['city'] }
  const { thread } = await chatOn(url, { auth: await token(grant) })
  const options = { generate: async ({ prompt }) => changesFor(prompt), maxSource: 'inferred' }
  expect(await learn(thread, options)).toMatchObject({
    applied: [],
    dropped: [{ reason: expect.stringContaining('refused') }],
  })
  expect((await learn(thread, options)).messages).toBe(0)
})

test('a thread that is pruned while it is learned from is listed nowhere, until it is used again', async () => {
  const { url } = await startServer()
  const [phone, laptop] = [await chatOn(url), await chatOn(url)]
  await phone.thread.append({ role: 'user', content: 'I have a cat' }).receipt.synced()
  phone.memory.disconnect()
  await learn(phone.thread, { generate: async ({ prompt }) => changesFor(prompt) })
  await laptop.memory.sync()
  await (await prune(laptop.memory, { threadsBefore: Date.now() + 1000 })).receipt.synced()
  phone.memory.connect()
  await phone.memory.sync()
  const { memory: partial } = await chatOn(url, { history: 'on-demand' }, 'other')
  async function listed() {
    await Promise.all([laptop.memory.sync(), partial.sync()])
    const { threads, next } = await loadThreads(partial, { limit: 1 })
    return [listThreads(phone.memory), listThreads(laptop.memory), threads]
      .flat()
      .map(({ id }) => id)
      .concat(next ?? [])
  }
  expect([await listed(), laptop.memory.get('memories')]).toEqual([[], ['Has a cat']])
  await phone.thread.append({ role: 'user', content: 'Hi' }).receipt.synced()
  expect(await listed()).toEqual(['chat', 'chat', 'chat'])
})

test('with a review, the model has no tool that saves around it, unless the app lists one', async () => {
  const review = () => false
  for (const [memoryTools, expected] of [
    [undefined, ['forget', 'search']],
    [{ tools: ['remember'] }, ['remember']],
  ]) {
    const { server, url } = await startServer()
    const { mock, assistant } = await assistantOn({ learning: { review }, memoryTools })
    assistant.serve(server)
    const { thread } = await chatOn(url)
    thread.ask('I have a cat')
    await shows(thread, ['I have a cat', 'Ok'])
    expect(mock.requests[0].tools.map(({ name }) => name)).toEqual(expected)
  }
})
