import { describe, expect, test } from 'vitest'
import { z } from 'zod'
import { exchange, localMemory, withCode } from '../../../test/support/local-memory.js'
import {
  counter,
  createMemory,
  defineSchema,
  fact,
  guardsHold,
  inferSchema,
  limits,
  list,
  max,
  Replica,
  replicaOf,
  set,
} from '../index.js'

const schema = defineSchema({
  city: fact(z.string()),
  dose: fact(z.number(), { merge: 'manual' }),
  'pref.*': fact(z.enum(['like', 'dislike'])),
  'pref.score.*': fact(z.number()),
  'free.*': fact(z.unknown()),
  todos: set(z.string().trim()),
  steps: counter(),
  log: list(z.string()),
  best: max(),
})
const pair = (options) => [localMemory(schema, options), localMemory(schema, options)]

describe('a write', () => {
  const nested = (depth) => (depth ? [nested(depth - 1)] : 0)
  test.each([
    ['unknown_key', /"town"/, (m) => m.set('town', 'x')],
    ['invalid_value', /"pref.tea"/, (m) => m.set('pref.tea', 'love')],
    ['invalid_value', /"pref.score.tea"/, (m) => m.set('pref.score.tea', 'like')],
    ['wrong_kind', /is a set/, (m) => m.set('todos', ['x'])],
    ['wrong_kind', /is a fact/, (m) => m.increment('city')],
    ['invalid_value', /safe integers/, (m) => m.increment('steps', 0.5)],
    ['invalid_value', /takes a number/, (m) => m.set('best', '3')],
    ['invalid_argument', /source/, (m) => m.set('city', 'x', { source: 'told' })],
    ['invalid_argument', /confidence/, (m) => m.set('city', 'x', { confidence: 2 })],
    ['invalid_argument', /saidAt/, (m) => m.set('city', 'x', { saidAt: '2026-02-30' })],
    ['invalid_argument', /saidAt/, (m) => m.set('city', 'x', { saidAt: '1/2/2026' })],
    ['invalid_argument', /validTo/, (m) => m.set('city', 'x', { validFrom: 5, validTo: 5 })],
    ['invalid_argument', /not a version/, (m) => m.set('city', 'x', { basedOn: 'yesterday' })],
    ['invalid_argument', /synchronous/, (m) => m.commit(async (tx) => tx.set('city', 'x'))],
    ['invalid_argument', /through the transaction/, (m) => m.commit(() => m.set('city', 'x'))],
    ['invalid_argument', /\{ member \}/, (m) => m.erase('todos', 'milk')],
    ['invalid_argument', /member is undefined/, (m) => m.erase('todos', { member: undefined })],
    ['invalid_argument', /memory.erase/, (m) => m.commit((tx) => tx.erase('todos'))],
    ['invalid_argument', /must be an object/, (m) => m.set('city', 'x', null)],
    ['invalid_argument', /takes a function/, (m) => m.commit({ city: 'x' })],
    ['invalid_argument', /list of keys/, (m) => m.set('city', 'x', { ifUnchanged: 'city' })],
    ['unknown_key', /"town"/, (m) => m.set('city', 'x', { ifUnchanged: ['town'] })],
    ['invalid_argument', /whole commit/, (m) => m.commit((tx) => tx.set('city', 'x', { ifUnchanged: true }))],
    ['limit_exceeded', /1024/, (m) => m.set(`free.${'k'.repeat(1024)}`, 1)],
    ['limit_exceeded', /64 levels/, (m) => m.set('free.x', nested(65))],
    ['limit_exceeded', /"city"/, (m) => m.set('city', 'é'.repeat(limits.recordBytes / 2))],
    [
      'limit_exceeded',
      /commit/,
      (m) => m.commit((tx) => Array.from({ length: 17 }, () => tx.append('log', 'x'.repeat(1e6)))),
    ],
  ])('fails with %s (%s), and leaves nothing', (code, message, write) => {
    const memory = localMemory(schema)
    expect(() => write(memory)).toThrow(withCode(code, message))
    expect(memory.changes()).toEqual(localMemory(schema).changes())
    memory.set('free.x', nested(64))
    const peer = localMemory(schema)
    peer.merge(memory.changes())
    expect(peer.entries()).toEqual([['free.x', nested(64)]])
  })

  test('needs a source from somewhere', () => {
    const memory = localMemory(schema, { source: undefined })
    expect(() => memory.set('city', 'Lisbon')).toThrow(withCode('missing_source'))
    memory.set('city', 'Lisbon', { source: 'observed' })
    expect(memory.explain('city').winner.source).toBe('observed')
  })

  test('stores what its type puts out, if readers will accept that', () => {
    const memory = localMemory(
      defineSchema({ todos: schema.keys.todos, size: fact(z.string().transform((text) => text.length)) }),
    )
    memory.add('todos', ' milk ')
    expect(memory.get('todos')).toEqual(['milk'])
    expect(() => memory.set('size', 'abc')).toThrow(withCode('invalid_schema'))
  })

  test('carries its provenance to a peer, which can explain the result', () => {
    const phone = localMemory(schema, { actor: 'phone', session: 's1', now: () => 5000 })
    const agent = localMemory(schema, { actor: 'agent', now: () => 6000 })
    const evidence = { messages: ['m1'], quote: 'I live in Lisbon' }
    const old = phone.set('city', 'Braga', { saidAt: 1000 })
    const { id } = phone.set('city', 'Lisbon', { saidAt: new Date(4000), step: 3, confidence: 0.9, evidence })
    agent.set('city', 'Porto', { source: 'inferred' })
    agent.merge(phone.changes())
    const { winner, beaten } = agent.explain('city')
    expect(winner).toEqual({
      ...{
        id,
        commit: id,
        key: 'city',
        op: 'set',
        value: 'Lisbon',
        source: 'stated',
        confidence: 0.9,
        step: 3,
        evidence,
      },
      ...{ saidAt: 4000, recordedAt: 5000, actor: 'phone', session: 's1', replaces: [old.id] },
      read: { claims: [old.id], at: 5000, stale: false },
    })
    expect(beaten.map(({ claim, reason }) => [claim.value, reason])).toEqual([
      ['Porto', 'source'],
      ['Braga', 'replaced'],
    ])
    expect(id.length).toBeLessThanOrEqual(64)
  })

  test('dated in the far future fixes nothing in place', () => {
    const [wrong, right] = [
      localMemory(schema, { now: () => Date.UTC(2036, 0) }),
      localMemory(schema, { now: () => Date.UTC(2026, 0) }),
    ]
    wrong.set('city', 'Lisbon')
    right.merge(wrong.changes())
    right.set('city', 'Porto', { saidAt: Date.UTC(2026, 0) })
    expect(right.get('city')).toBe('Porto')
  })

  test('that echoes the current value is skipped only if it is a guess', () => {
    const memory = localMemory(schema)
    const first = memory.set('city', 'Lisbon')
    expect(memory.set('city', 'Lisbon', { source: 'inferred' }).id).toBe(first.id)
    expect(memory.set('city', 'Lisbon').id).not.toBe(first.id)
  })

  test('with an idempotency key counts once, here and across devices, however it was split', () => {
    const [a, b] = [localMemory(schema, { now: () => 1 }), localMemory(schema, { now: () => 2 })]
    const call = { idempotencyKey: 'call-1' }
    const first = a.commit((tx) => [tx.increment('steps', 15), tx.increment('steps', 25)], call)
    expect(a.increment('steps', 40, call).id).toBe(first.id)
    b.increment('steps', 40, call)
    const c = localMemory(schema)
    c.merge(b.changes())
    c.retract('steps')
    exchange(a, b)
    expect([a.get('steps'), b.get('steps')]).toEqual([40, 40])
    a.merge(c.changes())
    expect(a.get('steps')).toBe(0)
  })

  test("that repeats a guess's idempotency key as a statement takes its place", () => {
    const memory = localMemory(schema)
    for (const source of ['inferred', 'stated']) memory.set('city', source, { source, idempotencyKey: 'call' })
    expect(memory.get('city')).toBe('stated')
  })

  test('with a window names only the claims that no other already replaces there', () => {
    const memory = localMemory(schema)
    for (let day = 0; day < 50; day++) memory.set('city', `town ${day}`, { validFrom: day })
    expect(memory.explain('city').winner.replaces).toHaveLength(1)
    expect(memory.pin({ asOf: 20 }).get('city')).toBe('town 20')
  })

  test('that retracts a set also removes members whose window has not opened', () => {
    const memory = localMemory(schema, { now: () => 1 })
    memory.add('todos', 'later', { validFrom: 10 })
    memory.retract('todos')
    expect(memory.pin({ asOf: 20 }).get('todos')).toEqual([])
  })

  test('can retract a history too long for one record', () => {
    const memory = localMemory(schema)
    for (let count = 0; count < 25_000; count++) memory.increment('steps')
    memory.retract('steps', { idempotencyKey: 'reset' })
    expect(memory.get('steps')).toBe(0)
  })

  test('fails once the memory is closed', async () => {
    const memory = localMemory(schema)
    await memory.close()
    expect(() => memory.set('city', 'x')).toThrow(withCode('closed'))
  })
})

describe('a commit', () => {
  test('reads its own writes, and nobody else does until it ends', () => {
    const memory = localMemory(schema)
    let kept
    memory.commit((tx) => {
      tx.set('city', 'Lisbon')
      tx.set('city', 'Porto')
      tx.add('todos', 'a')
      tx.add('todos', 'b')
      tx.remove('todos', 'a')
      expect([tx.get('city'), tx.get('todos'), memory.get('city')]).toEqual(['Porto', ['b'], undefined])
      kept = tx
    })
    expect(memory.entries()).toEqual([
      ['city', 'Porto'],
      ['todos', ['b']],
    ])
    expect(() => kept.set('city', 'late')).toThrow(withCode('invalid_argument', /ended/))
  })

  test('with ifUnchanged fails on a stale read, of its own keys or of those listed', () => {
    const memory = localMemory(schema)
    const basedOn = memory.pin()
    memory.set('city', 'Porto')
    expect(() => memory.set('city', 'Lisbon', { basedOn, ifUnchanged: true })).toThrow(withCode('stale_read', /"city"/))
    expect(() => memory.add('todos', 'x', { basedOn, ifUnchanged: ['city'] })).toThrow(withCode('stale_read'))
    memory.add('todos', 'x', { basedOn, ifUnchanged: true })
    memory.set('city', 'Braga', { basedOn: basedOn.version })
    expect(memory.explain('city').standing[0].read).toMatchObject({ claims: [], stale: true })
  })

  test('with ifUnchanged fails after an erasure', () => {
    const memory = localMemory(schema)
    memory.set('city', 'Porto')
    const basedOn = memory.pin()
    memory.erase('city')
    expect(() => memory.add('todos', 'visit Porto', { basedOn, ifUnchanged: ['city'] })).toThrow(withCode('stale_read'))
  })

  test('from a guarded replica lets the server repeat that check', () => {
    const [first, second] = pair({ guarded: true })
    const { ledger } = replicaOf(localMemory(schema))
    const verdicts = [first, second].map((peer) => {
      peer.set('city', 'mine', { ifUnchanged: true })
      const commits = replicaOf(peer).ledger.since()
      const holds = commits.every((commit) => guardsHold(ledger, commit))
      ledger.merge([peer.changes().subarray(0, -5)])
      return holds
    })
    expect(verdicts).toEqual([true, false])
  })
})

describe('invariants', () => {
  const budget = defineSchema(
    { 'spent.*': counter(), city: fact(z.string()) },
    { invariants: { cap: (state) => state.get('spent.a') + state.get('spent.b') <= 100 || 'Over 100.' } },
  )

  test('stop a commit that would break them', () => {
    const memory = localMemory(budget)
    const basedOn = memory.pin()
    memory.increment('spent.a', 60)
    expect(() => memory.increment('spent.b', 60, { basedOn })).toThrow(withCode('invariant_broken', /"cap". Over 100/))
    memory.commit((tx) => [tx.increment('spent.b', 60), tx.increment('spent.a', -20)])
    expect(memory.get('spent.b')).toBe(60)
  })

  test('see every write of a commit with an idempotency key', () => {
    const twice = (tx) => [tx.increment('spent.a', 60), tx.increment('spent.a', 60)]
    expect(() => localMemory(budget).commit(twice, { idempotencyKey: 'call' })).toThrow(withCode('invariant_broken'))
  })

  test('are reported once when a merge breaks them, and block no other write', () => {
    const [a, b] = [localMemory(budget), localMemory(budget)]
    a.increment('spent.a', 60)
    b.increment('spent.b', 60)
    exchange(a, b)
    a.set('city', 'Lisbon')
    expect(a.violations()).toEqual([{ invariant: 'cap', message: 'Over 100.' }])
    expect(a.errors).toEqual([withCode('invariant_broken')])
  })
})

test('a manual fact holds the common value until its conflict is resolved', () => {
  const [a, b] = pair()
  a.set('dose', 10)
  exchange(a, b)
  a.set('dose', 20)
  b.set('dose', 30)
  exchange(a, b)
  expect(a.get('dose')).toBe(10)
  expect(a.conflicts().map(({ key, claims }) => [key, claims.map(({ value }) => value).sort()])).toEqual([
    ['dose', [20, 30]],
  ])
  b.resolve('dose', 25, { saidAt: 0 })
  exchange(a, b)
  expect([a.get('dose'), a.conflicts()]).toEqual([25, []])
})

test('an older app keeps and relays what it does not understand, and shows none of it', () => {
  const newer = defineSchema({
    city: fact(z.object({ name: z.string() })),
    steps: set(z.string()),
    mood: fact(z.string()),
  })
  const [author, old, reader] = [localMemory(newer), localMemory(schema), localMemory(newer)]
  author.commit((tx) => [tx.set('city', { name: 'Porto' }), tx.add('steps', 'x'), tx.set('mood', 'calm')])
  old.merge(author.changes())
  reader.merge(old.changes())
  expect(old.entries()).toEqual([])
  expect(old.explain('city').beaten[0].reason).toBe('not_understood')
  expect(reader.entries()).toEqual(author.entries())
})

test('a scope keeps its keys apart, and a tool can read either without a schema', () => {
  const memory = localMemory(schema)
  const replica = replicaOf(memory)
  const scoped = replica.scoped('thread', defineSchema({ city: counter() }))
  replica.commit((draft) => [draft.set('city', 'Lisbon'), draft.set('best', 3), draft.set('best', 2)])
  scoped.commit((draft) => draft.increment('city', 2))
  expect(createMemory(scoped).entries()).toEqual([['city', 2]])
  const guessed = (scope) =>
    new Replica({ ...replica.options, scope, schema: inferSchema(replica.ledger, scope) }).pin().entries()
  expect(guessed('')).toEqual([
    ['best', 3],
    ['city', 'Lisbon'],
  ])
  expect(guessed('thread')).toEqual([['city', 2]])
})

describe('a view', () => {
  test('holds still, and reopens on another replica once the records are there', async () => {
    const [a, b] = pair()
    a.set('city', 'Lisbon')
    const view = a.pin()
    a.set('city', 'Porto')
    await expect(b.at(view.version, { timeoutMs: 0 })).rejects.toThrow(withCode('timeout'))
    await expect(b.at(view.version, { signal: AbortSignal.abort() })).rejects.toThrow(withCode('aborted'))
    expect(() => b.set('city', 'x', { basedOn: view })).toThrow(withCode('missing_records'))
    const reopening = b.at(view.version)
    b.merge(a.changes())
    expect([view.get('city'), (await reopening).get('city'), b.get('city')]).toEqual(['Lisbon', 'Lisbon', 'Porto'])
    expect((await reopening).version).toBe(view.version)
  })

  test('tells what was true at a time from what was believed then', async () => {
    let now = Date.parse('2026-01-01')
    const memory = localMemory(schema, { now: () => now })
    memory.set('city', 'Lisbon')
    now = Date.parse('2026-06-01')
    memory.set('city', 'Porto', { validFrom: '2026-03-01' })
    expect(memory.pin({ asOf: '2026-02-01' }).get('city')).toBe('Lisbon')
    expect(memory.pin({ asOf: '2026-04-01' }).get('city')).toBe('Porto')
    expect((await memory.at(memory.pin({ knownAt: '2026-04-01' }).version)).get('city')).toBe('Lisbon')
  })
})

test('a retry is told that its first try was outranked', () => {
  const memory = localMemory(schema)
  memory.set('city', 'Lisbon')
  const guess = () => memory.set('city', 'Oslo', { source: 'inferred', idempotencyKey: 'once' })
  const [first, retry] = [guess(), guess()]
  expect([retry.id, retry.outranked]).toEqual([first.id, ['city']])
})
