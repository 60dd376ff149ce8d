import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { handoff } from 'factweave'
import { openThread } from 'factweave/prompt'
import { copyStore, memoryStore, postgresStore, sqliteStore } from 'factweave/server'
import { fileStorage } from 'factweave/storage/file'
import Database from 'libsql'
import { describe, expect, it } from 'vitest'
import { idFor } from '../../packages/server/postgres/log-tables.js'
import { SqliteFile } from '../../packages/server/store/sqlite-file.js'
import { factweave } from '../support/in-process-cli.js'
import { withCode } from '../support/local-memory.js'
import { query } from '../support/postgres.js'
import { startServer } from '../support/server.js'
import { bytesUnder } from '../support/stored-bytes.js'
import { tempDir } from '../support/temp-dir.js'
import { device, SECRET, schema, storeKinds, USER } from './support.js'

const { kinds, postgres } = storeKinds()
const DELETED = withCode('deleted')
const entry = () => ({ update: Uint8Array.of(1) })

async function write(server, space, city) {
  const memory = await server.open({ schema, space, source: 'stated' })
  await memory.set('city', city).synced()
  await memory.close()
}

async function cityIn(server, space) {
  const memory = await server.open({ schema, space })
  const city = memory.get('city')
  await memory.close()
  return city
}

describe.each(Object.keys(kinds))('on %s', (kind) => {
  async function twoNodes(options = {}) {
    const open = await kinds[kind]()
    const a = await startServer({ store: open(), ...options })
    return { open, a, b: await startServer({ store: open(), ...options }) }
  }

  it('ends the space on every node, and leaves the others alone', async () => {
    const { open, a, b } = await twoNodes()
    await write(a.server, 'other', 'Oslo')
    const phone = await device({ url: b.url })
    await phone.set('city', SECRET).synced()
    const agent = await b.server.open({ schema, space: USER, source: 'stated' })
    const thread = openThread(agent, 'chat')
    thread.append({ role: 'user', content: SECRET })
    await agent.sync()
    const view = agent.pin()
    agent.set('note.unsent', SECRET)

    await a.server.deleteSpace(USER)
    await expect.poll(phone.codes).toEqual(['deleted'])
    await expect.poll(() => agent.status).toMatchObject({ connection: 'closed', lastError: { code: 'deleted' } })
    expect([agent.entries(), view.entries(), thread.messages, phone.entries()]).toEqual([[], [], [], []])
    expect(() => agent.set('city', 'late')).toThrow(withCode('closed'))
    await expect(agent.sync()).rejects.toThrow(DELETED)
    await expect(b.server.open({ schema, space: USER })).rejects.toThrow(DELETED)
    await expect(open().write(USER, 0, entry)).rejects.toThrow(DELETED)
    await b.server.deleteSpace(USER)
    expect(await open().spaces()).toEqual(['other'])
    expect(await cityIn(b.server, 'other')).toBe('Oslo')
    expect([...a.errors, ...b.errors]).toEqual([])
  })

  it('lets no write that races the deletion bring the space back', async () => {
    const { open, a, b } = await twoNodes()
    const agents = await Promise.all([a, b].map(({ server }) => server.open({ schema, space: USER, source: 'stated' })))
    const raw = open()
    const untilRefused = async (step) => {
      for (let n = 0; ; n++) await step(n)
    }
    const writing = [
      ...agents.map((agent) =>
        untilRefused((n) =>
          agent
            .set(`note.${n}`, SECRET)
            .synced()
            .then(() => new Promise(setImmediate)),
        ),
      ),
      untilRefused(() => raw.write(USER, 0, () => undefined).then(() => new Promise(setImmediate))),
    ].map((loop) => loop.catch(({ code }) => code))
    await agents[0].set('city', SECRET).synced()
    await a.server.deleteSpace(USER)
    for (const code of await Promise.all(writing)) expect(['deleted', 'closed']).toContain(code)
    expect(await raw.spaces()).toEqual([])
    await b.server.close()
  })

  it('keeps the old life out of a reopened space, on a node that heard of neither', async () => {
    const open = await kinds[kind]()
    const a = await startServer({ store: open() })
    const b = await startServer({ store: Object.assign(open(), { watch: () => () => {} }) })
    const stale = await b.server.open({ schema, space: USER, source: 'stated' })
    await stale.set('city', SECRET).synced()
    expect(await a.server.reopenSpace(USER)).toBe(false)
    await a.server.deleteSpace(USER)
    expect(await a.server.reopenSpace(USER)).toBe(true)
    for (const city of ['Faro', 'Braga', 'Porto']) await write(a.server, USER, city)

    await expect(async () => stale.set('note.late', SECRET).synced()).rejects.toThrow()
    expect(stale.status.lastError?.code).toBe('deleted')
    const fresh = await device({ url: b.url })
    await fresh.sync()
    expect(fresh.entries()).toEqual([['city', 'Porto']])
  })

  it('brings nothing back from an earlier backup, and carries the deletion in a later one', async () => {
    const { open, a } = await twoNodes()
    const [store, before, after] = [open(), sqliteStore(join(tempDir(), 'before.db')), memoryStore()]
    await write(a.server, USER, SECRET)
    await write(a.server, 'other', 'Oslo')
    await a.server.revoke({ space: USER, actor: 'phone' })
    await copyStore(store, before)
    await a.server.deleteSpace(USER)
    await copyStore(store, after)

    await copyStore(before, store)
    expect([await store.spaces(), await store.revocations()]).toEqual([['other'], []])
    await store.restore([{ space: USER, ...(await before.read(USER, 0)) }])
    expect(await store.spaces()).toEqual([])

    await a.server.reopenSpace(USER)
    await copyStore(before, store)
    expect([await store.spaces(), await cityIn(a.server, USER)]).toEqual([['other'], undefined])
    await write(a.server, USER, 'Porto')
    const reopened = memoryStore()
    await copyStore(store, reopened)
    await copyStore(reopened, store)
    expect(await cityIn(a.server, USER)).toBe('Porto')

    // Into another store, with a salt of its own, that still holds the space.
    const target = (await kinds[kind]())()
    const node = await startServer({ store: target })
    await write(node.server, USER, SECRET)
    await copyStore(after, target)
    expect(await target.spaces()).toEqual(['other'])
    await expect(node.server.open({ schema, space: USER })).rejects.toThrow(DELETED)
    await before.close()
  })

  it('takes the space out of every feed, also while its handler runs', async () => {
    const { a, b } = await twoNodes()
    const seen = []
    let release
    const held = new Promise((resolve) => (release = resolve))
    await write(a.server, USER, SECRET)
    const feed = b.server.feed('worker', async ({ space, open, again }) => {
      seen.push(space)
      again(5)
      if (space === USER) await held
      await (await open()).close()
    })
    await expect.poll(() => seen).toEqual([USER])
    await a.server.deleteSpace(USER)
    release()
    await write(a.server, 'other', 'Oslo')
    await expect.poll(() => seen.length).toBeGreaterThan(5)
    await feed.close()
    expect(seen.lastIndexOf(USER)).toBe(0)
    expect(b.errors).toEqual([])
  })
})

/** Enough neighbours for the B-trees to split and move rows, and each kind of row that holds the name. */
async function fill({ server, url }) {
  const feed = server.feed('worker', ({ again }) => again(3_600_000))
  const memory = await server.open({ schema, space: USER, source: 'stated' })
  const thread = openThread(memory, 'chat')
  for (let n = 0; n < 70; n++) {
    thread.append({ role: 'user', content: `${SECRET} ${n} ${'and so on '.repeat(n)}` })
    await Promise.all([memory.sync(), write(server, `zq${n % 10}kept${n}`, 'kept-value kept-value')])
  }
  await server.revoke({ space: USER, actor: 'laptop' })
  await feed.close()
  const phone = await device({ url, storage: fileStorage(tempDir()) })
  await phone.set('city', SECRET).synced()
  return phone
}

const found = (bytes) => [USER, SECRET, 'kept-value'].filter((text) => bytes.includes(text))

describe('the bytes of a SQLite store', () => {
  it('hold neither the content nor the name, whatever comes late', async () => {
    const started = await startServer()
    const { server, data } = started
    const phone = await fill(started)
    const late = handoff(phone)
    const backup = join(tempDir(), 'backup.db')
    await factweave('backup', backup, '--data', data)
    const tokens = () => {
      const db = new Database(join(data, 'factweave.db'))
      db.exec('CREATE VIRTUAL TABLE temp.words USING fts5vocab(main, index_words, row)')
      const [[count]] = db.prepare('SELECT count(*) FROM temp.words').raw().all([])
      db.close()
      return count
    }
    expect(tokens()).toBeGreaterThan(0)
    expect(found(bytesUnder(data))).toEqual([USER, SECRET, 'kept-value'])

    await server.deleteSpace(USER)
    expect(tokens()).toBe(0)
    expect(found(bytesUnder(data))).toEqual(['kept-value'])
    await server.revoke({ space: USER })
    await expect(server.admit({ space: USER, handoff: late })).rejects.toThrow(DELETED)
    await server.close()
    expect(await factweave('restore', backup, '--data', data, '--replace')).toMatchObject({
      stdout: expect.stringContaining('Restored 70 spaces'),
    })
    expect(found(bytesUnder(data))).toEqual(['kept-value'])
  })

  it('are swept at the next start, if the process died after the rows were deleted', async () => {
    const started = await startServer()
    await fill(started)
    await started.server.close()
    const store = sqliteStore(join(started.data, 'factweave.db'))
    const crash = () => {
      throw new Error('The process died.')
    }
    await expect(store.deletions.delete(USER, Date.now(), crash)).rejects.toThrow('died')
    await store.close()
    const unswept = () => {
      const file = new SqliteFile(join(started.data, 'factweave.db'))
      const last = file.marks.lastUnswept()
      file.close()
      return last
    }
    expect(unswept()).toBe(1)

    const server = await started.restart()
    await expect(server.open({ schema, space: USER })).rejects.toThrow(DELETED)
    await expect.poll(unswept).toBe(0)
    expect(found(bytesUnder(started.data))).toEqual(['kept-value'])
  })
})

it('keeps the marks in a backup of a damaged SQLite file, or says that it could not', async () => {
  const { server, data } = await startServer()
  await write(server, 'other', 'Oslo')
  await server.revoke({ actor: 'thief' })
  await server.deleteSpace(USER)
  await server.close()
  const whole = readFileSync(join(data, 'factweave.db'))
  const outcomes = new Set()
  for (let start = 1024; start < whole.length; start += 1024) {
    const [damaged, backup] = [tempDir(), join(tempDir(), 'backup.db')]
    writeFileSync(join(damaged, 'factweave.db'), Buffer.from(whole).fill(0, start, start + 1024))
    const { stderr } = await factweave('backup', backup, '--data', damaged)
    const store = sqliteStore(backup)
    const isKept = (await store.deletions.find(USER)).life === 1
    const lost = [!isKept, !(await store.revocations()).length, !(await store.spaces()).includes('other')]
    await store.close()
    const named = ['which spaces were deleted', 'revocations', '"other"'].map((words) => stderr.includes(words))
    expect(named, `at byte ${start}: ${stderr}`).toEqual(lost)
    outcomes.add(isKept)
  }
  expect(outcomes.size).toBe(2)
}, 60_000)

it("leaves neither the content, the name nor its plain hash in PostgreSQL's tables, after a scrub", async () => {
  const url = await postgres().createDatabase()
  const store = postgresStore(url)
  const started = await startServer({ store })
  await fill(started)
  // The other tests' schemas hold the same name.
  const others = await query(
    url,
    "SELECT nspname FROM pg_namespace WHERE nspname ~ '^test_' AND nspname <> current_schema()",
  )
  for (const { nspname } of others) await query(url, `DROP SCHEMA ${nspname} CASCADE`)
  await query(url, 'ANALYZE')
  const bytes = async () => {
    await query(url, 'CHECKPOINT')
    return bytesUnder(join(postgres().dir, 'base'))
  }
  const hash = Buffer.from(/[0-9a-f]{64}/.exec(idFor(USER))[0], 'hex')
  const samples = () => query(url, `SELECT 1 FROM pg_stats s WHERE s::text LIKE '%${USER}%'`)
  expect(found(await bytes())).toEqual([USER, SECRET, 'kept-value'])
  expect(await samples()).not.toEqual([])

  await started.server.deleteSpace(USER)
  await started.server.revoke({ space: USER })
  await store.scrub()
  const after = await bytes()
  expect([found(after), after.includes(hash), await samples()]).toEqual([['kept-value'], false, []])
}, 60_000)

describe("an app's own store", () => {
  const wrap = (inner) => ({
    ...inner,
    read: (...args) => inner.read(...args),
    write: (...args) => inner.write(...args),
  })

  it('refuses to delete, and changes nothing', async () => {
    const { server } = await startServer({ store: wrap(memoryStore()) })
    await write(server, USER, 'Lisbon')
    await expect(server.deleteSpace(USER)).rejects.toThrow(withCode('invalid_argument', /cannot delete spaces/))
    expect(await cityIn(server, USER)).toBe('Lisbon')
  })

  it('takes no copy of a store that has deleted a space', async () => {
    const [from, to] = [memoryStore(), wrap(memoryStore())]
    await from.deletions.delete(USER, 0)
    await expect(copyStore(from, to)).rejects.toThrow(withCode('invalid_argument', /could come back/))
  })

  it('deletes and reopens if it passes on the deletions of the store that it wraps', async () => {
    const inner = memoryStore()
    const { server, url, errors } = await startServer({ store: { ...wrap(inner), deletions: inner.deletions } })
    const phone = await device({ url })
    await phone.set('city', SECRET).synced()
    await server.deleteSpace(USER)
    await expect.poll(phone.codes).toEqual(['deleted'])
    expect(await inner.spaces()).toEqual([])
    await server.reopenSpace(USER)
    await write(server, USER, 'Porto')
    expect([await cityIn(server, USER), errors]).toEqual(['Porto', []])
  })
})
