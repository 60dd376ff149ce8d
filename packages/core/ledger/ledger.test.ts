import { readFileSync } from 'node:fs'
import { expect, test } from 'vitest'
import * as Y from 'yjs'
import { z } from 'zod'
import { localMemory, withCode } from '../../../test/support/local-memory.js'
import { seeded } from '../../../test/support/random.js'
import * as core from '../index.js'

const { decodeUpdate, groupCommits, parseRuns } = core
const { counter, defineSchema, encodeUpdate, fact, list, max, min, replicaOf, seal, set, unseal } = core
const schema = defineSchema({
  '*': fact(z.unknown()),
  todos: set(z.string()),
  steps: counter(),
  log: list(z.string()),
  high: max(),
  low: min(),
})
const ledgerOf = (memory) => replicaOf(memory).ledger

function written(...writes) {
  const memory = localMemory(schema)
  for (const write of writes) memory.commit(write)
  return memory
}

test('a commit shows only when whole, and what follows a gap waits, through a snapshot too', () => {
  const source = written(
    (tx) => [tx.set('a', 1), tx.set('b', 2)],
    (tx) => tx.set('c', 3),
  )
  const [first, both, last] = ledgerOf(source).since()
  const half = (index) => ({ ...both, clock: both.clock + index, size: 1, records: [both.records[index]] })
  const reader = localMemory(schema)
  ledgerOf(reader).merge([encodeUpdate([last, first, half(0)])])
  expect(reader.entries()).toEqual([])
  const restarted = localMemory(schema)
  ledgerOf(restarted).merge([ledgerOf(reader).encodeAll()])
  ledgerOf(restarted).merge([encodeUpdate([half(1)])])
  expect(restarted.entries()).toEqual(source.entries())
})

test('every cut and every flipped bit of exported changes is refused, and changes nothing', () => {
  const changes = written((tx) => tx.set('city', 'Lisbon')).changes()
  const reader = localMemory(schema)
  for (let index = 0; index < changes.length; index++) {
    const flipped = changes.with(index, changes[index] ^ (1 << (index % 8)))
    for (const bad of [flipped, changes.subarray(0, index)])
      expect(() => reader.merge(bad)).toThrow(withCode('malformed'))
  }
  expect(ledgerOf(reader).size).toBe(0)
})

test.each([
  ['another root type', (doc) => doc.getArray('r').push(['x'])],
  ['another map', (doc) => doc.getMap('other').set('1.0', '{}')],
  ['another name', (doc) => doc.getMap('r').set('city', '{}')],
  ['an object', (doc) => doc.getMap('r').set('1.0', {})],
  ['text that is no record', (doc) => doc.getMap('r').set('1.0', '{"f":1}')],
  [
    'a claim with no writer',
    (doc) => doc.getMap('r').set('1.0', '{"f":1,"t":"claim","k":"a","op":"set","src":2,"at":1}'),
  ],
])('an update that holds %s is malformed', (_, write) => {
  const doc = new Y.Doc()
  doc.clientID = 1
  write(doc)
  expect(() => localMemory(schema).merge(seal(Y.encodeStateAsUpdate(doc)))).toThrow(withCode('malformed'))
})

test('plain Yjs and the ledger read each other, and a bare delete is ignored', () => {
  const memory = written((tx) => [tx.set('a', 1), tx.set('b', 2)])
  memory.erase('a')
  const doc = new Y.Doc()
  Y.applyUpdate(doc, Y.encodeStateAsUpdate(ledgerOf(memory).doc))
  expect(doc.getMap('r').toJSON()).toEqual(ledgerOf(memory).doc.getMap('r').toJSON())
  doc.getMap('r').delete(memory.explain('b').winner.id)
  memory.merge(seal(Y.encodeStateAsUpdate(doc)))
  expect(memory.entries()).toEqual([['b', 2]])
})

test('a record of a later format is relayed untouched', () => {
  const doc = new Y.Doc()
  doc.clientID = 1
  const bodies = { '1.0': '{"f":2,"t":"writer","who":[]}', '1.1': '{"f":2,"t":"claim","k":{"new":"shape"}}' }
  for (const [id, body] of Object.entries(bodies)) doc.getMap('r').set(id, body)
  const memory = localMemory(schema)
  memory.merge(seal(Y.encodeStateAsUpdate(doc)))
  const relayed = new Y.Doc()
  Y.applyUpdate(relayed, memory.changes())
  expect([memory.entries(), relayed.getMap('r').toJSON()]).toEqual([[], bodies])
})

test('a refusal undoes a commit, and a refused erasure can be made good', () => {
  const device = written((tx) => tx.set('city', 'Lisbon'))
  const server = new core.Ledger(() => {})
  server.merge([unseal(device.changes())])
  const { id } = device.erase('city')
  const [commit] = groupCommits(parseRuns(decodeUpdate(unseal(device.changes())), server.clockOf), server.clockOf).ready
  const refusal = new core.Writer({ actor: 'server' }).write(server, 1, [
    core.refusalFields(commit, 'forbidden', 'No.'),
  ])
  server.add([{ ...commit, records: [] }, ...refusal])
  ledgerOf(device).merge([server.encodeAll()])
  expect(ledgerOf(device).refusalOf(id).code).toBe('forbidden')
  ledgerOf(device).revive(server.encodeAll())
  expect(device.get('city')).toBe('Lisbon')
})

test('a writer takes a new id when the ledger does not end at its last clock', () => {
  const writer = new core.Writer({ actor: 'agent' })
  const idIn = (ledger) => ledger.add(writer.write(ledger, 1, [{ t: 'ping' }])).commits[0].writer
  const [ledger, restored] = [new core.Ledger(() => {}), new core.Ledger(() => {})]
  const first = idIn(ledger)
  restored.merge([ledger.encodeAll()])
  expect(idIn(ledger)).toBe(first)
  expect(idIn(restored)).not.toBe(first)
})

test('format 1 still opens, and is still what is written', async () => {
  const memory = localMemory(schema, { actor: 'phone', session: 's1', random: seeded(1), now: () => 1_700_000_000_000 })
  memory.set('city', 'Braga')
  const basedOn = memory.pin()
  const evidence = { messages: ['m1'], quote: 'in Lisboa' }
  memory.set('city', 'Lisboa', {
    saidAt: 1.8e12,
    confidence: 0.5,
    step: 2,
    session: 's2',
    idempotencyKey: 'c1',
    evidence,
    basedOn,
  })
  memory.set('city', 'Porto', { source: 'inferred', validFrom: 1, validTo: 2e12, basedOn })
  memory.commit((tx) => [
    tx.add('todos', 'a'),
    tx.remove('todos', 'b'),
    tx.increment('steps', 4),
    tx.append('log', 'é😀'),
    tx.set('high', 1),
    tx.set('low', 2),
    tx.retract('diet'),
    tx.set('secret', 1),
  ])
  const stale = memory.changes()
  memory.erase('secret')
  memory.set('secret', { b: null, a: [true] })
  const replica = replicaOf(memory)
  replica.commit((draft) => core.stagePrune(draft, core.prunableClaims(replica.pin(), Infinity)))

  const golden = new URL('../golden/changes-1.bin', import.meta.url)
  const reader = localMemory(schema, { now: () => 1_700_000_000_000 })
  reader.merge(readFileSync(golden))
  reader.merge(stale)
  expect(Object.fromEntries(reader.entries())).toEqual({
    city: 'Lisboa',
    todos: ['a'],
    steps: 4,
    log: ['é😀'],
    high: 1,
    low: 2,
    secret: { a: [true], b: null },
  })
  expect(memory.changes()).toEqual(new Uint8Array(readFileSync(golden)))
  const lines = ledgerOf(reader)
    .allRecords()
    .map(({ id, body }) => `${id} ${body}\n`)
  await expect(`${reader.pin().version}\n${lines.join('')}`).toMatchFileSnapshot('../golden/records-1.txt')
})

test('one commit is encoded to the same bytes alone as in a list, also once it has lost a record', () => {
  const memory = written(
    (tx) => [tx.set('a', 'é😀'), tx.set('b', 'x'.repeat(20_000))],
    (tx) => tx.set('c', 3),
  )
  const commits = ledgerOf(memory).since()
  for (const key of ['a', 'c', 'b']) {
    for (const commit of commits) expect(encodeUpdate([commit])).toEqual(encodeUpdate([commit, commit]))
    memory.erase(key)
  }
})
