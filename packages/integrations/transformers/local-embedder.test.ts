import { defineSchema } from 'factweave'
import { note, observe } from 'factweave/agent'
import { expect, test } from 'vitest'
import { localMemory } from '../../../test/support/local-memory.js'
import { localEmbedder } from './public.js'

test('all-MiniLM-L6-v2 recalls a preference that shares no word with the question', { timeout: 300_000 }, async () => {
  const embed = localEmbedder({ threads: 1 })
  const memory = localMemory(defineSchema({}))
  for (const text of ['I am allergic to shellfish', 'I drive an electric car', 'I dislike horror films'])
    note(memory, text)
  expect(
    await observe(memory, 'Which seafood restaurant should we book?', { embed, timeoutMs: 280_000 }),
  ).toMatchObject([{ text: 'I am allergic to shellfish' }])
  expect(await observe(memory, 'How do I sort a list in Python?', { embed })).toEqual([])
  expect(embed.model).toBe('Xenova/all-MiniLM-L6-v2:q8:mean')
})
