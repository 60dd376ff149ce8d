import { defineSchema, fact, openMemory } from 'factweave'
import { search } from 'factweave/agent'
import { openThread } from 'factweave/prompt'
import { expect, test } from 'vitest'
import { z } from 'zod'
import { isVectorRecord } from '../../packages/agent/meaning/vector-records.js'
import { replicaOf } from '../../packages/core/index.js'
import { exchange } from '../support/local-memory.js'
import { importReleased } from './released.js'

const embed = Object.assign((texts) => texts.map(({ length }) => [1, length]), { model: 'toy' })

test('the release takes a turn beside stored vectors, and its erasures take them', async () => {
  const [core, prompt] = await Promise.all(['factweave', 'factweave/prompt'].map(importReleased))
  const options = { space: 'u1', source: 'stated' }
  const old = await core.openMemory({ ...options, schema: core.defineSchema({ city: core.fact(z.string()) }) })
  const memory = await openMemory({ ...options, schema: defineSchema({ city: fact(z.string()) }) })
  memory.set('city', 'Lisbon')
  const { id } = openThread(memory, 't').append({ role: 'user', content: 'We adopted a puppy' })
  await search(memory, 'pet', { embed })
  const countAfterSync = () => {
    exchange(memory, old)
    return replicaOf(memory).ledger.allRecords().filter(isVectorRecord).length
  }
  expect(countAfterSync()).toBe(2)
  expect(JSON.stringify((await prompt.openThread(old, 't').prepare()).system)).toContain('Lisbon')
  old.erase('city')
  expect(countAfterSync()).toBe(1)
  core.erase(old, { message: id })
  expect(countAfterSync()).toBe(0)
})
