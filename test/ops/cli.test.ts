import { existsSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { openMemory } from 'factweave'
import { loadSecret, memoryStore } from 'factweave/server'
import { fileStorage } from 'factweave/storage/file'
import { describe, expect, test } from 'vitest'
import { createProgram } from '../../packages/cli/program.js'
import { runCli, startServe } from '../support/cli.js'
import { factweave } from '../support/in-process-cli.js'
import { startServer } from '../support/server.js'
import { tempDir } from '../support/temp-dir.js'
import { device, schema } from './devices.js'
import { failure, httpClient, scrape } from './http-client.js'

const SCHEMA = 'test/ops/fixtures/schema.ts'

test.each(createProgram().commands.map((command) => command.name()))('%s --help has an example', async (name) => {
  expect(await factweave(name, '--help')).toMatchObject({
    code: 0,
    stdout: expect.stringContaining(`  factweave ${name}`),
  })
})

test('serve is closed by default, reads the environment, logs apart from its address, and stops on a signal', async () => {
  const data = tempDir()
  const env = {
    FACTWEAVE_DATA: data,
    FACTWEAVE_SCHEMA: SCHEMA,
    FACTWEAVE_METRICS_TOKEN: 'scraper',
    FACTWEAVE_PORT: '1',
  }
  const [{ url, stop }, minted] = await Promise.all([
    startServe(['--path', '/memory', '--log-level', 'debug'], { env: { ...env, FACTWEAVE_NO_AUTH: '1' } }),
    runCli(['token', '--space', 'u1', '--actor', 'phone'], { env }),
  ])
  expect(minted).toMatchObject({ code: 0, stdout: expect.stringMatching(/^[\w-]+\.[\w-]+\.[\w-]+\n$/) })
  const token = minted.stdout.trim()
  const api = httpClient(url, 'u1', token)
  expect(await httpClient(url).get('facts')).toMatchObject(failure(401, 'unauthorized'))
  expect(await api.set('city', 5)).toMatchObject(failure(422, 'invalid_value'))
  await (await device(url, { auth: token })).set('city', 'Lisbon').synced()
  expect(await scrape(url, 'scraper')).toMatchObject({ writes_total: 1 })

  const { code, stdout, stderr } = await stop('SIGINT')
  expect([code, stdout]).toEqual([0, expect.stringMatching(/^ws:\/\/127\.0\.0\.1:\d{4,5}\/memory\n$/)])
  expect(
    stderr
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line).event),
  ).toEqual(expect.arrayContaining(['listening', 'connected', 'stopping']))
  expect(stderr).not.toMatch(new RegExp(`Lisbon|${token.split('.')[2]}`))
  expect(existsSync(join(data, 'factweave.db-wal'))).toBe(false)
})

test("a user's mistake gets one clear message and an exit code", async () => {
  const dir = tempDir()
  const { url } = await startServer({ auth: true })
  writeFileSync(join(dir, 'empty.mjs'), 'export const other = 1')
  writeFileSync(join(dir, 'throws.mjs'), 'throw new Error("no database")')
  const serve = ['serve', '--data', dir, '--port', '0']
  const cases = [
    [['sevre'], 2, /Did you mean serve/],
    [['serve', '--port', 'http'], 2, /0 to 65535/],
    [[...serve, '--no-auth', '--host', '0.0.0.0'], 2, /loopback/],
    [[...serve, '--port', new URL(url).port], 4, /EADDRINUSE/],
    [['serve', '--no-auth', '--host', ''], 2, /Give an address/],
    [[...serve, '--secret', 'short'], 2, /32 bytes/],
    [[...serve, '--limit', 'conections=5'], 2, /conections/],
    [[...serve, '--origin', 'app.example'], 2, /not an origin/],
    [[...serve, '--schema', join(dir, 'none.js')], 2, /no schema module/],
    [[...serve, '--schema', join(dir, 'empty.mjs')], 2, /exports no schema/],
    [[...serve, '--schema', join(dir, 'throws.mjs')], 2, /no database/],
    [['serve', '--database-url', 'postgres:'], 2, /FACTWEAVE_SECRET/],
    [['token', '--data', dir, '--space', 'u1'], 2, /--actor/],
    [['token', '--data', dir, '--space', '*u', '--actor', 'a'], 2, /only at the end/],
    [['token', '--data', dir, '--space', 'u1', '--actor', 'a', '--expires-in', '30'], 2, /unit/],
    [['revoke', '--data', dir], 2, /what to revoke/],
    [['revoke', '--data', dir, '--space', 'u*'], 2, /exact names/],
    [['revoke', '--data', join(dir, 'typo'), '--actor', 'a'], 2, /no store/],
    [['inspect', '--data', dir, '--history'], 2, /--space/],
    [['restore', join(dir, 'none.db'), '--data', dir], 2, /none\.db/],
    [['probe', '--url', 'localhost:8787'], 2, /--url.*ws:/],
    [['probe', '--url', url], 3, /token/],
  ]
  for (const [args, code, message] of cases) {
    const result = await factweave(...args)
    expect({ args, ...result }).toEqual({ args, code, stdout: '', stderr: expect.stringMatching(message) })
    expect(result.stderr).not.toMatch(/\n\s+at /)
  }
})

describe('token', () => {
  test.each([
    ['', { erase: true }],
    ['--no-erase --relay', { erase: false, relay: true }],
    ['--read-only', { readOnly: true, erase: false }],
    [
      '--max-source inferred --threads --consolidate',
      { maxSource: 'inferred', erase: false, threads: true, consolidate: true },
    ],
    ['--write-key a --write-key b* --erase --notes', { writeKeys: ['a', 'b*'], erase: true, notes: true }],
    ['--read-only-key a --scope s', { readOnlyKeys: ['a'], scopes: ['s'], erase: false }],
    ['--no-notes', { notes: false, erase: false }],
  ])('with "%s" grants just that', async (flags, rights) => {
    const data = tempDir()
    const args = [
      '--data',
      data,
      '--space',
      'u1',
      '--actor',
      'a',
      '--expires-in',
      '90s',
      ...flags.split(' ').filter(Boolean),
    ]
    const token = (await factweave('token', ...args)).stdout.trim()
    const { server } = await startServer({ store: memoryStore(), auth: { secret: await loadSecret(data) } })
    const { tokenId, issuedAt, expiresAt, ...grant } = await server.authorize({ space: 'u1', token })
    expect([grant, expiresAt - issuedAt]).toEqual([{ actor: 'a', spaces: ['u1'], ...rights }, 90_000])
  })

  test('says when it makes a secret, as the folder may not be the one that the server uses', async () => {
    const args = ['token', '--data', tempDir(), '--space', 'u1', '--actor', 'a']
    expect((await factweave(...args)).stderr).toContain('new secret')
    expect((await factweave(...args)).stderr).toBe('')
  })

  test('revoke reaches a running server, and spares other and later tokens', async () => {
    const data = tempDir()
    const { url } = await startServer({ data, auth: { secret: await loadSecret(data) } })
    const mint = async (actor) =>
      (await factweave('token', '--data', data, '--space', 'u1', '--actor', actor)).stdout.trim()
    const statuses = (...tokens) =>
      Promise.all(tokens.map(async (token) => (await httpClient(url, 'u1', token).get('facts')).status))
    const tokens = [await mint('a'), await mint('a'), await mint('b')]
    await factweave('revoke', '--data', data, '--token', tokens[0])
    await expect.poll(() => statuses(...tokens)).toEqual([401, 200, 200])
    await factweave('revoke', '--data', data, '--actor', 'a')
    await expect.poll(() => statuses(...tokens)).toEqual([401, 401, 200])
    expect(await statuses(await mint('a'))).toEqual([200])
  })
})

test('inspect shows facts, claims, history and the prompt, from a store or a server, and writes nothing', async () => {
  const { url, data } = await startServer()
  const api = httpClient(url)
  await api.set('city', 'Lisbon')
  await api.set('city', 'Porto', { source: 'inferred' })
  const { seq } = await api.write([{ op: 'add', key: 'to\u001b[2Jdo\ns', value: '\u009b' }])
  const inspect = async (...args) => (await factweave('inspect', '--space', 'u1', '--data', data, ...args)).stdout

  expect((await factweave('inspect', '--data', data)).stdout).toBe('u1\n')
  expect((await inspect()).split('\n').map((line) => line.split(/ +/))).toEqual([
    ['key', 'kind', 'source', 'actor', 'value'],
    ['city', 'fact', 'stated', 'http', '"Lisbon"'],
    ['to\\u001b[2Jdo\\u000as', 'set', 'stated', 'http', '["\\u009b"]'],
    [''],
  ])
  expect(await inspect('--key', 'city')).toMatch(/stands .*"Lisbon"\n.*lost: source .*"Porto"/)
  expect(await inspect('--history', '--key', 'city', '--limit', '1')).toMatch(
    /set city "Porto" \(inferred\)\n.*--cursor/,
  )
  expect(await inspect('--prompt', '--schema', SCHEMA)).toBe('<memory>\ncity: "Lisbon"\n</memory>\n')
  expect(JSON.parse(await inspect('--json', '--url', url))).toEqual(JSON.parse(await inspect('--json')))
  expect(await api.get('facts')).toMatchObject({ seq })
})

test("inspect reads a device's folder too", async () => {
  const dir = tempDir()
  const memory = await openMemory({ schema, space: 'default', source: 'stated', storage: fileStorage(dir) })
  memory.set('city', 'Lisbon')
  await memory.close()
  expect((await factweave('inspect', '--data', dir)).stdout).toMatch(/city .*"Lisbon"/)
  expect(existsSync(join(dir, 'factweave.db'))).toBe(false)
})

describe('probe', () => {
  test('prints percentiles, and leaves no fact or claim behind', async () => {
    const { url } = await startServer()
    const { code, stdout } = await factweave('probe', '--url', url, '--space', 'u1', '--count', '10', '--json')
    const { writes, missed, propagationMs } = JSON.parse(stdout)
    expect([code, writes, missed, Object.keys(propagationMs)]).toEqual([0, 10, 0, ['p50', 'p90', 'p99', 'max']])
    expect((await httpClient(url).get('history')).entries).toMatchObject([{ others: { prune: 1 } }])
  })

  test('fails when the writes do not reach the reader', async () => {
    const [one, unrelated] = [await startServer(), await startServer()]
    const args = ['--url', one.url, '--reader-url', unrelated.url, '--count', '3', '--timeout', '3s']
    expect(await factweave('probe', ...args)).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('0 of 3 writes'),
    })
  })
})
