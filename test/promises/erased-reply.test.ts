import { setTimeout as sleep } from 'node:timers/promises'
import { createAnthropic } from '@ai-sdk/anthropic'
import * as ai6 from 'ai'
import * as ai7 from 'ai7'
import { createAnthropic as createAnthropic7 } from 'anthropic7'
import { erase } from 'factweave'
import { prepareCall } from 'factweave/ai-sdk'
import { listThreads, openThread } from 'factweave/prompt'
import { describe, expect, test } from 'vitest'
import { z } from 'zod'
import { startProvider } from '../integrations/provider-mock.js'
import { bytesOf, call, chat, contents, device, reply, result, schema, user } from '../prompt/support.js'
import { exchange, withCode } from '../support/local-memory.js'
import { startServer } from '../support/server.js'
import { device as client, syncAll } from '../sync/devices.js'

globalThis.AI_SDK_LOG_WARNINGS = false
const ERASED = withCode('erased')

function asked() {
  const memory = device()
  const thread = openThread(memory, 'chat')
  thread.append(user('Question', '1'))
  return { memory, thread }
}

describe.each([{ thread: 'chat' }, { space: 'test' }])('after erasing %j', (target) => {
  test.for(['here', 'elsewhere'])(
    '%s, a reply in the making is dropped, and the thread can be used again',
    async (where) => {
      const { memory, thread } = asked()
      const turn = await thread.prepare()
      const eraser = where === 'here' ? memory : device()
      erase(eraser, target)
      exchange(memory, eraser)
      for (const late of [reply('Secret'), reply([call('c')]), result('c', 'Secret')])
        expect(() => thread.append(late)).toThrow(ERASED)
      for (const options of [{ replyTo: turn }, { basedOn: turn.view }, { basedOn: turn.view.version }])
        expect(() => openThread(memory, 'chat').append(reply('Secret'), options)).toThrow(ERASED)
      expect([listThreads(memory), bytesOf(memory).includes('Secret')]).toEqual([[], false])
      await chat(thread, 'Again')
      expect(contents(thread)).toEqual(['Again', 'Re: Again'])
    },
  )

  test('it does not answer a new question, though that has the same id', async () => {
    const { memory, thread } = asked()
    const old = await thread.prepare()
    erase(memory, target)
    thread.append(user('Another', '1'))
    expect(() => thread.append(reply('Secret'))).toThrow(ERASED)
    const turn = await thread.prepare()
    expect(() => thread.append(reply('Secret'), { replyTo: old })).toThrow(ERASED)
    thread.append(reply('Fresh'), { replyTo: turn })
    expect(contents(thread)).toEqual(['Another', 'Fresh'])
  })

  test.for(['asked', 'regenerated'])('so is one that was %s with no prepared turn', (how) => {
    const { memory, thread } = asked()
    if (how === 'regenerated') {
      thread.append(reply('First'))
      thread.regenerate()
    }
    erase(memory, target)
    expect(() => thread.append(reply('Secret'))).toThrow(ERASED)
  })

  test('no request is built for it: neither one under way, nor the next step of its loop', async () => {
    const { memory, thread } = asked()
    const recall = async () => {
      erase(memory, target)
      return []
    }
    await expect(thread.prepare({ recall })).rejects.toThrow(ERASED)
    thread.append(user('Again'))
    await thread.prepare()
    thread.append(reply([call('c')]))
    thread.append(result('c'))
    erase(memory, target)
    await expect(thread.prepare()).rejects.toThrow(ERASED)
    expect(listThreads(memory)).toEqual([])
  })

  test('an assistant may open the thread again, once its last reply was complete', async () => {
    const { memory, thread } = asked()
    await chat(thread, 'More')
    erase(memory, target)
    thread.append(reply('Hello'))
    expect(contents(thread)).toEqual(['Hello'])
  })
})

describe.each([
  [{ thread: 'chat', message: '2' }, {}],
  [{ message: '2' }, {}],
  [{ key: 'name' }, { citedMessages: true }],
])('after erasing the question by %j', (target, options) => {
  function askedAgain() {
    const { memory, thread } = asked()
    thread.append(reply('Answer'))
    thread.append(user('Secret', '2'), { facts: (tx) => tx.set('name', 'Secret') })
    return { memory, thread }
  }

  test('its reply is dropped, and the thread goes on', async () => {
    const { memory, thread } = askedAgain()
    const turn = await thread.prepare()
    erase(memory, target, options)
    for (const given of [{}, { replyTo: turn }, { basedOn: turn.view }])
      expect(() => thread.append(reply('So, Secret'), given)).toThrow(ERASED)
    await chat(thread, 'Again')
    expect(contents(thread)).toEqual(['Question', 'Answer', 'Again', 'Re: Again'])
  })

  test('its tool loop ends', async () => {
    const { memory, thread } = askedAgain()
    await thread.prepare()
    thread.append(reply([call('c')]))
    thread.append(result('c'))
    erase(memory, target, options)
    await expect(thread.prepare()).rejects.toThrow(ERASED)
  })
})

test('erasing a question that the app keeps drops its reply, and erasing an earlier one does not', async () => {
  const memory = device()
  const thread = openThread(memory, 'chat')
  const replyTo = await thread.prepare({ messages: [user('First', '1'), reply('Answer', '2'), user('Secret', '3')] })
  erase(memory, { thread: 'chat', message: '1' })
  thread.append(reply('Kept'), { replyTo })
  erase(memory, { thread: 'chat', message: '3' })
  expect(() => thread.append(reply('So, Secret'), { replyTo })).toThrow(ERASED)
})

test('erasing something else leaves the reply alone, and replyTo takes only a turn of the thread', async () => {
  const { memory, thread } = asked()
  const turn = await thread.prepare()
  erase(memory, { thread: 'other' })
  memory.erase('name')
  for (const replyTo of [{}, null, await openThread(memory, 'other').prepare()])
    expect(() => thread.append(reply('No'), { replyTo })).toThrow(withCode('invalid_argument'))
  thread.append(reply('Answer'), { replyTo: turn })
  expect(contents(thread)).toEqual(['Question', 'Answer'])
})

test.for([false, true])('a question said after the erasure gets its reply (basedOn: %s)', async (isBased) => {
  const { url } = await startServer()
  const [eraser, phone] = [await client({ url, schema }), await client({ url, schema })]
  const thread = openThread(phone, 'chat')
  await chat(thread, 'Before')
  await syncAll(phone, eraser)
  phone.disconnect()
  await erase(eraser, { thread: 'chat' }).receipt.synced()
  await sleep(300)
  thread.append(user('After'))
  const turn = await thread.prepare()
  phone.connect()
  await syncAll(phone)
  await thread.append(reply('Answer'), isBased ? { basedOn: turn.view } : {}).receipt.synced()
  await eraser.sync()
  for (const one of [thread, openThread(eraser, 'chat')]) expect(contents(one)).toEqual(['After', 'Answer'])
})

describe.each([
  [6, ai6, createAnthropic],
  [7, ai7, createAnthropic7],
])('AI SDK %d', (_, ai, provider) => {
  test.for(['generateText', 'streamText'])('%s stores nothing of an erased turn, and says so', async (method) => {
    const { memory, thread } = asked()
    const mock = await startProvider([{ text: 'Secret' }])
    const fetchAfterErasing = async (...request) => {
      erase(memory, { thread: 'chat' })
      await chat(thread, 'Again')
      return fetch(...request)
    }
    const model = provider({ ...mock, fetch: fetchAfterErasing })('claude-sonnet-4-5')
    const run = async () => (await ai[method]({ model, ...(await prepareCall(thread)) })).text
    await run().catch((error) => expect(error).toEqual(ERASED))
    expect([contents(thread), memory.errors]).toEqual([['Again', 'Re: Again'], [ERASED]])
  })

  test.for(['thread', 'app'])('a tool loop ends with the erasure (messages kept by the %s)', async (store) => {
    const { memory, thread } = asked()
    const mock = await startProvider([{ tool: 'wait', input: {} }, { text: 'Secret' }])
    const wait = ai.tool({ inputSchema: z.object({}), execute: async () => !!erase(memory, { thread: 'chat' }) })
    const messages = store === 'app' ? [{ role: 'user', content: 'Question' }] : undefined
    const prepared = await prepareCall(thread, { tools: { wait }, messages })
    const model = provider(mock)('claude-sonnet-4-5')
    await expect(ai.generateText({ model, ...prepared, stopWhen: ai.stepCountIs(5) })).rejects.toThrow(ERASED)
    expect([mock.requests.length, listThreads(memory)]).toEqual([1, []])
  })
})
