import { chmodSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { postgresStore, sqliteStore } from 'factweave/server'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { factweave, factweaveWith } from '../support/in-process-cli.js'
import { query, startPostgres } from '../support/postgres.js'
import { startServer } from '../support/server.js'
import { tempDir } from '../support/temp-dir.js'
import { device } from './devices.js'
import { httpClient } from './http-client.js'

let cluster
beforeAll(async () => {
  cluster = await startPostgres()
})
afterAll(() => cluster?.stop())

/** Each gives the flags that name a new store, and the options of a server on it. */
const STORES = {
  async SQLite() {
    const data = tempDir()
    return [['--data', data], { data }]
  },
  async PostgreSQL() {
    const url = await cluster.createDatabase()
    return [['--database-url', url], { store: postgresStore(url) }]
  },
}

test.each(Object.keys(STORES))('%s: a backup under load holds what was acknowledged before it', async (name) => {
  const [flags, options] = await STORES[name]()
  const api = httpClient((await startServer(options)).url)
  const dir = tempDir()
  const step = () => api.write([{ op: 'increment', key: 'steps' }])
  const first = await step()
  let isLoading = true
  const load = (async () => {
    while (isLoading) expect((await step()).status).toBe(200)
  })()
  const backup = await factweave('backup', join(dir, 'b.db'), ...flags, '--json')
  isLoading = false
  await load
  expect(JSON.parse(backup.stdout)).toMatchObject({ spaces: 1 })
  expect([readdirSync(dir), statSync(join(dir, 'b.db')).mode & 0o777]).toEqual([['b.db'], 0o600])

  const [toFlags, toOptions] = await STORES[name]()
  expect(await factweave('restore', join(dir, 'b.db'), ...toFlags)).toMatchObject({ code: 0 })
  const { facts, seq, epoch } = await httpClient((await startServer(toOptions)).url).get('facts')
  expect(facts).toEqual([{ key: 'steps', kind: 'counter', value: seq }])
  expect(epoch).not.toBe(first.epoch)
})

test.each(Object.keys(STORES))(
  '%s: after a restore a low-trust peer changes nothing, and a device heals it',
  async (name) => {
    const [flags, options] = await STORES[name]()
    const { url, token } = await startServer({ ...options, auth: true, limits: { idleMs: 0 } })
    const file = join(tempDir(), 'old.db')
    const phone = await device(url, { auth: await token({ actor: 'phone', erase: true }) })
    await phone.set('pref.secret', 'x').synced()
    await factweave('backup', file, ...flags)
    phone.erase('pref.secret')
    const before = await phone.set('city', 'Lisbon').synced()
    phone.disconnect()

    expect(await factweave('restore', file, ...flags)).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('--replace'),
    })
    expect(await factweave('restore', file, ...flags, '--replace')).toMatchObject({ code: 0 })
    const agent = httpClient(url, 'u1', await token({ actor: 'agent', maxSource: 'inferred' }))
    expect(await agent.values()).toEqual({ 'pref.secret': 'x' })
    expect((await agent.set('city', 'Forged')).status).toBe(403)
    expect((await agent.post('erase', { key: 'city' })).status).toBe(403)
    await agent.set('city', 'Guessed', { source: 'inferred' })

    phone.connect()
    expect((await phone.sync()).epoch).not.toBe(before.epoch)
    expect(await agent.values()).toEqual({ city: 'Lisbon' })
  },
)

test('copy moves spaces and revocations from SQLite to PostgreSQL', async () => {
  const old = await startServer({ auth: true })
  const [kept, revoked] = [await old.token(), await old.token({ actor: 'thief' })]
  for (const space of ['u1', 'u2']) await httpClient(old.url, space, kept).set('name', space)
  await old.server.revoke({ actor: 'thief' })
  const [flags, options] = await STORES.PostgreSQL()
  expect((await factweave('copy', '--data', old.data, ...flags)).stdout).toContain('2 spaces')
  const { url } = await startServer({ ...options, auth: true })
  expect(await httpClient(url, 'u2', kept).values()).toEqual({ name: 'u2' })
  expect((await httpClient(url, 'u2', revoked).get('facts')).status).toBe(401)
})

test('a damaged, cut, empty or foreign file restores nothing, and a backup replaces no file', async () => {
  const { url, data } = await startServer()
  const api = httpClient(url)
  const dir = tempDir()
  const file = join(dir, 'good.db')
  await api.set('city', 'Lisbon')
  await factweave('backup', file, '--data', data)
  const { epoch } = await api.set('city', 'Porto')
  const good = readFileSync(file)
  const unused = sqliteStore(join(dir, 'unused.db'))
  await unused.spaces().finally(() => unused.close())
  const cases = [
    [Buffer.from(good.toString('latin1').replace('Lisbon', 'Lisbom'), 'latin1'), /checksum/],
    [good.subarray(0, good.length / 2), /malformed/],
    [readFileSync(join(dir, 'unused.db')), /no spaces/],
    [Buffer.from('{"facts":[]}'), /not a backup/],
    [Buffer.alloc(0), /not a backup/],
  ]
  for (const [index, [bytes, message]] of cases.entries()) {
    writeFileSync(join(dir, `${index}.db`), bytes)
    const { code, stderr } = await factweave('restore', join(dir, `${index}.db`), '--data', data, '--replace')
    expect([code > 0, stderr]).toEqual([true, expect.stringMatching(message)])
  }
  expect(await api.get('facts')).toMatchObject({ facts: [{ value: 'Porto' }], epoch })
  expect(await factweave('backup', file, '--data', data)).toMatchObject({ code: 2 })
  expect(readFileSync(file).equals(good)).toBe(true)
})

test('a restore leaves a read-only backup as it was, and says what to do about a ruined store', async () => {
  const { url, data } = await startServer()
  const [file, ruined] = [join(tempDir(), 'b.db'), tempDir()]
  await httpClient(url).set('city', 'Lisbon')
  await factweave('backup', file, '--data', data)
  chmodSync(file, 0o400)
  const bytes = readFileSync(file)
  writeFileSync(join(ruined, 'factweave.db'), 'noise'.repeat(1000))
  expect((await factweave('restore', file, '--data', ruined, '--replace')).stderr).toMatch(
    /factweave\.db.*move that file/,
  )
  expect(await factweave('restore', file, '--data', tempDir())).toMatchObject({ code: 0 })
  expect(readFileSync(file).equals(bytes)).toBe(true)
})

test('a damaged space stops no other from being backed up, and heals after a restore', async () => {
  const [flags, options] = await STORES.PostgreSQL()
  const { url } = await startServer(options)
  const file = join(tempDir(), 'b.db')
  const phone = await device(url)
  await httpClient(url).set('pref.first', 'kept')
  await phone.set('city', 'Lisbon').synced()
  const { seq } = await phone.sync()
  phone.disconnect()
  await httpClient(url, 'u2').set('city', 'Porto')
  await query(flags[1], `UPDATE factweave_entries SET data = data || 'x'::bytea WHERE seq = ${seq}`)
  expect(await factweave('backup', file, ...flags)).toMatchObject({ code: 1, stderr: expect.stringContaining('"u1"') })

  await factweave('restore', file, ...flags, '--replace')
  expect(await httpClient(url, 'u2').values()).toEqual({ city: 'Porto' })
  phone.connect()
  await phone.sync()
  expect(await httpClient(url).values()).toEqual({ city: 'Lisbon', 'pref.first': 'kept' })
})

test('a database that no server has used is not taken for an empty store', async () => {
  const [flags] = await STORES.PostgreSQL()
  for (const args of [['revoke', '--actor', 'a'], ['backup', join(tempDir(), 'b.db')], ['inspect'], ['scrub']]) {
    expect(await factweave(...args, ...flags)).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('no factweave tables'),
    })
  }
})

test('a restore into a folder never goes to the database that the environment names', async () => {
  const [flags, options] = await STORES.PostgreSQL()
  const api = httpClient((await startServer(options)).url)
  const file = join(tempDir(), 'b.db')
  await api.set('city', 'Lisbon')
  await factweave('backup', file, ...flags)
  await api.set('city', 'Porto')
  const env = { FACTWEAVE_DATABASE_URL: flags[1] }
  expect(await factweaveWith(env, 'restore', file, '--data', tempDir(), '--replace')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('FACTWEAVE_DATABASE_URL'),
  })
  expect(await api.values()).toEqual({ city: 'Porto' })
})
