import { presence } from 'factweave'
import { describe, expect, test, vi } from 'vitest'
import { openMemoryOn } from '../../packages/client/open-memory.js'
import { CLOSE, decodeAwareness, decodeMessage } from '../../packages/protocol/index.js'
import { memoryStore } from '../../packages/server/index.js'
import { schema } from '../server/devices.js'
import { plainAuth, virtualHub } from '../server/virtual-hub.js'
import { route } from '../simulation/network.js'
import { withCode } from '../support/local-memory.js'
import { seeded } from '../support/random.js'
import { virtualTime } from '../support/virtual-time.js'
import { announce, awarenessAt, linesOf, toldTo } from './support.js'

/** The bare ends of connections, each present as client 1. */
async function present(node, ...actors) {
  const ends = []
  for (const actor of actors) {
    ends.push(await node.joined(JSON.stringify({ actor })))
    announce(ends.at(-1), [1, { state: 'here' }])
  }
  await node.clock.advance(300)
  return ends
}

/** Lets time pass, in which these ends go on pinging. */
async function pass(clock, ms, ...ends) {
  for (let left = ms; left > 0; left -= 5000) {
    for (const end of ends) end.send({ type: 'ping', id: 1 })
    await clock.advance(5000)
  }
}

test("a connection can name no other actor, and can neither set nor remove another's entry", async () => {
  const node = virtualHub({ auth: plainAuth })
  const [ana, ben, eve] = await present(node, 'ana', 'ben', 'eve')
  const clients = [ana, eve].flatMap((end) => awarenessAt(end).flatMap(({ update }) => decodeAwareness(update)))
  const forged = { ...toldTo(eve)[0], actor: 'ben', kind: 'agent', state: 'forged' }
  announce(eve, ...clients.map(({ client }) => [client, forged]), [1, forged])
  announce(eve, ...clients.map(({ client }) => [client, null]))
  await node.clock.advance(300)
  expect(linesOf(toldTo(ana))).toEqual(['ben: "here"', 'eve: "forged"'])
  expect(toldTo(ana).map(({ kind }) => kind)).toEqual(['device', 'device'])
  expect(linesOf(toldTo(ben))).toEqual(['ana: "here"', 'eve: "forged"'])
})

test('a new token on an open connection changes the actor that is shown', async () => {
  const node = virtualHub({ auth: plainAuth })
  const [ana, ben] = await present(node, 'ana', 'ben')
  await ben.join(JSON.stringify({ actor: 'guest' }))
  await node.clock.advance(300)
  expect(linesOf(toldTo(ana))).toEqual(['guest: "here"'])
})

test('a flood reaches the others ten times a second, and a slow reader gets only its end', async () => {
  const node = virtualHub({ auth: plainAuth })
  const [ana, slow, ben] = await present(node, 'ana', 'slow', 'ben')
  slow.socket.bufferedAmount = 1_000_000
  const before = [ana, slow].map((end) => awarenessAt(end).length)
  for (let count = 1; count <= 200; count++) {
    announce(ben, [1, { state: count }])
    await node.clock.advance(5)
  }
  await node.clock.advance(100)
  slow.socket.bufferedAmount = 0
  slow.listener.drained()
  expect([ana, slow].map((end, index) => awarenessAt(end).length - before[index])).toEqual([11, 1])
  for (const end of [ana, slow]) expect(linesOf(toldTo(end))).toContain('ben: 200')
})

test.each([
  ['too large', { state: 'x'.repeat(1023) }, /1025 bytes/],
  ['far too large to read', { other: 'x'.repeat(20_000) }, /16384 characters/],
  ['too deep', `{"state":${'['.repeat(100)}${']'.repeat(100)}}`, /nests deeper/],
  ['not JSON', '{', /not JSON/],
])('a state that is %s is refused once, and costs no connection', async (_, fields, reason) => {
  const node = virtualHub({ auth: plainAuth })
  const [ana, ben] = await present(node, 'ana', 'ben')
  const sent = []
  ben.socket.send = (bytes) => sent.push(Buffer.from(bytes).toString())
  for (const _ of [1, 2]) announce(ben, [1, fields])
  await node.clock.advance(300)
  expect([sent, ben.closed]).toEqual([[expect.stringMatching(reason)], undefined])
  expect(linesOf(toldTo(ana))).toEqual(['ben: undefined'])
})

test('an awareness update that is cut short closes its connection', async () => {
  const [ana] = await present(virtualHub(), 'ana')
  ana.send({ type: 'awareness', update: Uint8Array.of(1, 1, 1, 9) })
  expect(ana.closed.code).toBe(CLOSE.malformed)
})

test('an awareness update of more entries than any space has peers is not read', async () => {
  const node = virtualHub()
  const [ana] = await present(node, 'ana')
  announce(ana, ...Array.from({ length: 10_001 }, () => [2, '']))
  await node.clock.advance(300)
  expect(ana.closed?.code).toBe(CLOSE.malformed)
})

test('a change among 100 peers is turned into JSON a few times, and not once for each pair', async () => {
  const node = virtualHub({ auth: plainAuth })
  const [ana, ben] = await present(node, ...Array.from({ length: 100 }, (_, index) => `peer ${index}`))
  const stringify = vi.spyOn(JSON, 'stringify')
  announce(ana, [1, { state: 'typing' }])
  await node.clock.advance(300)
  const calls = stringify.mock.calls.length
  stringify.mockRestore()
  expect(linesOf(toldTo(ben))).toContain('peer 0: "typing"')
  expect(calls).toBeLessThan(100)
})

test('a connection goes after 30 s of silence, and is back with its next message', async () => {
  const node = virtualHub({ auth: plainAuth })
  const [ana, ben] = await present(node, 'ana', 'ben')
  await pass(node.clock, 25_000, ana)
  expect(toldTo(ana)).toHaveLength(1)
  await pass(node.clock, 10_000, ana)
  expect(toldTo(ana)).toEqual([])
  await pass(node.clock, 5000, ana, ben)
  expect(linesOf(toldTo(ana))).toEqual(['ben: "here"'])
})

test('a stock provider has each entry renewed before it would forget it', async () => {
  const node = virtualHub()
  const [ana] = await present(node, 'ana')
  const stock = node.dial()
  for (let period = 0; period < 4; period++) {
    announce(stock, [2, {}])
    const heard = awarenessAt(stock).length
    await pass(node.clock, 15_000, ana)
    expect(awarenessAt(stock).length).toBeGreaterThan(heard)
  }
})

describe('a real client', () => {
  async function connected(node, actor) {
    const { clock, hub } = node
    const random = seeded(1)
    const timers = { areStopped: false }
    const after = (ms, call) => clock.after(ms, () => timers.areStopped || call())
    const path = route({ time: clock, random }, () => ({ hub, sockets: new Set() }))
    const options = { schema, space: 'u1', actor, url: 'ws://virtual', WebSocket: path.WebSocket, onError() {} }
    const memory = await openMemoryOn({ now: clock.now, after, random }, options)
    const here = presence(memory)
    await clock.advance(5000)
    return { memory, here, timers, path }
  }

  test('stays while its timers stand still, as in a hidden tab', async () => {
    const node = virtualHub()
    const agent = presence(await node.hub.open({ schema, space: 'u1' }))
    const tab = await connected(node, 'ana')
    const changes = []
    agent.subscribe((peers) => changes.push(peers))
    tab.timers.areStopped = true
    await node.clock.advance(120_000)
    expect([linesOf(agent.peers), changes]).toEqual([['ana: undefined'], []])
  })

  test("answers the server's question with its own entry alone", async () => {
    const node = virtualHub()
    presence(await node.hub.open({ schema, space: 'u1' })).set('thinking')
    const tab = await connected(node, 'ana')
    const send = vi.spyOn(tab.path.WebSocket.prototype, 'send')
    tab.timers.areStopped = true
    await node.clock.advance(20_000)
    expect(send.mock.calls.map(([bytes]) => decodeAwareness(decodeMessage(bytes).update).length)).toEqual([1])
  })

  test.each(['typing', 'done'])('does not return on its last socket after it has closed as %s', async (state) => {
    const node = virtualHub()
    const agent = presence(await node.hub.open({ schema, space: 'u1' }))
    const { memory, here, path } = await connected(node, 'ana')
    here.set('typing')
    await node.clock.advance(1000)
    path.cut(true)
    memory.disconnect()
    here.set(state)
    memory.connect()
    await node.clock.advance(5000)
    await memory.close()
    await node.clock.advance(2000)
    expect([node.hub.stats().connections, agent.peers]).toEqual([1, []])
  })

  test('is seen once, and not by itself, while its last socket lingers', async () => {
    const node = virtualHub()
    const agent = presence(await node.hub.open({ schema, space: 'u1' }))
    const { memory, here, path } = await connected(node, 'ana')
    path.cut(true)
    memory.disconnect()
    here.set('on another network')
    memory.connect()
    await node.clock.advance(5000)
    expect(node.hub.stats().connections).toBe(2)
    expect([linesOf(agent.peers), linesOf(here.peers)]).toEqual([['ana: "on another network"'], ['server: undefined']])
  })
})

test('an agent goes, and sees nobody, once its grant has expired', async () => {
  const node = virtualHub({ auth: plainAuth })
  const grant = { actor: 'agent', spaces: ['u1'], expiresAt: node.clock.now() + 4000 }
  const agent = presence(await node.hub.open({ schema, space: 'u1', grant }))
  const [ana] = await present(node, 'ana')
  expect([toldTo(ana).length, agent.peers.length]).toEqual([1, 1])
  await pass(node.clock, 10_000, ana)
  expect([toldTo(ana), agent.peers]).toEqual([[], []])
  expect(() => agent.set('still here')).toThrow(withCode('unauthorized'))
})

test('an agent goes once its actor is revoked, though its grant names no time of issue', async () => {
  const node = virtualHub({ auth: plainAuth })
  const open = () => node.hub.open({ schema, space: 'u1', grant: { actor: 'agent', spaces: ['u1'] } })
  const memory = await open()
  const agent = presence(memory)
  const [ana] = await present(node, 'ana')
  await node.hub.revoke({ actor: 'agent' })
  await pass(node.clock, 5000, ana)
  expect([toldTo(ana), agent.peers]).toEqual([[], []])
  expect(() => memory.set('city', 'Lisbon', { source: 'stated' })).toThrow(withCode('unauthorized'))
  expect(linesOf(presence(await open()).peers)).toEqual(['ana: "here"'])
})

describe('two nodes', () => {
  function twoNodes(wrap = (channel) => channel) {
    const [clock, store] = [virtualTime(), memoryStore()]
    return [store, store.reopen()].map((handle) =>
      virtualHub({ clock, auth: plainAuth, store: { ...handle, channel: wrap(handle.channel) } }),
    )
  }

  test('forget the peers of a node that falls silent, and mend what was lost', async () => {
    let isCut = false
    const [one, two] = twoNodes((channel) => ({ ...channel, send: (message) => isCut || channel.send(message) }))
    const [[ana], [ben]] = [await present(one, 'ana'), await present(two, 'ben')]
    await pass(one.clock, 60_000, ana, ben)
    expect([ana, ben].map((end) => linesOf(toldTo(end)))).toEqual([['ben: "here"'], ['ana: "here"']])
    isCut = true
    announce(ben, [1, { state: 'unheard' }])
    await pass(one.clock, 35_000, ana, ben)
    expect(toldTo(ana)).toEqual([])
    isCut = false
    await pass(one.clock, 15_000, ana, ben)
    expect(linesOf(toldTo(ana))).toEqual(['ben: "unheard"'])
  })

  const broken = () => {
    throw new Error('the broker is down')
  }
  test.each([
    ['no channel, as in release 0.1', undefined, 0],
    ['a channel that throws', { send: broken, listen: broken }, 2],
  ])('on a store with %s, each shows its own peers', async (_, channel, errors) => {
    const [one, two] = twoNodes(() => channel)
    await present(two, 'ben')
    const [ana] = await present(one, 'ana', 'cy')
    expect(linesOf(toldTo(ana))).toEqual(['cy: "here"'])
    expect(Math.min(one.eventsOf('error').length, 2)).toBe(errors)
  })
})
