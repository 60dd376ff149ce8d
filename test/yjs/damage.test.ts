import { crc32 } from 'node:zlib'
import { erase } from 'factweave'
import { exportMemory } from 'factweave/transfer'
import { describe, expect, test, vi } from 'vitest'
import * as Y from 'yjs'
import { replicaOf } from '../../packages/core/index.js'
import { withCode } from '../support/local-memory.js'
import { memoryDisk } from '../support/memory-storage.js'
import { copyOf, factsOf, load, MAP, pause, peer, sync, textOf, tick, useFakeTimers } from './peers.js'

useFakeTimers()

const sealed = (key, body, format = 1) =>
  `${format} ${crc32(`${key} ${format} ${body}`).toString(16).padStart(8, '0')} ${body}`
const keyOf = (map, word) => [...map.keys()].find((key) => map.get(key).includes(word))

/** Three commits by one writer, and a doc with no memory bound that has them. */
async function written() {
  const a = await peer({ actor: 'phone' })
  a.memory.set('key.first', 'one')
  a.memory.commit((tx) => {
    tx.set('city', 'Lisbon')
    tx.set('key.country', 'Portugal')
  })
  a.memory.set('key.last', 'three')
  await tick()
  const doc = copyOf(a.doc)
  return { a, facts: factsOf(a), host: { doc, map: doc.getMap(MAP) } }
}

const HARMS = {
  'a deleted entry': (map) => map.delete(keyOf(map, 'Lisbon')),
  'a changed letter': (map, key = keyOf(map, 'Lisbon')) => map.set(key, map.get(key).replace('Lisbon', 'Lisboa')),
  'a number in its place': (map) => map.set(keyOf(map, 'Lisbon'), 7),
  'a Y.Map in its place': (map) => map.set(keyOf(map, 'Lisbon'), new Y.Map()),
  'another entry in its place': (map) => map.set(keyOf(map, 'Lisbon'), map.get(keyOf(map, 'three'))),
}

test.each(Object.entries({ ...HARMS, 'a cleared map': (map) => map.clear() }))(
  '%s is reported, and put right by a peer that has the record',
  async (_, harm) => {
    const { a, facts, host } = await written()
    const entries = a.map.toJSON()
    harm(host.map)
    await sync(a, host)
    await pause()
    expect([factsOf(a), a.codes(), host.map.toJSON()]).toEqual([facts, ['malformed'], entries])
  },
)

describe('where no bound peer has the record', () => {
  test.each(Object.entries(HARMS))('%s costs its own commit, until one does', async (_, harm) => {
    const { a, facts, host } = await written()
    harm(host.map)
    const b = await peer({ doc: copyOf(host.doc) })
    await pause()
    const { city, 'key.country': country, ...rest } = facts
    expect([factsOf(b), b.codes().at(-1)]).toEqual([rest, 'missing_records'])
    await sync(a, b)
    expect([factsOf(a), factsOf(b), factsOf(await peer({ doc: copyOf(b.doc) }))]).toEqual([facts, facts, facts])
  })

  test('a cleared map is reported by the tab that loads it', async () => {
    const { host } = await written()
    host.map.clear()
    const b = await peer()
    await sync(b, host)
    await pause()
    expect(b.errors).toEqual([withCode('missing_records', /^5 of the doc's entries/)])
  })

  test("the loss of a writer's first record costs only its actor's name", async () => {
    const { a, facts, host } = await written()
    host.map.delete(keyOf(host.map, 'nonce'))
    const b = await peer({ doc: copyOf(host.doc) })
    await pause()
    expect([factsOf(b), b.memory.explain('city').winner.actor]).toEqual([facts, undefined])
    await sync(a, b)
    expect(b.memory.explain('city').winner.actor).toBe('phone')
  })

  test('a memory with a storage saves no stand-in for it, and waits', async () => {
    const { a, facts, host } = await written()
    HARMS['a deleted entry'](host.map)
    const b = await peer({ doc: copyOf(host.doc), storage: memoryDisk().storage() })
    await pause()
    expect([b.memory.get('key.last'), b.errors]).toEqual([undefined, [withCode('missing_records', /wait/)]])
    b.memory.merge(a.memory.changes())
    await pause()
    expect([factsOf(b), factsOf(await peer({ doc: copyOf(b.doc) }))]).toEqual([facts, facts])
  })

  test('changes() does not pass the loss on as a removal', async () => {
    const { a, facts, host } = await written()
    HARMS['a deleted entry'](host.map)
    const [b, c] = [await peer({ doc: copyOf(host.doc) }), await peer()]
    await pause()
    c.memory.merge(b.memory.changes())
    await sync(c, host)
    await sync(a, b, c, host)
    await pause()
    expect([factsOf(c), factsOf(await peer({ doc: copyOf(host.doc) }))]).toEqual([facts, facts])
  })

  test.each([true, false])('changes() passes on its erasure, where it had come back: %s', async (hasReturned) => {
    const { a, host } = await written()
    HARMS['a deleted entry'](host.map)
    const [b, c] = [await peer({ doc: copyOf(host.doc) }), await peer()]
    await pause()
    if (hasReturned) await sync(a, b)
    a.memory.erase('city')
    await sync(a, b)
    c.memory.merge(b.memory.changes())
    expect(factsOf(c)).toEqual(factsOf(a))
  })

  test('an export lists it as deleted only if asked to', async () => {
    const { a, host } = await written()
    HARMS['a deleted entry'](host.map)
    const b = await peer({ doc: copyOf(host.doc) })
    await pause()
    expect(() => exportMemory(b.memory)).toThrow(withCode('missing_records', /allowMissing/))
    expect(exportMemory(b.memory, { allowMissing: true })).toContain('"deleted":2')
    await sync(a, b)
    expect(exportMemory(b.memory)).toBe(exportMemory(a.memory))
  })

  test("a loss in a writer's last commit is reported once, and leaves no timer running", async () => {
    const { host } = await written()
    for (const word of ['Lisbon', 'three']) host.map.delete(keyOf(host.map, word))
    const b = await peer({ doc: copyOf(host.doc) })
    await pause()
    await pause()
    expect([b.codes(), vi.getTimerCount()]).toEqual([['missing_records'], 0])
  })

  test.each([0, 1])('an erasure reaches what cannot be shown, after %i pauses', async (pauses) => {
    const { host } = await written()
    HARMS['a deleted entry'](host.map)
    const b = await peer({ doc: copyOf(host.doc) })
    if (pauses) await pause()
    b.memory.erase('key.country')
    await tick()
    expect([textOf(b.doc).includes('Portugal'), textOf(b.doc).includes('three')]).toEqual([false, true])
  })

  test('erasing the space takes damaged entries too', async () => {
    const { host } = await written()
    HARMS['a changed letter'](host.map)
    const b = await peer({ doc: copyOf(host.doc) })
    erase(b.memory, { space: 'u1' })
    await tick()
    expect(textOf(b.doc)).not.toMatch(/Lisbo|Portugal|three/)
  })
})

test('a deleted removal is put back, so that the writes after it can still be read', async () => {
  const { a, host } = await written()
  a.memory.erase('city')
  await sync(a, host)
  host.map.delete([...host.map.keys()].find((key) => key.includes('+')))
  await sync(a, host)
  expect(factsOf(await peer({ doc: copyOf(host.doc) }))).toEqual(factsOf(a))
})

test('foreign entries are reported together, without their values, and left where they are', async () => {
  const { a, facts, host } = await written()
  const record = '{"f":1,"t":"writer","v":{"nonce":"n"},"at":1}'
  const foreign = [
    ['theme', 'a private value'],
    ['__proto__', null],
    ['1.1', new Uint8Array(3)],
    ['2.0', sealed('2.0', 'not JSON')],
    ['3.1', sealed('3.1', record)],
    ['4.0', sealed('4.0', record.replace('"n"', `"n","x":"${'x'.repeat(2 ** 20)}"`))],
    ...['0.0', '05.0', 'zzzzzzzzzzz.0'].map((key) => [key, sealed(key, record)]),
    ...['6.1+0', '6.1+zzzzzzz', '6.1+1+1', '6.1+-1'].map((key) => [key, sealed(key, '')]),
  ]
  for (const [key, value] of foreign) host.map.set(key, value)
  await sync(a, host)
  await pause()
  expect([factsOf(a), a.errors]).toEqual([facts, [withCode('malformed', /^13 of the doc's entries(?!.*private)/)]])
  expect(foreign.every(([key]) => host.map.has(key))).toBe(true)
})

test('a foreign entry costs the same however many came before it', async () => {
  const a = await peer()
  const get = vi.spyOn(replicaOf(a.memory).ledger, 'get')
  for (let count = 0; count < 200; count++) {
    a.map.set(`foreign ${count}`, count)
    await tick()
    if (count % 2) await pause()
  }
  expect(get.mock.calls.length).toBeLessThan(1000)
})

test('content of another type under the same name is reported', async () => {
  const { a, facts } = await written()
  const doc = new Y.Doc()
  doc.getText(MAP).insert(0, 'Dear diary')
  load(a.doc, [Y.encodeStateAsUpdate(doc)])
  expect([factsOf(a), a.codes()]).toEqual([facts, ['malformed']])
})

test('an entry of a later format is reported and never touched', async () => {
  const { a, facts, host } = await written()
  const key = keyOf(host.map, 'Lisbon')
  host.map.set(key, sealed(key, 'anything', 2))
  await sync(a, host)
  expect([factsOf(a), a.codes()]).toEqual([facts, ['unsupported_version']])
  erase(a.memory, { space: 'u1' })
  await sync(a, host)
  expect(host.map.get(key)).toBe(sealed(key, 'anything', 2))
})

test('a removal of billions of records costs no more than one', async () => {
  const a = await peer()
  a.map.set('7.0+zzzzzz', sealed('7.0+zzzzzz', ''))
  const b = await peer()
  b.memory.merge(a.memory.changes())
  await tick()
  expect(b.map.toJSON()).toEqual(a.map.toJSON())
})

test('two peers with different records under one id both say so, and do not fight for ever', async () => {
  const { a, host } = await written()
  const key = keyOf(host.map, 'Lisbon')
  host.map.set(key, sealed(key, host.map.get(key).slice(11).replace('Lisbon', 'Porto')))
  const b = await peer({ doc: host.doc })
  await sync(a, b)
  expect([a.memory.get('city'), a.codes()[0], b.codes()[0]]).toEqual(['Lisbon', 'malformed', 'malformed'])
})

test('code that deletes whatever appears cannot hang the page', async () => {
  const { a } = await written()
  const entries = a.map.toJSON()
  const clear = () => a.map.size && a.map.clear()
  a.map.observe(clear)
  clear()
  await tick()
  a.map.unobserve(clear)
  expect(a.log.length).toBeLessThan(12)
  await pause()
  expect(a.map.toJSON()).toEqual(entries)
})
