import { setTimeout as sleep } from 'node:timers/promises'
import { postgresStore } from 'factweave/server'
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest'
import { Ledger, unseal } from '../../packages/core/index.js'
import { startServe } from '../support/cli.js'
import { withCode } from '../support/local-memory.js'
import { query, startPostgres } from '../support/postgres.js'
import { startServer } from '../support/server.js'
import { startDatabaseProxy } from './database-proxy.js'
import { device, schema } from './devices.js'
import { httpClient, scrape } from './http-client.js'

/** How many times to go through every fault. */
const ROUNDS = Number(process.env.FAULT_ROUNDS ?? 1)

let cluster
beforeAll(async () => {
  cluster = await startPostgres()
})
afterAll(() => cluster?.stop())

async function twoNodes(options = {}) {
  const proxy = await startDatabaseProxy(await cluster.createDatabase())
  const start = () => startServer({ store: postgresStore(proxy.url, { pollMs: 20 }), ...options })
  const nodes = await Promise.all([start(), start()])
  return { proxy, nodes, apis: nodes.map(({ url }) => httpClient(url)) }
}

/** Has the database itself keep every entry ever committed, which no compaction or later upload can mend. */
const WITNESS = `CREATE TABLE witness AS TABLE factweave_entries WITH NO DATA;
  CREATE FUNCTION witness() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO witness SELECT NEW.*; RETURN NULL; END';
  CREATE TRIGGER witness AFTER INSERT ON factweave_entries FOR EACH ROW EXECUTE FUNCTION witness()`

test('killed nodes, a crashed database, lost notifications and lost answers cost no acknowledged write', {
  timeout: 120_000 * ROUNDS,
}, async ({ annotate }) => {
  const url = await cluster.createDatabase()
  const proxy = await startDatabaseProxy(url)
  const start = (port = '0') =>
    startServe(['--no-auth', '--database-url', proxy.url, '--port', port, '--log-level', 'silent'])
  const nodes = await Promise.all([start(), start()])
  await query(url, WITNESS)
  const phones = await Promise.all(nodes.map((node) => device(node.url)))
  const acknowledged = []
  const counts = [0, 0, 0, 0]
  let isLoading = true
  let attempts = 0
  onTestFinished(() => {
    isLoading = false
  })

  // An HTTP writer never sends a write again, so nothing can hide a loss.
  const overHttp = (node) => (key) => httpClient(node.url).set(key, 'x')
  const overSocket = (phone) => async (key) => {
    const receipt = phone.set(key, 'x')
    return { receipt: receipt.id, ...(await receipt.synced({ timeoutMs: 60_000 })) }
  }
  const load = [...nodes.map(overHttp), ...phones.map(overSocket)].map(async (write, index) => {
    while (isLoading) {
      const answer = await write(`pref.${attempts++}`).catch(() => undefined)
      if (answer?.seq) {
        acknowledged.push(answer)
        counts[index]++
      } else await sleep(20)
    }
  })
  const allProgress = async () => {
    const before = [...counts]
    await expect.poll(() => counts.every((count, index) => count >= before[index] + 10), { timeout: 60_000 }).toBe(true)
  }

  await allProgress()
  for (let round = 0; round < ROUNDS; round++) {
    const victim = round % 2
    await nodes[victim].stop('SIGKILL')
    nodes[victim] = await start(new URL(nodes[victim].url).port)
    await allProgress()
    const { dropped } = proxy
    proxy.dropsNotifications = true
    await cluster.restart()
    await allProgress()
    await expect.poll(() => proxy.dropped).toBeGreaterThan(dropped + 10)
    proxy.commitAnswersToLose = 3
    await expect.poll(() => proxy.commitAnswersToLose).toBe(0)
    await allProgress()
    proxy.dropsNotifications = false
  }
  isLoading = false
  await Promise.all(load)
  await Promise.all(phones.map((phone) => phone.sync()))
  expect(phones[0].entries().length).toBeGreaterThanOrEqual(acknowledged.length)
  expect((await Promise.all(nodes.map((node) => node.stop()))).map(({ code }) => code)).toEqual([0, 0])

  const entries = await query(url, 'SELECT seq::int, data FROM witness ORDER BY seq')
  expect(entries.map(({ seq }) => seq)).toEqual(entries.map((_, index) => index + 1))
  const replayed = new Ledger(() => {})
  const storedAt = new Map()
  for (const { seq, data } of entries) {
    for (const { records } of replayed.merge([unseal(data)]).commits)
      for (const { id } of records) storedAt.set(id, seq)
  }
  const final = new Ledger(() => {})
  const store = postgresStore(url)
  final.merge((await store.read('u1', 0).finally(() => store.close())).updates.map(unseal))
  expect(
    acknowledged.filter(({ receipt, seq }) => !(storedAt.get(receipt) <= seq && final.store.get(receipt))),
  ).toEqual([])
  expect(new Set(acknowledged.map(({ epoch }) => epoch)).size).toBe(1)
  await annotate(
    `${acknowledged.length} acknowledged writes, ${entries.length} entries, ${proxy.dropped} notifications dropped`,
  )
})

test('with every notification lost, a read on one node sees what the other acknowledged', async () => {
  const { proxy, apis, nodes } = await twoNodes()
  proxy.dropsNotifications = true
  for (let turn = 0; turn < 40; turn++) {
    const [writer, reader] = turn % 2 ? apis : apis.toReversed()
    const { receipt, seq } = await writer.set('city', `city ${turn}`)
    const demand = [{}, { after: receipt }, { minSeq: seq }][turn % 3]
    expect((await reader.post('pack', demand)).text).toContain(`"city ${turn}"`)
  }
  const idle = await device(nodes[0].url)
  await apis[1].set('city', 'pushed')
  await expect.poll(() => idle.get('city')).toBe('pushed')
})

test('compare-and-swap has one winner across nodes', async () => {
  const { apis, nodes } = await twoNodes()
  for (let round = 0; round < 20; round++) {
    const peers = await Promise.all(nodes.map(({ server }) => server.open({ schema, space: 'u1', source: 'stated' })))
    const swaps = peers.map((peer, index) =>
      peer.set('city', `${round} on ${index}`, { basedOn: peer.pin(), ifUnchanged: true }),
    )
    const outcomes = await Promise.allSettled(swaps.map((receipt) => receipt.synced()))
    expect(outcomes.filter(({ reason }) => reason).map(({ reason }) => reason)).toEqual([withCode('stale_read')])
    expect((await apis[round % 2].values()).city).toBe(`${round} on ${outcomes.findIndex(({ value }) => value)}`)
    await Promise.all(peers.map((peer) => peer.close()))
  }

  const addTen = async (api) => {
    for (let added = 0; added < 10; ) {
      const { facts, version } = await api.get('facts', { key: 'total' })
      const { status } = await api.set('total', (facts[0]?.value ?? 0) + 1, { basedOn: version, ifUnchanged: true })
      expect([200, 409]).toContain(status)
      if (status === 200) added++
    }
  }
  await Promise.all([...apis, ...apis].map(addTen))
  expect((await apis[0].values()).total).toBe(40)
})

test('a write counts on one node only, and a revocation reaches both', async () => {
  const { nodes, proxy } = await twoNodes({ auth: true, metrics: { token: 'scraper' } })
  proxy.dropsNotifications = true
  const token = await nodes[0].token()
  const apis = nodes.map(({ url }) => httpClient(url, 'u1', token))
  for (const index of [0, 1, 0, 1, 1]) await apis[index].set('city', 'x')
  await apis[0].values()
  const scrapes = await Promise.all(nodes.map(({ url }) => scrape(url, 'scraper')))
  expect(scrapes.map((samples) => samples.writes_total)).toEqual([2, 3])
  await nodes[0].server.revoke({ actor: 'user' })
  await expect.poll(async () => (await apis[1].get('facts')).status).toBe(401)
})
