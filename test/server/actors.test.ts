import { setFlagsFromString } from 'node:v8'
import { runInNewContext } from 'node:vm'
import { erase } from 'factweave'
import { pack, search } from 'factweave/agent'
import { openThread } from 'factweave/prompt'
import { expect, test } from 'vitest'
import { withCode } from '../support/local-memory.js'
import { peer } from './devices.js'
import { settle, virtualHub } from './virtual-hub.js'

/** All that a memory shows of "pref.tea". */
const shown = async (memory) => ({
  value: memory.get('pref.tea'),
  quote: memory.explain('pref.tea').standing[0]?.evidence?.quote,
  packed: (await pack(memory, { query: 'oolong', tokenBudget: 200 })).text.includes('oolong'),
  found: search(memory, 'oolong')
    .map(({ kind }) => kind)
    .sort(),
})
const NOTHING = { value: undefined, quote: undefined, packed: false, found: [] }
const ALL = { value: 'oolong', quote: 'I like oolong', packed: true, found: ['fact', 'message'] }

function sayTea(memory) {
  const { id } = openThread(memory, 't').append({ role: 'user', content: 'I like oolong' })
  memory.set('pref.tea', 'oolong', { evidence: { thread: 't', messages: [id], quote: 'I like oolong' } })
}

async function twoActors() {
  const { hub, store } = virtualHub()
  return { hub, store, one: await peer(hub, { actor: 'one' }), other: await peer(hub, { actor: 'other' }) }
}

test("an actor's writes show to nobody else before they are on disk", async () => {
  const { store, one, other } = await twoActors()
  const heard = []
  other.subscribe(({ keys }) => heard.push(...keys))
  const { version } = other.pin({ asOf: 1 })
  expect(await shown(one)).toEqual(NOTHING)
  const release = store.hold('write')
  sayTea(one)
  await settle()
  expect([await shown(one), await shown(other)]).toEqual([ALL, NOTHING])
  expect([heard, other.pin({ asOf: 1 }).version]).toEqual([[], version])
  release()
  await one.sync()
  expect([await shown(one), await shown(other), heard]).toEqual([ALL, ALL, ['pref.tea']])
})

test.each([
  [{ thread: 't' }, { ...ALL, quote: undefined, found: ['fact'] }],
  [{ space: 'u1' }, NOTHING],
])('erasing %o acts at once for its actor, and for the others once it is on disk', async (target, left) => {
  const { store, one, other } = await twoActors()
  sayTea(other)
  await other.sync()
  expect(await shown(one)).toEqual(ALL)
  const release = store.hold('write')
  const { receipt } = erase(one, target)
  await settle()
  expect([await shown(one), await shown(other)]).toEqual([left, ALL])
  release()
  await receipt.synced()
  expect([await shown(one), await shown(other)]).toEqual([left, left])
})

test('views hold still while two actors write, and each hears of a write once', async () => {
  const { one, other } = await twoActors()
  const heard = []
  one.subscribe(({ local }) => heard.push(local))
  other.increment('steps', 10)
  one.increment('steps', 1)
  const views = [one.pin(), other.pin()]
  await Promise.all([one.sync(), other.sync()])
  const reopened = await Promise.all(views.map(({ version }) => other.at(version)))
  expect([...views, ...reopened, one, other].map((view) => view.get('steps'))).toEqual([1, 10, 1, 10, 11, 11])
  expect(heard).toEqual([true, false])
})

test('a write based on a view from just after its own erasure stands', async () => {
  const { hub, one } = await twoActors()
  one.set('city', 'Oslo')
  one.erase('city')
  const basedOn = one.pin()
  await one.sync()
  await one.set('city', 'Lisbon', { basedOn }).synced()
  expect((await peer(hub)).get('city')).toBe('Lisbon')
})

test('a lost swap is taken back from its actor alone', async () => {
  const { one, other } = await twoActors()
  one.set('city', 'Porto')
  const lost = other.set('city', 'Oslo', { ifUnchanged: true })
  await expect(lost.synced()).rejects.toThrow(withCode('stale_read'))
  expect([one, other].map((memory) => memory.explain('city').standing.map(({ value }) => value))).toEqual([
    ['Porto'],
    ['Porto'],
  ])
})

test('each further actor takes far under 1 MB, with 5,000 facts', async () => {
  setFlagsFromString('--expose-gc')
  const collect = runInNewContext('gc')
  const heap = () => {
    collect()
    return process.memoryUsage().heapUsed
  }
  const { hub, one } = await twoActors()
  for (let count = 0; count < 5000; count++) one.set(`free.${count}`, { name: `thing ${count}` })
  await one.sync()
  const use = async (actor) => {
    const memory = await peer(hub, { actor })
    await memory.set('city', actor).synced()
    expect(memory.entries()).toHaveLength(5001)
    await pack(memory, { query: 'thing 7', tokenBudget: 200 })
  }
  await use('first')
  const before = heap()
  for (let count = 0; count < 10; count++) await use(`actor ${count}`)
  expect((heap() - before) / 10).toBeLessThan(300_000)
})
