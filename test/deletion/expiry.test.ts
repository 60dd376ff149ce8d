import { listThreads, openThread } from 'factweave/prompt'
import { memoryStore } from 'factweave/server'
import { describe, expect, it } from 'vitest'
import { expire } from '../../packages/server/feed/expiry.js'
import { virtualHub } from '../server/virtual-hub.js'
import { factweave } from '../support/in-process-cli.js'
import { withCode } from '../support/local-memory.js'
import { startServer } from '../support/server.js'
import { virtualTime } from '../support/virtual-time.js'
import { device, earlier, schema, storeKinds } from './support.js'

const DAY = 86_400_000
const POLICY = { threadsAfterMs: 90 * DAY, claimsAfterMs: 90 * DAY }
const { kinds } = storeKinds()

/** A thread of this age, with a value that was replaced then. */
const talk = (server, space, id, ageMs) => earlier(ageMs, () => say(server, space, id))

async function say(server, space, id) {
  const memory = await server.open({ schema, space, source: 'stated' })
  const file = { type: 'attachment', mediaType: 'image/png', url: `https://files.example/${id}` }
  openThread(memory, id).append({ role: 'user', content: [{ type: 'text', text: id }, file] })
  for (const city of ['Lisbon', 'Porto']) memory.set(`note.${id}`, city)
  await memory.close()
}

async function threadsIn(server, space) {
  const memory = await server.open({ schema, space })
  const ids = listThreads(memory).map(({ id }) => id)
  await memory.close()
  return ids.sort()
}

it('reports in a dry run just what then goes, from the server and its devices', async () => {
  const store = memoryStore()
  const { server, url } = await startServer({ store })
  await talk(server, 'a', 'old', 100 * DAY)
  for (const space of ['a', 'b']) await talk(server, space, 'new', DAY)
  const phone = await device({ url, space: 'a' })
  const { seq } = await store.read('a', 0)

  const dry = await server.expireNow(POLICY, { dryRun: true })
  const expired = [{ space: 'a', records: { message: 1, claim: 1 }, urls: ['https://files.example/old'] }]
  expect(dry).toEqual({ spaces: 2, expired, failed: [] })
  expect((await store.read('a', 0)).seq).toBe(seq)
  expect(await server.expireNow(POLICY)).toEqual(dry)
  await phone.sync()
  expect([listThreads(phone).map(({ id }) => id), phone.get('note.old')]).toEqual([['new'], 'Porto'])
  expect((await server.expireNow(POLICY)).expired).toEqual([])
})

it('takes a policy for each space, and goes on past one that fails', async () => {
  const { server } = await startServer({ store: memoryStore() })
  for (const space of ['bad', 'free', 'paid']) await talk(server, space, 'old', 100 * DAY)
  const policies = { bad: { threadsAfterMs: -1 }, free: POLICY }
  const { expired, failed } = await server.expireNow(async (space) => policies[space])
  expect(expired.map(({ space }) => space)).toEqual(['free'])
  expect(failed).toMatchObject([{ space: 'bad', error: { code: 'invalid_argument' } }])
  for (const space of ['bad', 'paid']) expect(await threadsIn(server, space)).toEqual(['old'])
})

it.each([{}, { threadsBefore: DAY }, { threadsAfterMs: 0 }, { threadsAfterMs: '90d' }, undefined])(
  'refuses the policy %o',
  async (policy) => {
    const { server } = await startServer({ store: memoryStore() })
    expect(() => server.expire(policy)).toThrow(withCode('invalid_argument'))
    await expect(server.expireNow(policy)).rejects.toThrow(withCode('invalid_argument'))
  },
)

it('refuses an option that it would ignore, such as a dry run on a schedule', async () => {
  const { server } = await startServer({ store: memoryStore() })
  for (const options of [{ dryRun: true }, { everyMs: 0 }])
    expect(() => server.expire(POLICY, options)).toThrow(withCode('invalid_argument'))
  await expect(server.expireNow(POLICY, { dryrun: true })).rejects.toThrow(withCode('invalid_argument'))
})

it('gives each space one turn in a period, across nodes, writes and restarts, also if nobody uses it', async () => {
  const MINUTE = 60_000
  await import('../../packages/agent/retention/prune.js')
  const clock = virtualTime(Date.now())
  const store = memoryStore(clock)
  const [turns, gone] = [[], []]
  const boot = () => {
    const { hub } = virtualHub({ clock, store: store.reopen() })
    const policy = (space) => turns.push(space) && { threadsAfterMs: 15 * MINUTE }
    expire(hub, policy, { everyMs: 10 * MINUTE, onExpired: ({ space }) => gone.push(space) })
    return hub
  }
  const writer = virtualHub({ clock, store: store.reopen() }).hub
  await clock.until(say(writer, 'idle', 'old'))
  await clock.advance(20 * MINUTE)
  await clock.until(say(writer, 'busy', 'first'))
  const nodes = [boot(), boot()]
  await clock.advance(2 * MINUTE)
  expect([turns.splice(0).sort(), gone]).toEqual([['busy', 'idle'], ['idle']])

  await clock.until(say(nodes[0], 'busy', 'second'))
  await clock.until(nodes.pop().close())
  nodes.push(boot())
  await clock.advance(7 * MINUTE)
  expect(turns).toEqual([])
  await clock.until(nodes[1].deleteSpace('idle'))
  await clock.advance(4 * MINUTE)
  expect(turns.splice(0)).toEqual(['busy'])
})

describe.each(Object.keys(kinds))('on %s', (kind) => {
  it('runs once across two nodes, and a write brings no turn forward', async () => {
    const open = await kinds[kind]()
    const [a, b] = [await startServer({ store: open() }), await startServer({ store: open() })]
    const spaces = ['a', 'b', 'c', 'd', 'e']
    for (const space of spaces) await talk(a.server, space, 'old', 100 * DAY)
    const [turns, gone] = [[], []]
    const start = ({ server }) =>
      server.expire((space) => turns.push(space) && POLICY, { onExpired: ({ space }) => gone.push(space) })
    const feeds = [a, b].map(start)
    await expect.poll(() => gone.toSorted(), { timeout: 10_000 }).toEqual(spaces)
    for (const feed of feeds) await feed.close()
    expect(await threadsIn(b.server, 'a')).toEqual([])

    for (const space of ['a', 'z']) await talk(a.server, space, 'late', 100 * DAY)
    const feed = start(b)
    await expect.poll(() => gone).toContain('z')
    await feed.close()
    expect([await threadsIn(b.server, 'a'), a.errors, b.errors]).toEqual([['late'], [], []])
    expect(turns.toSorted()).toEqual([...spaces, 'z'])
  })
})

it('expires from the command line', async () => {
  const { server, data } = await startServer()
  await talk(server, 'a', 'old', 100 * DAY)
  const run = (...args) => factweave('expire', ...args, '--data', data)
  expect((await run('threads=90d', '--dry-run')).stdout).toBe('a: 1 message\nWould prune 1 of 1 spaces.\n')
  for (const policy of ['threads=90', 'facts=90d', 'threads=6m']) expect((await run(policy)).code).toBe(2)
  expect(await threadsIn(server, 'a')).toEqual(['old'])
  expect(JSON.parse((await run('threads=90d,claims=1d', '--json')).stdout).expired[0].records).toEqual({
    message: 1,
    claim: 1,
  })
  expect(await threadsIn(server, 'a')).toEqual([])
})
