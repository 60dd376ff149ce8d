import { counter, defineSchema, fact, openMemory, set } from 'factweave'
import { z } from 'zod'

const schema = defineSchema({ 'fact.*': fact(z.string()), todos: set(z.string()), steps: counter() })

export const open = (options = {}) => openMemory({ schema, space: 'growth', source: 'stated', ...options })

/** A new replica of the records, with nothing cached. */
export async function replicaFrom(changes: Uint8Array) {
  const memory = await open()
  memory.merge(changes)
  return memory
}

/** A word that only this index has, so that a query for it matches as much at any size. */
export const wordOf = (index: number) => `w${index}x`

export const sentence = (index: number) => `The plan for ${wordOf(index)} is to take the early train`

export const BUDGET = { tokenBudget: 2000 }

export const TURN = { instructions: 'You are a personal assistant.', ...BUDGET }

/** One commit for each, as in use. */
export function addFacts(memory, count: number) {
  for (let index = 0; index < count; index++) memory.set(`fact.${index}`, sentence(index))
}
