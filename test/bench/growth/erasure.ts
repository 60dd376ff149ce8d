import { strictEqual } from 'node:assert/strict'
import { erase } from 'factweave'
import { openThread } from 'factweave/prompt'
import type { Scenario } from './meter.js'
import { addFacts, open, replicaFrom, sentence, TURN } from './spaces.js'

export const erasure: Scenario = {
  unit: 'facts',
  usual: 3000,
  async run(size, { flat, cold }) {
    const memory = await open()
    addFacts(memory, size)
    const changes = memory.changes()
    await flat('erase one key', 1, (index) => memory.erase(`fact.${index}`))
    await flat('write a thread of one message and erase it', 1, (index) => {
      openThread(memory, `chat-${index}`).append({ role: 'user', content: 'Hello' })
      strictEqual(erase(memory, { thread: `chat-${index}` }).records.message, 1)
    })
    await memory.close()
    await cold('first erasure', (fresh) => fresh.erase('fact.0') && fresh, { before: () => replicaFrom(changes) })
  },
}

export const markers: Scenario = {
  unit: 'past erasures, beside 1,000 facts',
  usual: 30,
  async run(size, { flat, cold }) {
    const memory = await open()
    const eraseOne = (index) => [memory.set(`fact.gone${index}`, 'a secret'), memory.erase(`fact.gone${index}`)]
    for (let index = 0; index < size; index++) eraseOne(index)
    addFacts(memory, 1000)
    const changes = memory.changes()
    await flat('write a new key', 40, (index) => memory.set(`fact.new${index}`, sentence(index)))
    const thread = openThread(memory, 'chat')
    await flat('a turn', 3, (index) => {
      thread.append({ role: 'user', content: sentence(index) })
      return thread.prepare(TURN)
    })
    await flat('erase one key', 1, (index) => eraseOne(size + index))
    await memory.close()
    await cold('load', () => replicaFrom(changes), { expected: 'flat' })
  },
}
