import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest'
import { elide, mayElide, offsetOf, unseal } from '../../packages/core/index.js'
import { copyStore, databaseIn, memoryStore, postgresStore, sqliteStore } from '../../packages/server/index.js'
import { indexOf } from '../../packages/server/store/store-index.js'
import { withCode } from '../support/local-memory.js'
import { startPostgres } from '../support/postgres.js'
import { tempDir } from '../support/temp-dir.js'
import { contentOf, ledgerOf, ModelSpace, SPACE, storeEffects } from './indexed-space.js'

const SEEDS = Number(process.env.FACTWEAVE_SEEDS ?? 1)

let cluster
beforeAll(async () => {
  cluster = await startPostgres()
})
afterAll(() => cluster?.stop())

/** Each makes empty storage, and returns a way to open it. */
const KINDS = {
  memory: async () => memoryStore().reopen,
  SQLite: async () => sqliteStore.bind(null, databaseIn(tempDir())),
  PostgreSQL: async () => postgresStore.bind(null, await cluster.createDatabase()),
}

describe.each(Object.entries(KINDS))('the index of the %s store', (_, create) => {
  async function setUp(seed = 1) {
    const open = await create()
    const [store, other] = [open(), open()]
    onTestFinished(() => Promise.all([store.close(), other.close()]))
    return { store, other, index: indexOf(store), model: new ModelSpace(seed) }
  }

  test.each(Array.from({ length: SEEDS }, (_, index) => index + 1))(
    'agrees with a whole ledger, whoever writes, prunes, compacts and restores (seed %i)',
    async (seed) => {
      const { store, other, model } = await setUp(seed)
      const { random, ledger } = model
      const follower = { ledger: ledgerOf([], true), seq: 0 }
      for (let step = 1; step <= 300; step++) {
        const effects = step > 20 && random.chance(0.06) ? model.pruneSome() : model.talk(step % 90 ? undefined : 400)
        if (random.chance(0.08)) await model.storeAsReleased(other, effects, !!effects.dead.length || step % 7 === 0)
        else await storeEffects(random.pick([store, other]), effects)
        if (step === 200) await copyStore(store, other)
        if (random.chance(0.1)) {
          const news = await indexOf(other).follow(SPACE, follower.seq)
          follower.ledger.merge(news.updates.map(unseal))
          follower.ledger.unload(follower.ledger.allRecords().filter(mayElide))
          follower.seq = news.seq
          expect(follower.ledger.deleted(ledger.vector())).toEqual(ledger.deleted(ledger.vector()))
          expect([follower.ledger.vector(), follower.ledger.allRecords().length]).toEqual([
            ledger.vector(),
            ledger.allRecords().filter((record) => !mayElide(record)).length,
          ])
        }
        if (step % 60 === 0) await model.expectStored(store, 30)
      }
    },
    120_000,
  )

  test('an unwritten space is empty, and declining or failing does not create it', async () => {
    const { store, index, model } = await setUp()
    expect(await index.write(SPACE, 0, () => undefined)).toEqual({ seq: 0, bytes: 0 })
    await expect(index.write(SPACE, 0, () => Promise.reject(new Error('declined')))).rejects.toThrow('declined')
    await model.expectStored(store)
    expect(await store.spaces()).toEqual([])
  })

  test('writers on two handles take turns, and each decision reads what all before it wrote', async () => {
    const { store, other, model } = await setUp()
    const write = (handle) =>
      indexOf(handle).write(SPACE, 0, async (news, reader) => {
        expect(ledgerOf(news.updates, true).vector()).toEqual(model.ledger.vector())
        await model.expectAnswers(reader, 2)
        return model.talk()
      })
    const written = await Promise.all(Array.from({ length: 16 }, (_, turn) => write(turn % 2 ? store : other)))
    expect(new Set(written.map(({ seq }) => seq)).size).toBe(16)
    await model.expectStored(store)
  })

  test('small entries are joined, and a new offset reaches the log and the core', async () => {
    const { store, model } = await setUp()
    for (let turn = 0; turn < 140; turn++) await storeEffects(store, model.talk(1, 10))
    const redated = model.ledger.allRecords().filter(({ clock }) => clock % 9 === 0)
    for (const record of redated) record.offset = offsetOf(-Infinity, 12_345)
    await storeEffects(store, { commits: [], redated })
    const { seq, updates } = await model.expectStored(store)
    expect([seq, updates.length < 20]).toEqual([141, true])
  })

  test('a long entry of the first release is cut up, and a follower far behind is given the core', async () => {
    const { store, other, index, model } = await setUp()
    await model.storeAsReleased(store, model.talk())
    for (let turn = 0; turn < 300; turn++) model.talk(2, 10_000)
    model.talk(400, 2000)
    model.prune(model.ledger.within([[...model.ledger.vector().keys()][0], 3, 5]))
    await model.storeAsReleased(store, model.talk(), true)
    for (let turn = 0; turn < 5; turn++) await model.storeAsReleased(store, model.talk())

    const [news] = await Promise.all([index.follow(SPACE, 1), indexOf(other).follow(SPACE, 0)])
    expect(news.isCore).toBe(true)
    const { updates } = await model.expectStored(store, 30)
    expect(Math.max(...updates.map(({ length }) => length))).toBeLessThan(150_000)
    expect(ledgerOf(updates.slice(0, 50)).behindGaps()).toEqual([])
    await storeEffects(store, model.pruneSome())
    await model.expectStored(other)
  }, 120_000)

  test('a record that the log holds twice is found once, and dies in both places', async () => {
    const { store, model } = await setUp()
    for (let turn = 0; turn < 60; turn++) model.talk()
    await store.restore([{ space: SPACE, seq: 2, updates: [model.whole(), model.whole()] }])
    await model.expectStored(store, 30)
    await storeEffects(store, model.prune(model.historyOf(model.threads[0])))
    expect(Buffer.concat((await model.expectStored(store, 30)).updates).includes(model.threads[0])).toBe(false)
  })

  test('a long stretch of tombstones reads as such after a rebuild', async () => {
    const { store, index, model } = await setUp()
    const [{ writer }] = model.talk(1500, 10).commits
    model.talk(50, 2000)
    await model.storeAsReleased(store, model.prune(model.ledger.within([writer, 10, 1400])))
    await model.expectRecords(index.reader(SPACE), [[writer, 0, 2 ** 32]], 1000)
    expect(contentOf((await index.reader(SPACE).read([[writer, 700, 1]])).pieces)).toEqual([`${writer}:700 dead`])
  })

  test('bad input is refused by name, and changes nothing', async () => {
    const { store, index, model } = await setUp()
    await storeEffects(store, model.talk())
    const { commits } = new ModelSpace(2).talk(20)
    await expect(storeEffects(store, { commits: commits.map((commit) => elide(commit)) })).rejects.toThrow(/elided/)
    let kept
    await index.write(SPACE, 0, (_, reader) => {
      kept = reader
    })
    await expect(kept.read([])).rejects.toThrow(withCode('closed'))
    await expect(index.reader(SPACE).find({ of: 'colours', count: 1 })).rejects.toThrow(/"colours"/)
    await model.expectStored(store)

    await store.write('damaged', 0, () => ({ update: Buffer.from('no update') }))
    await expect(index.follow('damaged', 0)).rejects.toThrow(withCode('storage_failed', /"damaged".*checksum/))
  })

  test('a store whose reads or writes the app has wrapped has none', async () => {
    const { store } = await setUp()
    const { read, write } = store
    expect(indexOf({ read, write })).toBe(indexOf(store))
    expect(indexOf({ read, write: (...args) => write(...args) })).toBeUndefined()
    expect(indexOf({ write, read: (...args) => read(...args) })).toBeUndefined()
  })
})
