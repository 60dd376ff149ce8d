import { readFileSync } from 'node:fs'
import pg from 'pg'
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest'
import { storeContract } from '../../../test/server/store-contract.js'
import { withCode } from '../../../test/support/local-memory.js'
import { query, startPostgres } from '../../../test/support/postgres.js'
import { postgresStore } from './postgres-store.js'

let cluster
beforeAll(async () => {
  cluster = await startPostgres()
})
afterAll(() => cluster?.stop())

function open(source, options = {}) {
  const store = postgresStore(source, options)
  onTestFinished(() => store.close())
  return store
}

const append = (store, space, text, flags = {}) =>
  store.write(space, 0, () => ({ update: Buffer.from(text), ...flags }))
const textsOf = ({ updates }) => updates.map((update) => Buffer.from(update).toString())

storeContract('PostgreSQL', async () => {
  const url = await cluster.createDatabase()
  return {
    open: () => postgresStore(url),
    async breakWrites() {
      await query(url, 'ALTER TABLE factweave_entries ADD CONSTRAINT broken CHECK (false) NOT VALID')
      return () => query(url, 'ALTER TABLE factweave_entries DROP CONSTRAINT broken')
    },
  }
})

test('nodes that start at once migrate once, and agree on the epoch', async () => {
  const url = await cluster.createDatabase()
  const logs = await Promise.all(Array.from({ length: 8 }, () => open(url).read('a', 0)))
  expect(new Set(logs.map((log) => log.epoch)).size).toBe(1)
  expect(await query(url, 'SELECT version FROM factweave_migrations')).toEqual([{ version: 1 }])

  await query(url, 'INSERT INTO factweave_migrations (version) VALUES (99)')
  await expect(open(url).read('a', 0)).rejects.toThrow(withCode('unsupported_version', /99/))
})

test('tables of version 1 still open', async () => {
  const url = await cluster.createDatabase()
  await query(url, readFileSync(new URL('golden/version-1.sql', import.meta.url), 'utf8'))
  const store = open(url)
  await append(store, 'zoë', 'third')
  const log = await store.read('zoë', 0)
  expect([log.epoch, log.seq, textsOf(log)]).toEqual(['golden', 3, ['first', 'second', 'third']])
  expect(await store.spaces()).toEqual(['zoë'])
  expect(await store.revocations()).toEqual([{ actor: 'thief', at: 5 }])
})

test("an app's pool of one connection works, whatever its defaults, and is left open", async () => {
  const url = await cluster.createDatabase()
  const connectionString = `${url}+-cdefault_transaction_isolation%3Dserializable+-csynchronous_commit%3Doff`
  const pools = [1, 2].map(() => new pg.Pool({ connectionString, max: 1 }))
  onTestFinished(() => Promise.all(pools.map((pool) => pool.end())))
  const stores = pools.map((pool) => postgresStore(pool))
  for (const store of stores) store.watch(() => {})
  await stores[0].spaces()
  await query(url, `ALTER TABLE factweave_entries ADD durable text DEFAULT current_setting('synchronous_commit')`)
  await Promise.all(Array.from({ length: 10 }, (_, index) => append(stores[index % 2], 'a', 'x')))
  await Promise.all(stores.map((store) => store.close()))
  const { rows } = await pools[0].query('SELECT durable, count(*)::int FROM factweave_entries GROUP BY 1')
  expect(rows).toEqual([{ durable: 'on', count: 10 }])
})

test.each([
  ['notifications alone', { pollMs: 3_600_000 }],
  ['polling alone', { pollMs: 10, listen: false }],
])('%s tell of writes, revocations and restores', async (_name, options) => {
  const url = await cluster.createDatabase()
  const [writer, hints] = [open(url), []]
  open(url, options).watch((hint) => hints.push(hint))
  const next = async (hint) => {
    await expect.poll(() => hints).toEqual([hint])
    hints.length = 0
  }
  await next({ type: 'anything' })
  const space = '\u0000\ud83d'.repeat(512)
  await append(writer, space, 'x')
  await next({ type: 'space', space, seq: 1 })
  await writer.revoke({ actor: 'a', at: 1 })
  await next({ type: 'revocations' })
  await writer.restore([])
  await next({ type: 'anything' })
})

test('an entry larger than a row comes back whole', async () => {
  const store = open(await cluster.createDatabase())
  const update = Buffer.alloc(9 * 1024 * 1024, 'abcdefg')
  await store.write('a', 0, () => ({ update }))
  expect((await store.read('a', 0)).updates.map((read) => update.equals(read))).toEqual([true])
})

test('revocations are fetched again only when they have changed', async () => {
  const url = await cluster.createDatabase()
  const [reader, writer] = [open(url), open(url)]
  await writer.revoke({ actor: 'a', at: 1 })
  expect(await reader.revocations()).toBe(await reader.revocations())
  await query(url, 'DELETE FROM factweave_revocations')
  await writer.revoke({ actor: 'b', at: 1 })
  expect(await reader.revocations()).toEqual([{ actor: 'b', at: 1 }])
})

test('a wrong address is named without its password', async () => {
  expect(() => postgresStore('mysql://me:hunter2@localhost')).toThrow(withCode('invalid_argument', /^(?!.*hunter2)/))
  const url = (await cluster.createDatabase()).replace('postgres@', 'postgres:hunter2@')
  await expect(open(url.replace('?', '_typo?')).spaces()).rejects.toThrow(
    withCode('storage_failed', /^(?!.*hunter2).*_typo/),
  )
})
