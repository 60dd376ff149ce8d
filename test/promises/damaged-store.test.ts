import { copyFileSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { postgresStore, sqliteStore } from 'factweave/server'
import { expect, onTestFinished, test } from 'vitest'
import { httpClient } from '../ops/http-client.js'
import { factweave } from '../support/in-process-cli.js'
import { startPostgres } from '../support/postgres.js'
import { startServer } from '../support/server.js'
import { tempDir } from '../support/temp-dir.js'

const PAGE_BYTES = 1024
const SPACES = ['u1', 'u2', 'u3']
/** From SQLite's file format, and the order in which the store makes its tables. */
const PAGES = { era: 2, table: 3, index: 4, revocations: 5 }

async function contentOf(store) {
  try {
    const logs = await Promise.all(SPACES.map((space) => store.read(space, 0)))
    return logs.map(({ updates }) => updates.map((update) => Buffer.from(update).toString('latin1')))
  } finally {
    await store.close()
  }
}

/** A stopped server's file, with enough entries for several leaves of the table, and some that span pages. */
async function storeFile(entries = 10) {
  const { url, server, data } = await startServer()
  for (const space of SPACES)
    for (let index = 0; index < entries; index++)
      await httpClient(url, space).set(`key${index}`, `${space} `.repeat(index === 1 ? 1000 : 1))
  await server.revoke({ actor: 'former' })
  await server.close()
  const copy = join(tempDir(), 'copy.db')
  copyFileSync(join(data, 'factweave.db'), copy)
  const bytes = readFileSync(copy)
  const zeroed = (...pages) => {
    const [dir, damaged] = [tempDir(), Buffer.from(bytes)]
    for (const page of pages) damaged.fill(0, (page - 1) * PAGE_BYTES, page * PAGE_BYTES)
    writeFileSync(join(dir, 'factweave.db'), damaged)
    return dir
  }
  const pageWith = (text) => Math.floor(bytes.indexOf(text) / PAGE_BYTES) + 1
  // This lies amid u2's long entry, so the chain of its pages breaks.
  const inU2 = pageWith('u2 '.repeat(330))
  return { content: await contentOf(sqliteStore(copy)), pages: bytes.length / PAGE_BYTES, zeroed, inU2 }
}

async function backUp(data) {
  const file = join(data, 'backup.db')
  const { code, stdout, stderr } = await factweave('backup', file, '--data', data, '--json')
  expect(stdout, stderr).not.toBe('')
  return { code, stderr, file, ...JSON.parse(stdout), content: await contentOf(sqliteStore(file)) }
}

test('whichever page is zeroed, a backup holds each space whole, or names it and holds its start', async () => {
  const { content, pages, zeroed } = await storeFile()
  const damagedBy = new Map()
  for (let page = 2; page <= pages; page++) {
    const backup = await backUp(zeroed(page))
    for (const [index, space] of SPACES.entries()) {
      const kept = backup.content[index]
      expect(kept).toEqual(content[index].slice(0, kept.length))
      const isNamed = [backup.damaged.includes(space), backup.stderr.includes(`"${space}"`)]
      expect(isNamed, `${space}, page ${page}`).toEqual(Array(2).fill(kept.length < content[index].length))
    }
    expect(backup.code).toBe(backup.damaged.length || page === PAGES.revocations ? 1 : 0)
    expect(backup.stderr.includes('revocations')).toBe(page === PAGES.revocations)
    damagedBy.set(page, backup.damaged.length)
  }
  expect([PAGES.era, PAGES.index, PAGES.revocations].map((page) => damagedBy.get(page))).toEqual([0, 0, 0])
  // Only the table's root leads to every space.
  expect([...damagedBy].filter(([, count]) => count === 3)).toEqual([[PAGES.table, 3]])
})

test('with both the index and a leaf of the table zeroed, a backup keeps the rest and vouches for no space', async () => {
  const { content, zeroed } = await storeFile()
  const bytes = readFileSync(join(zeroed(), 'factweave.db'))
  const lastLeaf = bytes.readUInt32BE((PAGES.table - 1) * PAGE_BYTES + 8)
  const backup = await backUp(zeroed(PAGES.index, lastLeaf))
  expect([backup.code, backup.damaged]).toEqual([1, SPACES])
  expect(backup.content.slice(0, 2)).toEqual(content.slice(0, 2))
})

test('a running server serves and backs up its other spaces, and a restore elsewhere mends the store', async () => {
  const { content, zeroed, inU2 } = await storeFile(3)
  const { url, data } = await startServer({ data: zeroed(inU2) })
  const backup = await backUp(data)
  expect([backup.damaged, backup.content]).toEqual([['u2'], [content[0], content[1].slice(0, 1), content[2]]])
  const answers = await Promise.all(SPACES.map((space) => httpClient(url, space).set('city', 'Lisbon')))
  expect(answers.map(({ status }) => status)).toEqual([200, 503, 200])

  expect((await factweave('restore', backup.file, '--data', data, '--replace')).stderr).toContain('move that file')
  expect(await factweave('restore', backup.file, '--data', tempDir())).toMatchObject({ code: 0 })
})

test('a write is not lost with a damaged space that is read in the same moment', async () => {
  const { zeroed, inU2 } = await storeFile(3)
  const store = sqliteStore(join(zeroed(inU2), 'factweave.db'))
  onTestFinished(() => store.close())
  const { seq, updates } = await store.read('u1', 0)
  const append = (space) => store.write(space, 0, () => ({ update: updates[0] }))
  const outcomes = await Promise.allSettled([append('u1'), store.read('u2', 0), append('u2'), append('u1')])
  expect(outcomes.map(({ status }) => status)).toEqual(['fulfilled', 'rejected', 'rejected', 'fulfilled'])
  expect((await store.read('u1', 0)).seq).toBe(seq + 2)
})

test('inspect reads past a damaged index, and names a damaged space', async () => {
  const { zeroed, inU2 } = await storeFile(3)
  for (const data of [zeroed(PAGES.index), zeroed(PAGES.era), zeroed(inU2)]) {
    expect(await factweave('inspect', '--data', data)).toMatchObject({ code: 0, stdout: 'u1\nu2\nu3\n' })
    expect((await factweave('inspect', '--data', data, '--space', 'u3')).stdout).toContain('key2')
  }
  const { code, stderr } = await factweave('inspect', '--data', zeroed(inU2), '--space', 'u2')
  expect([code > 0, stderr]).toEqual([true, expect.stringMatching(/"u2".*backup/)])
})

test('copy takes what it can to an empty database, and replaces nothing with a damaged store', async () => {
  const cluster = await startPostgres()
  onTestFinished(() => cluster.stop())
  const database = await cluster.createDatabase()
  const { content, zeroed, inU2 } = await storeFile(3)
  const copy = (page, ...flags) => factweave('copy', '--data', zeroed(page), '--database-url', database, ...flags)

  expect(await copy(inU2)).toMatchObject({ code: 1, stderr: expect.stringContaining('"u2"') })
  expect(await contentOf(postgresStore(database))).toEqual([content[0], content[1].slice(0, 1), content[2]])
  expect(await copy(PAGES.index, '--replace')).toMatchObject({ code: 0 })
  expect(await copy(inU2, '--replace')).toMatchObject({ code: 2, stderr: expect.stringContaining('"u2"') })
  expect(await contentOf(postgresStore(database))).toEqual(content)
})
