import 'fake-indexeddb/auto'
import { existsSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import type { Storage } from 'factweave'
import { asyncStorage, openExpoDatabase } from '../support/phone-stores.js'
import { settled } from '../support/stored-bytes.js'
import type { Build } from './builds.js'

const BYTES = 'base64:'

/** JSON that can hold bytes. */
export function writeJson(path: string, value: unknown): void {
  const encode = (_: string, field: unknown) =>
    ArrayBuffer.isView(field)
      ? BYTES + Buffer.from(field.buffer, field.byteOffset, field.byteLength).toString('base64')
      : field
  writeFileSync(path, `${JSON.stringify(value, encode)}\n`)
}

export const readJson = (path: string) =>
  JSON.parse(readFileSync(path, 'utf8'), (_, field) =>
    typeof field === 'string' && field.startsWith(BYTES)
      ? Uint8Array.from(Buffer.from(field.slice(BYTES.length), 'base64'))
      : field,
  )

async function dumpIndexedDb() {
  const databases = []
  for (const { name, version } of await indexedDB.databases()) {
    const database = await settled(indexedDB.open(name))
    const stores = []
    for (const storeName of database.objectStoreNames) {
      const store = database.transaction(storeName).objectStore(storeName)
      const [keys, values] = await Promise.all([settled(store.getAllKeys()), settled(store.getAll())])
      stores.push({ name: storeName, autoIncrement: store.autoIncrement, keys, values })
    }
    database.close()
    databases.push({ name, version, stores })
  }
  return databases
}

async function loadIndexedDb(databases: Awaited<ReturnType<typeof dumpIndexedDb>>): Promise<void> {
  globalThis.indexedDB = new IDBFactory()
  for (const { name, version, stores } of databases) {
    const request = indexedDB.open(name, version)
    request.onupgradeneeded = () => {
      for (const { name, autoIncrement, keys, values } of stores) {
        const store = request.result.createObjectStore(name, { autoIncrement })
        for (const [index, key] of keys.entries()) store.add(values[index], key)
      }
    }
    ;(await settled(request)).close()
  }
}

interface Mounted {
  readonly storage: Storage
  /** Leaves in the folder all that the storage holds. Close its memories first. */
  unmount(): unknown
}

/** Each device storage, kept in a folder between uses. */
export const STORAGES: Record<string, (build: Build, dir: string) => Promise<Mounted>> = {
  async files(build, dir) {
    return { storage: build.fileStorage(join(dir, 'files')), unmount() {} }
  },
  async indexeddb(build, dir) {
    const file = join(dir, 'indexeddb.json')
    await loadIndexedDb(existsSync(file) ? readJson(file) : [])
    return { storage: build.indexedDbStorage(), unmount: async () => writeJson(file, await dumpIndexedDb()) }
  },
  async 'phone-sqlite'(build, dir) {
    const database = openExpoDatabase(join(dir, 'phone-sqlite.db'))
    return { storage: build.sqliteStorage(database), unmount: () => database.native.close() }
  },
  async 'phone-key-value'(build, dir) {
    const file = join(dir, 'phone-key-value.json')
    const store = asyncStorage(new Map(existsSync(file) ? readJson(file) : []))
    return { storage: build.keyValueStorage(store), unmount: () => writeJson(file, [...store.rows]) }
  },
}
