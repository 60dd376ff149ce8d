import { defineSchema, fact } from 'factweave'
import { expect, test, vi } from 'vitest'
import { z } from 'zod'
import { localMemory, withCode } from '../../../test/support/local-memory.js'
import { search } from './search.js'

const TOPICS = [/dog|puppy|pet\b/, /lisbon|city|town/]
const toVectors = async (texts) => texts.map((text) => TOPICS.map((topic) => Number(topic.test(text.toLowerCase()))))
const keys = (hits) => hits.map(({ key }) => key)

function filled() {
  const memory = localMemory(defineSchema({ '*': fact(z.string()) }))
  memory.set('a', 'has a puppy')
  memory.set('b', 'lives in Lisbon')
  memory.set('c', 'likes a hot dog')
  return memory
}

test('finds by meaning too, and ranks first what both ways find', async () => {
  const memory = filled()
  expect(keys(search(memory, 'dog'))).toEqual(['c'])
  expect(keys(await search(memory, 'dog', { embed: toVectors }))).toEqual(['c', 'a'])
})

test('embeds each text once, also for searches at the same time, and none that a filter hides', async () => {
  const memory = filled()
  const embed = vi.fn(toVectors)
  await search(memory, 'town', { embed, prefix: 'b' })
  expect(embed.mock.calls.flatMap(([texts]) => texts)).toEqual(['town', 'b lives in Lisbon'])
  await Promise.all([search(memory, 'town', { embed }), search(memory, 'pet', { embed })])
  memory.set('d', 'new')
  await search(memory, 'town', { embed })
  const embedded = embed.mock.calls.flatMap(([texts]) => texts).filter((text) => text.includes(' '))
  expect(embedded.map((text) => text[0])).toEqual(['b', 'a', 'c', 'd'])
})

test('what is erased while the vectors come is not found', async () => {
  const memory = filled()
  const embed = (texts) => {
    if (texts.length > 1) memory.erase('a')
    return toVectors(texts)
  }
  expect(keys(await search(memory, 'pet', { embed }))).toEqual(['c'])
})

test.each([
  ['throws', () => Promise.reject(new Error('quota')), /quota/],
  ['gives too few vectors', async () => [], /as many vectors/],
  ['gives NaN', async (texts) => texts.map(() => [Number.NaN]), /finite/],
  ['changes length', async (texts) => texts.map(() => texts.map(() => 1)), /1 and 3 numbers/],
])('a function that %s is a typed error', async (_, embed, message) => {
  await expect(search(filled(), 'pet', { embed })).rejects.toThrow(withCode('callback_failed', message))
})

test('a function that hangs is bounded, is told to stop, and does not hold up the next search', async () => {
  const memory = filled()
  const controller = new AbortController()
  let given: AbortSignal | undefined
  const embed = (texts, { signal }) => {
    if (given || texts.length === 1) return toVectors(texts)
    given = signal
    controller.abort()
    return new Promise(() => {})
  }
  await expect(search(memory, 'pet', { embed, signal: controller.signal })).rejects.toThrow(withCode('aborted'))
  expect(given.aborted).toBe(true)
  expect(keys(await search(memory, 'pet', { embed }))).toEqual(['a', 'c'])
  const never = () => new Promise(() => {})
  await expect(search(memory, 'pet', { embed: never, timeoutMs: 5 })).rejects.toThrow(withCode('timeout'))
})
