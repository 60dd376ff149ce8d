import 'fake-indexeddb/auto'
import { readdirSync } from 'node:fs'
import { join } from 'node:path'
import { clearDevice, FactweaveError, handoff } from 'factweave'
import { loadThread, openThread } from 'factweave/prompt'
import { memoryStore } from 'factweave/server'
import { fileStorage } from 'factweave/storage/file'
import { indexedDbStorage } from 'factweave/storage/indexeddb'
import { keyValueStorage, sqliteStorage } from 'factweave/storage/native'
import { bindDoc } from 'factweave/yjs'
import { describe, expect, it, onTestFinished, vi } from 'vitest'
import WebSocket from 'ws'
import * as Y from 'yjs'
import { hashText } from '../../packages/core/index.js'
import { decodeMessage, encodeMessage } from '../../packages/protocol/index.js'
import { released } from '../compat/builds.js'
import { withCode } from '../support/local-memory.js'
import { memoryDisk } from '../support/memory-storage.js'
import { asyncStorage, expoDatabase } from '../support/phone-stores.js'
import { startServer } from '../support/server.js'
import { bytesInIndexedDb, bytesUnder } from '../support/stored-bytes.js'
import { tempDir } from '../support/temp-dir.js'
import { device, SECRET, USER } from './support.js'

const serve = (options = {}) => startServer({ store: memoryStore(), ...options })
const told = (memory) => expect.poll(memory.codes, { timeout: 10_000 }).toContain('deleted')
/** Tokens are dated to the millisecond, and one from the moment of a deletion is ended by it. */
const nextMillisecond = (now = Date.now()) => expect.poll(Date.now, { interval: 1 }).toBeGreaterThan(now + 1)

/** Each gives a storage, and all that it holds: the bytes, and the names of its databases, folders or keys. */
const STORAGES = {
  indexedDb() {
    vi.stubGlobal('indexedDB', new IDBFactory())
    const names = async () => (await indexedDB.databases()).map(({ name }) => name)
    return { storage: indexedDbStorage(), held: async () => `${await names()}${await bytesInIndexedDb()}` }
  },
  files() {
    const folder = tempDir()
    return { storage: fileStorage(folder), held: async () => `${readdirSync(folder)}${bytesUnder(folder)}` }
  },
  sqlite() {
    const folder = tempDir()
    const database = expoDatabase(join(folder, 'memory.db'))
    database.native.exec('PRAGMA journal_mode = WAL')
    return { storage: sqliteStorage(database), held: async () => `${bytesUnder(folder)}` }
  },
  keyValue() {
    const store = asyncStorage()
    const held = async () => [...store.rows].map(([key, value]) => key + Buffer.from(value, 'base64')).join()
    return { storage: keyValueStorage(store), held }
  },
}

describe.each(Object.keys(STORAGES))('a device on %s', (kind) => {
  function setUp() {
    const { storage, held } = STORAGES[kind]()
    const traces = async () => {
      const all = await held()
      return [USER, hashText(USER), SECRET, 'kept-value'].filter((text) => all.includes(text))
    }
    return { storage, traces }
  }

  it('clears itself in every tab, and keeps its other spaces', async () => {
    const { server, url } = await serve()
    const { storage, traces } = setUp()
    const [tab, offlineTab] = [await device({ url, storage }), await device({ storage })]
    const other = await device({ space: 'other', storage })
    for (let n = 0; n < 20; n++) {
      await tab.set(`note.${n}`, `${SECRET} ${'and so on '.repeat(5 * n)}`).saved()
      await other.set(`note.${n}`, 'kept-value kept-value').saved()
    }
    await tab.sync()
    await expect.poll(() => offlineTab.entries().length).toBe(20)
    expect(await traces()).toContain(SECRET)

    await server.deleteSpace(USER)
    await told(tab)
    await expect.poll(offlineTab.codes, { timeout: 5000 }).toEqual(['closed'])
    await Promise.all([tab.close(), offlineTab.close()])
    expect([tab.entries(), offlineTab.entries(), tab.codes()]).toEqual([[], [], ['deleted']])
    expect(await traces()).toEqual(['kept-value'])
  })

  it('clears itself when it returns with unsent writes', async () => {
    const { server, url } = await serve()
    const { storage, traces } = setUp()
    const phone = await device({ url, storage })
    await phone.sync()
    phone.disconnect()
    await phone.set('city', SECRET).saved()
    await phone.close()
    await server.deleteSpace(USER)
    const tabs = await Promise.all([device({ url, storage }), device({ url, storage })])
    for (const tab of tabs) await expect.poll(() => tab.status.connection).toBe('closed')
    for (const tab of tabs) await tab.close()
    expect(await traces()).toEqual([])
  })

  it('reads nothing more in any tab after clearDevice, and can sign in again', async () => {
    const { url } = await serve()
    const { storage, traces } = setUp()
    const [tab, other] = [await device({ url, storage }), await device({ url, storage })]
    const thread = openThread(other, 'chat')
    thread.append({ role: 'user', content: SECRET })
    other.set('city', SECRET)
    await other.sync()
    await tab.sync()
    const [view, changes] = [other.pin(), []]
    other.subscribe(({ keys }) => changes.push(keys))

    await clearDevice(tab)
    expect(tab.get('city')).toBeUndefined()
    await expect.poll(other.codes, { timeout: 5000 }).toEqual(['closed'])
    await other.close()
    expect([other.get('city'), view.get('city'), thread.messages]).toEqual([undefined, undefined, []])
    expect(changes).toEqual([['city']])
    for (const read of [() => other.changes(), () => handoff(other)]) expect(read).toThrow(withCode('closed'))
    expect(await traces()).toEqual([])

    const again = await device({ url, storage })
    await again.sync()
    expect([again.get('city'), again.codes()]).toEqual([SECRET, []])
    // The cleared handles have no say over the new sign-in.
    again.disconnect()
    await again.set('city', 'Porto').saved()
    for (const one of [tab, other]) await clearDevice(one)
    expect((await device({ storage })).get('city')).toBe('Porto')
  })
})

it.each(['read', 'append'])('hints at a cleared folder, though a %s comes upon it first', async (call) => {
  const storage = fileStorage(tempDir())
  const events = { changed: vi.fn(), damaged: vi.fn() }
  const [one, other] = [storage.open(USER, events), storage.open(USER, { changed() {}, damaged() {} })]
  onTestFinished(() => one.close())
  await one.append(Uint8Array.of(1))
  const clearing = other.clear()
  let isCleared = false
  clearing.then(() => (isCleared = true))
  // A handle that is busy ignores its watch.
  while (!isCleared) await one[call](Uint8Array.of(2))
  await expect.poll(() => events.changed, { timeout: 5000 }).toHaveBeenCalled()
  expect(events.damaged).not.toHaveBeenCalled()
})

it('takes nothing from a bound doc at sign-out, and no history from a partial device', async () => {
  const { url } = await serve()
  const [memory, doc] = [await device({ url }), new Y.Doc()]
  bindDoc(memory, doc)
  openThread(memory, 'chat').append({ role: 'user', content: 'Hello' })
  await memory.set('city', 'Lisbon').synced()
  const partial = await device({ url, history: 'on-demand' })
  await partial.sync()
  for (const one of [memory, partial]) await clearDevice(one)
  expect(Buffer.from(Y.encodeStateAsUpdate(doc)).includes('Lisbon')).toBe(true)
  const next = await device({ url, history: 'on-demand' })
  await next.sync()
  expect((await loadThread(next, 'chat')).messages).toHaveLength(1)
})

describe('a device that was away, and can no longer get in', () => {
  const signedOut = () => {
    throw new FactweaveError('unauthorized', 'There is no such user.')
  }

  async function away({ hasConnected = true, ...options } = {}) {
    const started = await serve({ auth: true, ...options })
    const disk = memoryDisk()
    const first = await device({
      url: hasConnected ? started.url : undefined,
      auth: await started.token(),
      storage: disk.storage(),
    })
    await first.set('city', SECRET)[hasConnected ? 'synced' : 'saved']()
    await first.close()
    return { ...started, disk, back: (more) => device({ url: started.url, storage: disk.storage(), ...more }) }
  }

  it.each([
    ['its token has expired', ({ token }) => token({}, { expiresInMs: -3_600_000 })],
    ['its token is signed with an old key', ({ token }) => token({}, { secret: 'x'.repeat(40) })],
    ['its app has no token for it', () => signedOut],
    ['its token service fails', () => () => Promise.reject(new Error('404'))],
  ])('learns of the deletion though %s, and keeps its data until then', async (_, authFor) => {
    const started = await away()
    const auth = await authFor(started)
    const before = await started.back({ auth })
    await expect.poll(() => started.events.some(({ type }) => type === 'denied')).toBe(true)
    await expect.poll(before.codes).not.toEqual([])
    expect([before.get('city'), before.codes().includes('deleted')]).toEqual([SECRET, false])
    await before.close()

    await started.server.deleteSpace(USER)
    await told(await started.back({ auth }))
    expect(started.disk.text()).toBe('')
  })

  it("learns of it though the app's hook turns it away, or its version is too old", async () => {
    const store = memoryStore()
    const started = await away({ store: store.reopen() })
    await started.server.deleteSpace(USER)
    await started.restart({ store, auth: { authenticate: () => undefined }, minAppVersion: 2 })
    await told(await started.back({ auth: 'a session that has ended' }))
  })

  it.each([-1000, -3_600_000])('learns of it by a token that expired %d ms ago, if it never connected', async (ms) => {
    const { server, token, back } = await away({ hasConnected: false })
    await server.deleteSpace(USER)
    await told(await back({ auth: await token({}, { expiresInMs: ms }) }))
  })

  it('is the only one told: a stranger gets the same answer for a deleted space as for any other', async () => {
    const { server, url, token } = await away()
    const hello = (space, fields) =>
      new Promise((resolve) => {
        const socket = new WebSocket(`${url}/${space}`)
        onTestFinished(() => socket.close())
        socket.on('open', () =>
          socket.send(encodeMessage({ type: 'hello', hello: { protocol: 1, document: 'main', ...fields } })),
        )
        socket.on('message', (bytes) => resolve(decodeMessage(bytes).welcome))
        socket.on('close', (code, reason) => resolve(`${code} ${reason}`))
      })
    const own = { spaces: ['stranger'] }
    const { ticket } = await hello('stranger', { token: await token(own) })
    await server.deleteSpace(USER)
    for (const fields of [
      {},
      { onlyAsks: true, life: 0, ticket },
      { onlyAsks: true, life: 0, ticket: 'é'.repeat(11) },
      { token: await token(own), life: 0, ticket },
      { token: await token(own, { expiresInMs: -3_600_000 }) },
      { token: await token({}, { secret: 'x'.repeat(40), expiresInMs: -3_600_000 }) },
    ]) {
      const answer = await hello(USER, fields)
      expect(answer).toMatch(/^4(001|401|403) /)
      expect(answer).toBe(await hello('living', fields))
    }
  })
})

describe('a reopened space', () => {
  async function reopened(before) {
    const started = await serve({ auth: true })
    const { server, url, token } = started
    const oldToken = await token()
    const result = await before({ url, auth: oldToken })
    await nextMillisecond()
    await server.deleteSpace(USER)
    await server.reopenSpace(USER)
    await nextMillisecond()
    const auth = await token()
    const entries = async () => {
      const reader = await device({ url, auth })
      await reader.sync()
      return reader.entries()
    }
    return { ...started, ...result, oldToken, auth, entries }
  }

  const oldDevice = (hasConnected) => async (connection) => {
    const disk = memoryDisk()
    const phone = await device({ ...(hasConnected && connection), storage: disk.storage() })
    if (hasConnected) await phone.sync()
    phone.disconnect()
    await phone.set('city', SECRET).saved()
    await phone.close()
    return { disk }
  }

  it.each([true, false])('clears an old device that has a new token (it had connected: %s)', async (hasConnected) => {
    const { url, auth, disk, entries } = await reopened(oldDevice(hasConnected))
    await told(await device({ url, auth, storage: disk.storage() }))
    expect([disk.text(), await entries()]).toEqual(['', []])
  })

  it('clears an old device whose storage answers only after it was let in', async () => {
    const { url, auth, disk, entries } = await reopened(oldDevice(true))
    let release
    const held = new Promise((resolve) => (release = resolve))
    const phone = await device({ url, auth, timeoutMs: 1, storage: disk.storage({ gate: (_, act) => held.then(act) }) })
    await expect.poll(() => phone.status.connection).toBe('connected')
    release()
    await told(phone)
    expect([disk.text(), await entries()]).toEqual(['', []])
  })

  it.each([true, false])(
    'clears an old device whose storage answers between its hello and the welcome (it had connected: %s)',
    async (hasConnected) => {
      const { url, auth, disk, entries } = await reopened(oldDevice(hasConnected))
      let release
      const held = new Promise((resolve) => (release = resolve))
      let delayed: (() => void)[] | undefined = []
      class Slow extends WebSocket {
        send(bytes) {
          if (delayed) delayed.push(() => super.send(bytes))
          else super.send(bytes)
        }
      }
      const storage = disk.storage({ gate: (_, act) => held.then(act) })
      const phone = await device({ url, auth, timeoutMs: 1, storage, WebSocket: Slow })
      await expect.poll(() => delayed?.length).toBeGreaterThan(0)
      release()
      await expect.poll(() => phone.get('city')).toBe(SECRET)
      for (const send of delayed) send()
      delayed = undefined
      await expect(phone.sync()).rejects.toThrow()
      await told(phone)
      expect([disk.text(), await entries()]).toEqual(['', []])
    },
  )

  it('takes the offline writes of a new device, across restarts, and its handoffs', async () => {
    const { server, url, auth, oldToken, entries } = await reopened(() => ({}))
    const disk = memoryDisk()
    const offline = await device({ storage: disk.storage() })
    await offline.set('city', 'Porto').saved()
    await offline.close()
    const mistaken = await device({ url, auth: oldToken, storage: disk.storage() })
    await expect(mistaken.sync()).rejects.toThrow(withCode('unauthorized', /before the space was last deleted/))
    await mistaken.close()
    const first = await device({ url, auth, storage: disk.storage() })
    await first.sync()
    await first.close()

    const second = await device({ url, auth, storage: disk.storage() })
    second.disconnect()
    second.set('note.handed', 'yes')
    await server.admit({ space: USER, token: auth, handoff: handoff(second) })
    expect(Object.fromEntries(await entries())).toEqual({ city: 'Porto', 'note.handed': 'yes' })
  })

  it('keeps the writes of a new device whose first sync brought records with old dates, and was cut short', async () => {
    const { server, url, auth, entries } = await reopened(() => ({}))
    const slow = await device({ url, auth, now: () => Date.now() - 3_600_000 })
    await slow.sync()
    await slow.set('note.slow', 'yes').synced()
    class WithoutPongs extends WebSocket {
      send(bytes) {
        if (decodeMessage(bytes).type !== 'ping') super.send(bytes)
      }
    }
    const disk = memoryDisk()
    const first = await device({ url, auth, storage: disk.storage(), WebSocket: WithoutPongs })
    await expect.poll(() => first.get('note.slow')).toBe('yes')
    first.disconnect()
    await first.set('city', 'Porto').saved()
    await first.close()

    const second = await device({ url, auth, storage: disk.storage() })
    await second.sync()
    expect(Object.fromEntries(await entries())).toEqual({ city: 'Porto', 'note.slow': 'yes' })
    await second.close()
    await server.deleteSpace(USER)
    await told(await device({ url, auth, storage: disk.storage() }))
  })

  it('clears no new device when the store goes back to before the deletion under a running server', async () => {
    let present = memoryStore()
    const store = new Proxy({}, { get: (_, name) => present[name] })
    const { server, url } = await serve({ store, limits: { idleMs: 1 } })
    await server.deleteSpace(USER)
    await server.reopenSpace(USER)
    const before = await device({ url })
    await before.set('note.before', 'yes').synced()
    await before.close()
    present = memoryStore()

    const phone = await device({ url, storage: memoryDisk().storage() })
    await phone.set('city', 'Porto').synced()
    expect([phone.get('city'), phone.codes().includes('deleted')]).toEqual(['Porto', false])
  })

  it('takes no handoff of the old life, and no old grant', async () => {
    const { server, auth, oldToken, text, entries } = await reopened(async (connection) => {
      const phone = await device({ ...connection, storage: memoryDisk().storage() })
      phone.disconnect()
      phone.set('city', SECRET)
      return { text: handoff(phone) }
    })
    await expect(server.admit({ space: USER, token: auth, handoff: text })).rejects.toThrow(withCode('forbidden'))
    await expect(server.authorize({ space: USER, token: oldToken })).rejects.toThrow(withCode('unauthorized'))
    expect(await entries()).toEqual([])
  })

  it('keeps a new device apart from a store that has lost the deletion, and clears nothing', async () => {
    const { url, auth, restart } = await reopened(() => ({}))
    const phone = await device({ url, auth, storage: memoryDisk().storage() })
    await phone.set('city', 'Porto').synced()
    const server = await restart({ store: memoryStore() })
    await expect.poll(phone.codes, { timeout: 10_000 }).toContain('forbidden')
    await server.deleteSpace(USER)
    phone.connect()
    await expect(phone.sync()).rejects.toThrow(withCode('forbidden', /Delete and reopen/))
    expect(phone.get('city')).toBe('Porto')
  })
})

it('only reports a socket that cannot be made, when it would ask whether it was deleted', async () => {
  const { url } = await serve()
  const disk = memoryDisk()
  const first = await device({ url, storage: disk.storage() })
  await first.set('city', 'Porto').synced()
  await first.close()
  const unhandled = vi.fn()
  process.on('unhandledRejection', unhandled)
  onTestFinished(() => void process.off('unhandledRejection', unhandled))
  let tries = 0
  class Blocked {
    constructor() {
      tries++
      throw new Error('The page may not connect there.')
    }
  }
  const phone = await device({ url, storage: disk.storage(), WebSocket: Blocked })
  await expect.poll(() => tries).toBeGreaterThan(2)
  expect([phone.codes()[0], unhandled.mock.calls]).toEqual(['connection_failed', []])
})

it('stops a released client for good, before and after a reopening, and clears it once it is upgraded', async () => {
  const store = memoryStore()
  const { server, url, events } = await serve({ store })
  const folder = tempDir()
  const old = await released.openMemory({
    schema: released.schema,
    space: USER,
    source: 'stated',
    url,
    storage: released.fileStorage(folder),
  })
  await old.sync()
  old.disconnect()
  await old.set('city', SECRET).saved()
  for (const [step, words] of [
    ['deleteSpace', /was deleted/],
    ['reopenSpace', /Upgrade the app/],
  ]) {
    await server[step](USER)
    old.connect()
    await expect(old.sync()).rejects.toThrow(words)
    expect([old.status.connection, await store.spaces()]).toEqual(['disconnected', []])
  }
  expect(events.filter(({ type }) => type === 'denied')).toHaveLength(2)
  await old.close()
  await told(await device({ url, storage: fileStorage(folder) }))
  expect(readdirSync(folder)).toEqual([])
})
