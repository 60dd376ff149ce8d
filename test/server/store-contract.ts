import { describe, expect, onTestFinished, test } from 'vitest'
import { copyStore, memoryStore } from '../../packages/server/index.js'

const bytes = (text) => new TextEncoder().encode(text)
const textsOf = ({ updates }) => updates.map((update) => new TextDecoder().decode(update))
const append = (store, space, text, flags = {}) => store.write(space, 0, () => ({ update: bytes(text), ...flags }))

/**
 * What every `Store` owes. `create` makes empty storage and returns `open`, which gives a handle on it as another
 * process would have, and `breakWrites`, which makes the storage itself fail writes and returns the way to mend it.
 */
export function storeContract(name, create) {
  async function setUp() {
    const { open: openHandle, breakWrites } = await create()
    const open = async () => {
      const store = await openHandle()
      onTestFinished(() => store.close())
      return store
    }
    return { store: await open(), open, breakWrites }
  }

  describe(`the store contract: ${name}`, () => {
    test('an unwritten space is empty, and reading or declining does not create it', async () => {
      const { store } = await setUp()
      await store.write('a', 0, () => undefined)
      expect(await store.read('a', 0)).toEqual({ epoch: expect.any(String), seq: 0, updates: [] })
      expect(await store.spaces()).toEqual([])
    })

    test('entries are numbered from 1 in each space, and read from any point', async () => {
      const { store } = await setUp()
      for (const text of ['one', 'two', 'three']) await append(store, 'a', text)
      await append(store, 'b', 'other')
      expect(textsOf(await store.read('a', 0))).toEqual(['one', 'two', 'three'])
      expect(textsOf(await store.read('a', 2))).toEqual(['three'])
      expect(await store.read('a', 3)).toMatchObject({ seq: 3, updates: [] })
      expect(await store.read('a', 9)).toMatchObject({ seq: 3, updates: [] })
      expect(await store.read('b', 0)).toMatchObject({ seq: 1 })
    })

    test('any name and any bytes come back unchanged', async () => {
      const { store } = await setUp()
      const names = ["x'; DROP TABLE log; --", 'a/b%20\\', '日本 🙂', 'A', 'a', 'a ', '1', '01', '語'.repeat(1024)]
      const large = Uint8Array.from({ length: 3_000_000 }, (_, index) => (index * 31) >> 3).subarray(7)
      for (const space of names) await append(store, space, space)
      await store.write('large', 0, () => ({ update: large }))
      for (const space of names) expect(textsOf(await store.read(space, 0))).toEqual([space])
      expect((await store.spaces()).sort()).toEqual([...names, 'large'].sort())
      expect(Buffer.compare((await store.read('large', 0)).updates[0], large)).toBe(0)
    })

    test('a write outlasts its handle, under the same epoch', async () => {
      const { store, open } = await setUp()
      await append(store, 'a', 'one')
      const before = await store.read('a', 0)
      await store.close()
      const after = await (await open()).read('a', 0)
      expect([after.epoch, textsOf(after)]).toEqual([before.epoch, ['one']])
    })

    test('writers on two handles take turns, each seeing all before it, with no gap or repeat', async () => {
      const { store, open } = await setUp()
      const handles = [store, await open()]
      const next = (log) => ({ update: bytes(`${log.seq + 1} after ${textsOf(log).length}`) })
      await Promise.all(Array.from({ length: 40 }, (_, index) => handles[index % 2].write('a', 0, next)))
      expect(textsOf(await store.read('a', 0))).toEqual(Array.from({ length: 40 }, (_, n) => `${n + 1} after ${n}`))
    })

    test('a compacting entry replaces the earlier ones of its own space, and the numbers go on', async () => {
      const { store } = await setUp()
      for (const space of ['a', 'a', 'b']) await append(store, space, 'old')
      await append(store, 'a', 'whole', { compacts: true, erases: true })
      await append(store, 'a', 'new')
      for (const afterSeq of [0, 1, 2]) expect(textsOf(await store.read('a', afterSeq))).toEqual(['whole', 'new'])
      expect(await store.read('a', 4)).toMatchObject({ seq: 4, updates: [] })
      expect(textsOf(await store.read('b', 0))).toEqual(['old'])
    })

    test('a decision that throws stores nothing, frees the lock, and spoils no other write', async () => {
      const { store } = await setUp()
      const declined = store.write('a', 0, () => {
        throw new Error('declined')
      })
      await Promise.all([expect(declined).rejects.toThrow('declined'), append(store, 'b', 'kept')])
      await append(store, 'a', 'one')
      expect([textsOf(await store.read('a', 0)), textsOf(await store.read('b', 0))]).toEqual([['one'], ['kept']])
    })

    test('a failed write rejects and changes nothing, even one that compacts, and the store recovers', async () => {
      const { store, breakWrites } = await setUp()
      await append(store, 'a', 'one')
      const mend = await breakWrites()
      await expect(append(store, 'a', 'lost')).rejects.toThrow()
      await expect(append(store, 'a', 'lost', { compacts: true })).rejects.toThrow()
      await mend()
      await append(store, 'a', 'two')
      const log = await store.read('a', 0)
      expect([log.seq, textsOf(log)]).toEqual([2, ['one', 'two']])
    })

    test("another handle's write brings a hint", async () => {
      const { store, open } = await setUp()
      const other = await open()
      const hints = []
      store.watch((hint) => hints.push(hint))
      await store.read('a', 0)
      await expect
        .poll(async () => {
          await append(other, 'a', 'news')
          return hints.some((hint) => hint.type === 'anything' || hint.space === 'a')
        })
        .toBe(true)
    })

    test('a restore replaces every space under a new epoch, for every handle, and keeps revocations', async () => {
      const { store, open } = await setUp()
      const other = await open()
      await append(store, 'gone', 'x')
      await store.revoke({ actor: 'thief', at: 5 })
      const before = await other.read('gone', 0)
      await store.restore([{ space: 'a', seq: 7, updates: [bytes('six'), bytes('seven')] }])
      await append(other, 'a', 'eight')
      const after = await other.read('a', 6)
      expect(after).toMatchObject({ seq: 8, restoredAt: expect.any(Number) })
      expect(after.epoch).not.toBe(before.epoch)
      expect(textsOf(after)).toEqual(['seven', 'eight'])
      expect(await other.spaces()).toEqual(['a'])
      expect(await other.read('gone', 0)).toMatchObject({ seq: 0, epoch: after.epoch })
      expect(await other.revocations()).toHaveLength(1)
    })

    test('a restore that fails half way changes nothing', async () => {
      const { store } = await setUp()
      await append(store, 'a', 'one')
      const before = await store.read('a', 0)
      async function* broken() {
        yield { space: 'b', seq: 1, updates: [bytes('half')] }
        throw new Error('cut short')
      }
      await expect(store.restore(broken())).rejects.toThrow('cut short')
      expect(await store.read('a', 0)).toEqual(before)
      expect(await store.spaces()).toEqual(['a'])
    })

    test('revocations are shared, exact and not repeated', async () => {
      const { store, open } = await setUp()
      const all = [
        { tokenId: 't1', at: 1_800_000_000_123 },
        { actor: 'agent', space: 'u1', at: 2 },
      ]
      for (const revocation of [...all, ...all]) await store.revoke(revocation)
      expect((await (await open()).revocations()).toSorted((a, b) => b.at - a.at)).toEqual(all)
    })

    test('a copy out and back holds the same entries and revocations', async () => {
      const { store } = await setUp()
      const backup = memoryStore()
      await append(store, 'a', 'one')
      await append(store, 'a', 'whole', { compacts: true })
      await store.revoke({ tokenId: 't1', at: 1 })
      await copyStore(store, backup)
      await append(store, 'a', 'later')
      await copyStore(backup, store)
      const log = await store.read('a', 0)
      expect([log.seq, textsOf(log)]).toEqual([2, ['whole']])
      expect(await backup.revocations()).toEqual([{ tokenId: 't1', at: 1 }])
    })

    test('closing waits for a write in progress, and later calls reject', async () => {
      const { store, open } = await setUp()
      await store.read('a', 0)
      await Promise.all([append(store, 'a', 'one'), store.close(), store.close()])
      await expect(store.read('a', 0)).rejects.toThrow()
      await expect(append(store, 'a', 'two')).rejects.toThrow()
      expect(textsOf(await (await open()).read('a', 0))).toEqual(['one'])
    })
  })
}
