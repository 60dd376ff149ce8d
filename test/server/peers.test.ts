import { handoff } from 'factweave'
import { expect, test } from 'vitest'
import { replicaOf } from '../../packages/core/index.js'
import { withCode } from '../support/local-memory.js'
import { startServer } from '../support/server.js'
import { bytesUnder } from '../support/stored-bytes.js'
import { author, device, peer, schema, storedEntries } from './devices.js'
import { virtualHub } from './virtual-hub.js'

test('a process writes under one id for each actor, across requests, refused calls and unloading', async () => {
  const { hub, clock } = virtualHub()
  const grant = { actor: 'agent', spaces: ['*'], writeKeys: ['steps'] }
  for (let request = 0; request < 6; request++) {
    const memory = await peer(hub, { grant, session: `request ${request}` })
    expect(() => memory.set('city', 'Oslo')).toThrow(withCode('forbidden', /"city"/))
    memory.increment('steps', 1)
    await memory.close()
    if (request % 2) await clock.advance(40_000)
  }
  const reader = await peer(hub)
  expect([reader.get('steps'), replicaOf(reader).ledger.vector().size]).toEqual([6, 1])
  expect(reader.explain('steps').standing.map(({ session }) => session)).toContain('request 3')
})

test('a closed handle hears no more, while another of the same actor goes on', async () => {
  const { hub } = virtualHub()
  const [closed, open] = [await peer(hub), await peer(hub)]
  const heard = []
  closed.subscribe(() => heard.push('closed'))
  open.subscribe(() => heard.push('open'))
  await closed.close()
  await open.set('city', 'Lisbon').saved()
  expect([heard, closed.status.connection, open.status]).toMatchObject([
    ['open'],
    'closed',
    { unsent: 0, covered: { seq: 1 } },
  ])
})

test('a grant in process is held to its space, its actor, its expiry, its revocation and the schema', async () => {
  const { hub, clock } = virtualHub({ schema })
  const grant = { actor: 'agent', spaces: ['u1'], expiresAt: clock.now() + 1000 }
  await expect(peer(hub, { grant, space: 'u2' })).rejects.toThrow(withCode('forbidden'))
  await expect(peer(hub, { grant, actor: 'user' })).rejects.toThrow(withCode('invalid_argument'))
  const loose = { ...schema, declarationOf: () => schema.keys['free.*'] }
  const memory = await peer(hub, { grant, schema: loose })
  expect(() => memory.set('city', 7)).toThrow(withCode('invalid_value'))
  expect(() => memory.merge(author('user').changes())).toThrow(withCode('forbidden'))
  await clock.advance(1000)
  expect(() => memory.set('city', 'Oslo')).toThrow(withCode('unauthorized', /expired/))
  await hub.revoke({ tokenId: 't' })
  await expect(peer(hub, { grant: { actor: 'a', spaces: ['*'], tokenId: 't' } })).rejects.toThrow(/revoked/)
})

test('ifUnchanged is a compare-and-swap between actors and between nodes', async () => {
  const { hub, store } = virtualHub()
  const other = virtualHub({ store: { ...store.reopen(), watch: () => () => {} } }).hub
  const peers = [await peer(hub, { actor: 'a' }), await peer(hub, { actor: 'b' }), await peer(other, { actor: 'a' })]
  const lost = []
  const bump = async (memory) => {
    for (let wins = 0; wins < 20; ) {
      const view = memory.pin()
      const receipt = memory.set('free.n', (view.get('free.n') ?? 0) + 1, { basedOn: view, ifUnchanged: true })
      await receipt.synced().then(
        () => wins++,
        (error) => lost.push(error.code),
      )
    }
  }
  await Promise.all(peers.map(bump))
  expect(await storedEntries(hub)).toEqual({ 'free.n': 60 })
  expect(new Set(lost)).toEqual(new Set(['stale_read']))
})

test('a peer gets back what its own commit erased, if that loses the swap', async () => {
  const { hub } = virtualHub()
  const [winner, loser] = [await peer(hub, { actor: 'a' }), await peer(hub, { actor: 'b' })]
  await winner.set('pref.tea', 'like').synced()
  winner.set('city', 'Porto')
  const receipt = replicaOf(loser).commit((draft) => draft.erase(['*']), { ifUnchanged: ['city'] })
  expect(loser.entries()).toEqual([])
  await expect(receipt.synced()).rejects.toThrow(withCode('stale_read'))
  expect(Object.fromEntries(loser.entries())).toEqual({ city: 'Porto', 'pref.tea': 'like' })
})

test('a handoff gets the checks of an upload, and counts once when the socket returns', async () => {
  const { url, server, token } = await startServer({ auth: true })
  const auth = await token({ writeKeys: ['steps'] })
  const phone = await device(url, { auth })
  phone.disconnect()
  const receipt = phone.increment('steps', 5)
  const admit = (options) => server.admit({ space: 'u1', handoff: handoff(phone), token: auth, ...options })

  await expect(admit({ token: undefined })).rejects.toThrow(withCode('unauthorized'))
  await expect(admit({ handoff: 'noise' })).rejects.toThrow(withCode('malformed'))
  await expect(admit({ token: await token({ actor: 'other' }), timeoutMs: 50 })).rejects.toThrow(withCode('timeout'))
  expect(await storedEntries(server)).toEqual({})
  expect(await admit()).toMatchObject({ seq: 1, after: [receipt.id] })
  phone.set('city', 'Oslo')
  await expect(admit()).rejects.toThrow(withCode('refused', /key/))
  phone.connect()
  await receipt.synced()
  expect(await storedEntries(server)).toEqual({ steps: 5 })
})

test("once an erase is acknowledged, the value is in none of the store's files", async () => {
  const { url, server, data } = await startServer()
  const [phone, offline] = [await device(url), await device(url)]
  const neighbour = await peer(server, { space: 'u2' })
  for (let count = 0; count < 20; count++) {
    neighbour.increment('steps', 1)
    await phone.set('city', `private-place ${'x'.repeat(count * 300)}`).synced()
  }
  await offline.sync()
  offline.disconnect()
  offline.set('city', 'private-place again')
  expect(bytesUnder(data).includes('private-place')).toBe(true)
  await phone.erase('city').synced()
  expect(bytesUnder(data).includes('private-place')).toBe(false)
  offline.connect()
  await offline.sync()
  expect([bytesUnder(data).includes('private-place'), offline.get('city')]).toEqual([false, undefined])
})
