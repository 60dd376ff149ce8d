import Database from 'libsql'
import { onTestFinished } from 'vitest'

/** An `openExpoDatabase` that closes with the test. */
export function expoDatabase(path: string, before?: (sql: string) => unknown) {
  const database = openExpoDatabase(path, before)
  onTestFinished(() => void database.native.close())
  return database
}

/** Real SQLite behind expo-sqlite's interface. `before` sees each statement, and may throw in its place. */
export function openExpoDatabase(path: string, before = (_sql: string): unknown => undefined) {
  const native = new Database(path)
  const bind = (parameters) => parameters.map((value) => (value instanceof Uint8Array ? Buffer.from(value) : value))
  const plain = (value) => (typeof value === 'object' && value ? new Uint8Array(value) : value)
  return {
    native,
    databasePath: path,
    async execAsync(sql) {
      await before(sql)
      native.exec(sql)
    },
    async runAsync(sql, parameters) {
      await before(sql)
      return { lastInsertRowId: Number(native.prepare(sql).run(bind(parameters)).lastInsertRowid) }
    },
    async getAllAsync(sql, parameters) {
      await before(sql)
      const rows = native.prepare(sql).all(bind(parameters))
      return rows.map((row) => Object.fromEntries(Object.entries(row).map(([name, value]) => [name, plain(value)])))
    },
  }
}

/** AsyncStorage as on Android, where a row over 2 MB can be written but never read. */
export function asyncStorage(rows = new Map<string, string>(), before = (_method: string): unknown => undefined) {
  return {
    rows,
    async getItem(key) {
      await before('getItem')
      if (rows.get(key)?.length > 2 ** 21) throw new Error('Row too big to fit into CursorWindow')
      return rows.get(key) ?? null
    },
    async setItem(key, value) {
      await before('setItem')
      rows.set(key, value)
    },
    async removeItem(key) {
      await before('removeItem')
      rows.delete(key)
    },
    async getAllKeys() {
      await before('getAllKeys')
      return [...rows.keys()].sort()
    },
  }
}
