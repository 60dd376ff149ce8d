import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { copyFileSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { fileURLToPath } from 'node:url'
import Database from 'libsql'
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest'
import { databaseIn, postgresStore, sqliteStore } from '../../packages/server/index.js'
import { SqliteSalvage } from '../../packages/server/store/sqlite-salvage.js'
import { indexOf } from '../../packages/server/store/store-index.js'
import { released } from '../compat/builds.js'
import { withCode } from '../support/local-memory.js'
import { query, startPostgres } from '../support/postgres.js'
import { bytesUnder } from '../support/stored-bytes.js'
import { tempDir } from '../support/temp-dir.js'
import { contentOf, ledgerOf, ModelSpace, SPACE, storeEffects } from './indexed-space.js'

const PAGE_BYTES = 1024

let cluster
beforeAll(async () => {
  cluster = await startPostgres(['autovacuum=off'])
})
afterAll(() => cluster?.stop())

function closedLater(store) {
  onTestFinished(() => store.close())
  return store
}

function rowsIn(file, sql) {
  const db = new Database(file)
  try {
    db.exec('PRAGMA busy_timeout = 5000')
    const statement = db.prepare(sql)
    return statement.reader ? statement.all([]) : statement.run([])
  } finally {
    db.close()
  }
}

const SITES = {
  async SQLite() {
    const dir = tempDir()
    const where = databaseIn(dir)
    return {
      where,
      open: (build = { sqliteStore }) => closedLater(build.sqliteStore(where)),
      sql: async (text) => rowsIn(where, text),
      bytes: async () => bytesUnder(dir),
    }
  },
  async PostgreSQL() {
    const where = await cluster.createDatabase()
    const open = (build = { postgresStore }) => closedLater(build.postgresStore(where))
    return {
      where,
      open,
      sql: (text) => query(where, text.replace('index_spaces', 'factweave_$&')),
      /** Of the tables that are there, with their indexes and their long values. */
      async bytes() {
        await open().scrub()
        await query(where, 'CHECKPOINT')
        const files = await query(
          where,
          `SELECT pg_relation_filepath(unnest(ARRAY[oid, reltoastrelid])) AS path FROM pg_class
             WHERE relnamespace = current_schema()::regnamespace`,
        )
        return Buffer.concat(files.flatMap(({ path }) => (path ? readFileSync(join(cluster.dir, path)) : [])))
      },
    }
  },
}

describe.each(Object.entries(SITES))('%s', (_, create) => {
  test('a migration survives kill -9 while it cuts and while it indexes, and goes on from there', async () => {
    const { where, open, sql } = await create()
    const [store, model] = [open(), new ModelSpace(1)]
    for (let turn = 0; turn < 900; turn++) model.talk(4, 4000)
    await model.storeAsReleased(open(released), model.talk(), true)
    await model.storeAsReleased(open(released), model.talk())
    await indexOf(store).follow('another', 0)
    const state = async () => JSON.parse((await sql('SELECT state FROM index_spaces'))[0]?.state ?? '{}')

    for (const isUnderWay of [({ move }) => move?.pieces > 0, ({ posted }) => posted > 0]) {
      const script = fileURLToPath(new URL('migrating-store.ts', import.meta.url))
      const child = spawn(process.execPath, ['--import', 'tsx', script, where, SPACE], { stdio: 'inherit' })
      onTestFinished(() => void child.kill('SIGKILL'))
      const exit = once(child, 'exit')
      while (child.exitCode === null && !isUnderWay(await state())) await sleep(5)
      child.kill('SIGKILL')
      expect(await exit).toEqual([null, 'SIGKILL'])
      const log = await open(released).read(SPACE, 0)
      expect((await state()).posted).toBeLessThan(log.seq)
      expect(contentOf(ledgerOf(log.updates).since())).toEqual(contentOf(model.ledger.since()))
    }
    const { updates } = await model.expectStored(store, 30)
    expect(Buffer.concat(updates).length).toBeLessThan(1.01 * model.whole().length)
  }, 180_000)

  test("what dies leaves no byte in the log or the index, whether today's code erases it or the release's", async () => {
    const { open, bytes } = await create()
    const [store, model] = [open(), new ModelSpace(2, 4)]
    const erasers = [
      (effects) => storeEffects(store, { ...effects, erases: true }),
      (effects) => model.storeAsReleased(open(released), effects),
    ]
    for (const erase of erasers) {
      const [thread] = model.threads
      model.write([{ t: 'claim', k: 'city', op: 'set', src: 2, v: `moved to ${thread}` }])
      await model.storeAsReleased(store, model.talk(), true)
      for (let turn = 0; turn < 100; turn++) await storeEffects(store, model.talk(undefined, 200))
      expect((await bytes()).includes(thread)).toBe(true)
      await erase(model.prune(model.ledger.allRecords().filter(({ body }) => body.includes(thread))))
      expect((await bytes()).includes(thread)).toBe(false)
      await model.expectStored(store)
    }
  }, 120_000)

  test('an index of an earlier format is made afresh, and one of a later format is left alone', async () => {
    const { open, sql } = await create()
    const [store, model] = [open(), new ModelSpace(3)]
    await storeEffects(store, model.talk(200))
    await sql(`UPDATE index_spaces SET state = '{"format":0}'`)
    await model.expectStored(store)
    await sql(`UPDATE index_spaces SET state = '{"format":99}'`)
    await expect(indexOf(store).follow(SPACE, 0)).rejects.toThrow(withCode('unsupported_version', /later factweave/))
  })
})

test('joined entries are salvaged past a damaged list of tables, and as far as they follow on past lost rows', async () => {
  const [file, model] = [databaseIn(tempDir()), new ModelSpace(4)]
  const store = sqliteStore(file)
  for (let turn = 0; turn < 140; turn++) await storeEffects(store, model.talk(1, 10))
  const { updates } = await store.read(SPACE, 0)
  await store.close()
  const copy = databaseIn(tempDir())
  copyFileSync(file, copy)
  const pagesOf = (name) =>
    rowsIn(copy, `SELECT pageno FROM dbstat WHERE name = '${name}' ORDER BY path`).map(({ pageno }) => pageno)

  async function salvaged(...pages) {
    const [damaged, bytes] = [databaseIn(tempDir()), readFileSync(file)]
    for (const page of pages) bytes.fill(0, (page - 1) * PAGE_BYTES, page * PAGE_BYTES)
    writeFileSync(damaged, bytes)
    return closedLater(new SqliteSalvage(damaged)).read(SPACE)
  }
  const [, ...schema] = pagesOf('sqlite_schema')
  expect(schema.length).toBeGreaterThan(0)
  for (const page of schema) expect(await salvaged(page)).toEqual({ seq: 140, updates, isCutShort: false })

  const bytes = readFileSync(file)
  const lastLeaf = bytes.readUInt32BE((pagesOf('log')[0] - 1) * PAGE_BYTES + 8)
  const start = await salvaged(pagesOf('log_order')[0], lastLeaf)
  expect([start.isCutShort, start.updates.length > 2]).toEqual([true, true])
  expect(start.updates).toEqual(updates.slice(0, start.updates.length))
})
