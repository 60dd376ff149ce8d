import 'fake-indexeddb/auto'
import { join } from 'node:path'
import { defineSchema, erase, fact, openMemory, refusedWrites, set } from 'factweave'
import { note, pack } from 'factweave/agent'
import { openThread } from 'factweave/prompt'
import { fileStorage } from 'factweave/storage/file'
import { indexedDbStorage } from 'factweave/storage/indexeddb'
import { sqliteStorage } from 'factweave/storage/native'
import { describe, expect, it, onTestFinished, vi } from 'vitest'
import { z } from 'zod'
import { withCode } from '../support/local-memory.js'
import { expoDatabase } from '../support/phone-stores.js'
import { startServer } from '../support/server.js'
import { bytesInIndexedDb, bytesUnder } from '../support/stored-bytes.js'
import { tempDir } from '../support/temp-dir.js'

const MARKER = 'zq7-marker'
/** Long enough to reach SQLite's overflow pages. */
const SECRET = `${MARKER} ${'and so on '.repeat(600)}${MARKER}`
const KEPT = 'kept-value'
const EVERYWHERE = ['server', 'files', 'indexedDb', 'phone']
const schema = defineSchema({ city: fact(z.string()), secret: fact(z.string()), todos: set(z.string()) })

/** A server and one device on each storage, all holding a fact that must outlive the erasure. */
async function setUp(serverOptions?) {
  vi.stubGlobal('indexedDB', new IDBFactory())
  const { url, data, token } = await startServer(serverOptions)
  const [files, phone] = [tempDir(), tempDir()]
  const database = expoDatabase(join(phone, 'memory.db'))
  database.native.exec('PRAGMA journal_mode = WAL')
  const storages = { files: fileStorage(files), indexedDb: indexedDbStorage(), phone: sqliteStorage(database) }
  const devices = {}
  const open = async (name) => {
    const grant = { actor: name, spaces: ['u1'], erase: true, readOnlyKeys: name === 'files' ? [] : ['secret'] }
    const auth = serverOptions?.auth && (await token(grant))
    const memory = await openMemory({ schema, space: 'u1', source: 'stated', url, auth, storage: storages[name] })
    onTestFinished(() => memory.close())
    devices[name] = memory
  }
  for (const name of Object.keys(storages)) await open(name)
  // Twice, as the end of a page can fall inside one.
  devices.files.set('city', `${KEPT} ${KEPT}`)

  const syncAll = async () => {
    for (const memory of [...Object.values(devices), ...Object.values(devices)]) await memory.sync()
  }
  /** The stores whose bytes hold the text. Nothing is closed first. */
  const holders = async (text) => {
    const all = [bytesUnder(data), bytesUnder(files), await bytesInIndexedDb(), bytesUnder(phone)]
    return EVERYWHERE.filter((_, index) => all[index].includes(text))
  }
  const expectIn = (names, text = MARKER) => expect.poll(() => holders(text)).toEqual(names)
  const expectErased = async () => {
    await syncAll()
    await expectIn([])
    await expectIn(EVERYWHERE, KEPT)
  }
  return { devices, open, syncAll, expectIn, expectErased }
}

describe.each(['files', 'indexedDb', 'phone'])('with the %s device away', (away) => {
  it('finds an erased fact in no store, once that device has returned', async () => {
    const { devices, open, syncAll, expectIn, expectErased } = await setUp()
    const eraser = devices[away === 'files' ? 'phone' : 'files']
    eraser.set('secret', `old ${SECRET}`)
    eraser.set('secret', SECRET, { evidence: { quote: `it is ${MARKER}` } })
    await syncAll()
    await expectIn(EVERYWHERE)

    devices[away].disconnect()
    await devices[away].set('secret', `${MARKER}, said again offline`).saved()
    await devices[away].close()
    await eraser.erase('secret').synced()
    await expectIn([away])

    await open(away)
    await expectErased()
    await devices[away].set('secret', 'stated afresh').synced()
    await eraser.sync()
    expect(eraser.get('secret')).toBe('stated afresh')
  })
})

it("erases a fact and a member from threads' journals, and from later requests", async () => {
  const { devices, syncAll, expectIn, expectErased } = await setUp()
  const thread = openThread(devices.phone, 'chat')
  const ask = async () => {
    thread.append({ role: 'user', content: 'And now?' })
    const { system, messages } = await thread.prepare({ instructions: 'Be brief.' })
    thread.append({ role: 'assistant', content: 'Noted.' })
    return JSON.stringify([system, messages])
  }
  devices.phone.set('secret', `${MARKER} in the snapshot`)
  await ask()
  devices.phone.add('todos', `${MARKER} in a change`)
  expect(await ask()).toMatch(/marker in the snapshot.*marker in a change/)
  await syncAll()
  await expectIn(EVERYWHERE)

  devices.files.erase('secret')
  devices.indexedDb.erase('todos', { member: `${MARKER} in a change` })
  await expectErased()
  expect(await ask()).not.toContain(MARKER)
})

it.each([
  ['message', (id) => ({ message: id })],
  ['thread', () => ({ thread: 'chat' })],
])('erases a %s, with the quotes taken from it', async (_, targetFor) => {
  const { devices, syncAll, expectIn, expectErased } = await setUp()
  const thread = openThread(devices.phone, 'chat')
  const { id } = thread.append({ role: 'user', content: SECRET })
  devices.phone.add('todos', 'call', { evidence: { messages: [id], quote: MARKER } })
  await thread.prepare({ instructions: 'Be brief.' })
  await syncAll()
  await expectIn(EVERYWHERE)
  erase(devices.files, targetFor(id))
  await expectErased()
})

it('erases a whole space, notes included', async () => {
  const { devices, syncAll, expectIn } = await setUp()
  note(devices.phone, `remember ${MARKER}`)
  await syncAll()
  await expectIn(EVERYWHERE)
  expect((await pack(devices.files)).text).toContain(MARKER)
  erase(devices.indexedDb, { space: 'u1' })
  await syncAll()
  await expectIn([])
  await expectIn([], KEPT)
})

it('erases the copies that devices keep of their refused writes', async () => {
  const { devices, expectIn, expectErased } = await setUp({ auth: true })
  for (const memory of [devices.indexedDb, devices.phone]) {
    await expect(memory.set('secret', SECRET).synced()).rejects.toThrow(withCode('refused'))
    expect(await refusedWrites(memory)).toHaveLength(1)
  }
  await expectIn(['indexedDb', 'phone'])
  devices.files.erase('secret')
  await expectErased()
  expect(await refusedWrites(devices.phone)).toEqual([])
})
