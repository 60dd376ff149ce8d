import { defineSchema, fact, openMemory, refusedWrites } from 'factweave'
import { describe, expect, onTestFinished, test } from 'vitest'
import { z } from 'zod'
import { released, today } from '../compat/builds.js'
import { failure, httpClient } from '../ops/http-client.js'
import { withCode } from '../support/local-memory.js'
import { startServer } from '../support/server.js'
import { firstOn, v1, v2, v3 } from './apps.js'

async function device(url, schema, options = {}, open = openMemory) {
  const memory = await open({ schema, space: 'u1', url, source: 'stated', ...options })
  onTestFinished(() => memory.close())
  await memory.sync()
  return memory
}

describe.each([today, released])('an old phone on the $name library', (build) => {
  test('is accepted by a server on the new schema, even with a value that `up` cannot convert', async () => {
    const { url } = await startServer({ schema: v3 })
    const [old, next] = [await device(url, firstOn(build), {}, build.openMemory), await device(url, v2)]
    await old
      .commit((tx) => [tx.set('age', 'thirty'), tx.set('city', 'Lisbon'), tx.set('pet', 'dog'), tx.add('tags', 'tea')])
      .synced()
    await next.sync()
    expect(Object.fromEntries(next.entries())).toEqual({ home: 'Lisbon', pets: ['dog'], tags: [{ name: 'tea' }] })
    await next.set('age', 31).synced()
    await old.sync()
    expect(old.get('age')).toBe('31')
  })

  test('loses a member that was erased while it was offline, as does the server, and keeps the others', async () => {
    const { url } = await startServer({ schema: v2 })
    const [old, next] = [
      await device(url, firstOn(build), { now: () => Date.now() - 5 }, build.openMemory),
      await device(url, v2),
    ]
    await old.set('pet', 'cat').synced()
    old.disconnect()
    old.set('pet', 'ferret, eel', { evidence: { messages: ['m1'], quote: 'my ferret' } })
    await next.erase('pets', { member: 'ferret' }).synced()
    old.connect()
    await old.sync()
    await next.sync()
    expect([old.get('pet'), next.get('pets')]).toEqual([undefined, ['eel']])
    for (const memory of [old, next, await device(url, v1)])
      expect(Buffer.from(memory.changes()).toString()).not.toContain('ferret')
  })
})

test("a server on an old schema relays a later version's writes, and refuses what fits no version", async () => {
  const { url } = await startServer({ schema: v2 })
  await (await device(url, v3)).commit((tx) => [tx.set('age', { years: 31 }), tx.add('pets', 'hen')]).synced()
  const wrong = await device(url, defineSchema({ age: fact(z.boolean()), city: fact(z.number()) }))
  await expect(wrong.set('age', true).synced()).rejects.toThrow(withCode('refused'))
  await expect(wrong.set('city', 1).synced()).rejects.toThrow(withCode('refused'))
  expect((await device(url, v3)).get('age')).toEqual({ years: 31 })
})

test('a grant covers a key, and guards it, under either name', async () => {
  const { url, token } = await startServer({ schema: v2, auth: true })
  const writer = await device(url, v2, { auth: await token({ writeKeys: ['home', 'tags'], erase: true }) })
  await writer.commit((tx) => [tx.set('home', 'Porto'), tx.add('tags', { name: 'tea' })]).synced()
  await writer.erase('home').synced()
  await writer.erase('tags', { member: { name: 'tea' } }).synced()
  await expect(writer.set('like.tea', 'like').synced()).rejects.toThrow(withCode('refused'))
  expect((await refusedWrites(writer))[0].claims[0].key).toBe('like.tea')
  const barred = await device(url, v1, { auth: await token({ actor: 'bot', readOnlyKeys: ['home'] }) })
  await expect(barred.set('city', 'Oslo').synced()).rejects.toThrow(withCode('refused'))
})

test('an HTTP caller writes as any version, and a compare-and-swap sees them all', async () => {
  const { url } = await startServer({ schema: v3 })
  const http = httpClient(url)
  const writes = [
    { op: 'set', key: 'city', value: 'Lisbon' },
    { op: 'set', key: 'age', value: '31' },
    { op: 'set', key: 'pet', value: 'dog, eel' },
    { op: 'set', key: 'pounds', value: 2 },
    { op: 'increment', key: 'dollars' },
    { op: 'add', key: 'tags', value: 'tea' },
    { op: 'add', key: 'tags', value: { name: 'jam' } },
  ]
  expect(await http.write(writes)).toMatchObject({ status: 200 })
  const labels = [{ name: 'jam' }, { name: 'tea' }]
  expect(await http.values()).toEqual({
    place: 'Lisbon',
    age: { years: 31 },
    pets: ['dog', 'eel'],
    ounces: 32,
    cents: 100,
    labels,
  })
  expect(await http.set('age', true)).toMatchObject(failure(422, 'invalid_value'))
  const { version } = await http.get('facts')
  const swap = { basedOn: version, ifUnchanged: true }
  expect(await http.set('place', 'Porto', swap)).toMatchObject({ status: 200 })
  expect(await http.set('home', 'Oslo', swap)).toMatchObject(failure(409, 'stale_read'))
  expect(Object.fromEntries((await device(url, v1)).entries())).toMatchObject({
    city: 'Porto',
    age: '31',
    pet: 'dog, eel',
    tags: ['jam', 'tea'],
  })
})
