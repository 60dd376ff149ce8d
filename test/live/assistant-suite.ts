import { defineSchema, erase, fact } from 'factweave'
import { persona } from 'factweave/agent'
import { createAssistant } from 'factweave/ai-sdk'
import { loadThread } from 'factweave/prompt'
import { expect, onTestFinished, test } from 'vitest'
import { z } from 'zod'
import { promptOf } from '../integrations/provider-mock.js'
import { withCode } from '../support/local-memory.js'
import { startServer } from '../support/server.js'
import { lastWords, resultsIn, startModel } from './model.js'
import { chatOn, gate, said, schema, shows, streamed } from './support.js'

globalThis.AI_SDK_LOG_WARNINGS = false

function expectExtending(requests) {
  const prompts = requests.map(promptOf)
  for (const [at, prompt] of prompts.slice(1).entries()) expect(prompt.slice(0, prompts[at].length)).toBe(prompts[at])
}

/** The same tests for each major version of the AI SDK, whichever `ai` is. */
export function testAssistant(createAnthropic) {
  async function assistantOn(answer, { aside, ...options } = {}) {
    const mock = await startModel(answer, aside)
    onTestFinished(mock.close)
    return { mock, assistant: createAssistant({ model: createAnthropic(mock)('claude-sonnet-4-5'), ...options }) }
  }

  async function served(answer, options = {}, serving = {}) {
    const started = await startServer()
    const { mock, assistant } = await assistantOn(answer, options)
    const feed = assistant.serve(started.server, serving)
    return { ...started, started, mock, assistant, feed, ...(await chatOn(started.url, { history: 'on-demand' })) }
  }

  const tool = (execute, more = {}) => ({ description: 'A tool.', inputSchema: z.object({}), execute, ...more })
  const thenDone =
    (...steps) =>
    (body) =>
      resultsIn(body).length ? 'Done' : steps

  test('with no schema it streams, remembers, gives a title, and recalls in another thread', async () => {
    const more = gate()
    const remember = { tool: 'remember', input: { key: '', value: 'Is vegan', quote: 'I am vegan' } }
    const { thread, memory, mock, errors } = await served(
      (_, count) => [[{ thinking: 'Note it' }, remember], ['Try ', more, 'Ao 26'], 'Friday', 'Tofu'][count - 1],
    )
    thread.ask('I am vegan. My sister Quilla visits soon.')
    await expect.poll(() => streamed(thread)).toBe('Try ')
    more.open()
    await expect.poll(() => [said(thread).at(-1), thread.info.title]).toEqual(['Try Ao 26', 'A title'])
    expect(memory.get('memories')).toEqual(['Is vegan'])
    thread.ask('When?')
    await expect.poll(() => said(thread).at(-1)).toBe('Friday')
    expectExtending(mock.requests)
    expect(promptOf(mock.requests[2])).toMatch(/Sent \w+day \d{4}.*Today is .*"signature":"signed"/s)

    const other = await loadThread(memory, 'other')
    other.ask('What does Quilla like?')
    await shows(other, ['What does Quilla like?', 'Tofu'])
    expect(promptOf(mock.requests[3])).toMatch(/Is vegan.*memory_recall.*sister Quilla/s)
    await erase(memory, { thread: 'chat', message: thread.messages[0].id }).receipt.synced()
    expect([thread.info.title, errors]).toEqual([undefined, []])
  })

  test('what was asked offline, or before it began to serve, is answered', async () => {
    const started = await startServer()
    const [early, offline] = [await chatOn(started.url), await chatOn(started.url, { space: 'u2' })]
    await early.thread.ask('Early').receipt.synced()
    offline.memory.disconnect()
    offline.thread.ask('One')
    offline.thread.ask('Two')
    const { assistant, mock } = await assistantOn((body) => `Re: ${lastWords(body)}`, { titles: false })
    assistant.serve(await started.restart())
    offline.memory.connect()
    await shows(early.thread, ['Early', 'Re: Early'])
    await shows(offline.thread, ['One', 'Two', 'Re: One Two'])
    expect(mock.requests).toHaveLength(2)
  })

  test('a stop ends the request, and the next turn has what was read', async () => {
    const { thread, mock } = await served((_, count) => (count > 1 ? 'Yes' : [{ thinking: 'Hm' }, 'Half', gate()]))
    thread.ask('Tell me')
    await expect.poll(() => streamed(thread)).toBe('Hm|Half')
    thread.stop()
    thread.ask('Sure?')
    await shows(thread, ['Tell me', 'Half (stopped)', 'Sure?', 'Yes'])
    expect(mock.requests[1].messages[1].content).toEqual([{ type: 'text', text: 'Half' }])
  })

  test.each([
    ['an error', { status: 500 }, 3],
    ['a stream that is cut off', ['Half', { cut: true }], 1],
    ['an empty reply', [], 1],
  ])('%s fails the turn after a bounded number of requests, and tells devices no secret', async (_, failure, count) => {
    let isDown = true
    const { thread, mock, errors } = await served(() => (isDown ? failure : 'Back'))
    thread.ask('Hello')
    await expect.poll(() => thread.live).toMatchObject({ status: 'failed', error: 'The reply failed.', parts: [] })
    expect([mock.requests.length, errors.length]).toEqual([count, 1])
    isDown = false
    thread.retry()
    await shows(thread, ['Hello', 'Back'])
  })

  test('a model that never stops calling tools is stopped', async () => {
    const { thread, mock } = await served(() => ({ tool: 'look' }), {
      tools: { look: tool(() => 'nothing') },
      maxSteps: 3,
    })
    thread.ask('Go')
    await expect.poll(() => thread.live).toMatchObject({ status: 'failed', error: /too many steps/ })
    expect(mock.requests).toHaveLength(3)
  })

  test('a call is on the disk before it runs, its progress streams, and every outcome is a result', async () => {
    const [seen, more] = [[], gate()]
    const tools = {
      slow: tool(async function* (_, { experimental_context: { space, threadId } }) {
        const reader = await server.open({ schema, space, actor: 'reader' })
        seen.push(said(await loadThread(reader, threadId)).at(-1))
        yield 'dialling'
        await more
        yield { at: new Date(0), odds: Number.NaN }
      }),
      broken: tool(() => Promise.reject(new Error('No line'))),
      typed: tool(() => 'ran', { inputSchema: z.object({ seats: z.number() }) }),
    }
    const calls = ['slow', 'broken', 'typed', 'unknown'].map((name) => ({ tool: name }))
    const { server, thread, mock } = await served(thenDone(...calls), { tools })
    thread.ask('Book')
    await expect.poll(() => thread.messages.length).toBe(4)
    more.open()
    await expect.poll(() => said(thread).at(-1)).toBe('Done')
    const results = Object.fromEntries(
      resultsIn(mock.requests[1]).map(({ tool_use_id, content }) => [tool_use_id, content]),
    )
    expect(results).toEqual({
      call_1: '{"at":"1970-01-01T00:00:00.000Z","odds":null}',
      call_2: 'No line',
      call_3: expect.stringMatching(/seats/),
      call_4: expect.stringMatching(/unknown/),
    })
    expect(seen).toEqual([expect.stringMatching(/call_/)])
    expectExtending(mock.requests)
  })

  test('a tool that needs approval runs only once it has it, and one with no execute gets its result from a device', async () => {
    const paid = []
    const tools = { pay: tool(() => paid.push('paid'), { needsApproval: true }), locate: tool(undefined) }
    const { thread, url, mock } = await served(thenDone({ tool: 'pay' }, { tool: 'pay' }, { tool: 'locate' }), {
      tools,
    })
    thread.ask('Pay')
    await expect.poll(() => thread.live?.status).toBe('paused')
    const laptop = await chatOn(url)
    laptop.thread.approve('call_1')
    await laptop.thread.approve('call_2', false).synced()
    expect(paid).toEqual([])
    thread.append({ role: 'tool', content: [{ type: 'tool-result', id: 'call_3', output: 'Lisbon' }] })
    for (const one of [thread, laptop.thread]) await expect.poll(() => said(one).at(-1)).toBe('Done')
    expect([paid, resultsIn(mock.requests[1]).length]).toEqual([['paid'], 3])
    expectExtending(mock.requests)
  })

  test('a long thread is summarized', async () => {
    const aside = (body) => (JSON.stringify(body.system).includes('Summarize') ? 'They talked.' : 'A title')
    const { thread, mock } = await served(() => 'word '.repeat(400), { contextWindow: 4000, aside })
    for (let count = 1; count <= 10; count++) {
      thread.ask(`Question ${count}`)
      await expect.poll(() => [thread.messages.length, thread.live]).toEqual([2 * count, undefined])
    }
    expect(promptOf(mock.requests.at(-1))).toMatch(/They talked/)
    expect(mock.requests.at(-1).messages.length).toBeLessThan(15)
  })

  test('a turn can be refused, settings can follow the user, and only so many run at once', async () => {
    const more = gate()
    const refuse = ({ threadId }) => (threadId === 'chat' ? 'Out of credit.' : undefined)
    const forTurn = ({ space }) => ({ instructions: `Serve ${space}.` })
    const { thread, memory, mock } = await served(
      () => ['Hi', more],
      { forTurn, titles: false },
      { refuse, concurrency: 2 },
    )
    thread.ask('Hello')
    await expect.poll(() => thread.live).toMatchObject({ status: 'failed', error: 'Out of credit.' })
    const threads = await Promise.all(['a', 'b', 'c'].map((id) => loadThread(memory, id)))
    for (const one of threads) one.ask('Hello')
    await expect.poll(() => threads.filter((one) => streamed(one) === 'Hi').length).toBe(2)
    await memory.sync()
    expect(mock.requests.map(({ system }) => system[0].text.split('\n')[0])).toEqual(['Serve u1.', 'Serve u1.'])
    more.open()
    for (const one of threads) await shows(one, ['Hello', 'Hi'])
  })

  test('a node that stops serving hands its turn to the next', async () => {
    const { thread, server, feed, assistant } = await served((_, count) => (count > 1 ? 'Whole' : ['Half', gate()]))
    thread.ask('Hello')
    await expect.poll(() => streamed(thread)).toBe('Half')
    await feed.close()
    assistant.serve(server)
    await shows(thread, ['Hello', 'Whole'])
  })

  test('answer does one turn, with only a URL or on a device that is offline', async () => {
    const { url } = await startServer()
    const { assistant } = await assistantOn((body) => `Re: ${lastWords(body)}`)
    const [phone, route] = [await chatOn(url, { history: 'on-demand' }), await chatOn(url, { history: 'on-demand' })]
    expect(await assistant.answer(route.thread)).toBeUndefined()
    await phone.thread.ask('One').receipt.synced()
    expect(await assistant.answer(route.thread)).toEqual({ outcome: 'finished' })
    await shows(phone.thread, ['One', 'Re: One'])
    phone.memory.disconnect()
    phone.thread.ask('Two')
    await assistant.answer(phone.thread)
    phone.memory.connect()
    await shows(route.thread, ['One', 'Re: One', 'Two', 'Re: Two'])
    expect(route.thread.info.title).toBe('A title')
  })

  test('personas share the profile, keep their own memory and talk apart, and all forget at once', async () => {
    const remember = (tool, key, value) => ({ tool, input: { key, value, quote: 'I live in Lisbon, call me Captain' } })
    const first = [remember('remember', 'city', 'Lisbon'), remember('own_remember', '', 'Calls the user Captain')]
    const personas = { mira: { instructions: 'You are Mira.' }, otto: { instructions: 'You are Otto.' } }
    const { memory, mock } = await served((_, count) => (count === 1 ? first : 'Aye'), { personas }, { schema })
    const ask = async (id, text) => {
      const thread = await loadThread(memory, id)
      thread.ask(text)
      await expect.poll(() => [said(thread).at(-1), thread.live]).toEqual(['Aye', undefined])
      return promptOf(mock.requests.at(-1))
    }
    await ask('mira/1', 'I live in Lisbon, call me Captain. My parrot is Zorbix.')
    expect([memory.get('city'), persona(memory, 'mira').get('memories')]).toEqual([
      'Lisbon',
      ['Calls the user Captain'],
    ])
    expect(await ask('mira/2', 'Who is Zorbix?')).toMatch(/You are Mira.*Calls the user Captain.*Lisbon.*parrot/s)
    const otto = await ask('otto/1', 'Who is Zorbix?')
    expect(otto).toMatch(/You are Otto.*city: ."Lisbon/s)
    expect(otto).not.toMatch(/Captain|parrot/)
    await memory.erase('city').synced()
    for (const id of ['mira/2', 'otto/1']) expect(await ask(id, 'Hello')).not.toMatch(/city: ."Lisbon/)
  })

  test('private context reaches the model', async () => {
    const forTurn = async () => {
      const notes = await server.open({ schema: defineSchema({ risk: fact(z.string()) }), space: 'staff' })
      await notes.set('risk', 'chargebacks', { source: 'observed' }).synced()
      return { shared: [{ memory: notes, private: true }] }
    }
    const blocks = { policy: { private: true, get: () => 'Never refund' } }
    const { server, thread, mock, errors } = await served(() => 'No', { forTurn, blocks })
    for (const count of [2, 4]) {
      thread.ask('Refund?')
      await expect.poll(() => [errors, thread.messages.length]).toEqual([[], count])
    }
    expect(promptOf(mock.requests[0])).toMatch(/chargebacks.*Never refund/s)
    expectExtending(mock.requests)
    const whole = await chatOn(server.url)
    expect(Buffer.from(whole.memory.changes()).toString()).not.toMatch(/chargebacks|Never refund|staff/)
  })

  test('a wrong option is named', () => {
    expect(() => createAssistant({})).toThrow(withCode('invalid_argument', /model/))
    expect(() => createAssistant({ model: 'm', instruction: 'x' })).toThrow(
      withCode('invalid_argument', /"instructions"/),
    )
    expect(() => createAssistant({ model: 'm', personas: { 'a/b': {} } })).toThrow(
      withCode('invalid_argument', /slash/),
    )
  })
}
