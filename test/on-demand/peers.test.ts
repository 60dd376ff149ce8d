import { loadThread, openThread } from 'factweave/prompt'
import { copyStore, memoryStore } from 'factweave/server'
import { expect, test } from 'vitest'
import { replicaOf } from '../../packages/core/index.js'
import { peer, storedEntries } from '../server/devices.js'
import { virtualHub } from '../server/virtual-hub.js'
import { withCode } from '../support/local-memory.js'

const ON_DEMAND = { history: 'on-demand' }
const IDLE_MS = 35_000
const held = (memory) =>
  replicaOf(memory)
    .ledger.recordsOf('message')
    .map(({ value }) => value.text)
    .sort()
const say = (memory, id, content) => openThread(memory, id).append({ role: 'user', content })

/** A store with the threads a and b, and a node that has yet to load it. */
async function coldNode() {
  const { hub: first, store, clock } = virtualHub()
  const writer = await peer(first, { actor: 'user' })
  for (const text of ['a1', 'b1', 'a2']) say(writer, text[0], text)
  await writer.set('city', 'Lisbon').synced()
  return { ...virtualHub({ store: store.reopen(), clock }), writer }
}

test('a handle on demand starts with the facts, and fetches one thread', async () => {
  const { hub } = await coldNode()
  const memory = await peer(hub, ON_DEMAND)
  expect([memory.get('city'), held(memory)]).toEqual(['Lisbon', []])
  await loadThread(memory, 'a')
  expect(held(memory)).toEqual(['a1', 'a2'])
  await expect(peer(hub, { history: 'some' })).rejects.toThrow(withCode('invalid_argument', /"on-demand"/))
})

test('history stays while a handle needs it, and is unloaded once none does', async () => {
  const { hub, clock, writer } = await coldNode()
  const [partial, whole] = [await peer(hub, ON_DEMAND), await peer(hub)]
  await loadThread(partial, 'a')
  say(writer, 'b', 'b2')
  await writer.sync()
  await clock.advance(2 * IDLE_MS)
  expect(held(whole)).toEqual(['a1', 'a2', 'b1', 'b2'])
  await whole.close()
  await clock.advance(2 * IDLE_MS)
  expect(held(partial)).toEqual(['a1', 'a2'])
  expect(held(await peer(hub))).toEqual(['a1', 'a2', 'b1', 'b2'])
})

test('a handle with all history never sees a clock elided, when its room is loaded again', async () => {
  const { hub, store, writer } = await coldNode()
  const whole = await peer(hub)
  const { ledger } = replicaOf(whole)
  const elided = []
  ledger.subscribe(() => elided.push(ledger.elided))
  store.faults.write = 'lost'
  await expect(whole.erase('city').synced()).rejects.toThrow(withCode('storage_failed'))
  store.faults.write = undefined
  say(writer, 'b', 'b2')
  await writer.set('pref.tea', 'like').synced()
  await whole.sync()
  expect([held(whole), whole.entries()]).toEqual([['a1', 'a2', 'b1', 'b2'], [['pref.tea', 'like']]])
  expect(new Set(elided)).toEqual(new Set([0]))
})

test('a handle with all history has it back after its erasure is refused', async () => {
  const { hub } = await coldNode()
  const [winner, loser] = [await peer(hub, { actor: 'a' }), await peer(hub, { actor: 'b' })]
  winner.set('city', 'Porto')
  const receipt = replicaOf(loser).commit((draft) => draft.erase(['*']), { ifUnchanged: ['city'] })
  expect(held(loser)).toEqual([])
  await expect(receipt.synced()).rejects.toThrow(withCode('stale_read'))
  await loser.sync()
  expect(held(loser)).toEqual(['a1', 'a2', 'b1'])
})

test('after a restore a partial peer heals what it holds, buries nothing, and goes on writing', async () => {
  const { hub, store, clock } = virtualHub()
  const [backup, full] = [memoryStore(), memoryStore()]
  const early = await peer(hub, { actor: 'agent' })
  await early.set('city', 'Lisbon').synced()
  await copyStore(store, backup)
  early.set('pref.tea', 'like')
  say(early, 'a', 'a1')
  await early.set('pref.jam', 'like').synced()
  await early.close()
  await clock.advance(3 * IDLE_MS)
  const partial = await peer(hub, { ...ON_DEMAND, actor: 'agent' })
  await copyStore(store, full)
  const witness = await peer(virtualHub({ store: full }).hub)

  await copyStore(backup, store)
  await partial.increment('steps', 1).synced()
  await partial.increment('steps', 1).synced()
  expect([partial.get('steps'), partial.status.unsent]).toEqual([2, 0])
  const fresh = await peer(hub, { actor: 'agent' })
  expect(Object.fromEntries(fresh.entries())).toEqual({ city: 'Lisbon', 'pref.tea': 'like', steps: 2 })

  // Whoever has the rest can still put it back.
  fresh.merge(witness.changes())
  await fresh.sync()
  expect(await storedEntries(hub)).toEqual({ city: 'Lisbon', 'pref.jam': 'like', 'pref.tea': 'like', steps: 2 })
  await loadThread(partial, 'a')
  expect(held(partial)).toEqual(['a1'])
})

test('many facts are taken in by slices, and what is erased or written meanwhile counts', async () => {
  const { hub: first, store, clock } = virtualHub()
  const writer = await peer(first, { actor: 'user' })
  for (let index = 0; index < 4000; index++) writer.set(`pref.${index}`, `value ${index}`)
  await writer.sync()
  const { hub } = virtualHub({ store: store.reopen(), clock })
  const opening = peer(hub, ON_DEMAND)
  const { ledger } = hub.rooms.peer('u1', 'server').mirror
  const sizes = []
  ledger.subscribe(({ commits }) => {
    if (sizes.push(commits.length) > 1) return
    for (const key of ['pref.0', 'pref.3000']) writer.erase(key)
    writer.set('city', 'Lisbon')
  })
  const memory = await opening
  await writer.sync()
  await memory.sync()
  expect(Math.max(...sizes)).toBeLessThan(1500)
  expect([memory.get('pref.0'), memory.get('pref.3000'), memory.get('city')]).toEqual([undefined, undefined, 'Lisbon'])
  expect(memory.entries()).toEqual(writer.entries())
})
