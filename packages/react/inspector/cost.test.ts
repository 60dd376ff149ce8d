import { expect, test } from 'vitest'
import { z } from 'zod'
import { localMemory } from '../../../test/support/local-memory.js'
import { seeded } from '../../../test/support/random.js'
import { defineSchema, fact } from '../../core/index.js'
import { estimateTokens, openThread, render, textOf } from '../../prompt/public.js'
import { costOf } from './cost.js'

const schema = defineSchema({ '*': fact(z.number()) })
const instructions = 'Be brief.'

test('both bills match requests that are really built and compared', async () => {
  const random = seeded(7)
  const memory = localMemory(schema)
  const thread = openThread(memory, 'chat')
  const tokens = (blocks) => blocks.reduce((sum, text, index) => sum + estimateTokens(text) + (index > 1 ? 4 : 0), 0)
  let previous = []
  const sent = []
  for (let index = 0; index < 30; index++) {
    if (random() < 0.5) memory.set(`k${Math.floor(random() * 5)}`, index)
    thread.append({ role: 'user', content: `Question ${index}` })
    const turn = await thread.prepare({ instructions })
    sent.push(costOf(turn, sent))
    const { actual, onTop } = sent.at(-1)
    expect([actual.cached, actual.cached + actual.fresh]).toEqual([turn.tokens.cached, turn.tokens.total])

    const request = [instructions, render(memory.pin()).text, ...thread.messages.map(textOf)]
    const shared = request.findIndex((block, at) => block !== previous[at])
    expect([onTop.cached, onTop.fresh]).toEqual([tokens(request.slice(0, shared)), tokens(request) - onTop.cached])
    expect(onTop.price).toBeCloseTo(onTop.cached * 0.1 + onTop.fresh * 1.25)
    previous = request
    thread.append({ role: 'assistant', content: `Answer ${index}` })
  }
})

test('only what was sent is cached: not a turn that was just prepared, and all of a retry', async () => {
  const thread = openThread(localMemory(schema), 'chat')
  const next = (content) => {
    thread.append({ role: 'user', content })
    return thread.prepare({ instructions })
  }
  await next('Never sent')
  const turn = await next('Sent first')
  const first = costOf(turn, [])
  const retry = costOf(await thread.prepare({ instructions }), [first])
  await next('Never sent either')
  const last = costOf(await next('Sent last'), [first, retry])
  for (const side of ['actual', 'onTop']) {
    expect(first[side].cached).toBe(0)
    expect([retry[side].cached, retry[side].fresh]).toEqual([first[side].fresh, 0])
    expect(last[side].cached).toBe(first[side].fresh)
  }
  expect(first.actual.fresh).toBe(turn.tokens.total)
})
