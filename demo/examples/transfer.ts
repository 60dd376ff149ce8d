// From one JSON record to facts, and out again. Run: npx tsx demo/examples/transfer.ts
import { defineSchema, fact, openMemory, set } from 'factweave'
import { exportMemory, importMemory } from 'factweave/transfer'
import { z } from 'zod'

const schema = defineSchema({ city: fact(z.string()), likes: set(z.string()) })
const memory = await openMemory({ schema, space: 'u1' })

const { added } = await importMemory(memory, JSON.stringify({ city: 'Lisbon', likes: ['green tea', 'jazz'] }))
console.log(`Added ${added}.\n\n${exportMemory(memory, { format: 'markdown' })}`)
await memory.close()
