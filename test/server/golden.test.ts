import { copyFileSync, readFileSync } from 'node:fs'
import { expect, test } from 'vitest'
import { replicaOf } from '../../packages/core/index.js'
import { databaseIn } from '../../packages/server/index.js'
import { startServer } from '../support/server.js'
import { tempDir } from '../support/temp-dir.js'
import { peer, storedEntries } from './devices.js'

const golden = (name) => new URL(`golden/${name}`, import.meta.url)

test('a database and tokens of format 1 still open, and the database takes writes', async () => {
  const data = tempDir()
  copyFileSync(golden('format-1.sqlite'), databaseIn(data))
  const { server, restart } = await startServer({ data, auth: true })
  const memory = await peer(server)
  const { ledger } = replicaOf(memory)
  expect(['erase', 'binding', 'refusal'].map((type) => ledger.topics(type).size)).toEqual([1, 1, 1])
  expect(memory.explain('steps').standing).toMatchObject([{ actor: 'agent', source: 'observed' }])

  const { kept, revoked } = JSON.parse(readFileSync(golden('tokens-1.json'), 'utf8'))
  await expect(server.authorize({ space: 'u1', token: revoked })).rejects.toThrow('revoked')
  expect(await server.authorize({ space: 'u1', token: kept })).toEqual({
    ...{ actor: 'agent', spaces: ['u1'], writeKeys: ['steps'], maxSource: 'observed' },
    ...{ tokenId: 'kept', issuedAt: 1.7e12, expiresAt: 4e12 },
  })

  expect(await memory.increment('steps', 2).synced()).toMatchObject({ seq: 5 })
  expect(await storedEntries(await restart())).toEqual({ city: 'Lisbon', steps: 42 })
})
