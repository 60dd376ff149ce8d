import { counter, defineSchema, fact, list, max, set, text } from 'factweave'
import { describe, expect, onTestFinished, test } from 'vitest'
import { z } from 'zod'
import * as current from '../../packages/core/index.js'
import { StoredRecord } from '../../packages/core/index.js'
import { importReleased } from '../compat/released.js'
import { httpClient } from '../ops/http-client.js'
import { exchange, localMemory, withCode } from '../support/local-memory.js'
import { seeded } from '../support/random.js'
import { startServer } from '../support/server.js'

const schema = defineSchema({
  pad: text(),
  tags: set(z.number()),
  log: list(z.number()),
  steps: counter(),
  best: max(),
  count: fact(z.number()),
})

/** Counts reads of a claim's operation or window and look-ups in sets, one of which every walk over claims makes. */
async function workOf(run) {
  let reads = 0
  const op = Object.getOwnPropertyDescriptor(StoredRecord.prototype, 'op')
  const from = Object.getOwnPropertyDescriptor(StoredRecord.prototype, 'validFrom')
  const restore = () => {
    Object.defineProperty(StoredRecord.prototype, 'validFrom', from)
    Object.defineProperty(StoredRecord.prototype, 'op', op)
    Object.assign(Set.prototype, sets)
  }
  const sets = { has: Set.prototype.has, delete: Set.prototype.delete }
  const counting = (method) =>
    function (...args) {
      reads++
      return method.apply(this, args)
    }
  onTestFinished(restore)
  Object.defineProperty(StoredRecord.prototype, 'op', { ...op, get: counting(op.get) })
  Object.defineProperty(StoredRecord.prototype, 'validFrom', { ...from, get: counting(from.get) })
  Object.assign(Set.prototype, { has: counting(sets.has), delete: counting(sets.delete) })
  await run()
  restore()
  return reads
}

const alternating = (write) => (index) => (index % 2 ? write(index) : { op: 'retract', key: write(index).key })
const validFrom = Date.UTC(2020, 0)

/** Each gives the nth write of a commit, and the value after 400 of them. */
const COMMITS = {
  'sets a text': [(index) => ({ op: 'set', key: 'pad', value: `v${index}` }), 'v399'],
  'edits amid a text': [(index) => ({ op: 'set', key: 'pad', value: `a\nline ${index}\nz\n` }), 'a\nline 399\nz\n'],
  'inserts and deletes a line': [
    (index) => ({ op: 'set', key: 'pad', value: index % 2 ? 'a\nb\nz' : 'a\nz' }),
    'a\nb\nz',
  ],
  'resolves a text': [(index) => ({ op: 'resolve', key: 'pad', value: `v${index}` }), 'v399'],
  'sets and retracts a text': [alternating((index) => ({ op: 'set', key: 'pad', value: `v${index}` })), 'v399'],
  'adds and retracts': [alternating((value) => ({ op: 'add', key: 'tags', value })), [399]],
  'adds and retracts one member': [alternating(() => ({ op: 'add', key: 'tags', value: 1 })), [1]],
  'adds with a window and retracts': [alternating((value) => ({ op: 'add', key: 'tags', value, validFrom })), [399]],
  'appends and retracts': [alternating((value) => ({ op: 'append', key: 'log', value })), [399]],
  'increments and retracts': [alternating((value) => ({ op: 'increment', key: 'steps', value })), 399],
  'raises a maximum': [(value) => ({ op: 'set', key: 'best', value }), 399],
  'sets a fact': [(value) => ({ op: 'set', key: 'count', value }), 399],
}

function apply(tx, { op, key, value, ...options }) {
  if (op === 'retract') tx.retract(key, options)
  else tx[op](key, value, options)
}

test('a commit that would multiply into millions of records is refused before it has made them', () => {
  const memory = localMemory(schema)
  memory.commit((tx) => {
    for (let member = 0; member < 5000; member++) tx.add('tags', member)
  })
  let done = 0
  const retractOften = (tx) => {
    for (; done < 150; done++) tx.retract('tags', { source: 'inferred' })
  }
  expect(() => memory.commit(retractOften)).toThrow(withCode('limit_exceeded'))
  expect(done).toBeLessThan(150)
})

const setCount = (value, options) => ({ op: 'set', key: 'count', value, ...options })
const backdated = (index) => ({ saidAt: validFrom - index })
const scattered = (index) => validFrom + ((index ** 2 * 7919) % 100_003)

const LEAVING_CLAIMS = {
  'backdated sets': (index) => setCount(index, backdated(index)),
  'sets with a start': (index) => setCount(index, { validFrom: validFrom + index }),
  'sets with scattered starts to come': (index) => setCount(index, { validFrom: 2 * scattered(index) }),
  'sets with windows': (index) => setCount(index, { validFrom: scattered(index), validTo: scattered(index) + 1 }),
  'outranked guesses': (index) => setCount(index, index % 2 ? { source: 'inferred' } : backdated(index)),
  'outranked retractions of a list': (value) =>
    value % 2 ? { op: 'append', key: 'log', value } : { op: 'retract', key: 'log', source: 'inferred' },
  'backdated retractions of a text': (index) =>
    index % 2 ? { op: 'set', key: 'pad', value: `v${index}` } : { op: 'retract', key: 'pad', ...backdated(index) },
}

test.each(Object.entries(LEAVING_CLAIMS))('a commit of %s costs a server work in proportion', async (_, write) => {
  const { url } = await startServer({ schema })
  const send = (space, length) => {
    const writes = [setCount(-1), ...Array.from({ length }, (_, index) => write(index))]
    return workOf(async () => expect((await httpClient(url, space).write(writes)).status).toBe(200))
  }
  const few = await send('few', 400)
  expect(await send('many', 1600)).toBeLessThan(few * 6)
})

test('a commit whose every write names all before it is refused early, and writes nothing', () => {
  const memory = localMemory(schema)
  let done = 0
  const write = (tx) => {
    for (; done < 10_000; done++) {
      tx.set('pad', `v${done}`)
      tx.retract('pad', { validFrom })
    }
  }
  expect(() => memory.commit(write)).toThrow(withCode('limit_exceeded', /overlap in time/))
  expect(done).toBeLessThan(2000)
  expect(memory.get('pad')).toBeUndefined()
})

test('a long commit stores the same claims and gives the same receipt as on the released commit', async () => {
  const kinds = ['source', 'latest', 'manual', 'list', 'set']
  const run = (core, seed) => {
    const random = seeded(seed)
    const kind = kinds[seed % kinds.length]
    const key = core[kind]?.(z.number()) ?? core.fact(z.number(), { merge: kind })
    const ledger = new core.Ledger(console.error)
    const replica = new core.Replica({
      space: 'test',
      schema: core.defineSchema({ key }),
      ledger,
      writer: new core.Writer({}, () => 0.5),
      link: { status: { connection: 'local' } },
      now: () => validFrom,
    })
    const [windows, dates, guesses] = [0, 0, 0].map(() => random.pick([0, 0.3, 0.9, 1]))
    const write = (tx, index) => {
      const from = validFrom + random.int(60) - 40
      const options = {
        source: random.chance(guesses) ? random.pick(['inferred', 'observed']) : 'stated',
        ...(random.chance(dates) && { saidAt: validFrom - random.pick([index, index, random.int(80)]) }),
        ...(random.chance(windows) &&
          random.pick([
            { validFrom: from },
            { validTo: from },
            { validFrom: from, validTo: from + 1 + random.int(9) },
          ])),
      }
      const op = { list: 'append', set: random.pick(['add', 'remove']) }[kind] ?? 'set'
      if (kind !== 'set' && random.chance(0.2)) tx.retract('key', options)
      else tx[op]('key', random.int(2), options)
    }
    return [0, 40].map((start) => {
      const { outranked } = replica.commit((tx) => {
        for (let index = start; index < start + 40; index++) write(tx, index)
      })
      return [outranked, core.createMemory(replica).get('key'), replica.claims('key').map(({ body }) => body)]
    })
  }
  const released = await importReleased('packages/core/index.js')
  for (let seed = 0; seed < 400; seed++) expect(run(current, seed), `seed ${seed}`).toEqual(run(released, seed))
})

describe.each(Object.entries(COMMITS))('a commit that %s, again and again,', (_, [write, expected]) => {
  const writes = (length) => Array.from({ length }, (_, index) => write(index))
  const { key } = write(0)

  test('costs a server work in proportion', async () => {
    const { url } = await startServer({ schema })
    const send = (space, length) =>
      workOf(async () => expect((await httpClient(url, space).write(writes(length))).status).toBe(200))
    const few = await send('few', 100)
    expect(await send('many', 400)).toBeLessThan(few * 5)
    expect((await httpClient(url, 'many').values())[key]).toEqual(expected)
  })

  test('and reads between its writes, costs work in proportion, here and where it merges', async () => {
    const run = (length, [memory, other] = [localMemory(schema), localMemory(schema)]) =>
      workOf(() => {
        const basedOn = memory.pin()
        apply(memory, { ...write(1), source: 'inferred' })
        const each = (tx) => {
          for (const one of writes(length)) {
            apply(tx, one)
            tx.get(key)
          }
          if (length === 400) expect(tx.get(key)).toEqual(expected)
        }
        memory.commit(each, { basedOn })
        exchange(memory, other)
        expect(other.get(key)).toEqual(memory.get(key))
      })
    const few = await run(100)
    expect(await run(400)).toBeLessThan(few * 5)
  })
})
