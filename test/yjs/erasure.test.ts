import 'fake-indexeddb/auto'
import { erase } from 'factweave'
import { prune } from 'factweave/agent'
import { openThread } from 'factweave/prompt'
import { describe, expect, test } from 'vitest'
import { IndexeddbPersistence, storeState } from 'y-indexeddb'
import * as Y from 'yjs'
import { withCode } from '../support/local-memory.js'
import { memoryDisk } from '../support/memory-storage.js'
import { copyOf, load, pause, peer, promptOf, stateOf, sync, textOf, tick, useFakeTimers } from './peers.js'

useFakeTimers()

const holdsSecret = ({ doc }) => textOf(doc).includes('secret')

async function withSecret(...options) {
  const peers = await Promise.all(options.map(peer))
  peers[0].memory.set('key.pin', 'secret', { evidence: { messages: ['m1'], quote: 'my secret' } })
  peers[0].memory.set('city', 'Lisbon')
  await sync(...peers)
  return peers
}

test('erased content leaves every doc, bound or not, and what was written after it stays', async () => {
  const [a, b] = await withSecret({}, {})
  const host = { doc: copyOf(a.doc) }
  expect(holdsSecret(host)).toBe(true)
  b.memory.erase('key.pin')
  await sync(a, b, host)
  const fresh = await peer({ doc: copyOf(host.doc) })
  await pause()
  expect([a, b, host].map(holdsSecret)).toEqual([false, false, false])
  expect([fresh.memory.get('key.pin'), fresh.memory.get('city')]).toEqual([undefined, 'Lisbon'])
  expect([a, b, fresh].flatMap(({ errors }) => errors)).toEqual([])
})

test('an offline tab that copies it from its own storage does not bring it back', async () => {
  const disk = memoryDisk()
  const [a, b] = await withSecret({}, { storage: disk.storage() })
  await b.memory.close()
  a.memory.erase('key.pin')
  const stale = await peer({ storage: disk.storage() })
  stale.doc.clientID = 2 ** 32 - 1
  await pause()
  expect(holdsSecret(stale)).toBe(true)
  await sync(a, stale)
  await stale.memory.close()
  expect([holdsSecret(a), holdsSecret(stale), disk.text().includes('secret')]).toEqual([false, false, false])
})

test('a host with gc: false does not bring it back', async () => {
  const [a] = await withSecret({})
  const host = { doc: load(new Y.Doc({ gc: false }), [stateOf(a.doc)]) }
  a.memory.erase('key.pin')
  const fresh = await peer()
  await sync(a, host)
  await sync(host, fresh)
  expect([holdsSecret(host), holdsSecret(fresh), fresh.memory.get('key.pin')]).toEqual([true, false, undefined])
})

test("an UndoManager over the whole doc neither undoes nor keeps the memory's writes", async () => {
  const a = await peer()
  const undo = new Y.UndoManager(a.doc)
  a.doc.transact(() => {
    a.doc.getText('essay').insert(0, 'Dear diary')
    a.memory.set('key.pin', 'secret')
  })
  await tick()
  a.memory.erase('key.pin')
  await tick()
  undo.undo()
  expect([a.doc.getText('essay').toString(), undo.canUndo(), holdsSecret(a)]).toEqual(['', false, false])
})

test('an UndoManager that tracks the provider cannot undo an erasure', async () => {
  const [a, b] = await withSecret({}, {})
  const undo = new Y.UndoManager(b.map, { trackedOrigins: new Set(['provider']) })
  a.memory.erase('key.pin')
  await sync(a, b)
  expect(undo.undo()).not.toBeNull()
  expect(b.memory.get('key.pin')).toBeUndefined()
  await sync(a, b)
  const fresh = await peer({ doc: copyOf(b.doc) })
  await pause()
  expect([fresh.memory.get('key.pin'), fresh.memory.get('city'), fresh.errors]).toEqual([undefined, 'Lisbon', []])
  expect([holdsSecret(a), holdsSecret(fresh), b.codes()]).toEqual([false, false, ['malformed']])
})

test('an erasure whose deletions overtake its marker raises no alarm, and still holds', async () => {
  const [a, b] = await withSecret({}, {})
  a.memory.set('key.between', 'x')
  await tick()
  a.memory.erase('key.pin')
  await tick()
  load(b.doc, a.log.slice(-1))
  await tick()
  await sync(a, b)
  await pause()
  expect([holdsSecret(a), holdsSecret(b), a.errors, b.errors]).toEqual([false, false, [], []])
})

test('a thread that was resumed offline survives a prune, after a reload too', async () => {
  const [a, b] = [await peer({ actor: 'laptop', now: () => 1000 }), await peer({ actor: 'phone' })]
  openThread(a.memory, 'chat').append({ role: 'user', content: 'Long ago' })
  await sync(a, b)
  openThread(b.memory, 'chat').append({ role: 'user', content: 'Again' })
  await b.memory.close()
  expect((await prune(a.memory, { threadsBefore: 2000 })).records).toEqual({ message: 1 })
  await sync(a, await peer({ actor: 'phone', doc: copyOf(b.doc) }))
  expect(await promptOf(a)).toMatch(/Long ago.*Again/)
})

describe('a write that had not seen an erasure is taken, and its writer is told', () => {
  test.each([0, -60_000, 60_000])('with a clock that is off by %i ms', async (skew) => {
    const [a, b] = [await peer(), await peer({ now: () => Date.now() + skew })]
    a.memory.erase('key.pin')
    b.memory.set('key.pin', 'secret')
    await sync(a, b)
    expect([b.memory.get('key.pin'), holdsSecret(a), holdsSecret(b)]).toEqual([undefined, false, false])
    expect([a.codes(), b.codes()]).toEqual([[], ['erased']])
    b.memory.set('key.pin', 'new')
    await sync(a, b)
    expect(a.memory.get('key.pin')).toBe('new')
  })

  test('made before the doc had loaded', async () => {
    const earlier = await peer()
    erase(earlier.memory, { space: 'u1' })
    await tick()
    const tab = await peer()
    tab.memory.set('city', 'Lisbon')
    load(tab.doc, earlier.log)
    expect([tab.memory.get('city'), tab.errors]).toEqual([undefined, [withCode('erased')]])
  })

  test.each(['an actor', 'a storage', 'neither'])('once, after a reload with %s', async (kind) => {
    const disk = memoryDisk()
    const open = (doc) =>
      peer({
        doc,
        actor: kind === 'an actor' ? 'phone' : undefined,
        storage: kind === 'a storage' ? disk.storage() : undefined,
      })
    const [a, before] = [await peer(), await open(new Y.Doc())]
    const bystander = await peer({ actor: 'tablet' })
    a.memory.erase('key.pin')
    before.memory.set('key.pin', 'secret')
    await sync(before, bystander)
    await before.memory.close()
    const after = await open(copyOf(before.doc))
    await sync(a, after, bystander)
    await after.memory.close()
    const again = await open(copyOf(after.doc))
    expect([a, after, again, bystander].map(({ codes }) => codes())).toEqual([[], ['erased'], [], []])
  })
})

describe('y-indexeddb', () => {
  async function openTab(name) {
    const doc = new Y.Doc()
    const persistence = new IndexeddbPersistence(name, doc)
    const calls = []
    let compactions = 0
    async function compact(mark) {
      await persistence.whenSynced
      if ((await persistence.get('erased')) === mark) return
      await storeState(persistence)
      await persistence.set('erased', mark)
      compactions++
    }
    const tab = await peer({ doc, bind: { onErased: (mark) => calls.push(compact(mark)) } })
    const rows = async () => {
      await persistence.whenSynced.then(tick)
      await Promise.all(calls)
      const request = persistence.db.transaction('updates').objectStore('updates').getAll()
      await new Promise((resolve) => request.addEventListener('success', resolve))
      return Buffer.concat(request.result).toString('latin1')
    }
    return { ...tab, rows, compactions: () => compactions }
  }

  test('onErased takes the content out of its log, and later opens do not keep compacting', async () => {
    const tab = await openTab('live')
    await tab.rows()
    tab.memory.set('key.pin', 'secret')
    expect(await tab.rows()).toContain('secret')
    tab.memory.erase('key.pin')
    expect(await tab.rows()).not.toContain('secret')
    const counts = []
    for (const _ of [1, 2, 3]) {
      const next = await openTab('live')
      await next.rows()
      counts.push(next.compactions())
    }
    expect(counts).toEqual([1, 0, 0])
  })

  test('also when the erasure comes from the network before the log has loaded', async () => {
    const [tab, other] = [await openTab('race'), await peer()]
    tab.memory.set('key.pin', 'secret')
    await sync(tab, other)
    expect(await tab.rows()).toContain('secret')
    other.memory.erase('key.pin')
    await tick()
    const next = await openTab('race')
    load(next.doc, [stateOf(other.doc)])
    expect(await next.rows()).not.toContain('secret')
  })

  test('a compaction that fails is reported', async () => {
    const [a] = await withSecret({ bind: { onErased: () => Promise.reject(new Error('No room')) } })
    a.memory.erase('key.pin')
    await tick()
    expect(a.errors).toEqual([withCode('callback_failed', /No room/)])
  })
})
