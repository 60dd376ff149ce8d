// The writing side of handoff.test.ts. It passes on each receipt at once, without waiting for the server.
import { once } from 'node:events'
import { defineSchema, fact, openMemory } from 'factweave'
import { z } from 'zod'

/** It lets the reader catch up after this many, or the writes would arrive while their receipts stood in a queue. */
const WAVE = 100

const [url, count] = process.argv.slice(2)
const schema = defineSchema({ 'task.*': fact(z.string()) })
const memory = await openMemory({ schema, space: 'handoff', source: 'stated', url })
await memory.sync()
for (let index = 0; index < Number(count); index++) {
  const value = `code${index}`
  const endsWave = (index + 1) % WAVE === 0
  process.send({ value, receipt: memory.set(`task.${index}`, value).id, endsWave })
  if (endsWave) await once(process, 'message')
}
await memory.sync()
await memory.close()
process.disconnect()
