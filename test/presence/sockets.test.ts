import { presence } from 'factweave'
import { memoryStore } from 'factweave/server'
import { expect, onTestFinished, test } from 'vitest'
import { WebSocket } from 'ws'
import { WebsocketProvider } from 'y-websocket'
import * as Y from 'yjs'
import { z } from 'zod'
import { peer } from '../server/devices.js'
import { faultyStore } from '../server/faulty-store.js'
import { withCode } from '../support/local-memory.js'
import { memoryDisk } from '../support/memory-storage.js'
import { startServer } from '../support/server.js'
import { device } from '../sync/devices.js'
import { attendee, linesOf } from './support.js'

const typing = z.object({ typingIn: z.string() })

/** A socket class that keeps the awareness messages which it sends. */
function spiedSocket() {
  const sent = []
  class Spied extends WebSocket {
    send(bytes) {
      if (bytes[0] === 1) sent.push(Buffer.from(bytes).toString())
      super.send(bytes)
    }
  }
  return { sent, WebSocket: Spied }
}

test('devices and agents see each other under their true actors, a late joiner too, and nothing is stored', async () => {
  const store = memoryStore()
  const { url, server, token } = await startServer({ auth: true, store })
  const disk = memoryDisk()
  const options = { url, auth: await token({ actor: 'ana', relay: true }), storage: disk.storage() }
  const phone = await attendee({ ...options, actor: 'somebody else', session: 'phone' }, typing)
  const agent = presence(await peer(server, { actor: 'assistant' }), typing)
  phone.here.set({ typingIn: 'chat-1' })
  agent.set({ typingIn: 'chat-2' })
  await expect.poll(() => linesOf(agent.peers)).toEqual(['ana: {"typingIn":"chat-1"}'])

  const late = await attendee({ url, auth: await token({ actor: 'ben' }) }, typing)
  await expect.poll(() => late.here.peers.length).toBe(2)
  const id = expect.any(String)
  expect([...late.here.peers].sort((a, b) => a.kind.localeCompare(b.kind))).toEqual([
    { id, kind: 'agent', actor: 'assistant', session: undefined, state: { typingIn: 'chat-2' } },
    { id, kind: 'device', actor: 'ana', session: 'phone', state: { typingIn: 'chat-1' } },
  ])
  await expect.poll(() => linesOf(phone.here.peers)).toEqual(['assistant: {"typingIn":"chat-2"}', 'ben: undefined'])
  await phone.memory.sync()
  await phone.memory.close()
  expect(await store.spaces()).toEqual([])
  expect(disk.text()).not.toContain('chat-')
})

test('only those of one space who ask for presence are seen', async () => {
  const { url, server } = await startServer()
  await (await device({ url })).sync()
  await peer(server)
  await (await attendee({ url, space: 'u2', actor: 'stranger' })).memory.sync()
  const [ana] = [await attendee({ url, actor: 'ana' }), await attendee({ url, actor: 'ben' })]
  await expect.poll(() => linesOf(ana.here.peers)).toEqual(['ben: undefined'])
})

test('a peer goes when it disconnects or closes, and returns with its id and its latest state', async () => {
  const started = await startServer()
  const { url } = started
  const [ana, ben] = [await attendee({ url, actor: 'ana' }), await attendee({ url, actor: 'ben' })]
  const agent = await peer(started.server)
  presence(agent)
  await expect.poll(() => [ana.here.peers.length, ben.here.peers.length]).toEqual([2, 2])
  await agent.close()
  await expect.poll(() => linesOf(ana.here.peers)).toEqual(['ben: undefined'])
  const [{ id }] = ana.here.peers

  ben.memory.disconnect()
  ben.here.set('set offline')
  await expect.poll(() => [ana.here.peers, ben.here.peers]).toEqual([[], []])
  ben.memory.connect()
  await expect.poll(() => ana.here.peers).toMatchObject([{ id, state: 'set offline' }])
  await started.restart()
  ben.here.set('after a restart')
  await expect.poll(() => ana.here.peers).toMatchObject([{ id, state: 'after a restart' }])
  await ben.memory.close()
  await expect.poll(() => ana.here.peers).toEqual([])
  expect(() => ben.here.set('too late')).toThrow(withCode('closed'))
})

test('a state must fit its type and 1,024 bytes, and one that does not fit the reader is left out', async () => {
  const { url } = await startServer()
  const [ana, ben] = [await attendee({ url }, typing), await attendee({ url, actor: 'ben' })]
  expect(() => ana.here.set({ typingIn: 7 })).toThrow(withCode('invalid_value', /typingIn/))
  expect(() => ben.here.set(new Date())).toThrow(withCode('invalid_value'))
  expect(() => ben.here.set('é'.repeat(512))).toThrow(withCode('limit_exceeded', /1026 bytes.*1024/))
  expect(() => presence(ben.memory, {})).toThrow(withCode('invalid_schema'))
  ben.here.set('é'.repeat(511))
  await expect.poll(() => presence(ana.memory).peers[0]?.state).toHaveLength(511)
  expect(linesOf(ana.here.peers)).toEqual(['ben: undefined'])
  expect(ana.here.peers).toBe(ana.here.peers)
})

test("a burst is sent as its last state, and a device never repeats the others' states", async () => {
  const { url } = await startServer()
  const [anas, bens] = [spiedSocket(), spiedSocket()]
  const ana = await attendee({ url, WebSocket: anas.WebSocket })
  const ben = await attendee({ url, WebSocket: bens.WebSocket })
  await expect.poll(() => [ana.here.peers.length, ben.here.peers.length]).toEqual([1, 1])
  const heard = []
  ben.here.subscribe(([{ state }]) => heard.push(state))
  for (let count = 1; count <= 1000; count++) ana.here.set(count)
  await expect.poll(() => heard).toEqual([1000])
  expect([anas.sent.length, bens.sent.length]).toEqual([2, 1])
})

test('presence flows, and a device can join it, while a commit waits for the store', async () => {
  const store = faultyStore(memoryStore())
  const { url } = await startServer({ store })
  const ana = await attendee({ url, actor: 'ana' })
  await ana.memory.sync()
  const release = store.hold('write')
  const receipt = ana.memory.set('city', 'Lisbon')
  await expect.poll(() => store.spaces()).toEqual(['u1'])
  ana.here.set('typing')
  const ben = await attendee({ url })
  await expect.poll(() => linesOf(ben.here.peers)).toEqual(['ana: "typing"'])
  expect(ana.memory.status.unsent).toBe(1)
  release()
  await receipt.synced()
})

test('the 101st peer is told so, syncs all the same, and is let in when a seat is free', async () => {
  const { url, server } = await startServer()
  const agents = await Promise.all(Array.from({ length: 101 }, () => peer(server)))
  for (const agent of agents.slice(1)) presence(agent)
  expect(() => presence(agents[0])).toThrow(withCode('limit_exceeded', /100 peers/))
  const { memory, here } = await attendee({ url })
  await memory.set('city', 'Lisbon').synced()
  expect([memory.errors, here.peers]).toEqual([[withCode('limit_exceeded', /100 peers/)], []])
  await agents[1].close()
  await expect.poll(() => here.peers.length).toBe(99)
})

test('a stock provider takes part through its awareness', async () => {
  const { url, token } = await startServer({ auth: true })
  const ana = await attendee({ url, auth: await token({ actor: 'ana' }) })
  ana.here.set('reading')
  const doc = new Y.Doc()
  const protocols = ['factweave', `bearer.${await token({ actor: 'editor' })}`]
  const provider = new WebsocketProvider(url, 'u1', doc, { WebSocketPolyfill: WebSocket, disableBc: true, protocols })
  onTestFinished(() => {
    provider.destroy()
    doc.destroy()
  })
  provider.awareness.setLocalStateField('state', 'editing')
  const others = () => [...provider.awareness.getStates()].flatMap(([id, one]) => (id === doc.clientID ? [] : [one]))
  await expect.poll(() => linesOf(others())).toEqual(['ana: "reading"'])
  await expect.poll(() => linesOf(ana.here.peers)).toEqual(['editor: "editing"'])
  provider.disconnect()
  await expect.poll(() => ana.here.peers).toEqual([])
  provider.connect()
  await expect.poll(() => linesOf(others())).toEqual(['ana: "reading"'])
})

test('a memory with no server has no peers', async () => {
  const { here } = await attendee({})
  here.set('alone')
  expect(here.peers).toEqual([])
})
