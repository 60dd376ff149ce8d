import 'fake-indexeddb/auto'
import { readFileSync } from 'node:fs'
import { forceCloseDatabase } from 'fake-indexeddb'
import { afterEach, beforeEach, expect, it, vi } from 'vitest'
import { IndexeddbPersistence } from 'y-indexeddb'
import * as Y from 'yjs'
import { z } from 'zod'
import { localMemory, withCode } from '../../test/support/local-memory.js'
import { bytesOf, faults, openHandle, storageContract } from '../../test/support/storage-contract.js'
import { bytesInIndexedDb, settled } from '../../test/support/stored-bytes.js'
import { defineSchema, fact, RECORDS_MAP, unseal } from '../core/index.js'
import { indexedDbStorage } from './indexeddb.js'

const NAME = 'factweave:u1'
const { add, put, clear } = IDBObjectStore.prototype
const open = (options?) => openHandle(indexedDbStorage(options))

beforeEach(() => vi.stubGlobal('indexedDB', new IDBFactory()))
afterEach(() => vi.restoreAllMocks())

async function edit(change) {
  const database = await settled(indexedDB.open(NAME))
  await change(database.transaction('updates', 'readwrite').objectStore('updates'))
  database.close()
}

storageContract('IndexedDB', () => {
  vi.stubGlobal('indexedDB', new IDBFactory())
  const { step, failStep } = faults()
  // As with a full quota, the request succeeds and then the transaction aborts.
  for (const [method, original] of Object.entries({ add, put, clear })) {
    vi.spyOn(IDBObjectStore.prototype, method).mockImplementation(function (...parameters) {
      const request = original.apply(this, parameters)
      if (step()) request.addEventListener('success', () => this.transaction.abort())
      return request
    })
  }
  return {
    storage: indexedDbStorage,
    failStep,
    bytes: bytesInIndexedDb,
    upgrade: async () => (await settled(indexedDB.open(NAME, 2))).close(),
    corrupt: (text) =>
      edit(async (store) => {
        const rows = await settled(store.getAll())
        const index = rows.findIndex((row) => Buffer.from(row).includes(text))
        rows[index][0] ^= 1
        await settled(store.put(rows[index], index + 1))
      }),
  }
})

it('writes a database that a stock IndexeddbPersistence reads, and can still read it afterwards', async () => {
  const memory = localMemory(defineSchema({ city: fact(z.string()) }))
  memory.set('city', 'Lisbon')
  const handle = open()
  await handle.append(unseal(memory.changes()))
  await handle.note('n', () => 'text')

  const doc = new Y.Doc()
  const stock = await new IndexeddbPersistence(NAME, doc).whenSynced
  expect(JSON.stringify(doc.getMap(RECORDS_MAP))).toContain('Lisbon')
  expect(await stock.get('n')).toBe('text')
  await stock.destroy()

  const again = open()
  expect(await again.read()).toHaveLength(1)
  expect(again.damaged).not.toHaveBeenCalled()
})

it('asks for strict durability', async () => {
  const transaction = vi.spyOn(IDBDatabase.prototype, 'transaction')
  await open().append(bytesOf('one'))
  expect(transaction).toHaveBeenLastCalledWith(expect.anything(), 'readwrite', { durability: 'strict' })
})

it('reopens a database that the browser closed', async () => {
  const transaction = vi.spyOn(IDBDatabase.prototype, 'transaction')
  const handle = open()
  await handle.append(bytesOf('one'))
  forceCloseDatabase(transaction.mock.contexts.at(-1))
  await handle.append(bytesOf('two'))
  expect(await open().texts()).toEqual(['one', 'two'])
})

it('lets its database be deleted, and does not call the next append saved', async () => {
  const handle = open()
  await handle.append(bytesOf('one'))
  await settled(indexedDB.deleteDatabase(NAME))
  await expect(handle.append(bytesOf('two'))).rejects.toThrow(withCode('storage_failed', /deleted/))
  expect(handle.damaged).toHaveBeenCalledOnce()
  await handle.compact(() => bytesOf('all'))
  expect(await open().texts()).toEqual(['all'])
})

it('fails while IndexedDB is missing, and works once it is there', async () => {
  vi.stubGlobal('indexedDB', undefined)
  const handle = open()
  await expect(handle.read()).rejects.toThrow(withCode('storage_failed', /not available/))
  vi.stubGlobal('indexedDB', new IDBFactory())
  expect(await handle.read()).toEqual([])
})

it('gives up on an open that is blocked, and works once it is not', async () => {
  const stubborn = await settled(indexedDB.open(NAME))
  const deletion = settled(indexedDB.deleteDatabase(NAME))
  await expect(open({ timeoutMs: 20 }).read()).rejects.toThrow(withCode('storage_failed', /did not open in 20 ms/))
  stubborn.close()
  await deletion
  expect(await open().read()).toEqual([])
})

it('gives up on a transaction that never gets its turn', async () => {
  const handle = open({ timeoutMs: 100 })
  await expect.poll(() => handle.read()).toEqual([])
  let holding = true
  await edit((store) => {
    const hold = () => holding && store.count().addEventListener('success', hold)
    hold()
  })
  await expect(handle.append(bytesOf('one'))).rejects.toThrow(withCode('storage_failed', /did not finish/))
  holding = false
  expect(await open().read()).toEqual([])
})

it('skips rows that are not bytes', async () => {
  await open().append(bytesOf('one'))
  await edit((store) => Promise.all([null, 'text', {}].map((row) => settled(store.add(row)))))
  const handle = open()
  expect(await handle.texts()).toEqual(['one'])
  expect(handle.damaged).toHaveBeenCalledTimes(3)
})

it('keeps replicas with different prefixes apart', async () => {
  await open({ prefix: 'phone' }).append(bytesOf('one'))
  expect(await open({ prefix: 'laptop' }).texts()).toEqual([])
  expect(await open({ prefix: 'phone' }).texts()).toEqual(['one'])
})

it('reads the rows of format 1', async () => {
  const rows = JSON.parse(readFileSync(new URL('golden/indexeddb-1.json', import.meta.url), 'utf8'))
  await open().read()
  await edit((store) => Promise.all(rows.map((row) => settled(store.add(Uint8Array.from(row))))))
  expect(await open().texts()).toEqual(['one', 'two'])
})
