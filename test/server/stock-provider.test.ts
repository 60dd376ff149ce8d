import { expect, onTestFinished, test } from 'vitest'
import { WebSocket } from 'ws'
import { WebsocketProvider } from 'y-websocket'
import * as Y from 'yjs'
import { CLOSE } from '../../packages/protocol/index.js'
import { startServer } from '../support/server.js'
import { author, peer, storedEntries } from './devices.js'
import { virtualHub } from './virtual-hub.js'

function stock(url, protocols = []) {
  const doc = new Y.Doc()
  const provider = new WebsocketProvider(url, 'u1', doc, { WebSocketPolyfill: WebSocket, disableBc: true, protocols })
  onTestFinished(() => {
    provider.destroy()
    doc.destroy()
  })
  const claims = () => [...doc.getMap('r').values()].map((body) => JSON.parse(body)).filter(({ t }) => t === 'claim')
  return { doc, provider, values: () => claims().map(({ v }) => v) }
}

test('a stock provider receives the document, later writes, and deletes made while it was there or away', async () => {
  const { url, server } = await startServer()
  const memory = await peer(server)
  for (let count = 0; count < 3; count++) memory.set('free.big', 'x'.repeat(100_000))
  await memory.set('city', 'Lisbon').synced()
  const { provider, values } = stock(url)
  await expect.poll(() => provider.synced).toBe(true)
  expect(values()).toHaveLength(4)

  memory.set('pref.tea', 'like')
  memory.erase('free.big')
  await expect.poll(values).toEqual(['Lisbon', 'like'])
  provider.disconnect()
  await memory.erase('city').synced()
  provider.connect()
  await expect.poll(values).toEqual(['like'])
})

test('it carries a token in a subprotocol, and its uploads get the usual checks', async () => {
  const { url, server, token } = await startServer({ auth: true })
  const { doc, provider, values } = stock(url, ['factweave', `bearer.${await token({ writeKeys: ['city'] })}`])
  const user = author('user')
  user.set('city', 'Lisbon')
  user.set('pref.tea', 'like')
  Y.applyUpdate(doc, user.take())
  await expect.poll(values).toEqual(['Lisbon'])
  expect([provider.ws.protocol, await storedEntries(server)]).toEqual(['factweave', { city: 'Lisbon' }])

  const stranger = stock(url)
  const { code } = await new Promise((resolve) => stranger.provider.once('connection-close', resolve))
  expect([code, stranger.values()]).toEqual([CLOSE.unauthorized, []])
})

test('it is sent only messages that it knows, and never waits 30 s for one', async () => {
  const { dial, clock } = virtualHub()
  const end = dial()
  end.send({ type: 'request', vector: new Map() })
  for (let period = 0; period < 8; period++) {
    const heard = end.messages.length
    await clock.advance(15_000)
    expect(end.messages.length).toBeGreaterThan(heard)
  }
  expect(new Set(end.types())).toEqual(new Set(['reply', 'request', 'update']))
})
