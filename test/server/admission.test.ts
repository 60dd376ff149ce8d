import { defineSchema, fact } from 'factweave'
import { expect, test } from 'vitest'
import { z } from 'zod'
import { encodeUpdate, idOf, replicaOf, StoredRecord } from '../../packages/core/index.js'
import { CLOSE } from '../../packages/protocol/index.js'
import { author, peer, schema, storedEntries } from './devices.js'
import { plainAuth, virtualHub } from './virtual-hub.js'

const as = (actor, limits) => JSON.stringify({ actor, ...limits })
const writerOf = (memory) => [...memory.ledger.vector().keys()][0]
const claim = (k, v, more) => ({ t: 'claim', k, op: 'set', v, src: 2, ...more })
const raw = (writer, clock, fields) => {
  const all = { f: 1, at: 1, ...fields }
  return { writer, clock, size: 1, records: [new StoredRecord(writer, clock, all, JSON.stringify(all))] }
}

test("records and tombstones under another actor's id are left out, and cost that actor nothing", async () => {
  const { hub, joined, eventsOf } = virtualHub({ auth: plainAuth })
  const user = author('user')
  user.set('city', 'Lisbon')
  const own = await joined(as('user'))
  await own.upload(user.take())
  const id = writerOf(user)

  const other = await joined(as('other', { erase: true }))
  for (const forged of [raw(id, 2, claim('city', 'Oslo')), { writer: id, clock: 2, size: 9, records: [] }])
    expect((await other.upload(encodeUpdate([forged]))).vector).toEqual(new Map([[id, 2]]))
  await other.upload(encodeUpdate([{ writer: id, clock: 0, size: 2, records: [] }], [[id, 0, 2]]))

  user.set('pref.tea', 'like')
  await own.upload(user.take())
  expect(await storedEntries(hub)).toEqual({ city: 'Lisbon', 'pref.tea': 'like' })
  expect(eventsOf('left_out')).toHaveLength(2)
  expect(eventsOf('refused')).toEqual([])
})

test.each([
  ['an id that does not follow from it', (id) => [raw(id, 0, { t: 'writer', v: { nonce: 'n', actor: 'agent' } })]],
  ['a tombstone', (id) => [{ writer: id, clock: 0, size: 1, records: [] }]],
  ['a later format', (id) => [raw(id, 0, { f: 2, t: 'writer' })]],
])('a writer whose first record is %s is left out', async (_, first) => {
  const { hub, joined } = virtualHub({ auth: plainAuth })
  const ack = await (await joined(as('agent'))).upload(encodeUpdate([...first(77), raw(77, 1, claim('city', 'Oslo'))]))
  expect(ack).toMatchObject({ seq: 0, vector: new Map([[77, 0]]) })
  expect(await storedEntries(hub)).toEqual({})
})

test("a writer that names no actor is bound to its sender's, for good", async () => {
  const { hub, joined } = virtualHub({ auth: plainAuth })
  const phone = author(undefined)
  phone.set('city', 'Lisbon')
  await (await joined(as('user'))).upload(phone.take())
  phone.set('city', 'Oslo')
  await (await joined(as('other'))).upload(phone.take())
  expect((await peer(hub)).explain('city').winner).toMatchObject({ value: 'Lisbon', actor: 'user' })
})

test("relaying needs the right, keeps the author, and never turns a relay's limits into a refusal", async () => {
  const { hub, joined, eventsOf } = virtualHub({ auth: plainAuth })
  const user = author('user')
  user.set('city', 'Lisbon')
  const update = user.take()
  for (const limits of [{}, { relay: true, maxSource: 'inferred' }, { relay: true, readOnly: true }]) {
    await (await joined(as('relay', limits))).upload(update)
    expect(await storedEntries(hub)).toEqual({})
  }
  const relay = await joined(as('relay', { relay: true }))
  await relay.upload(encodeUpdate([{ writer: writerOf(user), clock: 1, size: 1, records: [] }]))
  await relay.upload(update)
  expect((await peer(hub)).explain('city').winner).toMatchObject({ value: 'Lisbon', actor: 'user' })
  expect(eventsOf('refused')).toEqual([])
})

test.each([
  ['with auth', plainAuth],
  ['without auth', false],
])("a client's own refusal record destroys nothing, %s", async (_, auth) => {
  const { hub, joined, eventsOf } = virtualHub({ auth })
  const [user, agent] = [author('user'), author('agent')]
  user.set('city', 'Lisbon')
  await (await joined(as('user'))).upload(user.take())
  agent.forge({ t: 'refusal', v: { range: [writerOf(user), 1, 1], code: 'forbidden', message: '' } })
  await (await joined(as('agent', { erase: true, relay: true }))).upload(agent.take())
  expect(await storedEntries(hub)).toEqual({ city: 'Lisbon' })
  expect(eventsOf('refused')).toHaveLength(1)
})

test('posing as the server takes a grant that may relay and erase everything', async () => {
  const { hub, joined } = virtualHub({ auth: plainAuth })
  const [user, impostor] = [author('user'), author('factweave:server')]
  user.set('city', 'Lisbon')
  await (await joined(as('user'))).upload(user.take())
  impostor.forge({ t: 'refusal', v: { range: [writerOf(user), 1, 1], code: 'forbidden', message: '' } })
  const update = impostor.take()
  for (const limits of [{ erase: true }, { relay: true }]) await (await joined(as('agent', limits))).upload(update)
  expect(await storedEntries(hub)).toEqual({ city: 'Lisbon' })
  await (await joined(as('mirror', { relay: true, erase: true }))).upload(update)
  expect(await storedEntries(hub)).toEqual({})
})

test('a refused commit reaches neither the store nor a reader, and its refusal names no key or value', async () => {
  const { store, joined } = virtualHub({ auth: plainAuth })
  const reader = await joined(as('user'))
  const agent = author('agent')
  const { id } = agent.set('pref.hidden-key', 'hidden-value')
  agent.set('city', 'Porto')
  const sender = await joined(as('agent', { writeKeys: ['city'] }))
  await sender.upload(agent.take())

  expect(sender.types().slice(-2)).toEqual(['changes', 'ack'])
  const seen = Buffer.concat([...reader.updates(), ...(await store.read('u1', 0)).updates]).toString()
  expect(seen).toContain('Porto')
  expect(seen).not.toContain('hidden')
  agent.ledger.merge(sender.updates())
  expect(agent.ledger.refusalOf(id)).toMatchObject({ code: 'forbidden' })
  expect(agent.entries()).toEqual([['city', 'Porto']])
})

test('a claim cannot make itself proof against later erasure by naming markers to come', async () => {
  const { hub, joined, clock } = virtualHub({ auth: plainAuth })
  const [user, agent] = [author('user'), author('agent')]
  user.set('city', 'Lisbon')
  await (await joined(as('user'))).upload(user.take())
  agent.forge(claim('pref.tea', 'for ever', { saw: [idOf(writerOf(user), 1_000_000)] }))
  const sender = await joined(as('agent'))
  await sender.upload(agent.take())
  // Its next upload is behind that one, which is no reason to drop a connection that can still read.
  agent.set('pref.coffee', 'like')
  expect(await sender.upload(agent.take())).toMatchObject({ count: 2 })
  expect(await storedEntries(hub)).toEqual({ city: 'Lisbon' })
  await clock.advance(70_000)
  expect(sender.closed.code).toBe(CLOSE.gap)
})

test('values are checked against the schema of their space; unknown keys and operations pass', async () => {
  const strict = defineSchema({ city: fact(z.enum(['Lisbon'])), steps: schema.keys.steps })
  const { hub, joined, eventsOf } = virtualHub({ schema: (space) => (space === 'u1' ? strict : undefined) })
  const user = author('user')
  user.set('city', 'Lisbon')
  user.set('city', 'Atlantis')
  user.set('pref.tea', 'like')
  user.forge(claim('steps', 0.5, { op: 'increment' }))
  user.forge(claim('city', 7, { op: 'later-operation' }))
  const update = user.take()
  for (const space of ['u1', 'u2']) await (await joined(undefined, space)).upload(update)
  expect(eventsOf('refused')).toMatchObject(Array(2).fill({ space: 'u1', code: 'invalid_value' }))
  expect(await storedEntries(hub)).toEqual({ city: 'Lisbon', 'pref.tea': 'like' })
  expect(await storedEntries(hub, 'u2')).toMatchObject({ city: 'Atlantis' })
})

test('a record of a later format is kept and relayed, unless it could get round the grant', async () => {
  const { hub, joined, eventsOf } = virtualHub({ auth: plainAuth })
  const send = async (t, limits) => {
    const agent = author('agent')
    agent.set('free.a', 1, { source: 'inferred' })
    await (await joined(as('agent', limits))).upload(
      encodeUpdate([...agent.ledger.since(), raw(writerOf(agent), 2, { f: 2, t })]),
    )
    return eventsOf('refused').length
  }
  expect([await send('claim'), await send('claim', { maxSource: 'inferred' }), await send('erase')]).toEqual([0, 1, 2])
  expect(replicaOf(await peer(hub)).ledger.records('unknown')).toHaveLength(1)
})

test('an upload that is sent twice is stored and broadcast once', async () => {
  const { joined } = virtualHub()
  const [sender, reader] = [await joined(), await joined()]
  const user = author('user')
  user.increment('steps', 1)
  const update = user.take()
  const acks = [await sender.upload(update), await sender.upload(update)]
  expect(acks).toMatchObject([1, 2].map((count) => ({ count, seq: 1, vector: user.ledger.vector() })))
  expect(reader.types()).toEqual(['welcome', 'reply', 'changes'])
  expect(sender.types()).not.toContain('changes')
})
