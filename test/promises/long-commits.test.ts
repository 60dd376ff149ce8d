import { counter, defineSchema, fact, list, max, set, text } from 'factweave'
import { describe, expect, onTestFinished, test } from 'vitest'
import { z } from 'zod'
import { StoredRecord } from '../../packages/core/index.js'
import { httpClient } from '../ops/http-client.js'
import { exchange, localMemory, withCode } from '../support/local-memory.js'
import { startServer } from '../support/server.js'

const schema = defineSchema({
  pad: text(),
  tags: set(z.number()),
  log: list(z.number()),
  steps: counter(),
  best: max(),
  count: fact(z.number()),
})

/** Counts reads of a claim's operation and look-ups in sets, one of which every walk over claims makes. */
async function workOf(run) {
  let reads = 0
  const op = Object.getOwnPropertyDescriptor(StoredRecord.prototype, 'op')
  const restore = () => {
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
  if (op === 'retract') tx.retract(key)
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
