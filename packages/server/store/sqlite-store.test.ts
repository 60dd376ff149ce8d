import { copyFileSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs'
import Database from 'libsql'
import { expect, onTestFinished, test, vi } from 'vitest'
import { storeContract } from '../../../test/server/store-contract.js'
import { withCode } from '../../../test/support/local-memory.js'
import { seeded } from '../../../test/support/random.js'
import { bytesUnder } from '../../../test/support/stored-bytes.js'
import { tempDir } from '../../../test/support/temp-dir.js'
import { copyStore } from './copy-store.js'
import { SqliteFile } from './sqlite-file.js'
import { databaseIn, sqliteStore } from './sqlite-store.js'

function setUp() {
  const dir = tempDir()
  const file = databaseIn(dir)
  const store = sqliteStore(file)
  onTestFinished(() => store.close())
  const append = (space, text, flags = {}) =>
    store.write(space, Number.MAX_SAFE_INTEGER, () => ({ update: Buffer.from(text), ...flags }))
  const bytes = () => bytesUnder(dir)
  return { dir, file, store, append, bytes }
}

function connect(file) {
  const db = new Database(file)
  onTestFinished(() => db.close())
  return db
}

storeContract('SQLite', () => {
  const file = databaseIn(tempDir())
  return {
    open: () => sqliteStore(file),
    breakWrites() {
      const db = connect(file)
      db.exec("CREATE TRIGGER broken BEFORE INSERT ON log BEGIN SELECT RAISE(ABORT, 'broken'); END")
      return () => db.exec('DROP TRIGGER broken')
    },
  }
})

test('writes to many spaces that gather share one commit', async () => {
  const { store, append } = setUp()
  await store.spaces()
  const commit = vi.spyOn(SqliteFile.prototype, 'commit')
  onTestFinished(() => commit.mockRestore())
  await Promise.all(Array.from({ length: 50 }, (_, index) => append(`space ${index}`, 'x')))
  expect(commit).toHaveBeenCalledTimes(1)
})

test("a write that fails, or a space that cannot be read, fails no other space's read", async () => {
  const { file, store, append } = setUp()
  await Promise.all([append('a', 'one'), append('damaged', 'one')])
  connect(file).exec("CREATE TRIGGER broken BEFORE INSERT ON log BEGIN SELECT RAISE(ABORT, 'full'); END")
  const statuses = async (...calls) => (await Promise.allSettled(calls)).map(({ status }) => status)
  expect(await statuses(append('b', 'x'), store.read('a', 0))).toEqual(['rejected', 'fulfilled'])

  const { entries } = SqliteFile.prototype
  const spy = vi.spyOn(SqliteFile.prototype, 'entries').mockImplementation(function (space, afterSeq) {
    if (space === 'damaged') throw new Error('database disk image is malformed')
    return entries.call(this, space, afterSeq)
  })
  onTestFinished(() => spy.mockRestore())
  connect(file).exec('DROP TRIGGER broken')
  expect(await statuses(store.read('damaged', 0), store.read('a', 0), append('b', 'x'))).toEqual([
    'rejected',
    'fulfilled',
    'fulfilled',
  ])
})

test('while another process holds the lock, reads go on and writes wait', async () => {
  const { file, store, append } = setUp()
  await append('a', 'one')
  const other = connect(file)
  other.exec('BEGIN IMMEDIATE')
  const writing = append('a', 'two')
  expect((await store.read('a', 0)).seq).toBe(1)
  other.exec('COMMIT')
  await writing
  expect((await store.read('a', 0)).seq).toBe(2)
})

test('a closed store is one file, which only its owner can read', async () => {
  const { dir, file, store, append } = setUp()
  await append('a', 'one')
  await store.close()
  expect(readdirSync(dir)).toEqual(['factweave.db'])
  expect(statSync(file).mode & 0o077).toBe(0)
})

test('a backup is whole in its one file as soon as it is closed', async () => {
  const [source, backup, moved] = [setUp(), setUp(), setUp()]
  await source.append('a', 'one')
  await copyStore(source.store, backup.store)
  await backup.store.close()
  copyFileSync(backup.file, moved.file)
  expect((await moved.store.read('a', 0)).seq).toBe(1)
})

test.each([
  ['a later format', 'unsupported_version', /later factweave/, 'PRAGMA user_version = 99'],
  ["another program's database", 'storage_failed', /another program/, 'CREATE TABLE theirs (x)'],
  ['no database', 'storage_failed', /not a database/, undefined],
])('a file that is %s is refused and left alone', async (_, code, message, sql) => {
  const { file, store } = setUp()
  if (sql) connect(file).exec(sql)
  else writeFileSync(file, 'some text'.repeat(100))
  const before = readFileSync(file)
  await expect(store.read('a', 0)).rejects.toThrow(withCode(code, message))
  expect(readFileSync(file).equals(before)).toBe(true)
})

test('erased bytes that a reader pins in the write-ahead log go when it leaves', async () => {
  const { file, append, bytes } = setUp()
  await append('a', 'the-secret')
  const reader = connect(file)
  reader.exec('BEGIN; CREATE TEMP TABLE pin AS SELECT seq FROM log')
  await append('a', 'clean', { compacts: true, erases: true })
  expect(bytes().includes('the-secret')).toBe(true)
  reader.exec('COMMIT')
  await expect.poll(() => bytes().includes('the-secret')).toBe(false)
})

test('an erasure leaves no copy, however the rows were moved between pages', async () => {
  const random = seeded(1)
  const { append, bytes } = setUp()
  const generations = Array.from({ length: 12 }, () => 0)
  const mark = (space) => `<${space}:${generations[space]}>`
  const found = []
  for (let round = 0; round < 40; round++) {
    const spaces = Array.from({ length: 100 }, () => random.int(generations.length))
    await Promise.all(
      spaces.map((space) => append(`s${space}`, mark(space).repeat(1 + random.int(random.pick([8, 60, 900]))))),
    )
    const space = random.pick(spaces)
    expect(bytes().includes(mark(space))).toBe(true)
    await append(`s${space}`, 'clean', { compacts: true, erases: true })
    if (bytes().includes(mark(space))) found.push(mark(space))
    generations[space]++
  }
  expect(found).toEqual([])
})

test("no byte of an entry lies in a page of the table's tree, whatever its size and its name", async () => {
  const { file, append } = setUp()
  const sizes = [...Array.from({ length: 1100 }, (_, index) => index + 1), 70_000, 2_100_000]
  await Promise.all(sizes.map((size) => append('é'.repeat(size % 7 ? 1 : size % 600), '~'.repeat(size))))
  const tree = "SELECT data FROM sqlite_dbpage WHERE pgno IN (SELECT pageno FROM dbstat WHERE pagetype = 'leaf')"
  const pages = connect(file).prepare(tree).raw().all([])
  expect(pages.length).toBeGreaterThan(100)
  expect(pages.filter(([page]) => page.includes('~~~'))).toHaveLength(0)
})

test('revocations are read again only when there are more', async () => {
  const file = databaseIn(tempDir())
  const [reader, writer] = [sqliteStore(file), sqliteStore(file)]
  onTestFinished(() => Promise.all([reader.close(), writer.close()]))
  await writer.revoke({ actor: 'a', at: 1 })
  expect(await reader.revocations()).toBe(await reader.revocations())
  await writer.revoke({ actor: 'b', at: 1 })
  expect(await reader.revocations()).toHaveLength(2)
})
