import { afterEach, expect, test, vi } from 'vitest'
import * as Y from 'yjs'
import { Ledger } from '../../core/index.js'
import { decodeMessage, encodeMessage } from '../../protocol/index.js'
import { ProviderTransport } from './transport.js'

afterEach(() => {
  vi.useRealTimers()
  vi.restoreAllMocks()
})

function setUp() {
  const sockets = []
  class Socket {
    readyState = 1
    sent = []
    send = (bytes) => this.sent.push(bytes)
    close = () => Object.assign(this, { readyState: 3 })
    constructor() {
      sockets.push(this)
    }
  }
  const heard = []
  const transport = new ProviderTransport(new Ledger(() => {}), 'http://host', 'u1', Socket)
  transport.open({
    opened: () => heard.push('opened'),
    received: (bytes) => heard.push(decodeMessage(bytes).type),
    garbled: () => heard.push('garbled'),
    closed: (code) => heard.push(code),
  })
  const [socket] = sockets
  socket.onopen()
  const deliver = (bytes) => socket.onmessage({ data: Uint8Array.from(bytes).buffer })
  return { transport, provider: transport.provider, sockets, socket, heard, deliver }
}

test('the provider connects, asks for what the document lacks, and passes updates on without applying them', () => {
  const { provider, socket, heard, deliver } = setUp()
  const foreign = new Y.Doc()
  foreign.getText('notes').insert(0, 'unchecked')
  deliver(encodeMessage({ type: 'update', update: Y.encodeStateAsUpdate(foreign) }))
  expect(provider.wsconnected).toBe(true)
  expect(socket.sent.map(decodeMessage)).toEqual([{ type: 'request', vector: new Map() }])
  expect(heard).toEqual(['opened', 'update'])
  expect(provider.doc.store.clients.size).toBe(0)
})

test('a text, empty or broken frame is reported, and a type from a later version is passed over in silence', () => {
  const logged = vi.spyOn(console, 'error')
  const { socket, heard, deliver } = setUp()
  socket.onmessage({ data: '12' })
  for (const bytes of [[], [1, 3, 1, 5, 1], [120, 1], [200, 1]]) deliver(bytes)
  expect(heard).toEqual(['opened', 'garbled', 'garbled', 'garbled'])
  expect(logged).not.toHaveBeenCalled()
})

test('it waits as long as a message takes, never reconnects by itself, and leaves no timer or exit hook', () => {
  vi.useFakeTimers()
  const hooks = process.listenerCount('exit')
  const { provider, sockets, socket, heard } = setUp()
  vi.advanceTimersByTime(600_000)
  expect([provider.wsconnected, socket.sent.length]).toEqual([true, 1])
  socket.onclose({ code: 1001, reason: '' })
  vi.advanceTimersByTime(600_000)
  expect([heard, sockets.length]).toEqual([['opened', 1001], 1])
  expect([vi.getTimerCount(), process.listenerCount('exit')]).toEqual([0, hooks])
})

test('it is silent after close', () => {
  const { transport, socket, heard, deliver } = setUp()
  transport.close()
  deliver(encodeMessage({ type: 'pong', id: 1, seq: 0 }))
  socket.onclose({ code: 1000, reason: '' })
  expect([heard, socket.readyState]).toEqual([['opened'], 3])
})
