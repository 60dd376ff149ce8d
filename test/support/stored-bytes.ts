import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'

/** Every byte of every file under a folder. */
export function bytesUnder(dir: string, except?: RegExp): Buffer {
  const files = readdirSync(dir, { recursive: true, withFileTypes: true }).filter(
    (entry) => entry.isFile() && !except?.test(entry.name),
  )
  return Buffer.concat(files.map((file) => readFileSync(join(file.parentPath, file.name))))
}

export const settled = <T>(request: IDBRequest<T>) =>
  new Promise<T>((resolve, reject) => {
    request.onsuccess = () => resolve(request.result)
    request.onerror = () => reject(request.error)
  })

/** Every key and value of every IndexedDB database. */
export async function bytesInIndexedDb(): Promise<Buffer> {
  const found = []
  for (const { name } of await indexedDB.databases()) {
    const database = await settled(indexedDB.open(name))
    for (const store of database.objectStoreNames) {
      found.push(...(await settled(database.transaction(store).objectStore(store).getAll())))
      found.push(...(await settled(database.transaction(store).objectStore(store).getAllKeys())).map(String))
    }
    database.close()
  }
  return Buffer.concat(found.map((value) => Buffer.from(value)))
}
