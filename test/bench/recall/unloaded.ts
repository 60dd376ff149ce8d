// What a search by meaning costs when no history is loaded. Usage: tsx unloaded.ts [messages] [PostgreSQL URL]
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { defineSchema } from 'factweave'
import { search, searchHistory } from 'factweave/agent'
import { openThread } from 'factweave/prompt'
import { createServer } from 'factweave/server'
import { postgresStore } from '../../../packages/server/postgres/postgres-store.js'
import { seeded } from '../../support/random.js'

const [count = '5000', database] = process.argv.slice(2)
const DIMENSIONS = 384
const PER_THREAD = 50

const random = seeded(1)
const embed = Object.assign((texts) => texts.map(() => Array.from({ length: DIMENSIONS }, () => random() - 0.5)), {
  model: 'random',
})
const data = mkdtempSync(join(tmpdir(), 'factweave-'))
const start = () => createServer({ auth: false, ...(database ? { store: postgresStore(database) } : { data }) })
const opening = { schema: defineSchema({}), space: `bench-${Date.now()}`, actor: 'bench', source: 'stated' } as const

let server = await start()
const writer = await server.open(opening)
for (let at = 0; at < Number(count); at += PER_THREAD) {
  const thread = openThread(writer, `chat ${at}`)
  for (let place = 0; place < PER_THREAD; place++) thread.append({ role: 'user', content: `Remark ${at + place}` })
  await writer.sync({ timeoutMs: Infinity })
}
await search(writer, 'anything', { embed, timeoutMs: Infinity })
await writer.sync({ timeoutMs: Infinity })
await server.close()

server = await start()
const reader = await server.open({ ...opening, history: 'on-demand' })
for (const run of ['first', 'second', 'third', 'fourth']) {
  const [cpu, began] = [process.cpuUsage(), performance.now()]
  const { partial } = await searchHistory(reader, 'anything', { embed, timeoutMs: Infinity })
  const { user, system } = process.cpuUsage(cpu)
  const [cpuMs, elapsedMs] = [(user + system) / 1000, performance.now() - began].map(Math.round)
  console.log(`${run} search of ${count}: ${cpuMs} ms of CPU, ${elapsedMs} ms in all${partial ? `, ${partial}` : ''}`)
}
await server.close()
rmSync(data, { recursive: true })
