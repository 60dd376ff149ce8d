import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { counter, defineSchema, fact, set } from 'factweave'
import { expect, test } from 'vitest'
import { z } from 'zod'
import { compareSchemas } from '../../packages/cli/check/compare-schemas.js'
import { factweave } from '../support/in-process-cli.js'
import { startServer } from '../support/server.js'
import { tempDir } from '../support/temp-dir.js'
import { v1, v2, v3 } from './apps.js'

const compare = async (from, to) =>
  (await compareSchemas(defineSchema(from), defineSchema(to))).map(
    ({ level, key, message }) => `${level} ${key} ${message}`,
  )
const person = { name: z.string(), pets: z.array(z.object({ kind: z.enum(['cat', 'dog']) })) }

test.each([
  ['another type', z.string(), z.number()],
  ['a shorter text', z.string().max(200), z.string().max(199)],
  ['a new limit', z.string(), z.string().max(1000)],
  ['whole numbers', z.number(), z.int()],
  ['a higher least', z.number().min(3), z.number().min(4)],
  ['no null', z.string().nullable(), z.string()],
  ['a required field', z.object(person), z.object({ ...person, age: z.number() })],
  ['an optional field made required', z.object({ a: z.string().optional() }), z.object({ a: z.string() })],
  [
    'one choice less, deep down',
    z.object(person),
    z.object({ ...person, pets: z.array(z.object({ kind: z.enum(['cat']) })) }),
  ],
  ['one branch less', z.union([z.string(), z.tuple([z.number()])]), z.string()],
  ['other values of a record', z.record(z.string(), z.number()), z.record(z.string(), z.string())],
  ['any JSON no more', z.json(), z.union([z.string(), z.number(), z.boolean(), z.null()])],
  ['a new refinement', z.string(), z.string().refine((text) => text.length > 0)],
])('%s is an error', async (_, from, to) => {
  expect((await compare({ a: fact(from) }, { a: fact(to) }))[0]).toMatch(/^error a The new type rejects/)
})

test.each([
  [{ a: counter() }, {}, /no longer declared/],
  [{ a: fact(z.string()) }, { a: set(z.string()) }, /was a fact and is now a set/],
  [{ '*': fact(z.string()) }, { '*': fact(z.string()), age: fact(z.number()) }, /^error age The new type/],
  [{ home: v2.keys.home }, { home: fact(z.string()) }, /lost or changed a step/],
  [{ age: v2.keys.age }, { age: fact(z.number()) }, /lost or changed a step/],
  [
    { a: fact(z.int()) },
    { a: fact(z.number(), { was: { as: fact(z.int()), down: (n) => n } }) },
    /^error a The `down`/,
  ],
  [{ a: fact(z.string().regex(/^q\d$/)) }, { a: fact(z.string().regex(/^q\d$/)) }, /^warning a No sample/],
])('other changes are named: %#', async (from, to, finding) => {
  expect((await compare(from, to))[0]).toMatch(finding)
})

test('a wider type, a default and a sound `was` are no error', async () => {
  expect(await compare(v2.keys, v2.keys)).toEqual([])
  expect(
    await compare({ a: fact(z.object(person)) }, { a: fact(z.object({ ...person, n: z.int().default(0) })) }),
  ).toEqual([])
  expect(await compare({ a: fact(z.int()) }, { a: fact(z.number()) })).toEqual([
    expect.stringMatching(/^warning a The earlier/),
  ])
  for (const [from, to] of [
    [v1, v2],
    [v2, v3],
    [v1, v3],
  ])
    expect((await compare(from.keys, to.keys)).join('\n')).not.toMatch(/^error/m)
})

function modules() {
  const [folder, apps] = [tempDir(), fileURLToPath(new URL('apps.ts', import.meta.url))]
  return ['v1', 'v2'].map((name) => {
    writeFileSync(join(folder, `${name}.mjs`), `export { ${name} as schema } from ${JSON.stringify(apps)}`)
    return join(folder, `${name}.mjs`)
  })
}

test('the command fails on an error, and passes on a warning', async () => {
  const [old, next] = modules()
  const forward = await factweave('check', '--from', old, '--schema', next)
  expect(forward).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/warning: age: Its `up` .* For example: "text"/),
  })
  const back = await factweave('check', '--from', next, '--schema', old, '--json')
  expect(back.code).toBe(1)
  expect(JSON.parse(back.stdout).findings).toContainEqual(expect.objectContaining({ key: 'home', level: 'error' }))
})

test('the command lists what a schema cannot read of every stored space, or of one on a server', async () => {
  const [, next] = modules()
  const { server, url, data } = await startServer()
  for (const [space, age] of [
    ['ana', '31'],
    ['bo', 'thirty'],
  ])
    await (await server.open({ schema: v1, space, source: 'stated' })).set('age', age).synced()
  expect(await factweave('check', '--schema', next, '--url', url, '--space', 'ana')).toMatchObject({ code: 0 })
  const { code, stdout } = await factweave('check', '--schema', next, '--data', data)
  expect([code, stdout.trim().split('\n').slice(1)]).toEqual([
    1,
    [expect.stringMatching(/^bo +age +of another type +1 +"thirty"$/)],
  ])
  expect(await factweave('check', '--schema', next, '--url', url)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('--space'),
  })
})
