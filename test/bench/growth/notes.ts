import { strictEqual } from 'node:assert/strict'
import { note, pack, notes as pendingNotes, startConsolidator } from 'factweave/agent'
import { openThread } from 'factweave/prompt'
import type { Scenario } from './meter.js'
import { BUDGET, open, replicaFrom, sentence, TURN, wordOf } from './spaces.js'

const consolidate = (memory) => startConsolidator(memory, async () => {})

export const notes: Scenario = {
  unit: 'notes',
  usual: 500,
  async run(size, { flat, linear, cold }) {
    const memory = await open()
    let count = 0
    const write = (options = {}) => note(memory, sentence(count++), options)
    while (count < size) write()
    const changes = memory.changes()
    await linear('list those pending', 5, () => strictEqual(pendingNotes(memory).length, size))
    await linear('pack, with all pending', 3, () => pack(memory, { query: wordOf(1), ...BUDGET }))
    await flat('write', 4, () => write())
    await flat('write with an idempotency key', 4, (index) => write({ idempotencyKey: `retry-${index}` }))

    const consolidator = consolidate(memory)
    await consolidator.idle({ timeoutMs: 120_000 })
    await flat('write and consolidate one', 5, () => write() && consolidator.idle())
    await flat('pack, with none pending', 5, () => pack(memory, BUDGET))
    await flat('a first turn, with none pending', 5, (index) => {
      const thread = openThread(memory, `chat-${index}`)
      thread.append({ role: 'user', content: 'Hello' })
      return thread.prepare(TURN)
    })
    await memory.close()
    await cold(
      'consolidate them all',
      (fresh) =>
        consolidate(fresh)
          .idle({ timeoutMs: 120_000 })
          .then(() => fresh),
      { before: () => replicaFrom(changes) },
    )
  },
}
