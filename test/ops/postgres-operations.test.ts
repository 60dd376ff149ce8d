import { randomBytes } from 'node:crypto'
import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { postgresStore } from 'factweave/server'
import pg from 'pg'
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest'
import { startServe } from '../support/cli.js'
import { factweave } from '../support/in-process-cli.js'
import { query, startPostgres } from '../support/postgres.js'
import { startServer } from '../support/server.js'
import { startDatabaseProxy } from './database-proxy.js'
import { httpClient } from './http-client.js'

let cluster
beforeAll(async () => {
  cluster = await startPostgres(['wal_recycle=off', 'autovacuum=off'])
})
afterAll(() => cluster?.stop())

/** The cluster's top folders in which some file holds the text. */
function foldersWith(text: string): string[] {
  const holds = (path) => {
    try {
      return readFileSync(join(cluster.dir, path)).includes(text)
    } catch (error) {
      if (error.code === 'EISDIR' || error.code === 'ENOENT') return false
      throw error
    }
  }
  const paths = readdirSync(cluster.dir, { recursive: true }).filter(holds)
  return [...new Set(paths.map((path) => path.split('/')[0]))].sort()
}

test("scrub clears erased values from the cluster's tables, and the documented commands from its log", async () => {
  const url = await cluster.createDatabase()
  const { url: address } = await startServer({ store: postgresStore(url) })
  const api = httpClient(address)
  // The long value goes to the TOAST table, and does not compress.
  await api.set('short', 'MARKER-short')
  await api.set('long', `MARKER-long${randomBytes(9000).toString('base64')}`)
  await api.set('city', 'Lisbon')
  const reader = new pg.Client(url)
  await reader.connect()
  onTestFinished(() => reader.end())
  await reader.query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1')
  for (const key of ['short', 'long']) await api.post('erase', { key })
  await query(url, 'CHECKPOINT')
  for (const text of ['MARKER-short', 'MARKER-long']) expect(foldersWith(text)).toEqual(['base', 'pg_wal'])

  // VACUUM FULL would succeed now, and copy the erased rows for this reader.
  expect(await factweave('scrub', '--database-url', url, '--timeout', '100ms')).toMatchObject({
    code: 4,
    stderr: expect.stringContaining(`process ${reader.processID}`),
  })
  await reader.query('COMMIT')
  expect(await factweave('scrub', '--database-url', url)).toMatchObject({ code: 0 })
  await query(url, 'CHECKPOINT')
  expect(foldersWith('MARKER')).toEqual(['pg_wal'])
  await query(url, 'SELECT pg_switch_wal(); CHECKPOINT')
  expect(foldersWith('MARKER')).toEqual([])

  await api.set('plan', 'stay')
  const { url: fresh } = await startServer({ store: postgresStore(url) })
  expect(await httpClient(fresh).values()).toEqual({ city: 'Lisbon', plan: 'stay' })
})

test('scrub fails for a role whose vacuum PostgreSQL would skip', async () => {
  const url = await cluster.createDatabase()
  await startServer({ store: postgresStore(url) })
  const [{ name }] = await query(url, 'SELECT current_schema() AS name')
  await query(
    url,
    `CREATE ROLE app LOGIN; GRANT USAGE ON SCHEMA ${name} TO app; GRANT SELECT ON ALL TABLES IN SCHEMA ${name} TO app`,
  )
  expect(await factweave('scrub', '--database-url', url.replace('postgres@', 'app@'))).toMatchObject({
    code: 3,
    stderr: expect.stringContaining('owns the tables'),
  })
})

test('a database that stops answering fails readiness, and does not hold up a stop', async () => {
  const proxy = await startDatabaseProxy(await cluster.createDatabase())
  const { httpUrl, stop } = await startServe(['--database-url', proxy.url, '--no-auth', '--stop-timeout', '100ms'])
  proxy.isSilent = true
  expect((await fetch(`${httpUrl}/readyz`)).status).toBe(503)
  expect(await stop()).toMatchObject({ code: 4, stderr: expect.stringContaining('stop_timeout') })
})
