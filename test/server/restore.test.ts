import { copyStore, memoryStore, sqliteStore } from 'factweave/server'
import { expect, test } from 'vitest'
import { encodeUpdate, replicaOf } from '../../packages/core/index.js'
import { CLOSE } from '../../packages/protocol/index.js'
import { databaseIn } from '../../packages/server/index.js'
import { startServer } from '../support/server.js'
import { author, device, joined, peer, storedEntries } from './devices.js'
import { plainAuth, settle, virtualHub } from './virtual-hub.js'

const USER = JSON.stringify({ actor: 'user' })
const AGENT = JSON.stringify({ actor: 'agent', maxSource: 'inferred' })
const buried = (commits) => commits.map((commit) => (commit.clock ? { ...commit, records: [] } : commit))

test('devices heal a restored server, and a low-trust peer that comes first can neither forge nor destroy', async () => {
  const started = await startServer({ auth: true })
  const { url, token, data } = started
  const userToken = await token({ erase: true })
  const agentToken = await token({ actor: 'agent', maxSource: 'inferred', erase: true })
  const live = sqliteStore(databaseIn(data))
  const backup = memoryStore()
  const [phone, laptop] = [await device(url, { auth: userToken }), await device(url, { auth: userToken })]
  const before = await phone.set('free.secret', 'erased later').synced()
  await copyStore(live, backup)
  phone.set('city', 'Lisbon')
  await phone.erase('free.secret').synced()
  await laptop.add('todos', 'milk').synced()
  const agent = await device(url, { auth: agentToken, source: 'inferred' })
  await agent.set('pref.tea', 'like').synced()
  await agent.sync()
  for (const memory of [phone, laptop, agent]) memory.disconnect()

  await started.server.close()
  await copyStore(backup, live)
  await live.close()
  const server = await started.restart()

  // It has read all their records, so it can replay, alter or bury them, and aim deletions at them.
  const stolen = replicaOf(agent)
    .ledger.since()
    .filter((commit) => replicaOf(agent).ledger.authorOf(commit.writer).actor === 'user')
  const altered = Buffer.from(
    Buffer.from(encodeUpdate(stolen)).toString('latin1').replace('Lisbon', 'Moscow'),
    'latin1',
  )
  const hostile = author('agent')
  hostile.erase('city')
  hostile.forge({ t: 'prune', v: { ranges: stolen.map(({ writer, clock, size }) => [writer, clock, size]) } })
  const first = await joined(url, agentToken)
  for (const update of [altered, encodeUpdate(buried(stolen)), hostile.take()])
    expect(await first.upload(update)).toMatchObject({ type: 'ack' })
  expect(await storedEntries(server)).toEqual({ 'free.secret': 'erased later' })

  for (const memory of [agent, phone, laptop]) {
    memory.connect()
    expect((await memory.sync()).epoch).not.toBe(before.epoch)
  }
  const healed = { city: 'Lisbon', 'pref.tea': 'like', todos: ['milk'] }
  expect(await storedEntries(server)).toEqual(healed)
  await phone.sync()
  expect(Object.fromEntries(phone.entries())).toEqual(healed)
  expect((await peer(server)).explain('city').winner).toMatchObject({ actor: 'user', source: 'stated' })
})

test('after a restore, a limited grant cannot claim a writer that names no actor; its own wait, and are not lost', async () => {
  const { hub, store, joined, clock } = virtualHub({ auth: plainAuth, limits: { healingMs: 60_000 } })
  const [phone, extractor] = [author(undefined), author(undefined, { source: 'inferred' })]
  phone.set('city', 'Lisbon')
  extractor.set('pref.tea', 'like')
  const [stated, guessed] = [phone.take(), extractor.take()]
  await (await joined(USER)).upload(stated)
  await store.reopen().restore([])
  await settle()

  for (const update of [stated, encodeUpdate(buried(phone.ledger.since())), guessed])
    expect(await (await joined(AGENT)).upload(update)).toMatchObject({ seq: 0 })
  await (await joined(USER)).upload(stated)
  await clock.advance(60_000)
  await (await joined(AGENT)).upload(guessed)
  expect(await storedEntries(hub)).toEqual({ city: 'Lisbon', 'pref.tea': 'like' })
})

test('a peer that sends a whole document to an empty server does not take over the writers bound in it', async () => {
  const old = virtualHub({ auth: plainAuth })
  const phone = author(undefined)
  phone.set('city', 'Lisbon')
  const stated = phone.take()
  await (await old.joined(USER)).upload(stated)
  const [document] = (await old.joined(AGENT)).updates()

  const { hub, joined } = virtualHub({ auth: plainAuth })
  expect(await (await joined(AGENT)).upload(document)).toMatchObject({ seq: 0 })
  await (await joined(USER)).upload(stated)
  expect(await storedEntries(hub)).toEqual({ city: 'Lisbon' })
})

test.each(['a hint', 'its next write'])('a running server learns of a restore by %s', async (how) => {
  const { store, clock } = virtualHub()
  const handle = store.reopen()
  const { hub, joined } = virtualHub({ clock, store: how === 'a hint' ? handle : { ...handle, watch: () => () => {} } })
  const [client, open, closed] = [await joined(), await peer(hub), await peer(hub, { space: 'u2' })]
  const { epoch } = await open.set('city', 'Lisbon').synced()
  closed.set('city', 'Oslo')
  await closed.close()
  await store.restore([])
  await settle()

  expect((await open.increment('steps', 1).synced()).epoch).not.toBe(epoch)
  expect(client.closed.code).toBe(CLOSE.restored)
  // An open memory heals the store as a device would. One that was only cached brings nothing back.
  expect([await storedEntries(hub), await storedEntries(hub, 'u2')]).toEqual([{ city: 'Lisbon', steps: 1 }, {}])
  expect((await peer(hub, { space: 'u2' })).entries()).toEqual([])
})

test.each(['a device', 'the peer itself'])(
  'a swap that was won is not decided again when %s heals it',
  async (healer) => {
    const { hub, store, joined } = virtualHub()
    const memory = await peer(hub)
    await memory.set('city', 'Lisbon', { ifUnchanged: true }).synced()
    const [document] = (await joined()).updates()
    if (healer === 'a device') await memory.close()
    // The backup has a claim that the swap's writer never read.
    const backup = virtualHub()
    await (await peer(backup.hub, { source: 'inferred' })).set('city', 'Oslo').synced()
    await copyStore(backup.store, store.reopen())
    await settle()
    await (healer === 'a device' ? (await joined()).upload(document) : memory.sync())
    expect(await storedEntries(hub)).toEqual({ city: 'Lisbon' })
  },
)

test('a lost record that its writer erased without the right goes from every replica, not just the server', async () => {
  const { hub, store, joined } = virtualHub({ auth: plainAuth })
  const [agent, phone] = [author('agent', { source: 'inferred' }), author('user')]
  agent.commit((tx) => {
    for (const key of ['pref.first', 'pref.erased', 'pref.last']) tx.set(key, 'x')
  })
  phone.merge(agent.changes())
  await store.reopen().restore([])
  agent.erase('pref.erased')
  await (await joined(AGENT)).upload(agent.take())

  phone.ledger.merge((await joined(USER)).updates())
  expect(await storedEntries(hub)).toEqual({ 'pref.first': 'x', 'pref.last': 'x' })
  expect(Object.fromEntries(phone.entries())).toEqual(await storedEntries(hub))
})

test("tombstones under a writer that names no actor take nothing from its owner's devices", async () => {
  const { joined } = virtualHub({ auth: plainAuth })
  const phone = author(undefined)
  phone.set('city', 'Lisbon')
  await (await joined(AGENT)).upload(encodeUpdate(buried(phone.ledger.since())))
  phone.ledger.merge((await joined(USER)).updates())
  expect(phone.get('city')).toBe('Lisbon')
})
