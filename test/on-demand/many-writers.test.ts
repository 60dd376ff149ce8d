import { clearDevice, handoff } from 'factweave'
import { openThread } from 'factweave/prompt'
import { copyStore, memoryStore } from 'factweave/server'
import { expect, test, vi } from 'vitest'
import { WebSocket } from 'ws'
import { formatVersion, Ledger, replicaOf } from '../../packages/core/index.js'
import { failure, httpClient } from '../ops/http-client.js'
import { beliefsOf } from '../prompt/beliefs.js'
import { chat, extend } from '../prompt/support.js'
import { device, peer, schema } from '../server/devices.js'
import { manyWriters, storeManyWriters } from '../support/many-writers.js'
import { memoryDisk } from '../support/memory-storage.js'
import { startServer } from '../support/server.js'

/** Well past the 1,300 at which a list of them all outgrows a URL. `WRITERS=100000` runs the same checks at that size. */
const WRITERS = Number(process.env.WRITERS ?? 2000)
/** Room for the most clocks that go with a baseline. */
const SMALL = 1500
vi.setConfig({ testTimeout: 60_000 + WRITERS * 5 })
const PATIENT = { timeoutMs: 30_000 + WRITERS }

/** A store that outlives its servers. */
const lasting = (store) =>
  new Proxy(store, {
    get: (_, name) => (name === 'close' ? async () => {} : (store[name]?.bind?.(store) ?? store[name])),
  })

async function crowdedServer(count = WRITERS) {
  const store = lasting(memoryStore())
  await storeManyWriters(store, count)
  const started = await startServer({ store, schema })
  return Object.assign(started, { store, http: httpClient(started.url) })
}

/** A device whose socket counts its bytes. */
async function meteredDevice(url, options = {}) {
  const bytes = { up: 0, down: 0 }
  class Metered extends WebSocket {
    constructor(...args) {
      super(...args)
      this.on('message', (data) => (bytes.down += this.readyState === WebSocket.OPEN ? data.byteLength : 0))
    }
    send(data) {
      bytes.up += data.length
      super.send(data)
    }
  }
  const memory = await device(url, { WebSocket: Metered, ...options })
  await memory.sync(PATIENT)
  async function reconnect(meanwhile = async () => {}) {
    memory.disconnect()
    await meanwhile()
    bytes.up = bytes.down = 0
    memory.connect()
    await memory.sync(PATIENT)
    return Math.max(bytes.up, bytes.down)
  }
  return { memory, bytes, reconnect }
}

/** Has the server take in more writers, as it would from serverless calls. */
async function addWriters({ server }, count, seed) {
  const memory = await peer(server, PATIENT)
  replicaOf(memory).ledger.merge([manyWriters(count, seed)])
  await memory.sync(PATIENT)
  await memory.close()
}

test('pages hold still under a short version, on another node, and while more writers come', async () => {
  const started = await crowdedServer()
  const { http, store } = started
  expect((await http.get('facts', PATIENT)).version.length).toBeLessThan(SMALL)
  await http.write(['a', 'b', 'c'].map((name) => ({ op: 'set', key: `pref.${name}`, value: 'old' })))
  const first = await http.get('facts', { limit: 2 })
  await addWriters(started, 300, 2)
  await http.set('pref.c', 'new')

  const other = httpClient((await startServer({ store, schema })).url)
  const { version, next: cursor } = first
  const second = await other.get('facts', { limit: 2, version, cursor, ...PATIENT })
  expect(second).toMatchObject({ status: 200, version, lostRecords: 0 })
  expect(second.facts.map(({ value }) => value)).toEqual(['old', WRITERS])

  const swap = (key, basedOn) =>
    other.write([{ op: key === 'steps' ? 'increment' : 'set', key, value: key === 'steps' ? 1 : 'swapped' }], {
      basedOn,
      ifUnchanged: true,
      ...PATIENT,
    })
  expect(await swap('pref.a', version)).toMatchObject({ status: 200 })
  for (const key of ['pref.c', 'steps']) expect(await swap(key, version)).toMatchObject(failure(409, 'stale_read'))
  const packed = await other.post('pack', { minSeq: 1, ...PATIENT })
  expect(packed.version.length).toBeLessThan(SMALL)
  expect(await swap('steps', packed.version)).toMatchObject({ status: 200 })
  expect((await other.get('history', { limit: 2 })).entries).toHaveLength(2)

  const phone = await device(started.url)
  expect((await phone.at(version, PATIENT)).get('pref.c')).toBe('old')
  expect(await other.post('erase', { key: 'steps', ...PATIENT })).toMatchObject({ records: { claim: WRITERS + 301 } })
  expect((await other.get('facts', { version })).lostRecords).toBe(WRITERS)
})

test('a version that lists every writer is still read, and one that a restore has taken is not', async () => {
  const { http, store, server } = await crowdedServer(500)
  const ledger = new Ledger(() => {})
  ledger.merge([manyWriters(500)])
  const released = formatVersion({ vector: ledger.vector(), asOf: Date.now(), knownAt: undefined, tombstones: 0 })
  await http.write([{ op: 'increment', key: 'steps' }])
  expect(await http.values({ version: released })).toEqual({ steps: 500 })

  const backup = memoryStore()
  await copyStore(store, backup)
  const kept = (await http.get('facts')).version
  await addWriters({ server }, 100, 2)
  const lost = (await http.get('facts')).version
  await server.close()
  await copyStore(backup, store)
  const restored = await startServer({ store, schema })
  await addWriters(restored, 100, 3)
  const after = httpClient(restored.url)
  expect(await after.values({ version: kept })).toEqual({ steps: 501 })
  expect(await after.get('facts', { version: lost, timeoutMs: 300 })).toMatchObject({ error: { code: 'timeout' } })
  expect(await after.set('city', 'Porto', { basedOn: lost })).toMatchObject({ error: { code: 'missing_records' } })
})

test('a reconnect, a bookmark and a handoff cost what changed', async () => {
  const started = await crowdedServer()
  await started.http.set('city', 'Lisbon', PATIENT)
  const disk = memoryDisk()
  const { memory, reconnect } = await meteredDevice(started.url, { storage: disk.storage() })
  const wholeVectors = vi.spyOn(Ledger.prototype, 'vector')
  const cost = await reconnect(async () => {
    memory.set('pref.tea', 'green')
    expect(handoff(memory).length).toBeLessThan(SMALL)
    await started.http.set('city', 'Porto')
  })
  expect(cost).toBeLessThan(SMALL)
  expect(wholeVectors.mock.contexts.filter((ledger) => ledger !== replicaOf(memory).ledger)).toEqual([])
  wholeVectors.mockRestore()
  expect([memory.get('city'), (await started.http.values())['pref.tea']]).toEqual(['Porto', 'green'])
  expect(await reconnect(() => addWriters(started, 200, 2))).toBeLessThan(200 * 350)
  expect(await reconnect(() => started.restart())).toBeLessThan(SMALL)
  await memory.close()
  expect(disk.notes.get('sync').length).toBeLessThan(2 * SMALL)

  const offline = await device(started.url, { storage: disk.storage(), auth: () => new Promise(() => {}), ...PATIENT })
  await offline.set('pref.tea', 'black').saved()
  expect(offline.status).toMatchObject({ unsent: 1, covered: memory.status.covered })
  const again = await meteredDevice(started.url, { storage: disk.storage(), ...PATIENT })
  expect(Math.max(again.bytes.up, again.bytes.down)).toBeLessThan(SMALL)
  expect(await started.http.values(PATIENT)).toMatchObject({ 'pref.tea': 'black', steps: WRITERS + 200 })
})

test.each([
  ['after the last baseline', 10],
  ['with a baseline', 100],
])('a device heals a server that has lost writers %s, and then reconnects cheaply', async (_, count) => {
  const started = await crowdedServer(500)
  await started.http.set('city', 'Lisbon')
  const backup = memoryStore()
  await copyStore(started.store, backup)
  await addWriters(started, count, 2)
  const { memory, reconnect } = await meteredDevice(started.url)
  await reconnect(async () => {
    await started.server.close()
    await copyStore(backup, started.store)
    await started.restart()
    await addWriters(started, 70, 3)
  })
  expect([memory.get('steps'), (await started.http.values()).steps]).toEqual([570 + count, 570 + count])
  expect(await reconnect()).toBeLessThan(SMALL)
})

test('a device whose log has lost a row is sent it again, whatever its bookmark says', async () => {
  const started = await crowdedServer(500)
  await started.http.set('city', 'Lisbon')
  for (const lost of [0, -1]) {
    const disk = memoryDisk()
    const { memory } = await meteredDevice(started.url, { storage: disk.storage() })
    await memory.set('pref.tea', `${lost}`).synced()
    await memory.close()
    disk.rows.splice(lost, 1)
    const again = await meteredDevice(started.url, { storage: disk.storage() })
    expect(Object.fromEntries(again.memory.entries())).toEqual({ city: 'Lisbon', 'pref.tea': `${lost}`, steps: 500 })
    expect(again.memory.status.unsent).toBe(0)
  }
})

test('turns from fresh processes extend each other, see what changed, and store no list of writers', async () => {
  const started = await crowdedServer()
  await started.http.set('city', 'Lisbon', PATIENT)
  let previous
  for (const [index, city] of ['Porto', 'Braga', 'Faro'].entries()) {
    await started.http.set('city', city)
    if (index === 2) await addWriters(started, 400, 2)
    const { memory, bytes } = await meteredDevice(started.url)
    const thread = openThread(memory, 'chat')
    bytes.up = 0
    const turn = await chat(thread, 'Where am I?', { instructions: 'Be brief.' })
    expect([extend(turn, previous ?? turn), beliefsOf(turn).city]).toEqual([true, city])
    await memory.sync()
    expect(bytes.up).toBeLessThan(5000)
    previous = turn
    await memory.close()
  }
})

test('a turn that another device repeats has the view that it was built from', async () => {
  const started = await crowdedServer(500)
  await started.http.set('city', 'Lisbon')
  const [first, second] = [(await meteredDevice(started.url)).memory, await device(started.url)]
  openThread(first, 'chat').append({ role: 'user', content: 'Where am I?' })
  const turn = await openThread(first, 'chat').prepare()
  await first.sync()
  await second.sync()
  expect((await openThread(second, 'chat').prepare()).view.version).toBe(turn.view.version)
})

test("a device's versions hold after a restore that took a baseline, which its token cannot bring back", async () => {
  const store = lasting(memoryStore())
  await storeManyWriters(store, 500)
  const started = await startServer({ store, schema, auth: true })
  const auth = await started.token()
  const backup = memoryStore()
  await copyStore(store, backup)
  const { memory, reconnect } = await meteredDevice(started.url, { auth })
  await memory.set('city', 'Lisbon').synced()
  await reconnect(async () => {
    await started.server.close()
    await copyStore(backup, store)
    await started.restart()
  })
  const { version } = memory.pin()
  expect(version.length).toBeLessThan(SMALL)
  expect(await httpClient(started.url, 'u1', auth).values({ version })).toEqual({ city: 'Lisbon', steps: 500 })
  expect(await reconnect()).toBeLessThan(SMALL)
  await expect(clearDevice(memory)).resolves.toBeUndefined()
})
