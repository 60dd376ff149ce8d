import { strictEqual } from 'node:assert/strict'
import { join } from 'node:path'
import { pack, search } from 'factweave/agent'
import { render } from 'factweave/prompt'
import { createServer } from 'factweave/server'
import { fileStorage } from 'factweave/storage/file'
import type { Scenario } from './meter.js'
import { addFacts, BUDGET, open, replicaFrom, sentence, wordOf } from './spaces.js'

export const facts: Scenario = {
  unit: 'facts',
  usual: 5000,
  async run(size, { flat, linear, cold }) {
    const memory = await open()
    addFacts(memory, size)
    const changes = memory.changes()
    const keyAt = (index) => `fact.${(index * 7919) % size}`
    let writes = size
    const change = () => memory.set(keyAt(++writes), sentence(writes))

    await flat('write', 200, change)
    memory.entries()
    await flat('get', 5000, (index) => memory.get(keyAt(index)))
    await linear('entries after a change', 2, () => [change(), memory.entries()])
    await flat('render 2,000 tokens after a change', 10, () => [change(), render(memory.pin(), BUDGET)])
    await linear('render all after a change', 1, () => [change(), render(memory.pin())])
    await flat('search after a change', 100, () => [change(), strictEqual(search(memory, wordOf(writes)).length, 1)])
    await flat('pack 2,000 tokens after a change', 10, () =>
      pack(memory, { after: change().id, query: wordOf(writes), ...BUDGET }),
    )
    await memory.close()
    await cold('first search', (fresh) => search(fresh, wordOf(1)) && fresh, { before: () => replicaFrom(changes) })
  },
}

export const devices: Scenario = {
  unit: 'facts',
  usual: 5000,
  async run(size, { flat, cold }, dir) {
    const server = await createServer({ data: join(dir, 'server'), auth: false })
    const url = await server.listen({ port: 0 })
    const storage = () => fileStorage(join(dir, 'device'))
    const readAll = (memory) => {
      strictEqual(memory.entries().length, size)
      return memory
    }
    const memory = await open({ url, storage: storage() })
    addFacts(memory, size)
    await memory.sync({ timeoutMs: 120_000 })
    await flat('write, saved and synced (with the server)', 20, (index) => {
      const receipt = memory.set(`fact.${index}`, 'changed')
      return Promise.all([receipt.saved(), receipt.synced()])
    })
    await flat('reconnect with nothing new (with the server)', 3, () => {
      memory.disconnect()
      memory.connect()
      return memory.sync()
    })
    await memory.close()

    await cold('open from fileStorage and read all', async () => readAll(await open({ storage: storage() })))
    await cold('catch up a new device and read all (with the server)', async () => {
      const device = await open({ url })
      await device.sync({ timeoutMs: 120_000 })
      return readAll(device)
    })
    await server.close()
  },
}
