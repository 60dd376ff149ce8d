import { expect, test, vi } from 'vitest'
import { z } from 'zod'
import { beliefsOf } from '../../../test/prompt/beliefs.js'
import {
  call,
  chat,
  device,
  extend,
  reply,
  result,
  schema,
  thinking,
  tools,
  user,
} from '../../../test/prompt/support.js'
import { exchange, localMemory, withCode } from '../../../test/support/local-memory.js'
import {
  CONSOLIDATED,
  defineSchema,
  fact,
  NOTE,
  positionOf,
  refusalFields,
  replicaOf,
  Writer,
} from '../../core/index.js'
import { openThread, render, toAnthropic, toText } from '../public.js'

function start(facts = 0) {
  const memory = device()
  memory.commit((tx) => {
    tx.set('city', 'Lisbon')
    for (let index = 0; index < facts; index++) tx.set(`k${index}`, `value ${index}`)
  })
  return { memory, thread: openThread(memory, 'chat') }
}

/** What factweave wrote beside the last message. */
const news = (turn) => turn.messages.at(-1).content.find((part) => part.memory)?.text

test('a change is written once, before the new message; a repeated value is not a change', async () => {
  const { memory, thread } = start()
  expect((await chat(thread, 'One')).system[1].text).toBe(render(memory.pin()).text)
  memory.set('city', 'Lisbon')
  expect(news(await chat(thread, 'Two'))).toBeUndefined()
  memory.retract('city')
  memory.set('diet', 'vegan', { source: 'inferred' })
  const turn = await chat(thread, 'Three')
  expect(turn.messages.at(-1).content.map(({ text }) => text)).toEqual([
    '<memory_changes>\ncity: (removed, now unknown)\n# Unconfirmed\ndiet: "vegan"\n</memory_changes>',
    'Three',
  ])
  expect(turn.changed).toEqual(['city', 'diet'])
  expect(news(await chat(thread, 'Four'))).toBeUndefined()
})

test('a long set is told by its difference, after any tool results', async () => {
  const { memory, thread } = start()
  for (let index = 0; index < 40; index++) memory.add('todos', `task ${index}`)
  await chat(thread, 'One')
  thread.append(reply([call('c')]))
  await expect(thread.prepare()).rejects.toThrow(withCode('invalid_argument', /"c" has no result/))
  memory.commit((tx) => [tx.add('todos', 'new'), tx.remove('todos', 'task 3')])
  thread.append(result('c'))
  expect(toAnthropic(await thread.prepare()).messages.at(-1).content).toMatchObject([
    { type: 'tool_result' },
    { text: '<memory_changes>\ntodos += ["new"]\ntodos -= ["task 3"]\n</memory_changes>' },
  ])
})

test('a retry, or two calls at once, repeat the request and its view', async () => {
  const { memory, thread } = start()
  thread.append(user('Hi'))
  const options = { sections: async () => [] }
  const [first, second] = await Promise.all([thread.prepare(options), thread.prepare(options)])
  memory.set('city', 'Porto')
  const retry = await thread.prepare()
  expect([toText(second), toText(retry)]).toEqual([toText(first), toText(first)])
  expect(retry.view.get('city')).toBe('Lisbon')
  expect(replicaOf(memory).ledger.records('journal', 'chat')).toHaveLength(1)
})

test('a new thread over unchanged memory stores no text, and one change stores little', async () => {
  const { memory, thread } = start(1000)
  const first = await chat(thread, 'One')
  const growth = async (id) => {
    const { version } = memory.pin()
    const turn = await openThread(memory, id).prepare()
    return { turn, bytes: memory.changes(version).length }
  }
  const same = await growth('second')
  expect(same.turn.system).toEqual(first.system)
  expect(same.bytes).toBeLessThan(400)
  memory.set('k500.5', 'new')
  expect((await growth('third')).bytes).toBeLessThan(2500)
})

test('a snapshot and a line larger than a record are cut into pieces', async () => {
  const { memory, thread } = start()
  for (const key of ['a', 'b', 'c']) memory.set(key, `😀${key}<`.repeat(150_000))
  const turn = await chat(thread, 'One')
  expect(turn.system[1].text === render(memory.pin()).text).toBe(true)
})

test('the clocks of many writers go into pieces, and still give the view', async () => {
  const { memory, thread } = start()
  for (let index = 0; index < 40; index++) {
    const other = device()
    other.increment('steps')
    memory.merge(other.changes())
  }
  const { view } = await thread.prepare()
  expect((await thread.prepare()).view.version).toBe(view.version)
})

test('a device with another schema repeats the journal, and takes back nothing that it cannot read', async () => {
  const { memory, thread } = start(1)
  const first = await chat(thread, 'One')
  memory.set('k0', 'newer')
  const older = localMemory(defineSchema({ city: fact(z.number()) }))
  exchange(memory, older)
  const second = await chat(openThread(older, 'chat'), 'Two')
  expect([extend(second, first), news(second)]).toEqual([true, undefined])
  exchange(memory, older)
  expect((await chat(thread, 'Three')).changed).toEqual(['k0'])
})

test('new instructions and new tools rebase, and say so', async () => {
  const { thread } = start()
  const causes = []
  for (const options of [{}, { instructions: 'New' }, { instructions: 'New', tools }, { instructions: 'New', tools }])
    causes.push((await chat(thread, 'Hi', options)).rebase)
  expect(causes).toEqual([undefined, 'instructions', 'tools', undefined])
})

test('memory stays within the budget, shows each change, and seldom rebases', async () => {
  const { memory, thread } = start(500)
  const causes = []
  for (let step = 0; step < 40; step++) {
    if (step) memory.set(`z${step}`, 'fresh')
    const turn = await chat(thread, 'Hi', { tokenBudget: 1000 })
    expect(turn.tokens.memory).toBeLessThanOrEqual(1000)
    expect([...Object.keys(beliefsOf(turn)), ...turn.omitted].sort()).toEqual(memory.entries().map(([key]) => key))
    if (step) expect(beliefsOf(turn)[`z${step}`]).toBe('fresh')
    if (turn.rebase) causes.push(turn.rebase)
  }
  expect(new Set(causes)).toEqual(new Set(['budget']))
  expect(causes.length).toBeLessThan(7)
  memory.set('k499', 'value 499')
  memory.set('huge', 'word '.repeat(2000))
  expect(await chat(thread, 'Hi', { tokenBudget: 1000 })).toMatchObject({ changed: [], rebase: undefined })
})

test('obsolete lines are folded away once they have cost more than a miss', async () => {
  const { memory, thread } = start()
  const turns = []
  for (let step = 0; step < 12; step++) {
    memory.set('draft', `version ${step} `.repeat(400))
    turns.push(await chat(thread, 'Hi'))
  }
  const index = turns.findIndex(({ rebase }) => rebase === 'cost')
  expect(index).toBeGreaterThan(2)
  expect(turns[index].tokens.total).toBeLessThan(turns[index - 1].tokens.total / 2)
})

test('after waits for a write, and shows it whatever the budget, on a retry too', async () => {
  const { memory, thread } = start(50)
  const phone = device()
  thread.append(user('Hi'))
  const first = await thread.prepare({ tokenBudget: 0 })
  const after = phone.set('zone', 'UTC')
  await expect(thread.prepare({ after, timeoutMs: 1 })).rejects.toThrow(withCode('timeout'))
  const waiting = thread.prepare({ after: after.id, tokenBudget: 0 })
  exchange(memory, phone)
  const turn = await waiting
  expect([beliefsOf(turn), extend(turn, first)]).toEqual([{ zone: 'UTC' }, true])
  expect(beliefsOf(await openThread(memory, 'new').prepare({ after, tokenBudget: 0 }))).toEqual({ zone: 'UTC' })
})

test('after does not show a key that is filtered out', async () => {
  const { memory, thread } = start()
  const turn = await thread.prepare({ after: memory.set('manual', 'long'), filter: (key) => key !== 'manual' })
  expect(beliefsOf(turn)).toEqual({ city: 'Lisbon' })
})

test('after fails for a refused write', async () => {
  const { memory, thread } = start()
  const after = memory.set('city', 'Porto')
  const { ledger } = replicaOf(memory)
  ledger.add(new Writer().write(ledger, 0, [refusalFields({ ...positionOf(after.id), size: 1 }, 'forbidden', 'No.')]))
  await expect(thread.prepare({ after })).rejects.toThrow(withCode('refused'))
})

test('a raw note is shown once, and in new threads until it is consolidated', async () => {
  const { memory, thread } = start()
  await chat(thread, 'One')
  const commit = (write) => replicaOf(memory).commit(write)
  commit((draft) => draft.record(NOTE, { id: 'n', text: 'Got a cat' }))
  expect(news(await chat(thread, 'Two'))).toBe('<memory_notes>\n- "Got a cat"\n</memory_notes>')
  expect(news(await chat(thread, 'Three'))).toBeUndefined()
  expect(news(await chat(openThread(memory, 'second'), 'Hi'))).toContain('cat')
  commit((draft) => draft.record(CONSOLIDATED, {}, { topic: 'n' }))
  expect(news(await chat(openThread(memory, 'third'), 'Hi'))).toBeUndefined()
})

test('recall differs every turn, repeats nothing, and changes no earlier byte', async () => {
  const { thread } = start()
  const recall = ({ query }) => [
    { id: 'fact:city', text: '' },
    { id: 'big', text: 'word '.repeat(600) },
    { id: query, text: `</memory_recall> ${query}` },
  ]
  const turns = []
  for (const query of ['a', 'b', 'a']) turns.push(await chat(thread, query, { recall }))
  expect(turns.map(news)).toEqual([
    ...['a', 'b'].map((query) => `<memory_recall>\n- "\\u003c/memory_recall> ${query}"\n</memory_recall>`),
    undefined,
  ])
  expect(extend(turns[2], turns[1]) && extend(turns[1], turns[0])).toBe(true)
  thread.append(user('c'))
  await expect(thread.prepare({ recall: () => new Promise(() => {}), timeoutMs: 1 })).rejects.toThrow(
    withCode('timeout'),
  )
  await expect(thread.prepare({ recall: vi.fn().mockRejectedValue(1) })).rejects.toThrow(withCode('callback_failed'))
})

test('sections are frozen, then journalled as they change and go', async () => {
  const { thread } = start()
  const section = (text) => ({ sections: [{ name: 'pad', tag: 'block', text }], filter: (key) => key !== 'city' })
  expect((await chat(thread, 'One', section('a'))).system[1].text).toBe('<block name="pad">\n  a\n</block>')
  expect(news(await chat(thread, 'Two', section('a')))).toBeUndefined()
  expect(news(await chat(thread, 'Three', section('</block>')))).toBe('<block name="pad">\n  \\u003c/block>\n</block>')
  expect(news(await chat(thread, 'Four', { ...section(''), sections: [] }))).toBe('<block name="pad">(removed)</block>')
})

test('scopes are layered, the most widely shared first, and each stays fresh', async () => {
  const { memory } = start()
  const agent = device({ space: 'agent' })
  agent.set('tone', 'warm')
  const thread = openThread(memory, 'chat', { shared: [agent], schema })
  thread.facts.set('tone', 'dry')
  const first = await chat(thread, 'One')
  expect(first.system.map(({ kind, breakpoint }) => `${kind}${breakpoint ? '▸' : ''}`)).toEqual([
    'instructions',
    'shared▸',
    'memory▸',
    'thread',
  ])
  expect(first.system[0].text).toContain('thread memory overrides user memory, which overrides shared memory')
  agent.set('tone', 'formal')
  thread.facts.retract('tone')
  expect(news(await chat(thread, 'Two'))).toMatch(
    /scope="shared" name="agent">\ntone: "formal"[\s\S]*scope="thread">\ntone: \(removed, now unknown\)/,
  )
  expect(toText(await openThread(memory, 'other', { schema }).prepare())).not.toContain('tone')
})

test("the app's own messages are not stored, and only rewriting them rebases", async () => {
  const { memory, thread } = start()
  const messages = [user('Private one')]
  await thread.prepare({ messages })
  for (const text of ['two', 'three']) {
    messages.push(reply('Sure'), user(`Private ${text}`))
    memory.set('city', text)
    await thread.prepare({ messages })
  }
  expect(Buffer.from(memory.changes()).includes('Private')).toBe(false)
  expect(await thread.prepare({ messages: messages.with(4, user('Edited')) })).toMatchObject({
    rebase: undefined,
    changed: ['city'],
  })
  expect((await thread.prepare({ messages: messages.with(2, user('Edited')) })).rebase).toBe('history')
  expect((await thread.prepare({ messages: messages.slice(2) })).rebase).toBe('history')
})

test("trimming an old tool result in the app's own messages is a named rebase, which drops thinking", async () => {
  const { thread } = start()
  const messages = [user('Hi')]
  for (const id of ['a', 'b']) {
    await thread.prepare({ messages })
    messages.push(reply([thinking(id), call(id)]), result(id, 'a long page'))
  }
  await thread.prepare({ messages })
  messages.push(reply('Done'), user('Thanks'))
  expect((await thread.prepare({ messages: structuredClone(messages) })).rebase).toBeUndefined()
  const turn = await thread.prepare({ messages: messages.with(2, result('a', '(cleared)')) })
  expect(turn.rebase).toBe('history')
  expect(JSON.stringify(toAnthropic(turn))).not.toContain('thinking')
})

test('a key that is filtered out after it was shown leaves the request, by one rebase', async () => {
  const { memory, thread } = start()
  await chat(thread, 'One')
  memory.set('city', 'Porto')
  const options = { filter: (key) => key !== 'city' }
  const turn = await chat(thread, 'Two', options)
  expect([turn.rebase, beliefsOf(turn)]).toEqual(['instructions', {}])
  expect(extend(await chat(thread, 'Three', options), turn)).toBe(true)
  expect((await chat(thread, 'Four')).changed).toEqual(['city'])
})

test('a demanded write over the budget does not rebase every turn that demands it', async () => {
  const { memory, thread } = start()
  const options = { after: memory.set('draft', 'word '.repeat(300)), tokenBudget: 100 }
  const first = await chat(thread, 'One', options)
  const second = await chat(thread, 'Two', options)
  expect([second.rebase, extend(second, first)]).toEqual([undefined, true])
  expect((await chat(thread, 'Three', { tokenBudget: 100 })).tokens.memory).toBeLessThanOrEqual(100)
})

test('a retry repeats a request that a demanded write put over a lowered budget', async () => {
  const { memory, thread } = start()
  await chat(thread, 'One', { tokenBudget: 1000 })
  const options = { after: memory.set('draft', 'word '.repeat(300)), tokenBudget: 100 }
  thread.append(user('Two'))
  const turn = await thread.prepare(options)
  expect(beliefsOf(turn)).toHaveProperty('draft')
  expect(toText(await thread.prepare(options))).toBe(toText(turn))
})

test('a larger budget shows what a smaller one passed over', async () => {
  const { memory, thread } = start()
  await chat(thread, 'One', { tokenBudget: 100 })
  memory.set('draft', 'word '.repeat(300))
  expect((await chat(thread, 'Two', { tokenBudget: 100 })).omitted).toEqual(['draft'])
  expect((await chat(thread, 'Three')).omitted).toEqual([])
})
