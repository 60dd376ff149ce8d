import { expect, test } from 'vitest'
import { CLOSE, wireLimits } from '../../packages/protocol/index.js'
import { withCode } from '../support/local-memory.js'
import { startServer } from '../support/server.js'
import { author, joined as joinedOverWs, peer, storedEntries } from './devices.js'
import { plainAuth, settle, virtualHub } from './virtual-hub.js'

function increment(user) {
  user.increment('steps', 1)
  return user.take()
}

test("a record over the server's limit is refused, and its writer goes on", async () => {
  const { hub, joined, eventsOf } = virtualHub({ limits: { recordBytes: 1000 } })
  const user = author('user')
  user.set('city', '語'.repeat(400))
  user.set('pref.tea', 'x'.repeat(400))
  await (await joined()).upload(user.take())
  expect(eventsOf('refused')).toMatchObject([{ code: 'limit_exceeded' }])
  expect(Object.keys(await storedEntries(hub))).toEqual(['pref.tea'])
})

test('a full space refuses nothing, can be read, spares other spaces, and takes the erase that makes room', async () => {
  const { hub, joined, eventsOf } = virtualHub({ limits: { spaceBytes: 10_000 } })
  const [user, agent] = [author('user'), author('agent')]
  user.set('free.big', 'x'.repeat(9_000))
  await (await joined()).upload(user.take())
  agent.set('free.more', 'y'.repeat(2_000))
  const waiting = agent.take()
  expect(await (await joined()).upload(waiting)).toMatchObject({ code: CLOSE.quota })
  expect(await (await joined(undefined, 'u2')).upload(waiting)).toMatchObject({ seq: 1 })

  const inProcess = await peer(hub)
  await inProcess.set('free.last', 'z'.repeat(1_500)).synced()
  expect(() => inProcess.set('city', 'Porto')).toThrow(withCode('limit_exceeded', /10000 bytes/))

  user.erase('free.big')
  await (await joined()).upload(user.take())
  await (await joined()).upload(waiting)
  expect(Object.keys(await storedEntries(hub))).toEqual(['free.last', 'free.more'])
  expect(eventsOf('refused')).toEqual([])
})

test('connections are limited for each space and in all, and a silent one gives up its place', async () => {
  const { dial, joined, clock } = virtualHub({ limits: { connections: 4, connectionsPerSpace: 2 } })
  const first = await joined()
  await joined()
  expect((await joined()).closed.code).toBe(CLOSE.unavailable)
  await joined(undefined, 'u2')
  const silent = dial('u3')
  expect(dial('u4').closed.code).toBe(CLOSE.unavailable)
  await clock.advance(15_000)
  expect(silent.closed.code).toBe(CLOSE.tooSlow)
  first.listener.closed()
  expect((await joined()).closed).toBeUndefined()
})

test.each([{ messagesPerSecond: 10 }, { bytesPerSecond: 1000 }])(
  'past %o a sender is slowed, alone, and loses nothing',
  async (limits) => {
    const { hub, joined, clock, eventsOf } = virtualHub({ limits })
    const [flooder, neighbour] = [await joined(), await joined()]
    const user = author('user')
    for (let count = 0; count < 100; count++) flooder.send({ type: 'update', update: increment(user) })
    await settle()
    expect((await storedEntries(hub)).steps).toBeLessThan(25)
    expect(flooder.socket.isPaused).toBe(true)
    expect(await neighbour.upload(increment(author('other')))).toMatchObject({ count: 1 })
    await clock.advance(15_000)
    expect(await storedEntries(hub)).toEqual({ steps: 101 })
    expect([flooder.closed, flooder.socket.isPaused]).toEqual([undefined, false])
    expect(eventsOf('throttled')).not.toEqual([])
  },
)

test('while the store is slow, a sender is not read without end', async () => {
  const { hub, store, joined } = virtualHub()
  const sender = await joined()
  const release = store.hold('write')
  const user = author('user')
  for (let count = 0; count < 7; count++) {
    user.set(`free.${count}`, 'x'.repeat(900_000))
    sender.send({ type: 'update', update: user.take() })
  }
  await settle()
  expect(sender.socket.isPaused).toBe(true)
  release()
  await settle()
  expect(Object.keys(await storedEntries(hub))).toHaveLength(7)
  expect(sender.socket.isPaused).toBe(false)
})

test('a slow reader holds nobody up, gets everything when it reads again, and is dropped past the limit', async () => {
  const { joined } = virtualHub({ limits: { queuedMessages: 20 } })
  const [sender, slow, stuck] = [await joined(), await joined(), await joined()]
  slow.socket.bufferedAmount = stuck.socket.bufferedAmount = 1e9
  const user = author('user')
  for (let count = 0; count < 15; count++) await sender.upload(increment(user))
  expect(slow.types()).not.toContain('changes')
  slow.socket.bufferedAmount = 0
  slow.listener.drained()
  for (let count = 0; count < 15; count++) await sender.upload(increment(user))
  const copy = author('copy')
  copy.ledger.merge(slow.updates())
  expect([copy.get('steps'), slow.closed, stuck.closed.code]).toEqual([30, undefined, CLOSE.tooSlow])
})

test('a reader that has stopped is dropped in time', async () => {
  const { joined, clock } = virtualHub()
  const stuck = await joined()
  stuck.socket.bufferedAmount = 1e9
  await (await joined()).upload(increment(author('user')))
  await clock.advance(310_000)
  expect(stuck.closed.code).toBe(CLOSE.tooSlow)
})

test('over a real socket, a large space comes in pieces to a reader that pauses', async () => {
  const { url, server } = await startServer()
  const memory = await peer(server)
  const reader = await joinedOverWs(url)
  reader.ws.pause()
  for (let count = 0; count < 120; count++) memory.set(`free.${count}`, 'x'.repeat(100_000))
  await memory.sync()
  reader.ws.resume()
  await reader.ping()
  const copy = author('copy')
  copy.ledger.merge(reader.updates())
  expect(copy.entries()).toHaveLength(120)
  expect(Math.max(...reader.updates().map(({ length }) => length))).toBeLessThanOrEqual(wireLimits.chunkBytes)
})

test('a limit that is unknown or out of range is an error', () => {
  expect(() => virtualHub({ limits: { conections: 5 } })).toThrow(withCode('invalid_argument', /"conections"/))
  expect(() => virtualHub({ limits: { connections: Number.NaN } })).toThrow(withCode('invalid_argument', /NaN/))
  expect(() => virtualHub({ limits: { recordBytes: 2 ** 21 } })).toThrow(withCode('invalid_argument', /1048576/))
})

test('a read-only grant cannot fill a space with refusals', async () => {
  const { joined } = virtualHub({ auth: plainAuth, limits: { spaceBytes: 10_000 } })
  const [reader, phone] = [author('reader'), author('user')]
  const connection = await joined(JSON.stringify({ actor: 'reader', readOnly: true }))
  while (!connection.closed) {
    reader.set('city', 'Porto')
    await connection.upload(reader.take())
  }
  phone.set('city', 'x'.repeat(2000))
  expect(await (await joined(JSON.stringify({ actor: 'user' }))).upload(phone.take())).toMatchObject({ type: 'ack' })
})
