import { defineSchema, fact } from 'factweave'
import { expect, test, vi } from 'vitest'
import { z } from 'zod'
import { localMemory } from '../support/local-memory.js'

const hashes = vi.hoisted(() => ({ count: 0 }))
vi.mock('lib0/hash/sha256', async (original) => {
  const { digest } = await original()
  return {
    digest(bytes) {
      hashes.count++
      return digest(bytes)
    },
  }
})

const schema = defineSchema({ city: fact(z.string()) })

function hashesOf(work) {
  const before = hashes.count
  work()
  return hashes.count - before
}

function afterErasures(times) {
  const memory = localMemory(schema)
  const erasing = hashesOf(() => {
    for (let round = 0; round < times; round++) {
      memory.set('city', `city ${round}`)
      memory.erase('city')
    }
  })
  memory.set('city', 'Ghent')
  const reopening = hashesOf(() => localMemory(schema).merge(memory.changes()))
  return { erasing, reopening, writing: hashesOf(() => memory.set('city', 'Lille', { ifUnchanged: true })) }
}

test('erasing one key again and again costs the same each time, and slows no later write', () => {
  const [few, many] = [afterErasures(70), afterErasures(700)]
  expect(many.erasing).toBeLessThan(11 * few.erasing)
  expect(many.reopening).toBeLessThan(11 * few.reopening)
  expect(many.writing).toBe(few.writing)
})
