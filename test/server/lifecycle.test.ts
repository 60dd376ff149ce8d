import { once } from 'node:events'
import { createServer as createHttpServer } from 'node:http'
import { createServer, memoryStore } from 'factweave/server'
import { expect, onTestFinished, test } from 'vitest'
import { WebSocketServer } from 'ws'
import { CLOSE } from '../../packages/protocol/index.js'
import { withCode } from '../support/local-memory.js'
import { startServer } from '../support/server.js'
import { tempDir } from '../support/temp-dir.js'
import { author, device, dial, peer, storedEntries } from './devices.js'
import { faultyStore } from './faulty-store.js'
import { settle, virtualHub } from './virtual-hub.js'

test('a long log with no index is compacted, with no gap in seq, and another node follows it across that', async () => {
  const { store, joined } = virtualHub({ store: faultyStore(memoryStore(), { hasIndex: false }) })
  const unhinted = { ...store.reopen(), watch: () => () => {} }
  const follower = await peer(virtualHub({ store: unhinted }).hub)
  const sender = await joined()
  const user = author('user')
  for (let seq = 1; seq <= 600; seq++) {
    user.increment('steps', 1)
    if ((await sender.upload(user.take())).seq !== seq) expect.fail(`seq ${seq} was skipped`)
  }
  expect((await store.read('u1', 0)).updates).toHaveLength(100)
  expect([await follower.sync(), follower.get('steps')]).toMatchObject([{ seq: 600 }, 600])
})

test('a room in use finds what another node wrote, even if every hint is lost', async () => {
  const { hub, store } = virtualHub()
  const other = virtualHub({ store: { ...store.reopen(), watch: () => () => {} } })
  const reader = await other.joined()
  await (await peer(hub)).set('city', 'Lisbon').synced()
  await other.clock.advance(7_500)
  expect(reader.types()).toContain('changes')
})

test('a space is unloaded once idle, never while in use, and comes back whole', async () => {
  const { hub, joined, clock, eventsOf } = virtualHub()
  const [client, memory] = [await joined(undefined, 'u2'), await peer(hub)]
  await memory.set('city', 'Lisbon').synced()
  await clock.advance(120_000)
  expect([...hub.stats().rooms.keys()].sort()).toEqual(['u1', 'u2'])
  client.listener.closed()
  await memory.close()
  await clock.advance(35_000)
  expect([hub.stats(), eventsOf('unloaded').length]).toEqual([{ connections: 0, rooms: new Map() }, 2])
  expect(await storedEntries(hub)).toEqual({ city: 'Lisbon' })
})

test('a stop stores and acknowledges what it took in, then closes connections, memories and the store', async () => {
  const { hub, store, joined, dial } = virtualHub()
  const [sender, memory] = [await joined(), await peer(hub)]
  const release = store.hold('write')
  const user = author('user')
  user.set('city', 'Lisbon')
  sender.send({ type: 'update', update: user.take() })
  memory.increment('steps', 2)
  const closing = hub.close()
  await settle()
  expect(dial().closed.code).toBe(CLOSE.shuttingDown)
  release()
  await closing
  expect([sender.types().includes('ack'), sender.closed.code]).toEqual([true, CLOSE.shuttingDown])
  expect(() => memory.increment('steps', 1)).toThrow(withCode('closed'))
  await expect(peer(hub)).rejects.toThrow(withCode('closed'))
  await expect(store.read('u1', 0)).rejects.toThrow(withCode('closed'))
  expect(await storedEntries(virtualHub({ store: store.reopen() }).hub)).toEqual({ city: 'Lisbon', steps: 2 })
})

test("embedded under a path, it leaves the app's own routes and sockets alone", async () => {
  const server = await createServer({ data: tempDir(), auth: false, path: '/memory/' })
  const app = createHttpServer((request, response) => server.handleRequest(request, response) || response.end('app'))
  onTestFinished(() => void app.close().closeAllConnections())
  onTestFinished(() => server.close())
  server.attach(app)
  await once(app.listen(0, '127.0.0.1'), 'listening')
  const host = `127.0.0.1:${app.address().port}`
  await expect(dial(`ws://${host}/memoryless`)).rejects.toThrow('404')

  const chat = new WebSocketServer({ noServer: true })
  app.on('upgrade', (request, socket, head) => {
    if (request.url.startsWith('/chat')) chat.handleUpgrade(request, socket, head, (ws) => ws.close(4000))
  })
  expect(await (await dial(`ws://${host}/chat`)).next('welcome')).toMatchObject({ code: 4000 })
  await (await device(`ws://${host}/memory`)).set('city', 'Lisbon').synced()
  expect(await storedEntries(server)).toEqual({ city: 'Lisbon' })
  const text = async (path) => (await fetch(`http://${host}${path}`)).text()
  expect(await text('/memory/healthz')).toContain('ok')
  await server.close()
  expect([await text('/healthz'), await text('/memory/page')]).toEqual(['app', 'app'])
})

test('two servers on one data folder serve the same spaces', async () => {
  const first = await startServer()
  const second = await startServer({ data: first.data })
  const devices = [await device(first.url), await device(second.url)]
  await Promise.all(
    devices.map(async (memory) => {
      for (let count = 0; count < 20; count++) await memory.increment('steps', 1).synced()
    }),
  )
  await expect.poll(() => devices.map((memory) => memory.get('steps'))).toEqual([40, 40])
  await first.server.close()
  expect(await devices[1].increment('steps', 1).synced()).toMatchObject({ seq: 41 })
})

test.each([
  [{ auth: undefined }, /auth must be/],
  [{ auth: true }, /auth must be/],
  [{ auth: { secret: undefined } }, /32 bytes/],
  [{ auth: { secret: 'short' } }, /32 bytes/],
  [{ auth: { jwks: 'nowhere' } }, /jwks must be/],
  [{ store: undefined }, /`data`/],
  [{ path: 'sync' }, /path is "sync"/],
  [{ origins: ['https://app.example/'] }, /not an origin/],
])('the options %o are an error', async (options, message) => {
  const creating = createServer({ store: memoryStore(), auth: false, ...options })
  await expect(creating).rejects.toThrow(withCode('invalid_argument', message))
})

test('a port that is taken is an error that names it', async () => {
  const { port } = new URL((await startServer()).url)
  await expect(startServer({ port: Number(port) })).rejects.toThrow(withCode('connection_failed', RegExp(port)))
})
