import { expect, test, vi } from 'vitest'
import { call, chat, contents, device, extend, reply, result, tools, user } from '../../../test/prompt/support.js'
import { exchange, withCode } from '../../../test/support/local-memory.js'
import { erase } from '../../core/index.js'
import { openThread, textOf, toText } from '../public.js'

async function start() {
  const memory = device()
  const thread = openThread(memory, 'chat')
  for (const text of ['One', 'Two', 'Three']) await chat(thread, text)
  return { memory, thread }
}

test('a summary stands in for its messages, which stay, and a later one builds on it', async () => {
  const { thread } = await start()
  const summarize = vi.fn(() => 'Counted')
  const summary = await thread.compact({ summarize, keep: 2 })
  expect(summary.messages).toEqual(thread.messages.slice(0, 4).map(({ id }) => id))
  expect(await thread.compact({ summarize, keep: 2 })).toBeUndefined()
  const turn = await chat(thread, 'Four')
  expect(turn.rebase).toBe('compaction')
  expect(toText(turn)).toMatch(/Counted[\s\S]*Three/)
  expect(toText(turn)).not.toContain('Two')
  expect(contents(thread)).toHaveLength(8)
  expect(extend(await chat(thread, 'Five'), turn)).toBe(true)
  await thread.compact({ summarize, keep: 4 })
  expect(summarize.mock.lastCall[0].map(textOf)).toEqual(['', 'Three', 'Re: Three'])
})

test("two devices' summaries both stay, and neither forces a second rebase", async () => {
  const { memory, thread } = await start()
  const other = device()
  exchange(memory, other)
  await openThread(other, 'chat').compact({ summarize: () => 'Theirs' })
  await thread.compact({ summarize: () => 'Ours' })
  const turn = await chat(thread, 'Four')
  exchange(memory, other)
  expect(thread.summaries.map(({ text }) => text).sort()).toEqual(['Ours', 'Theirs'])
  expect(extend(await chat(openThread(other, 'chat'), 'Five'), turn)).toBe(true)
  expect(openThread(memory, 'elsewhere').summaries).toEqual([])
})

test('a summary does not follow an edit of what it covers, nor part a call from its result', async () => {
  const { thread } = await start()
  thread.append(reply([call('c')]))
  thread.append(result('c'))
  expect((await thread.compact({ summarize: () => 'Counted', keep: 1, keepFirst: 2 })).messages).toHaveLength(4)
  thread.edit(thread.messages[4].id, 'Changed')
  expect(toText(await thread.prepare())).not.toContain('Counted')
  await expect(thread.compact({ summarize: () => '', keep: 0 })).rejects.toThrow(withCode('invalid_value'))
})

test("the app's own messages can be compacted", async () => {
  const thread = openThread(device(), 'chat')
  const messages = [user('One'), reply('Two'), user('Three')]
  await thread.prepare({ messages })
  await thread.compact({ messages, summarize: () => 'Counted', keep: 1 })
  const turn = await thread.prepare({ messages })
  expect([turn.rebase, turn.messages.length]).toEqual(['compaction', 1])
})

test('pressure warns the app, and the model once, before the context is full', async () => {
  const thread = openThread(device(), 'chat')
  const options = { contextWindow: 2000, tools }
  let turn
  do turn = await chat(thread, 'word '.repeat(30), options)
  while (!turn.pressure.high)
  expect(turn.pressure.ratio).toBeLessThan(0.9)
  expect(toText(await chat(thread, 'More', options)).match(/Save what is worth keeping/g)).toHaveLength(1)
  await thread.compact({ summarize: () => 'Words' })
  expect((await chat(thread, 'More', options)).pressure.high).toBe(false)
})

test('a thread whose ids outgrow a record can be compacted, and erasing any of its messages takes the summary', async () => {
  const memory = device()
  const thread = openThread(memory, 'chat')
  const ids = Array.from({ length: 1100 }, (_, index) => thread.append(user('Said', `${index}`.padEnd(1000, '-'))).id)
  expect((await thread.compact({ summarize: () => 'Counted', keep: 1 })).messages).toEqual([ids[0], ids[1098]])
  expect(toText(await thread.prepare()).match(/Counted|Said/g)).toEqual(['Counted', 'Said'])
  erase(memory, { message: ids[500] })
  expect(thread.summaries).toEqual([])
})
