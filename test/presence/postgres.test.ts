import { presence } from 'factweave'
import { copyStore, memoryStore, postgresStore } from 'factweave/server'
import pg from 'pg'
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest'
import { peer } from '../server/devices.js'
import { query, startPostgres } from '../support/postgres.js'
import { startServer } from '../support/server.js'
import { attendee, linesOf } from './support.js'

let cluster: Awaited<ReturnType<typeof startPostgres>>
beforeAll(async () => {
  cluster = await startPostgres()
})
afterAll(() => cluster?.stop())

async function client(url: string) {
  const connection = new pg.Client(url)
  await connection.connect()
  onTestFinished(() => connection.end())
  return connection
}

/** Ana is on the first node, and Ben on the second. */
async function twoNodes(source = (url: string) => url) {
  const url = await cluster.createDatabase()
  const start = () => startServer({ store: postgresStore(source(url), { pollMs: 50 }) })
  const [one, two] = [await start(), await start()]
  const [ana, ben] = [await attendee({ url: one.url, actor: 'ana' }), await attendee({ url: two.url, actor: 'ben' })]
  await expect.poll(() => [ana.here.peers.length, ben.here.peers.length]).toEqual([1, 1])
  return { url, one, two, ana, ben }
}

test('peers on two nodes see each other, however much there is to tell, and go when their node stops', async () => {
  const { url, one, two, ana, ben } = await twoNodes()
  for (let count = 0; count < 40; count++)
    presence(await peer(one.server, { actor: `${count}${'\u0001'.repeat(1000)}` })).set('東'.repeat(340))
  const late = await startServer({ store: postgresStore(url) })
  const agent = presence(await peer(late.server))
  const states = ({ peers }) => peers.filter(({ state }) => state === '東'.repeat(340)).length
  await expect.poll(() => [ana.here, ben.here, agent].map(states)).toEqual([40, 40, 40])
  await one.server.close()
  await expect.poll(() => linesOf(ben.here.peers)).toEqual(['server: undefined'])
  expect(await query(url, 'SELECT name FROM factweave_spaces')).toEqual([])
  expect([one.errors, two.errors, late.errors]).toEqual([[], [], []])
})

test('a role that listens learns nothing, and what it sends or repeats changes nothing', async () => {
  const { url, ana, ben } = await twoNodes()
  const listener = await client(url)
  const payloads = []
  listener.on('notification', ({ payload }) => payloads.push(payload))
  await listener.query('LISTEN factweave_live_1')
  const sees = (state) => expect.poll(() => ben.here.peers[0]?.state).toBe(state)
  ana.here.set('a private thread')
  await sees('a private thread')
  await expect.poll(() => payloads.length).toBeGreaterThan(0)
  const overheard = [...payloads]
  expect(overheard.map((payload) => payload + atob(payload)).join()).not.toMatch(/private|presence|actor/)

  ana.here.set('later')
  await sees('later')
  const heard = []
  ben.here.subscribe((peers) => heard.push(...linesOf(peers)))
  for (const payload of [...overheard, ...overheard.map((text) => `AAAA${text.slice(4)}`), '', '{"topic":1}'])
    await listener.query(`SELECT pg_notify('factweave_live_1', $1)`, [payload])
  await ana.memory.sync()
  const cy = await attendee({ url: (await startServer({ store: postgresStore(url) })).url })
  await expect.poll(() => [cy.here.peers.length, ben.here.peers.length]).toEqual([2, 2])
  expect(new Set(heard)).toEqual(new Set(['ana: "later"', 'undefined: undefined']))
})

test('presence crosses nodes while every connection of the pool waits to commit', async () => {
  const pools = []
  const { url, ana, ben } = await twoNodes((connectionString) => {
    const pool = new pg.Pool({ connectionString, max: 2 })
    onTestFinished(() => pool.end())
    pools.push(pool)
    return pool
  })
  await ana.memory.sync()
  const blocker = await client(url)
  await blocker.query('BEGIN; LOCK factweave_spaces IN EXCLUSIVE MODE')
  const receipt = ana.memory.set('city', 'Lisbon')
  await expect.poll(() => query(url, 'SELECT 1 FROM pg_locks WHERE NOT granted')).toHaveLength(1)
  ana.here.set('typing')
  await expect.poll(() => linesOf(ben.here.peers)).toEqual(['ana: "typing"'])
  expect([pools[0].idleCount, ana.memory.status.unsent]).toEqual([0, 1])
  await blocker.query('ROLLBACK')
  await receipt.synced()
})

test('presence goes on after a restore, also with a new node, and after the database has crashed', async () => {
  const { url, ana, ben } = await twoNodes()
  const store = postgresStore(url)
  await copyStore(memoryStore(), store)
  const agent = presence(await peer((await startServer({ store })).server))
  const sees = (state) =>
    expect.poll(() => [ben.here, agent].map(({ peers }) => linesOf(peers)[0])).toEqual(Array(2).fill(`ana: "${state}"`))
  ana.here.set('restored')
  await sees('restored')
  await cluster.restart()
  ana.here.set('recovered')
  await sees('recovered')
})
