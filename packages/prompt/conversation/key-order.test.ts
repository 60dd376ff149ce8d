import { expect, test } from 'vitest'
import { call, device, extend, reply, result, user, wire } from '../../../test/prompt/support.js'
import { seeded } from '../../../test/support/random.js'
import { openThread, toOpenAI } from '../public.js'

/** As a store would give the value back, with the keys of every object in an order of its own. */
const reordered = (value, compare) =>
  JSON.parse(JSON.stringify(value), (_, node) =>
    node?.constructor === Object ? Object.fromEntries(Object.entries(node).sort(([a], [b]) => compare(a, b))) : node,
  )
const jsonb = (a, b) => a.length - b.length || (a < b ? -1 : 1)

test.for([1, 2, 3, 4])('a store that reorders keys gets the same request: seed %i', async (seed) => {
  const random = seeded(seed)
  const shuffle = () => random() - 0.5
  const value = (depth) =>
    Object.fromEntries(
      ['zone', 'at', 'budget', 'b']
        .filter(() => random() < 0.7)
        .sort(shuffle)
        .map((key) => [key, depth ? [value(depth - 1)] : 1]),
    )
  const memory = device()
  let messages = [user('Hi')]
  let last = await openThread(memory, 'chat').prepare({ messages })
  for (let step = 0; step < 6; step++) {
    memory.set('city', `City ${step}`)
    messages = [...messages, reply([call(`c${step}`, value(2))]), result(`c${step}`, value(1))]
    const turn = await openThread(memory, 'chat').prepare({ messages })
    messages = reordered(messages, random.pick([jsonb, shuffle]))
    const again = await openThread(memory, 'chat').prepare({ messages })
    expect([turn.rebase, extend(turn, last), wire(again)]).toEqual([undefined, true, wire(turn)])
    last = turn
  }
})

test('the order is the first one given, summaries still fit, and another value is still a change', async () => {
  const thread = openThread(device(), 'chat')
  const step = (input) => [user('Hi'), reply([call('c', input)]), result('c'), reply('Yes'), user('More')]
  const [first, stored] = [step({ zone: 1, at: 2 }), step({ at: 2, zone: 1 })]
  await thread.prepare({ messages: first })
  expect(toOpenAI(await thread.prepare({ messages: stored })).messages[2].tool_calls[0].function.arguments).toBe(
    '{"zone":1,"at":2}',
  )
  await thread.compact({ messages: first, summarize: () => 'They talked.', keep: 1 })
  expect((await thread.prepare({ messages: stored })).rebase).toBe('compaction')
  expect((await thread.prepare({ messages: step({ at: 3, zone: 1 }) })).rebase).toBe('history')
})
