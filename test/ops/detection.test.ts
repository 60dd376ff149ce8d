import { countWrites } from 'factweave'
import { pino } from 'pino'
import { expect, test } from 'vitest'
import { rangesOf, replicaOf } from '../../packages/core/index.js'
import { startServer } from '../support/server.js'
import { device, schema } from './devices.js'
import { httpClient, scrape } from './http-client.js'

async function start(options = {}) {
  const lines = []
  const logger = pino({ level: 'debug' }, { write: (line) => lines.push(line) })
  return { ...(await startServer({ metrics: true, logger, schema, ...options })), lines }
}

test('sessions show as a distribution over spaces', async () => {
  const { url } = await start()
  const [phone] = [await device(url), await device(url), await device(url), await device(url, { space: 'u2' })]
  expect(await scrape(url)).toMatchObject({
    connections: 4,
    'spaces_by_sessions{le="2"}': 1,
    'spaces_by_sessions{le="3"}': 2,
    'concurrent_sessions_bucket{le="1"}': 2,
    'concurrent_sessions_bucket{le="2"}': 3,
    concurrent_sessions_count: 4,
  })
  await phone.close()
  await expect.poll(() => scrape(url)).toMatchObject({ connections: 3, 'spaces_by_sessions{le="2"}': 2 })
})

test('the server and a client count the same stale reads, conflicts, outranked and refused writes', async () => {
  const { url, token } = await start({ auth: true, metrics: { token: 'scraper' } })
  const phone = await device(url, { auth: await token({ actor: 'phone', spaces: ['u1'] }) })
  const limited = await token({ actor: 'agent', spaces: ['u1'], maxSource: 'inferred' })
  const agent = await device(url, { auth: limited, source: 'inferred' })
  const counters = countWrites(phone)
  const stale = agent.pin()
  await phone.set('city', 'Lisbon').synced()
  await agent.sync()
  await agent.set('city', 'Porto', { basedOn: stale }).synced()
  await agent.set('city', 'Faro').synced()
  await expect(agent.set('city', 'Forged', { source: 'stated' }).synced()).rejects.toThrow()
  await phone.sync()

  expect(counters.read()).toMatchObject({
    writes: 3,
    staleReads: 1,
    conflicts: 1,
    outranked: 2,
    refused: 1,
    vanished: 0,
  })
  expect(await scrape(url, 'scraper')).toMatchObject({
    writes_total: 3,
    stale_read_writes_total: 1,
    conflicts_total: 1,
    outranked_writes_total: 2,
    'refused_commits_total{code="forbidden"}': 1,
    vanished_facts_total: 0,
  })
})

test('the alarm stays quiet for a retraction, an expiry and an erasure, and fires when a faulty prune takes a fact', async () => {
  const { url, lines } = await start()
  const phone = await device(url)
  phone.set('pref.retracted', 'x')
  phone.set('pref.expired', 'x', { validTo: Date.now() + 1 })
  phone.set('pref.erased', 'x')
  await phone.set('city', 'Lisbon').synced()
  phone.retract('pref.retracted')
  await phone.erase('pref.erased').synced()
  expect(await scrape(url)).toMatchObject({ vanished_facts_total: 0 })

  const replica = replicaOf(phone)
  const prune = replica.commit((draft) => draft.record('prune', { ranges: rangesOf(replica.claims('city')) }))
  await prune.synced()
  expect(await httpClient(url).values()).toEqual({})
  expect(await scrape(url)).toMatchObject({ vanished_facts_total: 1 })
  expect(lines.map((line) => JSON.parse(line)).filter(({ event }) => event === 'vanished')).toMatchObject([
    { level: 50, space: 'u1', facts: 1, commits: [prune.id] },
  ])
})

test('logs and metrics hold no key, value or token, whatever goes wrong', async () => {
  const authenticate = ({ token }) => {
    if (token !== 'PRIVATE-good') throw new Error(`no such token\n    at ${token}`)
    return { actor: 'agent', spaces: ['u1'], readOnlyKeys: ['pref.PRIVATE-locked'] }
  }
  const { url, lines } = await start({ auth: { authenticate }, metrics: { token: 'PRIVATE-scraper' } })
  const api = httpClient(url, 'u1', 'PRIVATE-good')
  await api.set('pref.PRIVATE', 'PRIVATE')
  await api.set('PRIVATE', 'PRIVATE')
  await api.post('write', '{PRIVATE')
  await api.get('facts', { key: 'pref.PRIVATE' })
  await api.post('pack', { query: 'PRIVATE' })
  await httpClient(url, 'u1', 'PRIVATE-bad').get('facts')
  const phone = await device(url, { auth: 'PRIVATE-good' })
  await expect(phone.set('pref.PRIVATE-locked', 'PRIVATE').synced()).rejects.toThrow()

  const logged = lines.map((line) => JSON.parse(line))
  expect(logged.filter(({ event }) => event === 'request').map(({ status }) => status)).toEqual([
    200, 422, 400, 200, 200, 503,
  ])
  expect(logged).toContainEqual(expect.objectContaining({ event: 'refused', actor: 'agent', code: 'forbidden' }))
  expect(lines.join('') + JSON.stringify(await scrape(url, 'PRIVATE-scraper'))).not.toContain('PRIVATE')
})

test.each([
  [{ metrics: false }, undefined, 404],
  [{ auth: true }, undefined, 403],
  [{ auth: true, metrics: { token: 'right' } }, 'wrong', 401],
  [{ auth: true, metrics: { token: 'right' } }, 'right', 200],
])('/metrics under %j, with the token %s, answers %i', async (options, token, status) => {
  const { url } = await start(options)
  const response = await fetch(`${url.replace('ws', 'http')}/metrics`, {
    headers: { authorization: `Bearer ${token}` },
  })
  expect(response.status).toBe(status)
})
