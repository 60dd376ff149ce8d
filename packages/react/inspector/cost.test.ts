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
  for (let index = 0; index < 30; index++) {
    if (random() < 0.5) memory.set(`k${Math.floor(random() * 5)}`, index)
    thread.append({ role: 'user', content: `Question ${index}` })
    const turn = await thread.prepare({ instructions })
    const { actual, onTop } = costOf(turn)
    expect([actual.cached, actual.cached + actual.fresh]).toEqual([turn.tokens.cached, turn.tokens.total])

    const request = [instructions, render(memory.pin()).text, ...thread.messages.map(textOf)]
    const shared = request.findIndex((block, at) => block !== previous[at])
    expect([onTop.cached, onTop.fresh]).toEqual([tokens(request.slice(0, shared)), tokens(request) - onTop.cached])
    expect(onTop.price).toBeCloseTo(onTop.cached * 0.1 + onTop.fresh * 1.25)
    previous = request
    thread.append({ role: 'assistant', content: `Answer ${index}` })
  }
})
