import { encode } from 'gpt-tokenizer'
import { expect, test } from 'vitest'
import { chat, device } from '../../../test/prompt/support.js'
import { exchange } from '../../../test/support/local-memory.js'
import { seeded } from '../../../test/support/random.js'
import { erase, pinOf } from '../../core/index.js'
import { estimateTokens, openThread, render, toText } from '../public.js'
import { factOf } from './fact.js'

const todo = (index) => `task ${index}`
const COUNTERS = [estimateTokens, (text) => encode(text).length, (text) => text.split('\n').length, () => 0]

function withTodos(count, options = {}) {
  const memory = device(options)
  for (let index = 0; index < count; index++) memory.add('todos', todo(index))
  return memory
}

test.each([1, 2, 3, 4, 5, 6])('a large set fits, ranks and renders as if it were read whole (seed %i)', (seed) => {
  const random = seeded(seed)
  const sources = seed % 2 ? ['inferred'] : ['stated', 'inferred']
  const [memory, other] = [device({ random }), device({ random })]
  memory.set('city', 'Lisbon')
  for (let step = 0; step < 25; step++) {
    const writer = random.pick([memory, other])
    const op = random.pick(['add', 'add', 'remove'])
    for (let count = random.int(80); count > 0; count--)
      writer[op]('todos', todo(random.int(200)), { source: random.pick(sources) })
    if (random.chance(0.1)) writer.retract('todos')
    if (random.chance(0.1)) erase(writer, { key: 'todos', member: todo(random.int(200)) })
    if (random.chance(0.5)) exchange(memory, other)
    const fresh = device()
    fresh.merge(memory.changes())
    const [fact, whole] = [memory, fresh].map((one) => factOf(pinOf(one.pin()), 'todos'))
    expect(!!fact).toBe(memory.get('todos').length > 0)
    if (!fact) continue
    expect(fact.content.isGuess).toBe(!whole.lines[0])
    const countTokens = random.pick(COUNTERS)
    const tokens = whole.tokens(countTokens)
    for (const room of [0, tokens / 8, tokens / 3, tokens - 1, tokens]) {
      expect(fact.fits(room, countTokens)).toBe(tokens <= room)
      const options = { tokenBudget: Math.max(0, room) + 20, countTokens }
      expect(render(memory.pin(), options)).toEqual(render(fresh.pin(), options))
    }
  }
})

test('a large set that is read late shows its own view', () => {
  const memory = withTodos(100)
  const fact = factOf(pinOf(memory.pin()), 'todos')
  memory.add('todos', 'later')
  expect(fact.content.confirmed).toHaveLength(100)
})

test('a render and a turn count as much text whatever the size of a set that cannot fit', async () => {
  const counted = async (size) => {
    const memory = withTodos(size)
    const thread = openThread(memory, 'chat')
    let length = 0
    const countTokens = (text) => {
      length += text.length
      return estimateTokens(text)
    }
    await chat(thread, 'Hello', { tokenBudget: 200, countTokens })
    memory.add('todos', 'one more')
    memory.set('city', 'Porto')
    expect((await chat(thread, 'Again', { tokenBudget: 200, countTokens })).changed).toEqual(['city'])
    expect(render(memory.pin(), { tokenBudget: 200, countTokens }).omitted).toEqual(['todos'])
    return length
  }
  expect(await counted(3000)).toBe(await counted(300))
})

test('a set that cannot fit is still shown on demand', async () => {
  const memory = withTodos(300)
  const thread = openThread(memory, 'chat')
  await chat(thread, 'Hello', { tokenBudget: 200 })
  const after = memory.add('todos', 'one more')
  expect(toText(await chat(thread, 'Again', { tokenBudget: 200, after }))).toContain('one more')
})
