import { counter, defineSchema, fact, openMemory, set } from 'factweave'
import { onTestFinished } from 'vitest'
import { z } from 'zod'

export const schema = defineSchema({
  city: fact(z.string()),
  plan: fact(z.string(), { merge: 'manual' }),
  'pref.*': fact(z.string()),
  todos: set(z.string()),
  steps: counter(),
})

/** A client that has caught up with the server, and is closed with the test. */
export async function device(url: string, options = {}) {
  const memory = await openMemory({ schema, space: 'u1', source: 'stated', url, onError() {}, ...options })
  onTestFinished(() => memory.close())
  await memory.sync()
  return memory
}
