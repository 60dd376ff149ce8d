import { prune } from 'factweave/agent'
import { fileStorage } from 'factweave/storage/file'
import { describe, expect, onTestFinished, test } from 'vitest'
import { z } from 'zod'
import { importReleased } from '../compat/released.js'
import { httpClient } from '../ops/http-client.js'
import { withCode } from '../support/local-memory.js'
import { startServer } from '../support/server.js'
import { tempDir } from '../support/temp-dir.js'
import { device, schema, USER } from '../sync/devices.js'

const SPACE_BYTES = 400_000
const wait = { timeoutMs: 10_000 }
const text = (kB) => 'x'.repeat(kB * 1000)
const soon = () => ({ claimsBefore: Date.now() + 1000 })

async function releasedServer(limits) {
  const { createServer } = await importReleased('factweave/server')
  const server = await createServer({ auth: false, data: tempDir(), limits })
  onTestFinished(() => server.close())
  await server.listen({ port: 0 })
  return { url: server.url }
}

/** Leaves less than 1 kB of room. Most of the rest is a value of `city` that has been replaced. */
async function fill(memory) {
  memory.set('city', text(399))
  await memory.set('city', 'Lisbon').synced()
}

const queue = (memory, count, kB = 1) =>
  Array.from({ length: count }, (_, index) => memory.set(`key.${index}`, text(kB)))

const turnedAway = (memory) => expect.poll(() => memory.status.lastError?.code).toBe('limit_exceeded')

async function keysOnServer(options) {
  const reader = await device(options)
  await reader.sync()
  return reader.entries().map(([key]) => key)
}

describe.each([
  ["today's server", (limits) => startServer({ limits })],
  ['the released server', releasedServer],
])('on %s', (_, start) => {
  async function setUp() {
    const { url } = await start({ spaceBytes: SPACE_BYTES })
    const phone = await device({ url })
    await fill(phone)
    return { url, phone }
  }

  test.each([1, 150])('a prune gets past %i kB of unsent writes, which then follow', async (count) => {
    const { url, phone } = await setUp()
    queue(phone, count)
    const { receipt, records } = await prune(phone, soon(), wait)
    expect(records).toEqual({ claim: 1 })
    await receipt.synced(wait)
    await phone.sync(wait)
    expect(await keysOnServer({ url })).toHaveLength(count + 1)
  })

  test.each([
    ['once the space is known to be full', turnedAway],
    ['offline', (phone) => phone.disconnect()],
  ])('so does an erase that is made %s', async (_, before) => {
    const { url, phone } = await setUp()
    queue(phone, 150)
    await before(phone)
    const receipt = phone.erase('city')
    phone.set('city', 'Porto')
    phone.connect()
    await receipt.synced(wait)
    await phone.sync(wait)
    const reader = await device({ url })
    await reader.sync()
    expect([reader.entries().length, reader.get('city'), phone.status.unsent]).toEqual([151, 'Porto', 0])
  })

  test('an erase that makes no room lets no write in with it, however much is queued', async () => {
    const { url, phone } = await setUp()
    await phone.add('todos', 'secret').synced()
    phone.disconnect()
    queue(phone, 200, 100)
    const receipt = phone.erase('todos')
    phone.connect()
    await receipt.synced(wait)
    expect([await keysOnServer({ url }), phone.status.unsent]).toEqual([['city'], 200])
  })
})

test('a prune keeps a value that only an unsent write replaces', async () => {
  const { url } = await startServer({ limits: { spaceBytes: SPACE_BYTES } })
  const phone = await device({ url })
  await fill(phone)
  phone.set('city', text(500))
  await (await prune(phone, soon(), wait)).receipt.synced(wait)
  const reader = await device({ url })
  await reader.sync()
  expect([reader.get('city'), phone.status.unsent]).toEqual(['Lisbon', 1])
})

test("an erase gets past an earlier run's writes, under a limited grant", async () => {
  const { url, token } = await startServer({ auth: true, limits: { spaceBytes: SPACE_BYTES } })
  const auth = await token({ ...USER, writeKeys: ['city', 'key.*'] })
  const options = { url, auth, storage: fileStorage(tempDir()) }
  const earlier = await device(options)
  await fill(earlier)
  queue(earlier, 150)
  await earlier.close()
  const phone = await device(options)
  await phone.erase('city').synced(wait)
  await phone.sync(wait)
  expect(await keysOnServer({ url, auth })).toHaveLength(150)
})

test('an erase that the released client left behind 150 kB gets through', async () => {
  const { url } = await startServer({ limits: { spaceBytes: SPACE_BYTES } })
  const [released, dir] = [await importReleased('factweave'), tempDir()]
  const old = await released.openMemory({
    schema: released.defineSchema({ city: released.fact(z.string()), 'key.*': released.fact(z.string()) }),
    space: 'u1',
    source: 'stated',
    url,
    storage: (await importReleased('factweave/storage/file')).fileStorage(dir),
  })
  await fill(old)
  queue(old, 150)
  old.erase('city')
  await old.close()
  await (await device({ url, storage: fileStorage(dir) })).sync(wait)
  expect(await keysOnServer({ url })).toHaveLength(150)
})

test("where there is room, an erase's receipt still stands for the writes before it", async () => {
  const { url } = await startServer()
  const phone = await device({ url })
  await phone.set('city', 'Lisbon').synced()
  phone.disconnect()
  queue(phone, 30, 100)
  const receipt = phone.erase('city')
  phone.connect()
  await receipt.synced(wait)
  expect(phone.status.unsent).toBe(0)
})

test('a device, a peer and HTTP can all make room in a space that is far over a lowered limit', async () => {
  const started = await startServer()
  const phone = await device({ url: started.url })
  await fill(phone)
  queue(phone, 3, 100)
  await phone.sync()
  phone.disconnect()
  const server = await started.restart({ limits: { spaceBytes: 1000, messageBytes: 10_000 } })
  phone.connect()
  await phone.erase('key.0').synced(wait)

  const peer = await server.open({ schema, space: 'u1', source: 'stated' })
  expect(() => peer.set('city', 'Porto')).toThrow(withCode('limit_exceeded'))
  await (await prune(peer, soon(), wait)).receipt.synced(wait)
  await peer.erase('key.1').synced(wait)

  const api = httpClient(started.url)
  expect((await api.set('city', 'Porto', { source: 'stated' })).error.code).toBe('limit_exceeded')
  expect((await api.post('erase', { key: 'key.2' })).status).toBe(200)
  expect(await keysOnServer({ url: started.url })).toEqual(['city'])
})
