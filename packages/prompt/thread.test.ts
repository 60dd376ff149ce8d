import { expect, test, vi } from 'vitest'
import { call, chat, contents, device, extend, reply, result, thinking, user } from '../../test/prompt/support.js'
import { exchange, withCode } from '../../test/support/local-memory.js'
import { erase } from '../core/index.js'
import { listThreads, openThread, toAnthropic, toText } from './public.js'

async function pair() {
  const devices = [device(), device()]
  await chat(openThread(devices[0], 'chat'), 'Hi')
  exchange(...devices)
  return { sync: () => exchange(...devices), threads: devices.map((memory) => openThread(memory, 'chat')) }
}

test('parts reach another device verbatim, from a memory with no default source', async () => {
  const [one, other] = [device({ source: undefined }), device()]
  const content = [thinking('Hm'), { ...call('c', { z: 1, a: 2 }), extra: { y: 1, b: 2 } }]
  const thread = openThread(one, 'chat')
  await chat(thread, 'Hello')
  thread.append(reply(content))
  exchange(one, other)
  expect(JSON.stringify(openThread(other, 'chat').messages[2].content)).toBe(JSON.stringify(content))
  expect(listThreads(other)).toMatchObject([{ id: 'chat', messageCount: 3 }])
})

test('a message and its facts are one commit, or nothing', () => {
  const memory = device()
  const thread = openThread(memory, 'chat')
  const { id, receipt } = thread.append(user('I am Ana'), { saidAt: 5, facts: (tx) => tx.set('name', 'Ana') })
  expect(memory.explain('name').winner).toMatchObject({ commit: receipt.id, saidAt: 5, evidence: { messages: [id] } })
  expect(() => thread.append(user('No'), { facts: (tx) => tx.set('name', 7) })).toThrow(withCode('invalid_value'))
  expect(() => thread.edit(id, 'No', { facts: (tx) => tx.set('name', 7) })).toThrow(withCode('invalid_value'))
  expect(contents(thread)).toEqual(['I am Ana'])
})

test('appending a message again adds nothing, and its id takes no other', () => {
  const thread = openThread(device(), 'chat')
  const { receipt } = thread.append(user('Hi', 'm1'))
  expect(thread.append(user('Hi', 'm1')).receipt.id).toBe(receipt.id)
  expect(() => thread.append(user('Other', 'm1'))).toThrow(withCode('invalid_argument', /another message/))
  expect(thread.messages).toHaveLength(1)
})

test('an edit makes a sibling, which new handles pick and open ones ignore', async () => {
  const {
    threads: [here, there],
    sync,
  } = await pair()
  const first = await chat(here, 'Old')
  sync()
  expect(contents(there)).toHaveLength(4)
  const old = here.messages[2]
  const edited = here.edit(old.id, 'New')
  sync()
  expect(contents(here)).toEqual(['Hi', 'Re: Hi', 'New'])
  expect(contents(there)).toEqual(['Hi', 'Re: Hi', 'Old', 'Re: Old'])
  expect(there.siblings(old.id).map(({ id }) => id)).toEqual([old.id, edited.id])
  expect(await here.prepare()).toMatchObject({ rebase: undefined, prefix: first.prefix })
  there.checkout(edited.id)
  expect(contents(there)).toEqual(contents(here))
})

test('regenerating repeats the request, and the new reply replaces the old', async () => {
  const memory = device()
  const thread = openThread(memory, 'chat')
  const turn = await chat(thread, 'Hi')
  memory.set('city', 'Porto')
  thread.regenerate()
  expect(toText(await thread.prepare())).toBe(toText(turn))
  const { id } = thread.append(reply('Better'))
  expect(contents(openThread(memory, 'chat'))).toEqual(['Hi', 'Better'])
  expect(thread.siblings(id)).toHaveLength(2)
  expect(toText(await chat(thread, 'Next'))).toContain('Porto')
})

test('late messages join at the tail, but not inside a tool call', async () => {
  const {
    threads: [here, there],
    sync,
  } = await pair()
  here.append(user('Here'))
  const first = await here.prepare()
  here.append(reply([call('c')]))
  await chat(there, 'There')
  sync()
  expect(contents(here)).not.toContain('There')
  expect(contents(there)).toEqual(['Hi', 'Re: Hi', 'There', 'Re: There', 'Here'])
  here.append(result('c'))
  const turn = await here.prepare()
  expect(extend(turn, first)).toBe(true)
  expect(toText(turn)).toMatch(/done[\s\S]*There[\s\S]*Re: There[\s\S]*arrived late/)
  expect(toAnthropic(turn).messages.at(-1).role).toBe('user')
})

test('a retry repeats a request whose late messages let in others', async () => {
  const devices = [device(), device(), device()]
  const [here, there, elsewhere] = devices.map((memory) => openThread(memory, 'chat'))
  there.append(user('Question'))
  exchange(devices[0], devices[1])
  here.append(user('Here'))
  elsewhere.append(user('Elsewhere'))
  const { id } = there.append(reply('Answer'))
  devices[1].merge(devices[2].changes())
  // This branch leaves both 'Answer' and 'Elsewhere' behind. It keeps the first out only until the second has joined.
  there.regenerate(id)
  there.append(reply([call('c')]))
  devices[0].merge(devices[1].changes())
  const turn = await here.prepare()
  expect(toText(await here.prepare())).toBe(toText(turn))
})

test("a prepare does not fail for another device's unanswered calls", async () => {
  const {
    threads: [here, there],
    sync,
  } = await pair()
  here.append(user('Here'))
  there.append(user('There'))
  there.append(reply([call('abandoned')]))
  there.append(reply([call('running')]))
  sync()
  expect((await here.prepare()).conversation.slice(2)).toMatchObject([{ content: 'Here' }, { content: 'There' }])
})

test('a reply follows the request that it answers, though another device spoke meanwhile', async () => {
  const {
    threads: [here, there],
    sync,
  } = await pair()
  here.append(user('Question'))
  await here.prepare()
  sync()
  there.append(user('Interruption'))
  sync()
  here.append(reply('Answer'))
  expect(contents(here).slice(2)).toEqual(['Question', 'Answer', 'Interruption'])
})

test('erasing an edit does not bring back the branch that it left', async () => {
  const memory = device()
  const thread = openThread(memory, 'chat')
  await chat(thread, 'Old')
  const { id } = thread.edit(thread.messages[0].id, 'New')
  thread.append(reply('Re: New'))
  erase(memory, { message: id })
  expect([contents(thread), contents(openThread(memory, 'chat'))]).toEqual([['Re: New'], ['Re: New']])
})

test('once all of an edit is erased, the first read agrees with the next and with a new handle', () => {
  const memory = device()
  const thread = openThread(memory, 'chat')
  const { id } = thread.edit(thread.append(user('Old')).id, 'New')
  expect(contents(thread)).toEqual(['New'])
  erase(memory, { message: id })
  const { messages } = thread
  expect(thread.messages).toBe(messages)
  expect(messages).toEqual(openThread(memory, 'chat').messages)
})

test('subscribers see each change, and the array is stable between changes', () => {
  const memory = device()
  const thread = openThread(memory, 'chat')
  const listener = vi.fn(() => contents(thread))
  const stop = thread.subscribe(listener)
  thread.edit(thread.append(user('One')).id, 'Two')
  const { messages } = thread
  memory.set('city', 'Porto')
  openThread(memory, 'other').append(user('Elsewhere'))
  expect(thread.messages).toBe(messages)
  stop()
  thread.append(user('Three'))
  expect(listener.mock.results.map(({ value }) => value)).toEqual([['One'], ['Two']])
})

test.for([
  [{ role: 'system', content: 'x' }, /instructions/],
  [{ role: 'user' }, /content/],
  [{ role: 'tool', content: 'x' }, /tool-result/],
  [user([call('c')]), /assistant/],
  [user([{ type: 'image' }]), /type/],
])('%j is refused with its cause', ([message, cause]) => {
  expect(() => openThread(device(), 'chat').append(message)).toThrow(withCode('invalid_argument', cause))
})

test('erasing a long run of messages does not bring back a branch that an edit left', () => {
  const memory = device()
  const thread = openThread(memory, 'chat')
  const [, old] = ['Hi', 'Old', 'Old too'].map((text) => thread.append(user(text)))
  const run = [thread.edit(old.id, 'New'), ...['A', 'B'].map((text) => thread.append(user(text)))]
  thread.append(user('Last'))
  for (const { id } of run) erase(memory, { message: id })
  for (const handle of [thread, openThread(memory, 'chat')]) expect(contents(handle)).toEqual(['Hi', 'Last'])
})

test('after chatting offline, open handles rejoin, and each request extends the one before on either', async () => {
  const { threads, sync } = await pair()
  for (const [index, thread] of threads.entries()) await chat(thread, `Offline ${index}`)
  sync()
  const merged = contents(threads[1])
  let previous = await chat(threads[0], 'Back')
  for (let step = 1; step < 5; step++) {
    sync()
    expect(contents(threads[1])).toEqual(contents(threads[0]))
    const turn = await chat(threads[step % 2], `Online ${step}`)
    expect([extend(turn, previous), turn.rebase]).toEqual([true, undefined])
    previous = turn
  }
  expect(merged).toEqual(expect.arrayContaining(['Offline 0', 'Offline 1']))
  expect(previous.conversation.slice(0, 6).map(({ content }) => content)).toEqual(merged)
})

test('a handle keeps its branch while it awaits a reply, and where the other has built no request', async () => {
  const {
    threads: [here, there],
    sync,
  } = await pair()
  const first = await chat(here, 'Here')
  there.append(user('There'))
  sync()
  there.append(user('There again'))
  sync()
  const second = await here.prepare()
  expect(extend(second, first)).toBe(true)
  await there.prepare()
  await chat(there, 'And again')
  sync()
  here.append(reply([thinking('Hm'), { type: 'text', text: 'Answer' }]))
  const third = await chat(here, 'Next')
  expect(extend(third, second)).toBe(true)
  expect(JSON.stringify(toAnthropic(third))).toContain('signed Hm')
})
