import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { chmodSync, readFileSync, writeFileSync } from 'node:fs'
import { delimiter, join } from 'node:path'
import { defineSchema, fact, openMemory } from 'factweave'
import { postgresStore } from 'factweave/server'
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest'
import { z } from 'zod'
import { startServe } from '../support/cli.js'
import { factweave } from '../support/in-process-cli.js'
import { freePort, query, startPostgres, unprivileged } from '../support/postgres.js'
import { startServer } from '../support/server.js'
import { tempDir } from '../support/temp-dir.js'
import { httpClient } from './http-client.js'

const API_ROLES = ['anon', 'authenticated', 'service_role', 'visitor']
let cluster
let admin
beforeAll(async () => {
  cluster = await startPostgres()
  admin = (await cluster.createDatabase()).split('?')[0]
  await query(
    admin,
    `${API_ROLES.map((role) => `CREATE ROLE ${role};`).join('')}
    CREATE ROLE authenticator LOGIN NOINHERIT IN ROLE ${API_ROLES}; CREATE ROLE owner LOGIN; CREATE ROLE app LOGIN`,
  )
})
afterAll(() => cluster?.stop())

test.each([
  ['that it makes', ''],
  ['that the first release made', readFileSync('packages/server/postgres/golden/version-1.sql', 'utf8')],
])("with Supabase's default grants, the tables %s are closed to the API's roles", async (_, released) => {
  const url = await cluster.createDatabase()
  const as = (role) => url.replace('postgres@', `${role}@`)
  const [{ schema }] = await query(url, 'SELECT current_schema() AS schema')
  const defaults = ['TABLES', 'SEQUENCES', 'FUNCTIONS'].map(
    (kind) => `ALTER DEFAULT PRIVILEGES FOR ROLE owner IN SCHEMA ${schema} GRANT ALL ON ${kind} TO app, ${API_ROLES}`,
  )
  await query(url, `GRANT ALL ON SCHEMA ${schema} TO owner, app, ${API_ROLES}; ${defaults.join(';')}`)
  await query(as('owner'), `CREATE TABLE todos (); ${released}`)

  const started = await startServer({ store: postgresStore(as('owner')) })
  started.server.answer(() => {})
  await httpClient(started.url).set('city', 'Lisbon')
  await expect
    .poll(() => query(url, `SELECT to_regclass('factweave_feeds')::text AS name`))
    .toEqual([{ name: 'factweave_feeds' }])
  const open = await query(
    url,
    `SELECT DISTINCT relname FROM pg_class, unnest($1::text[]) role WHERE relnamespace = $2::regnamespace AND CASE relkind
      WHEN 'S' THEN has_sequence_privilege(role, oid, 'USAGE, SELECT, UPDATE')
      WHEN 'r' THEN has_table_privilege(role, oid, 'SELECT, INSERT, UPDATE, DELETE, TRUNCATE, REFERENCES, TRIGGER') END`,
    [API_ROLES, schema],
  )
  expect(open).toEqual([{ relname: 'todos' }])
  await expect(query(as('authenticator'), 'SET ROLE anon; DELETE FROM factweave_entries')).rejects.toThrow(
    /permission denied/,
  )

  const other = await startServer({ store: postgresStore(as('app')) })
  await httpClient(other.url).set('plan', 'stay')
  expect(await httpClient(other.url).values()).toEqual({ city: 'Lisbon', plan: 'stay' })
})

/** In transaction mode, with one connection to the database, so that whatever is left on it shows. */
async function startPgBouncer(): Promise<string> {
  const [dir, port] = [tempDir(), await freePort()]
  await query(admin, 'CREATE DATABASE pooled')
  chmodSync(dir, 0o755)
  writeFileSync(
    join(dir, 'pgbouncer.ini'),
    `[databases]\npooled = host=127.0.0.1 port=${new URL(admin).port} user=postgres\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = ${port}
unix_socket_dir =\nauth_type = any\npool_mode = transaction\ndefault_pool_size = 1\n`,
  )
  const env = { PATH: `${process.env.PATH}${delimiter}/usr/sbin` }
  const child = spawn('pgbouncer', ['pgbouncer.ini'], { ...unprivileged(), cwd: dir, env, stdio: 'ignore' })
  await once(child, 'spawn').catch(() => expect.unreachable('This test needs pgbouncer. Install it.'))
  onTestFinished(() => void child.kill('SIGKILL'))
  const url = `postgres://postgres@127.0.0.1:${port}/pooled`
  await expect.poll(() => query(url, 'SELECT 1').catch(() => undefined)).toBeDefined()
  return url
}

test('behind PgBouncer, two nodes hear of each other by polling, and scrub leaves nothing on a connection', async () => {
  const url = await startPgBouncer()
  const node = await startServe(['--database-url', url, '--no-auth', '--no-listen', '--poll-ms', '50'])
  const other = await startServer({ store: postgresStore(url, { listen: false }) })
  const memory = await openMemory({ schema: defineSchema({ city: fact(z.string()) }), space: 'u1', url: node.url })
  onTestFinished(() => memory.close())
  await memory.sync()
  await httpClient(other.url).set('city', 'Lisbon')
  await expect.poll(() => memory.get('city')).toBe('Lisbon')

  const file = () => query(url, `SELECT pg_relation_filenode('factweave_entries')`)
  const before = await file()
  expect(await factweave('scrub', '--database-url', url)).toMatchObject({ code: 0 })
  expect(await file()).not.toEqual(before)
  expect(
    await query(url, `SELECT name FROM pg_settings WHERE source = 'session' AND name ~ 'timeout|enable|commit|jit'`),
  ).toEqual([])
  expect(await query(url, 'SELECT pg_listening_channels()')).toEqual([])
  expect(await query(url, `SELECT FROM pg_index WHERE indisclustered`)).toEqual([])
})
