import { memoryStore, postgresStore } from 'factweave/server'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { withCode } from '../support/local-memory.js'
import { startPostgres } from '../support/postgres.js'
import { startServer } from '../support/server.js'
import { tempDir } from '../support/temp-dir.js'
import { gate, schema } from './support.js'

let cluster
beforeAll(async () => {
  cluster = await startPostgres()
})
afterAll(() => cluster?.stop())

/** Each gives a function that starts one more node on the same data. */
const STORES = {
  async SQLite() {
    const data = tempDir()
    return () => startServer({ data })
  },
  async PostgreSQL() {
    const url = await cluster.createDatabase()
    return () => startServer({ store: postgresStore(url) })
  },
  async "an app's own store"() {
    const store = memoryStore()
    return () => startServer({ store: { ...store.reopen() } })
  },
}

async function write(server, space, city = 'Lisbon') {
  const memory = await server.open({ schema, space, source: 'stated' })
  await memory.set('city', city).synced()
  await memory.close()
}

/** Notes the city that the handler finds in each space. */
function follow(server, then = (_change) => {}, name = 'crm') {
  const seen = []
  const feed = server.feed(name, async (change) => {
    const memory = await server.open({ schema, space: change.space })
    await memory.sync()
    seen.push(`${change.space} ${memory.get('city')}`)
    await memory.close()
    await then(change)
  })
  return { feed, seen, comesTo: (...lines) => expect.poll(() => seen).toEqual(expect.arrayContaining(lines)) }
}

describe.each(Object.entries(STORES))('a feed on %s', (name, open) => {
  const isDurable = !name.includes('own')

  test('starts with every space, follows changes, and misses none while it is down', async () => {
    const start = await open()
    const { server, errors } = await start()
    await write(server, 'a')
    await write(server, "b'\\é")
    const first = follow(server)
    await first.comesTo('a Lisbon', "b'\\é Lisbon")
    await write(server, 'a', 'Porto')
    await first.comesTo('a Porto')
    await first.feed.close()
    await write(server, 'c')
    await server.close()

    const second = follow((await start()).server)
    await second.comesTo('c Lisbon')
    if (isDurable) expect(second.seen).not.toContain("b'\\é Lisbon")
    expect(errors).toEqual([])
  })

  test('brings a space again after a throw, on request, and if it changed meanwhile', async () => {
    const { server, errors } = await (await open())()
    await write(server, 'a')
    const steps = [
      () => Promise.reject(new Error('No CRM')),
      ({ again }) => again(5),
      () => write(server, 'a', 'Porto'),
    ]
    const { seen } = follow(server, (change) => steps.shift()?.(change))
    await expect.poll(() => seen).toEqual(['a Lisbon', 'a Lisbon', 'a Lisbon', 'a Porto'])
    expect(errors).toMatchObject([{ code: 'callback_failed' }])
  })

  test('starts over once it has been removed, and other names keep their place', async () => {
    const { server } = await (await open())()
    await write(server, 'a')
    const [removed, other] = [follow(server), follow(server, undefined, 'audit')]
    await Promise.all([removed.comesTo('a Lisbon'), other.comesTo('a Lisbon')])
    await removed.feed.remove()
    await follow(server).comesTo('a Lisbon')
    await write(server, 'b')
    await other.comesTo('b Lisbon')
    expect(removed.seen).not.toContain('b Lisbon')
  })

  test('keeps to its concurrency', async () => {
    const { server } = await (await open())()
    for (const space of 'abcdef') await write(server, space)
    const [go, done] = [gate(), new Set()]
    let [running, most] = [0, 0]
    const handle = async ({ space }) => {
      most = Math.max(most, ++running)
      await go
      running--
      done.add(space)
    }
    server.feed('crm', handle, { concurrency: 2 })
    await expect.poll(() => running).toBe(2)
    await write(server, 'g')
    go.open()
    await expect.poll(() => done.size).toBe(7)
    expect(most).toBe(2)
  })

  if (isDurable)
    test('shares its spaces among nodes, each with one handler at a time', async () => {
      const start = await open()
      const nodes = [await start(), await start()]
      const [busy, go, overlaps] = [new Set(), gate(), []]
      const hold = async ({ space }) => {
        if (busy.has(space)) overlaps.push(space)
        busy.add(space)
        await go
        busy.delete(space)
      }
      const feeds = nodes.map(({ server }) => follow(server, hold))
      const spaces = Array.from({ length: 20 }, (_, at) => `u${at}`)
      for (const space of spaces) await write(nodes[0].server, space)
      // One node takes 16 at a time, so both have some.
      await expect.poll(() => busy.size).toBe(20)
      for (const space of spaces) await write(nodes[1].server, space, 'Porto')
      go.open()
      const latest = spaces.map((space) => `${space} Porto`)
      await expect.poll(() => feeds.flatMap(({ seen }) => seen)).toEqual(expect.arrayContaining(latest))
      expect(overlaps).toEqual([])
    })
})

test('bad arguments are refused at once', async () => {
  const { server } = await startServer()
  for (const args of [
    ['', () => {}],
    ['crm'],
    ['crm', () => {}, { concurrency: 0 }],
    ['crm', () => {}, { concurency: 1 }],
  ])
    expect(() => server.feed(...args)).toThrow(withCode('invalid_argument'))
})
