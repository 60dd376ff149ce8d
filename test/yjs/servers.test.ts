import { once } from 'node:events'
import { HocuspocusProvider, HocuspocusProviderWebsocket } from '@hocuspocus/provider'
import { Server } from '@hocuspocus/server'
import { openThread } from 'factweave/prompt'
import { bindDoc } from 'factweave/yjs'
import { describe, expect, onTestFinished, test } from 'vitest'
import WebSocket from 'ws'
import * as Y from 'yjs'
import { withCode } from '../support/local-memory.js'
import { startServer } from '../support/server.js'
import { factsOf, peer, promptOf, schema, sync, textOf } from './peers.js'

test('memories converge through Hocuspocus, and an erasure reaches what it stores', async () => {
  let stored = new Uint8Array()
  const server = new Server({
    quiet: true,
    stopOnSignals: false,
    debounce: 10,
    onStoreDocument: async ({ document }) => {
      stored = Y.encodeStateAsUpdate(document)
    },
  })
  // Its own listen() takes port 0 for none, and binds every address.
  await once(server.httpServer.listen(0, '127.0.0.1'), 'listening')
  onTestFinished(() => server.destroy())
  function connect({ doc }) {
    const url = `ws://127.0.0.1:${server.httpServer.address().port}`
    const websocketProvider = new HocuspocusProviderWebsocket({ url, WebSocketPolyfill: WebSocket })
    const provider = new HocuspocusProvider({ websocketProvider, name: 'u1', document: doc })
    provider.attach()
    onTestFinished(() => {
      provider.destroy()
      websocketProvider.destroy()
    })
  }
  const storesSecret = () => Buffer.from(stored).includes('secret')

  const [user, agent] = [await peer(), await peer({ source: 'inferred' })]
  user.memory.set('city', 'Lisbon')
  user.memory.set('key.pin', 'secret')
  agent.memory.set('city', 'Porto')
  agent.memory.add('todos', 'pack')
  for (const one of [user, agent]) connect(one)
  const merged = { city: 'Lisbon', 'key.pin': 'secret', todos: ['pack'] }
  await expect.poll(() => [user, agent].map(factsOf)).toMatchObject([merged, merged])
  await expect.poll(storesSecret).toBe(true)

  agent.memory.erase('key.pin')
  await expect.poll(() => user.memory.get('key.pin')).toBeUndefined()
  await expect.poll(storesSecret).toBe(false)

  openThread(user.memory, 'chat').append({ role: 'user', content: 'Where should I eat?' })
  const prompt = await promptOf(user)
  const late = await peer()
  connect(late)
  for (const { memory } of [agent, late]) await memory.at(user.memory.pin().version)
  expect([await promptOf(agent), await promptOf(late)]).toEqual([prompt, prompt])
  expect([user, agent, late].flatMap(({ errors }) => errors)).toEqual([])
})

describe('a memory that also has a factweave server', () => {
  /** Syncs the docs until `read` gives what is expected. */
  const after = (peers, read) => expect.poll(() => sync(...peers).then(read))

  test('carries writes and erasures between the two', async () => {
    const { url } = await startServer()
    const [bridge, tab, device] = [await peer({ url }), await peer({ actor: 'tab' }), await peer({ url })]
    device.unbind()
    tab.memory.set('city', 'Lisbon')
    await device.memory.set('key.pin', 'secret').synced()
    await after([bridge, tab], () => [device.memory.get('city'), tab.memory.get('key.pin')]).toEqual([
      'Lisbon',
      'secret',
    ])
    device.memory.erase('key.pin')
    tab.memory.erase('city')
    await after([bridge, tab], () => [device.memory.get('city'), tab.memory.get('key.pin')]).toEqual([
      undefined,
      undefined,
    ])
    expect([textOf(tab.doc).includes('secret'), bridge.errors, tab.errors]).toEqual([false, [], []])
  })

  test('brings back to the doc what a refused erasure took', async () => {
    const { url, token } = await startServer({ auth: true })
    const [bridge, tab] = [await peer({ url, auth: await token({ erase: false }) }), await peer()]
    await bridge.memory.set('city', 'Lisbon').synced()
    bridge.memory.disconnect()
    await sync(bridge, tab)
    const receipt = bridge.memory.erase('city')
    await sync(bridge, tab)
    expect(tab.memory.get('city')).toBeUndefined()
    bridge.memory.connect()
    await expect(receipt.synced()).rejects.toThrow(withCode('refused'))
    await after([bridge, tab], () => tab.memory.get('city')).toBe('Lisbon')
    const fresh = await peer()
    await sync(tab, fresh)
    expect([fresh.memory.get('city'), fresh.errors, tab.codes()]).toEqual(['Lisbon', [], ['refused']])
  })

  test("does not send it another actor's writes under its own token", async () => {
    const { url, token, server } = await startServer({ auth: true })
    const [bridge, tab] = [await peer({ url, auth: await token() }), await peer({ actor: 'stranger' })]
    tab.memory.set('city', 'Lisbon')
    await sync(bridge, tab)
    await bridge.memory.set('key.own', 'x').synced()
    const stored = await server.open({ schema, space: 'u1' })
    expect([bridge.memory.get('city'), stored.get('city'), stored.get('key.own')]).toEqual(['Lisbon', undefined, 'x'])
  })

  test('may be one that the server opened, unless that was under a grant', async () => {
    const { server } = await startServer()
    const memory = await server.open({ schema, space: 'u1', source: 'inferred' })
    const [doc, tab] = [new Y.Doc(), await peer({ actor: 'tab' })]
    bindDoc(memory, doc)
    memory.set('key.guess', 'x')
    tab.memory.set('city', 'Lisbon')
    await sync({ doc }, tab)
    await memory.sync()
    await memory.close()
    const again = await server.open({ schema, space: 'u1', grant: { actor: 'agent', spaces: ['u1'] } })
    expect([tab.memory.get('key.guess'), again.get('city')]).toEqual(['x', 'Lisbon'])
    expect(() => bindDoc(again, doc)).toThrow(withCode('forbidden'))
  })
})
