import { expect, test } from 'vitest'
import { openMemoryOn } from '../../packages/client/open-memory.js'
import { encodeUpdate } from '../../packages/core/index.js'
import { CLOSE, encodeMessage } from '../../packages/protocol/index.js'
import { cluster } from '../simulation/cluster.js'
import { route } from '../simulation/network.js'
import { seeded } from '../support/random.js'
import { virtualTime } from '../support/virtual-time.js'
import { schema } from './devices.js'

// The real client and server, with sockets and time simulated: these would take minutes, or depend on the machine.
function setUp() {
  const world = { time: virtualTime(), random: seeded(1), failureRate: 0 }
  const servers = cluster(world, { size: 1, auth: false })
  async function open({ bytesPerMs = Number.POSITIVE_INFINITY, ...options } = {}) {
    const path = Object.assign(route(world, servers.pick), { bytesPerMs })
    const given = {
      schema,
      space: 'u1',
      source: 'stated',
      url: 'ws://simulated',
      WebSocket: path.WebSocket,
      ...options,
    }
    return Object.assign(await openMemoryOn({ ...world.time, random: world.random }, given), { path })
  }
  return { ...world, servers, open }
}

test('a backlog that takes minutes, with one commit that takes over 30 s, needs no second socket', async () => {
  const { time, open } = setUp()
  const phone = await open({ bytesPerMs: 10 })
  for (let index = 0; index < 100; index++) phone.set(`key.${index}`, 'x'.repeat(index === 50 ? 900_000 : 10_000))
  const start = time.now()
  await time.until(phone.sync())
  expect(time.now() - start).toBeGreaterThan(180_000)
  expect([phone.path.dials, phone.status.unsent]).toEqual([1, 0])

  const tablet = await open({ bytesPerMs: 10 })
  await time.until(tablet.sync(), 3_600_000)
  expect(tablet.entries()).toHaveLength(100)
  expect(tablet.path.dials).toBeLessThan(8)
})

test('a full space is tried ever more rarely, even where the pong comes together with the reply', async () => {
  const time = virtualTime()
  const answers = [
    { type: 'welcome', welcome: { protocol: 1, epoch: 'e', relay: true }, seq: 0, vector: new Map() },
    { type: 'reply', update: encodeUpdate([]) },
    { type: 'pong', id: 1, seq: 0 },
  ]
  let dials = 0
  class Full {
    readyState = 1
    constructor() {
      dials++
      time.after(1, () => {
        this.onopen()
        for (const answer of answers) this.onmessage({ data: encodeMessage(answer) })
      })
      time.after(2, () => this.onclose({ code: CLOSE.quota, reason: '' }))
    }
    send() {}
    close() {}
  }
  const options = { schema, space: 'u1', source: 'stated', url: 'ws://simulated', WebSocket: Full }
  const phone = await openMemoryOn({ ...time, random: seeded(1) }, options)
  phone.set('city', 'Lisbon')
  await time.advance(120_000)
  expect(phone.status).toMatchObject({ unsent: 1, lastError: { code: 'limit_exceeded' } })
  expect(dials).toBeLessThan(25)
})

test('a phone that wakes with a dead socket reconnects at once', async () => {
  const { time, open } = setUp()
  let wake
  const phone = await open({
    onWake(given) {
      wake = given
      return () => {}
    },
  })
  await time.until(phone.sync())
  phone.path.cut(true)
  time.jump(3_600_000)
  wake()
  await Promise.resolve()
  expect(phone.path.dials).toBe(2)
  await time.until(phone.set('city', 'Lisbon').synced())
})

test('after a restart, 1,000 clients return spread out, with no duplicates', async () => {
  const { time, servers, open } = setUp()
  const clients = []
  for (let index = 0; index < 1000; index++) clients.push(await open({ space: `space ${index % 250}` }))
  const syncAll = () => time.until(Promise.all(clients.map((client) => client.sync())))
  await syncAll()
  for (const client of clients) client.increment('steps')
  await time.advance(30)
  servers.crash({ downMs: 3000, silently: false })
  const returns = new Map()
  for (const client of clients) {
    client.increment('steps')
    client.onStatus(
      ({ connection }) => connection === 'connected' && !returns.has(client) && returns.set(client, time.now()),
    )
  }
  await syncAll()
  await time.advance(2000)
  const perTenth = new Map()
  for (const at of returns.values()) perTenth.set(Math.floor(at / 100), (perTenth.get(Math.floor(at / 100)) ?? 0) + 1)
  expect(returns.size).toBe(1000)
  expect(Math.max(...perTenth.values())).toBeLessThan(75)
  expect(new Set(clients.map((client) => client.get('steps')))).toEqual(new Set([8]))
})
