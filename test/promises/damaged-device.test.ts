import 'fake-indexeddb/auto'
import { cpSync, readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { clearDevice, erase, history } from 'factweave'
import { pack } from 'factweave/agent'
import { openThread } from 'factweave/prompt'
import { fileStorage } from 'factweave/storage/file'
import { indexedDbStorage } from 'factweave/storage/indexeddb'
import { keyValueStorage, sqliteStorage } from 'factweave/storage/native'
import { describe, expect, test, vi } from 'vitest'
import { z } from 'zod'
import { importReleased } from '../compat/released.js'
import { withCode } from '../support/local-memory.js'
import { asyncStorage, expoDatabase } from '../support/phone-stores.js'
import { startServer } from '../support/server.js'
import { settled } from '../support/stored-bytes.js'
import { tempDir } from '../support/temp-dir.js'
import { device, syncAll, USER } from '../sync/devices.js'

/** Changes one byte of the text, where the bytes hold it. */
function flipIn(row: Uint8Array, text: string): Buffer {
  const bytes = Buffer.from(row)
  const at = bytes.indexOf(text)
  if (at >= 0) bytes[at + 1] ^= 1
  return bytes
}

function files(dir = tempDir()) {
  const log = () => join(dir, readdirSync(dir)[0], 'log')
  const flip = (text) => writeFileSync(log(), flipIn(readFileSync(log()), text))
  return { dir, log, storage: fileStorage(dir), flip }
}

function indexedDb() {
  vi.stubGlobal('indexedDB', new IDBFactory())
  async function flip(text) {
    const database = await settled(indexedDB.open('factweave:u1'))
    const store = database.transaction('updates', 'readwrite').objectStore('updates')
    const [rows, keys] = await Promise.all([settled(store.getAll()), settled(store.getAllKeys())])
    await Promise.all(rows.map((row, index) => settled(store.put(new Uint8Array(flipIn(row, text)), keys[index]))))
    database.close()
  }
  return { storage: indexedDbStorage(), flip }
}

function sqlite() {
  const database = expoDatabase(join(tempDir(), 'memory.db'))
  async function flip(text) {
    for (const { id, bytes } of await database.getAllAsync('SELECT id, bytes FROM factweave_updates', []))
      if (Buffer.from(bytes).includes(text))
        await database.runAsync('UPDATE factweave_updates SET bytes = ? WHERE id = ?', [flipIn(bytes, text), id])
  }
  return { storage: sqliteStorage(database), flip }
}

function keyValue() {
  const store = asyncStorage()
  function flip(text) {
    for (const [key, row] of store.rows)
      store.rows.set(key, flipIn(Buffer.from(row, 'base64'), text).toString('base64').replace(/=/g, ''))
  }
  return { storage: keyValueStorage(store), flip }
}

const step = (memory, index) =>
  memory.commit((tx) => {
    tx.set(`key.${index}`, `<value ${index}>`)
    tx.increment('steps')
  })

/** Each in a row of its own, unless `together`. */
async function write(memory, from, to, { together = false } = {}) {
  const receipts = []
  for (let index = from; index < to; index++) {
    receipts.push(step(memory, index))
    if (!together || index === to - 1) await receipts.at(-1).saved()
  }
  return receipts
}

async function writeAndClose(options, count, how?) {
  const memory = await device(options)
  const receipts = await write(memory, 0, count, how)
  await memory.close()
  return receipts
}

const keysOf = (memory) => memory.entries().filter(([key]) => key.startsWith('key.'))

/** The counter, the keys and the counter's claims, which all agree if each write is there once. */
const counts = (memory) => [memory.get('steps'), keysOf(memory).length, history(memory, 'steps').length]

async function synced(options) {
  const memory = await device(options)
  await memory.sync()
  return memory
}

describe.each([files, indexedDb, sqlite, keyValue].map((make) => [make.name, make]))('on %s', (_, make) => {
  test('a flipped byte in the first of 100 unsent writes costs that one, which is reported', async () => {
    const [{ storage, flip }, { url, token }] = [make(), await startServer({ auth: true })]
    const auth = await token()
    await writeAndClose({ storage, actor: 'user' }, 100)
    await flip('<value 0>')
    const phone = await device({ storage, url, auth })
    expect([counts(phone), phone.status.unsent]).toEqual([[99, 99, 99], 99])
    expect(phone.errors).toEqual([withCode('storage_failed', /damaged/), withCode('storage_failed', /99 commit/)])
    await phone.sync()
    expect(counts(await synced({ url, auth }))).toEqual([99, 99, 99])
    await phone.close()
    const again = await device({ storage })
    expect([counts(again), again.errors]).toEqual([[99, 99, 99], []])
  })

  test.each([false, true])('three tabs recover once from damage in three places (one row: %s)', async (together) => {
    const { storage, flip } = make()
    await writeAndClose({ storage }, 20, { together })
    for (const index of [3, 11, 19]) await flip(`<value ${index}>`)
    const tabs = await Promise.all([1, 2, 3].map(() => device({ storage })))
    for (const tab of [...tabs, await device({ storage })]) await expect.poll(() => counts(tab)).toEqual([17, 17, 17])
  })
})

test('whichever byte of a compacted log flips, at most one commit is lost, and none is changed', async () => {
  const disk = files()
  const memory = await device({ storage: disk.storage })
  await write(memory, 0, 2)
  memory.set('city', 'Atlantis')
  await write(memory, 2, 4)
  await memory.erase('city').saved()
  await memory.close()
  const log = readFileSync(disk.log())
  for (let at = 0; at < log.length; at += 7) {
    writeFileSync(disk.log(), log.with(at, log[at] ^ (1 << (at % 8))))
    const phone = await device({ storage: disk.storage })
    const count = phone.get('steps')
    expect([count >= 3, counts(phone), phone.get('city')], `byte ${at}`).toEqual([
      true,
      [count, count, count],
      undefined,
    ])
    for (const [key, value] of keysOf(phone)) expect(value).toBe(`<value ${key.slice(4)}>`)
    await phone.close()
  }
})

test('what the server has comes back from there, and nothing is copied', async () => {
  const [{ storage, flip }, { url }] = [files(), await startServer()]
  const phone = await synced({ storage, url })
  await write(phone, 0, 5)
  await phone.sync()
  await phone.close()
  const offline = await device({ storage })
  const [{ id }] = await write(offline, 5, 10)
  await offline.close()
  await flip('<value 1>')
  await (await device({ storage })).close()
  const later = await synced({ storage, url })
  expect(counts(later)).toEqual([10, 10, 10])
  expect(history(await synced({ url }), 'key.5').map(({ commit }) => commit)).toEqual([id])
})

test('writes that wait for the server to fill a gap count as unsent, and keep a user from signing out', async () => {
  const [{ storage, flip }, { url, server, restart }] = [files(), await startServer()]
  const phone = await synced({ storage, url })
  await write(phone, 0, 5)
  await phone.sync()
  phone.disconnect()
  await write(phone, 5, 10)
  await Promise.all([phone.close(), server.close()])
  await flip('<value 0>')
  const later = await device({ storage, url })
  expect(later.status.unsent).toBe(5)
  await expect(clearDevice(later)).rejects.toThrow(withCode('unsent_writes'))
  await restart()
  await later.sync()
  expect(counts(await synced({ url }))).toEqual([10, 10, 10])
})

test.each(['online', 'offline'])('a write whose acknowledgement was lost counts once, opened %s', async (how) => {
  const [disk, crashed, { url }] = [files(), files(), await startServer()]
  const first = await synced({ storage: disk.storage, url })
  first.disconnect()
  await write(first, 0, 10)
  await first.close()
  cpSync(disk.dir, crashed.dir, { recursive: true })
  await synced({ storage: disk.storage, url })
  await crashed.flip('<value 0>')
  if (how === 'offline') expect((await device({ storage: crashed.storage })).get('steps')).toBe(9)
  const phone = await synced({ storage: crashed.storage, url })
  for (const memory of [phone, await synced({ url })]) expect(counts(memory).slice(0, 2)).toEqual([10, 10])
  if (how === 'online') expect(counts(phone)).toEqual([10, 10, 10])
})

test('a device that has synced before recovers while its server is down, and receipts follow', async () => {
  const [{ storage, flip }, { url, server, restart }] = [files(), await startServer()]
  const first = await synced({ storage, url })
  await server.close()
  const receipts = await write(first, 0, 10)
  await first.close()
  await flip('<value 0>')
  const phone = await device({ storage, url })
  await expect.poll(() => counts(phone)).toEqual([9, 9, 9])
  await restart()
  await phone.sync()
  expect((await pack(await synced({ url }), { after: [receipts[9].id] })).text).toContain('key.9')
})

test('a tab that still holds the damaged write saves it again, and nothing counts twice', async () => {
  const { storage, flip } = files()
  const writer = await device({ storage })
  await write(writer, 0, 5)
  for (const content of ['Q1', 'Q2']) await openThread(writer, 'chat').append({ role: 'user', content }).receipt.saved()
  await flip('<value 0>')
  const other = await device({ storage })
  await write(writer, 5, 10)
  for (const memory of [other, writer, await device({ storage })]) {
    await expect.poll(() => counts(memory).slice(0, 2)).toEqual([10, 10])
    expect(openThread(memory, 'chat').messages.map(({ content }) => content)).toEqual(['Q1', 'Q2'])
  }
})

test('threads, quotes, removals and erasures behind the damage keep their effect', async () => {
  const [{ storage, flip }, { url, token }] = [files(), await startServer({ auth: true })]
  const online = { url, auth: await token(USER) }
  const laptop = await device(online)
  await laptop.set('city', 'Atlantis').synced()
  const first = await synced({ storage, ...online })
  first.disconnect()
  await write(first, 0, 1)
  const thread = openThread(first, 'chat')
  thread.append({ id: 'm1', role: 'user', content: 'I keep bees' })
  thread.append({ role: 'assistant', content: 'How many?' })
  first.set('key.hobby', 'bees', { evidence: { messages: ['m1'], quote: 'keep bees' } })
  first.add('todos', 'milk')
  first.remove('todos', 'milk')
  erase(first, { key: 'city' })
  first.set('city', 'Lisbon', { source: 'inferred' })
  await first.close()
  await flip('<value 0>')
  const phone = await device({ storage, ...online })
  await syncAll(phone, laptop)
  for (const memory of [phone, laptop]) {
    expect(openThread(memory, 'chat').messages.map(({ content }) => content)).toEqual(['I keep bees', 'How many?'])
    expect([memory.get('city'), memory.get('todos'), memory.get('steps')]).toEqual(['Lisbon', [], 0])
    expect(history(memory, 'key.hobby')[0].evidence.quote).toBe('keep bees')
    expect(Buffer.from(memory.changes()).includes('Atlantis')).toBe(false)
  }
})

test('recovery brings back nothing that was since reset or erased', async () => {
  const [{ storage, flip }, { url }] = [files(), await startServer()]
  await (await synced({ storage, url })).close()
  await writeAndClose({ storage }, 5)
  const later = await device({ storage })
  await later.retract('steps').saved()
  await later.close()
  await (await device({ url })).erase('key.3').synced()
  await flip('<value 0>')
  const phone = await synced({ storage, url })
  expect([phone.get('steps'), keysOf(phone).map(([key]) => key)]).toEqual([0, ['key.1', 'key.2', 'key.4']])
  expect(phone.errors).toContainEqual(withCode('erased'))
})

test('an erasure reaches what is left of a damaged commit', async () => {
  const { storage, flip, log } = files()
  const first = await device({ storage })
  step(first, 0)
  first.commit((tx) => {
    tx.set('city', 'Atlantis')
    tx.set('key.1', '<value 1>')
  })
  await first.close()
  await flip('<value 1>')
  await (await device({ storage })).close()
  const phone = await device({ storage })
  expect([phone.get('steps'), phone.get('city')]).toEqual([1, undefined])
  await phone.erase('city').saved()
  expect(readFileSync(log()).includes('Atlantis')).toBe(false)
})

test('a log that the release wrote is recovered, and the release reads the result', async () => {
  const [{ dir, storage, flip }, released] = [files(), await importReleased('factweave')]
  const options = {
    schema: released.defineSchema({ 'key.*': released.fact(z.string()), steps: released.counter() }),
    space: 'u1',
    source: 'stated',
    storage: (await importReleased('factweave/storage/file')).fileStorage(dir),
  }
  const old = await released.openMemory(options)
  await write(old, 0, 10)
  await old.close()
  await flip('<value 0>')
  expect(counts(await device({ storage }))).toEqual([9, 9, 9])
  const again = await released.openMemory(options)
  expect(again.get('steps')).toBe(9)
  await again.close()
})
