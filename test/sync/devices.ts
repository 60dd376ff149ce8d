import { counter, defineSchema, fact, openMemory, set } from 'factweave'
import { onTestFinished } from 'vitest'
import { z } from 'zod'

export const schema = defineSchema({
  city: fact(z.string()),
  'key.*': fact(z.string()),
  todos: set(z.string()),
  steps: counter(),
})

export const USER = { actor: 'user', spaces: ['u1'], erase: true }
export const AGENT = { actor: 'agent', spaces: ['u1'], maxSource: 'inferred' }

/** A real client that closes with the test. What it reports is in `errors`. */
export async function device(options) {
  const errors = []
  const onError = (error) => errors.push(error)
  const memory = await openMemory({ schema, space: 'u1', source: 'stated', onError, ...options })
  onTestFinished(() => memory.close())
  return Object.assign(memory, { errors })
}

export async function syncAll(...memories) {
  for (const memory of [...memories, ...memories]) await memory.sync()
}
