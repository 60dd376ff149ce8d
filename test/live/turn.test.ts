import { erase, refusedWrites } from 'factweave'
import { loadThread, openThread, startReply } from 'factweave/prompt'
import { memoryStore } from 'factweave/server'
import { describe, expect, test, vi } from 'vitest'
import { replicaOf } from '../../packages/core/index.js'
import { switchboardOf } from '../../packages/prompt/live/switchboard.js'
import { localMemory, withCode } from '../support/local-memory.js'
import { startServer } from '../support/server.js'
import { bytesOf, call, chatOn, result, said, schema, shows, streamed, workerOn } from './support.js'

/** An app's own store has no index. */
const ownStore = () => {
  const store = memoryStore()
  return { ...store, read: (...given) => store.read(...given) }
}

describe.each([
  ['SQLite, all history', () => ({}), {}],
  ['SQLite, history on demand', () => ({}), { history: 'on-demand' }],
  ["an app's own store", () => ({ store: ownStore() }), {}],
])('%s', (_, storeOf, options) => {
  async function asked(question = 'Where?') {
    const { server, url, errors } = await startServer(storeOf())
    const [phone, laptop] = [await chatOn(url, options), await chatOn(url, options)]
    await phone.thread.ask(question).receipt.synced()
    await shows(laptop.thread, [question])
    const worker = await workerOn(server)
    return { server, url, errors, phone, laptop, worker, both: [phone.thread, laptop.thread] }
  }

  async function answer(thread, text) {
    const reply = await expect
      .poll(() => thread.live?.status)
      .toBe('waiting')
      .then(() => startReply(thread))
    await thread.prepare()
    reply.write(text)
    await reply.finish()
  }

  test('text, reasoning and tool progress reach every device, and one that joins late', async () => {
    const { url, worker, both, errors } = await asked()
    expect(both[0].live).toMatchObject({ status: 'waiting', parts: [], question: both[0].messages[0].id })
    const reply = await startReply(worker.thread)
    reply.write({ type: 'thinking', text: 'Hm' })
    reply.write({ type: 'tool-call', id: 'a', name: 'book', input: '{"at' })
    reply.write({ type: 'tool-call', id: 'a', name: 'book', input: '":8}' })
    for (const thread of both) await expect.poll(() => streamed(thread)).toBe('Hm|{"at":8}')
    await reply.append(call('a'))
    reply.write({ type: 'tool-result', id: 'a', output: 'dialling' })
    for (const thread of both) await expect.poll(() => streamed(thread)).toBe('dialling')
    await reply.append(result('a'))
    reply.write('Try ')
    reply.write('Ramiro')
    const late = await chatOn(url, options)
    for (const thread of [...both, late.thread]) {
      await expect.poll(() => streamed(thread)).toBe('Try Ramiro')
      expect(thread.live).toMatchObject({ status: 'answering', by: 'assistant' })
      expect(thread.live).toBe(thread.live)
    }
    await reply.finish()
    for (const thread of [...both, late.thread]) {
      await shows(thread, ['Where?', 'call a', 'a: done', 'Try Ramiro'])
      expect(thread.live).toBeUndefined()
    }
    expect([await startReply(worker.thread), errors]).toEqual([undefined, []])
  })

  test('of those who start at once, one gets the turn', async () => {
    const { worker, both } = await asked()
    const replies = await Promise.all([worker.thread, worker.thread, ...both].map((thread) => startReply(thread)))
    expect(replies.filter(Boolean)).toHaveLength(1)
    await replies.find(Boolean).finish({ role: 'assistant', content: 'Here' })
    for (const thread of both) await shows(thread, ['Where?', 'Here'])
  })

  test('a stop from another device keeps what was read', async () => {
    const { worker, laptop, both } = await asked()
    const reply = await startReply(worker.thread)
    await worker.thread.prepare()
    reply.write('Try ')
    await expect.poll(() => streamed(laptop.thread)).toBe('Try ')
    laptop.thread.stop()
    expect([said(laptop.thread), laptop.thread.live]).toEqual([['Where?', 'Try  (stopped)'], undefined])
    await expect.poll(() => reply.signal.reason?.code).toBe('stopped')
    reply.write('more')
    await reply.finish()
    for (const thread of [...both, worker.thread]) await shows(thread, ['Where?', 'Try  (stopped)'])
    laptop.thread.ask('Again?')
    await answer(worker.thread, 'Yes')
    for (const thread of both) await shows(thread, ['Where?', 'Try  (stopped)', 'Again?', 'Yes'])
  })

  test('a stop keeps what was read though the holder has gone, and though the stopper saw none of it', async () => {
    const { server, worker, phone, laptop } = await asked()
    const handOver = new AbortController()
    ;(await startReply(worker.thread, { signal: handOver.signal })).write('Half')
    await expect.poll(() => streamed(phone.thread)).toBe('Half')
    handOver.abort()
    await expect.poll(() => phone.thread.live.status).toBe('waiting')
    phone.thread.stop()
    await shows(laptop.thread, ['Where?', 'Half (stopped)'])

    await phone.thread.ask('And?').receipt.synced()
    await shows(laptop.thread, ['Where?', 'Half (stopped)', 'And?'])
    laptop.memory.disconnect()
    const reply = await startReply((await workerOn(server)).thread)
    reply.write('Well')
    laptop.thread.stop()
    laptop.memory.connect()
    await shows(phone.thread, ['Where?', 'Half (stopped)', 'And?', 'Well (stopped)'])
  })

  test('a failure shows everywhere, and a retry keeps the finished steps', async () => {
    const { worker, laptop, both } = await asked()
    const reply = await startReply(worker.thread)
    await reply.append(call('a'))
    await reply.append(result('a'))
    await reply.fail('Overloaded')
    for (const thread of both)
      await expect.poll(() => thread.live).toMatchObject({ status: 'failed', error: 'Overloaded' })
    expect(await startReply(worker.thread)).toBeUndefined()
    laptop.thread.retry()
    await answer(worker.thread, 'Booked')
    for (const thread of both) await shows(thread, ['Where?', 'call a', 'a: done', 'Booked'])
    expect(() => laptop.thread.retry()).toThrow(withCode('not_found'))
  })

  test('a turn whose holders keep dying fails after three', async () => {
    const { worker, phone } = await asked()
    for (let tries = 0; tries < 3; tries++) {
      const death = new AbortController()
      const reply = await startReply(worker.thread, { signal: death.signal })
      death.abort()
      await expect(reply.finish()).rejects.toThrow(withCode('lease_lost'))
    }
    expect(await startReply(worker.thread)).toBeUndefined()
    await expect.poll(() => phone.thread.live).toMatchObject({ status: 'failed', error: /3 times/ })
  })

  test.each([
    ['prepares', true],
    ['builds its own request', false],
  ])('a message sent during a reply is answered next, where the holder %s', async (_, prepares) => {
    const { worker, laptop, both } = await asked()
    const first = await startReply(worker.thread)
    const before = prepares && bytesOf(await worker.thread.prepare())
    first.write('Ramiro')
    await laptop.thread.ask('When?').receipt.synced()
    await expect.poll(() => [said(laptop.thread), streamed(laptop.thread)]).toEqual([['Where?', 'When?'], 'Ramiro'])
    expect(laptop.thread.live.question).toBe(laptop.thread.messages[0].id)
    await first.finish()
    const second = await startReply(worker.thread)
    if (prepares) expect(bytesOf(await worker.thread.prepare()).startsWith(before)).toBe(true)
    await second.finish({ role: 'assistant', content: 'At eight' })
    for (const thread of both) await shows(thread, ['Where?', 'Ramiro', 'When?', 'At eight'])
    expect(both.map(({ live }) => live)).toEqual([undefined, undefined])
  })

  test('regenerate and edit move every device, and keep the siblings', async () => {
    const { url, worker, phone, laptop, both } = await asked()
    await answer(worker.thread, 'One')
    await shows(laptop.thread, ['Where?', 'One'])
    laptop.thread.regenerate()
    await shows(phone.thread, ['Where?'])
    await answer(worker.thread, 'Two')
    for (const thread of both) await shows(thread, ['Where?', 'Two'])
    expect(said({ messages: phone.thread.siblings(phone.thread.messages[1].id) })).toEqual(['One', 'Two'])

    phone.thread.ask('Sure?')
    await answer(worker.thread, 'Yes')
    await shows(laptop.thread, ['Where?', 'Two', 'Sure?', 'Yes'])
    laptop.thread.regenerate(laptop.thread.messages[1].id)
    await answer(worker.thread, 'Three')
    for (const thread of both) await shows(thread, ['Where?', 'Three'])

    phone.thread.edit(phone.thread.messages[0].id, 'What?')
    await answer(worker.thread, 'Fish')
    for (const thread of [...both, (await chatOn(url, options)).thread]) await shows(thread, ['What?', 'Fish'])
    expect(both.map(({ live }) => live)).toEqual([undefined, undefined])
  })

  test('an edit during a reply stops it, and is answered', async () => {
    const { worker, phone, both } = await asked()
    const reply = await startReply(worker.thread)
    await worker.thread.prepare()
    reply.write('Old')
    phone.thread.edit(phone.thread.messages[0].id, 'What?')
    await expect.poll(() => reply.signal.reason?.code).toBe('stopped')
    await reply.finish()
    await answer(worker.thread, 'New')
    for (const thread of both) await shows(thread, ['What?', 'New'])
    phone.thread.checkout(phone.thread.siblings(phone.thread.messages[0].id)[0].id)
    expect(said(phone.thread)).toEqual(['Where?', 'Old (stopped)'])
  })

  test('calls wait for approval or for a result, which any devices give at the same time', async () => {
    const { worker, phone, laptop, both } = await asked()
    const reply = await startReply(worker.thread)
    await reply.append(call('a', 'b', 'c'), { approval: ['a', 'b'], input: ['c'] })
    await reply.finish()
    for (const thread of both) await expect.poll(() => thread.live?.status).toBe('paused')
    expect(phone.thread.live.calls.map(({ id, needs }) => `${id} ${needs}`)).toEqual([
      'a approval',
      'b approval',
      'c input',
    ])
    phone.thread.approve('a')
    laptop.thread.approve('b', false, 'Too dear')
    await expect.poll(() => phone.thread.live.calls.map(({ approved }) => approved)).toEqual([true, false, undefined])
    expect(await startReply(worker.thread)).toBeUndefined()
    await phone.thread.append(result('c', 'here')).receipt.synced()
    const next = await startReply(worker.thread)
    expect(next.approved.map(({ id }) => id)).toEqual(['a'])
    await next.append(result('a'))
    expect(bytesOf(await worker.thread.prepare())).toMatch(/denied.*Too dear/)
    await next.finish({ role: 'assistant', content: 'Booked' })
    for (const thread of both)
      await shows(thread, [
        'Where?',
        'call a,call b,call c',
        'c: here',
        expect.stringMatching(/^b: .*denied/),
        'a: done',
        'Booked',
      ])
  })

  test('a user who speaks over an approval has not given it', async () => {
    const { worker, phone } = await asked()
    const reply = await startReply(worker.thread)
    await reply.append(call('a'), { approval: ['a'] })
    await reply.finish()
    await expect.poll(() => phone.thread.live?.status).toBe('paused')
    phone.thread.ask('Never mind')
    await answer(worker.thread, 'Fine')
    await shows(phone.thread, ['Where?', 'call a', expect.stringMatching(/not run/), 'Never mind', 'Fine'])
  })

  test('the refused request of a holder that was taken over costs another thread no rebase', async () => {
    const { worker, laptop } = await asked()
    await laptop.memory.set('city', 'Ghent').synced()
    await startReply(laptop.thread, { leaseMs: 400 })
    laptop.memory.disconnect()
    await laptop.thread.prepare()
    const other = openThread(laptop.memory, 'other')
    other.append({ role: 'user', content: 'Hi' })
    const before = bytesOf(await other.prepare())
    await expect.poll(() => startReply(worker.thread)).toBeDefined()
    laptop.memory.connect()
    await laptop.memory.sync()
    expect(await refusedWrites(laptop.memory)).toMatchObject([{ code: 'lease_lost' }])
    other.append({ role: 'user', content: 'Again' })
    const turn = await other.prepare()
    expect([turn.rebase, bytesOf(turn).startsWith(before)]).toEqual([undefined, true])
  })

  test('whoever takes over is told of a call whose outcome is unknown, and the last holder can store nothing', async () => {
    const { worker, phone, laptop } = await asked()
    const stale = await startReply(laptop.thread, { leaseMs: 1500 })
    const before = bytesOf(await laptop.thread.prepare())
    await phone.thread.ask('Hello?').receipt.synced()
    await stale.append(call('a', 'b'))
    await stale.append(result('a'))
    laptop.memory.disconnect()
    const late = stale.append(result('b', 'too late'))
    await expect(late).rejects.toThrow(withCode('lease_lost'))
    // The holder gives up a little before the server does.
    const reply = await vi.waitUntil(() => startReply(worker.thread), { timeout: 20_000 })
    const request = bytesOf(await worker.thread.prepare())
    expect(request.startsWith(before)).toBe(true)
    expect(request).toMatch(/"done".*outcome is unknown.*Hello\?/s)
    await reply.finish({ role: 'assistant', content: 'Booked one' })
    laptop.memory.connect()
    await laptop.memory.sync()
    for (const { thread } of [phone, laptop])
      await shows(thread, [
        'Where?',
        'call a,call b',
        'a: done',
        expect.stringMatching(/unknown/),
        'Hello?',
        'Booked one',
      ])
  })

  test('a lease that comes after the same memory has begun to answer offline is given back', async () => {
    const { phone, laptop } = await asked()
    const board = switchboardOf(replicaOf(laptop.memory))
    const request = board.request.bind(board)
    let offline
    vi.spyOn(board, 'request').mockImplementationOnce(async (...given) => {
      const granted = await request(...given)
      laptop.memory.disconnect()
      offline = await startReply(laptop.thread)
      await offline.append(call('a'))
      laptop.memory.connect()
      await laptop.memory.sync()
      return granted
    })
    expect(await startReply(laptop.thread)).toBeUndefined()
    await offline.append(result('a'))
    await offline.finish({ role: 'assistant', content: 'Booked' })
    await shows(phone.thread, ['Where?', 'call a', 'a: done', 'Booked'])
  })

  test('a holder goes on through a reconnection', async () => {
    const { phone, laptop } = await asked()
    const reply = await startReply(laptop.thread)
    reply.write('A')
    laptop.memory.disconnect()
    reply.write('B')
    laptop.memory.connect()
    await expect.poll(() => streamed(phone.thread)).toBe('AB')
    await reply.finish()
    await shows(phone.thread, ['Where?', 'AB'])
  })

  test('a device that is offline answers by itself, and two replies are siblings', async () => {
    const { worker, phone, laptop, both } = await asked()
    laptop.memory.disconnect()
    await expect(startReply(laptop.thread, { offline: false })).rejects.toThrow(withCode('connection_failed'))
    await answer(laptop.thread, 'From the laptop')
    await answer(worker.thread, 'From the server')
    laptop.memory.connect()
    for (const thread of both) {
      await expect.poll(() => thread.messages[1] && thread.siblings(thread.messages[1].id).length).toBe(2)
      expect([thread.messages.length, thread.live]).toEqual([2, undefined])
    }
    const kept = said(laptop.thread)
    laptop.thread.ask('And?')
    await answer(worker.thread, 'More')
    await shows(phone.thread, [...kept, 'And?', 'More'])
  })

  test.each([
    ['its thread', () => ({ thread: 'chat' })],
    ['its question', (thread) => ({ thread: 'chat', message: thread.messages[0].id })],
    ['the space', () => ({ space: 'u1' })],
  ])('erasing %s ends a reply, and nothing of it stays', async (_, targetIn) => {
    const { worker, phone, laptop, both } = await asked()
    const reply = await startReply(worker.thread)
    await worker.thread.prepare()
    reply.write('Secret')
    await expect.poll(() => streamed(laptop.thread)).toBe('Secret')
    await erase(phone.memory, targetIn(phone.thread)).receipt.synced()
    await expect.poll(() => reply.signal.reason?.code).toBe('erased')
    await expect(reply.finish()).rejects.toThrow(withCode('erased'))
    for (const thread of both) await expect.poll(() => [said(thread), thread.live]).toEqual([[], undefined])
  })

  test('erasing a reply does not make its question wait again', async () => {
    const { worker, phone, laptop } = await asked()
    await answer(worker.thread, 'Oops')
    await shows(phone.thread, ['Where?', 'Oops'])
    await erase(phone.memory, { thread: 'chat', message: phone.thread.messages[1].id }).receipt.synced()
    await shows(laptop.thread, ['Where?'])
    expect([phone.thread.live, laptop.thread.live, await startReply(worker.thread)]).toEqual([
      undefined,
      undefined,
      undefined,
    ])
  })
})

test('a streamed reply stores at most 1.1 times the bytes of one appended whole', async () => {
  const { server } = await startServer()
  const text = 'Try the clams at Ramiro. '.repeat(4)
  async function growth(space, write) {
    const memory = await server.open({ schema, space })
    const thread = await loadThread(memory, 'chat')
    thread.ask('Where?')
    const { length } = memory.changes()
    await write(thread)
    return memory.changes().length - length
  }
  const whole = await growth('u1', (thread) => thread.append({ role: 'assistant', content: text }))
  const inPieces = await growth('u2', async (thread) => {
    const reply = await startReply(thread)
    for (const letter of text) reply.write(letter)
    await reply.finish()
  })
  expect(inPieces / whole).toBeLessThanOrEqual(1.1)
})

test('a memory with no server answers itself, once', async () => {
  const thread = openThread(localMemory(schema), 'chat')
  thread.append({ role: 'user', content: 'A remark' })
  expect([thread.live, await startReply(thread)]).toEqual([undefined, undefined])
  thread.ask('Where?')
  const [reply, other] = await Promise.all([startReply(thread), startReply(thread)])
  reply.write('Here')
  thread.ask('And?')
  expect([other, streamed(thread)]).toEqual([undefined, 'Here'])
  await reply.finish()
  expect([said(thread), thread.live.status]).toEqual([['A remark', 'Where?', 'Here', 'And?'], 'waiting'])
})

test('a reply that is forgotten fails, and bad input names its cause', async () => {
  const thread = openThread(localMemory(schema), 'chat')
  thread.ask('Where?')
  await expect(startReply({})).rejects.toThrow(withCode('invalid_argument', /Expected a thread/))
  await expect(startReply(thread, { leaseMs: 1 })).rejects.toThrow(withCode('invalid_argument', /leaseMs/))
  const reply = await startReply(thread, { idleMs: 200 })
  expect(() => reply.write(7)).toThrow(withCode('invalid_argument'))
  await expect(reply.append({ role: 'user', content: 'x' })).rejects.toThrow(withCode('invalid_argument'))
  await expect(reply.append(call('a'), { approval: ['b'] })).rejects.toThrow(withCode('invalid_argument', /"b"/))
  expect(() => thread.approve('a')).toThrow(withCode('not_found'))
  await expect.poll(() => thread.live).toMatchObject({ status: 'failed', error: /silent/ })
})

test('the model is told the date and when things were said, in requests that extend each other', async () => {
  let now = Date.UTC(2030, 0, 1, 12)
  const thread = openThread(localMemory(schema, { now: () => now }), 'chat')
  const requests = []
  for (const hours of [0, 1, 48]) {
    now += hours * 3_600_000
    thread.append({ role: 'user', content: 'Hello' })
    requests.push(bytesOf(await thread.prepare({ dates: true })))
    thread.append({ role: 'assistant', content: 'Hi' })
  }
  expect(requests.map((request, at) => request.startsWith(requests[at - 1] ?? ''))).toEqual([true, true, true])
  expect(requests[2].match(/(Sent|Today is) [^<]+/g)).toEqual([
    'Sent Tuesday 2030-01-01, 12:00 UTC.',
    'Today is Tuesday 2030-01-01.',
    'Sent Tuesday 2030-01-01, 13:00 UTC.',
    'Sent Thursday 2030-01-03, 13:00 UTC.',
    'Today is Thursday 2030-01-03.',
  ])
})
