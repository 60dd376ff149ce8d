import assert from 'node:assert/strict'
import { z } from 'zod'
import { counter, createMemory, defineSchema, fact, Ledger, Replica, set, Writer } from '../../packages/core/index.js'

export const schema = defineSchema({
  city: fact(z.string()),
  'pref.*': fact(z.string()),
  todos: set(z.string()),
  steps: counter(),
})

const LINK = { status: { connection: 'local' } }

export function memoryOver(ledger, writer = new Writer(), source = 'stated') {
  return createMemory(
    new Replica({ space: 'u1', schema, ledger, writer, link: LINK, source, now: () => 1, guarded: true }),
  )
}

/** An honest writer of seeded commits, for the fuzzer to spoil. */
export function scribe(random, actor, source = 'stated') {
  const ledger = new Ledger(assert.ifError)
  const memory = memoryOver(ledger, new Writer({ actor }, random), source)
  const evidence = { messages: ['m1'], quote: 'é🙂' }
  const writes = [
    () => memory.set(random.pick(['city', 'pref.tea', 'pref.jam']), `v${random.int(1e6)}`),
    () => memory.set('pref.tea', `v${random.int(1e6)}`, { evidence, ifUnchanged: true }),
    () => memory.commit((tx) => [tx.increment('steps', 1), tx.add('todos', `t${random.int(1e6)}`)]),
    () => memory.increment('steps', 2),
    () => (random.chance(0.3) ? memory.erase(random.pick(['city', 'pref.tea'])) : memory.retract('pref.jam')),
  ]
  return { ledger, memory, write: () => random.pick(writes)() }
}
