import { copyFileSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, it } from 'vitest'
import { withCode } from '../../test/support/local-memory.js'
import { asyncStorage, expoDatabase } from '../../test/support/phone-stores.js'
import { bytesOf, faults, openHandle, storageContract } from '../../test/support/storage-contract.js'
import { bytesUnder } from '../../test/support/stored-bytes.js'
import { tempDir } from '../../test/support/temp-dir.js'
import { keyValueStorage, sqliteStorage } from './native.js'

const golden = (name) => new URL(`golden/${name}`, import.meta.url)

for (const journal of ['DELETE', 'WAL']) {
  storageContract(`SQLite with journal mode ${journal}`, () => {
    const dir = tempDir()
    const { step, failStep } = faults()
    const connect = () =>
      expoDatabase(join(dir, 'memory.db'), (sql) => {
        if (sql !== 'ROLLBACK' && step()) throw new Error('database or disk is full')
      })
    const { native } = connect()
    native.exec(`PRAGMA journal_mode = ${journal}`)
    return {
      storage: () => sqliteStorage(connect()),
      failStep,
      // Reading changes the WAL's index, which holds no content.
      bytes: () => bytesUnder(dir, /-shm$/),
      upgrade: () => native.exec('PRAGMA user_version = 2'),
      corrupt: (text) =>
        native.exec(`UPDATE factweave_updates SET bytes = CAST(upper(bytes) AS BLOB) WHERE instr(bytes, '${text}')`),
    }
  })
}

for (const rowLength of [undefined, 100]) {
  storageContract(`A key-value store with ${rowLength ?? 'default'} row length`, () => {
    const { step, failStep } = faults()
    const rows = new Map([['theme', '']])
    const store = asyncStorage(rows, () => {
      if (step()) throw new Error('database or disk is full')
    })
    const decoded = (key) => Buffer.from(rows.get(key), 'base64')
    return {
      storage: () => keyValueStorage(store, { rowLength }),
      failStep,
      bytes: () => Buffer.concat([...rows.keys()].reverse().map(decoded)),
      upgrade: () => rows.set([...rows.keys()][1].replace(':1:', ':2:'), ''),
      corrupt(text) {
        const key = [...rows.keys()].find((candidate) => decoded(candidate).includes(text))
        rows.set(key, `?${rows.get(key).slice(1)}`)
      },
    }
  })
}

it('reports a SQLite database that is really full, and saves again once there is room', async () => {
  const database = expoDatabase(join(tempDir(), 'memory.db'))
  const handle = openHandle(sqliteStorage(database))
  await handle.append(bytesOf('one'))
  database.native.exec('PRAGMA max_page_count = 10')
  await expect(handle.append(new Uint8Array(100_000))).rejects.toThrow(withCode('storage_failed', /full/))
  database.native.exec('PRAGMA max_page_count = 1000')
  await handle.append(new Uint8Array(100_000))
  expect(await openHandle(sqliteStorage(database)).read()).toHaveLength(2)
})

it("leaves the app's own keys, and other prefixes, alone", async () => {
  const store = asyncStorage(new Map([['theme', 'dark']]))
  await openHandle(keyValueStorage(store, { prefix: 'other' })).append(bytesOf('one'))
  const before = new Map(store.rows)
  const handle = openHandle(keyValueStorage(store))
  await handle.append(bytesOf('two'))
  await handle.clear()
  expect(store.rows).toEqual(before)
})

it('gives up on a store that hangs, and skips nothing once it answers', async () => {
  let hang: Promise<void> | undefined
  let answer
  const store = asyncStorage(new Map(), () => hang)
  await openHandle(keyValueStorage(store)).append(bytesOf('one'))
  const handle = openHandle(keyValueStorage(store, { timeoutMs: 20 }))
  hang = new Promise((resolve) => (answer = resolve))
  await expect(handle.read()).rejects.toThrow(withCode('storage_failed', /did not answer in 20 ms/))
  await expect(handle.append(bytesOf('late'))).rejects.toThrow(withCode('storage_failed'))
  answer()
  expect(await handle.texts()).toEqual(['one'])
})

it('says what is wrong with its arguments', () => {
  expect(() => sqliteStorage(Promise.resolve())).toThrow(withCode('invalid_argument', /await openDatabaseAsync/))
  expect(() => keyValueStorage({ getItem() {} })).toThrow(withCode('invalid_argument', /setItem/))
  expect(() => keyValueStorage(asyncStorage(), { rowLength: 0 })).toThrow(withCode('invalid_argument', /rowLength/))
})

it('opens format 1 of both stores', async () => {
  const path = join(tempDir(), 'memory.db')
  copyFileSync(golden('sqlite-1.db'), path)
  const rows = new Map(Object.entries(JSON.parse(readFileSync(golden('key-value-1.json'), 'utf8'))))
  for (const storage of [sqliteStorage(expoDatabase(path)), keyValueStorage(asyncStorage(rows))]) {
    const handle = openHandle(storage)
    expect(await handle.texts()).toEqual(['one', 'two'])
    expect(await handle.note('n', (text) => text)).toBe('text')
  }
})
