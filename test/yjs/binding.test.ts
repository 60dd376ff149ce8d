import { readFileSync } from 'node:fs'
import { createRequire } from 'node:module'
import { openMemory } from 'factweave'
import { openThread } from 'factweave/prompt'
import { bindDoc } from 'factweave/yjs'
import { describe, expect, test, vi } from 'vitest'
import * as Y from 'yjs'
import { withCode } from '../support/local-memory.js'
import { memoryDisk } from '../support/memory-storage.js'
import { seeded } from '../support/random.js'
import {
  copyOf,
  factsOf,
  load,
  MAP,
  pause,
  peer,
  promptOf,
  schema,
  stateOf,
  sync,
  textOf,
  tick,
  useFakeTimers,
} from './peers.js'

useFakeTimers()

describe('merging', () => {
  test('a statement beats a guess whichever doc has the higher client id', async () => {
    for (const ids of [
      [1, 2],
      [2, 1],
    ]) {
      const [user, agent] = [await peer(), await peer({ source: 'inferred' })]
      ;[user.doc.clientID, agent.doc.clientID] = ids
      user.memory.set('city', 'Lisbon')
      agent.memory.set('city', 'Porto')
      for (const { memory } of [user, agent]) memory.increment('steps', 2)
      await sync(user, agent)
      expect([user, agent].map(factsOf)).toMatchObject(Array(2).fill({ city: 'Lisbon', steps: 4 }))
    }
  })

  test('a commit shows all at once, in the task that applies its update', async () => {
    const [a, b] = [await peer(), await peer()]
    const seen = []
    b.memory.subscribe((change) => seen.push(change))
    a.memory.commit((tx) => {
      tx.set('city', 'Lisbon')
      tx.add('todos', 'pack')
    })
    await tick()
    load(b.doc, a.log)
    expect(seen).toEqual([{ keys: ['city', 'todos'], local: false }])
  })

  test('a thread goes on from another doc with the same prompt', async () => {
    const [a, b] = [await peer(), await peer()]
    a.memory.set('city', 'Lisbon')
    openThread(a.memory, 'chat').append({ role: 'user', content: 'Where should I eat?' })
    const first = await promptOf(a)
    b.memory.set('key.diet', 'vegan')
    await sync(a, b)
    expect(first).toContain('Lisbon')
    expect(await promptOf(b)).toBe(await promptOf(a))
  })

  test('writes wait behind a missing update, and appear in order once it comes', async () => {
    const [a, b] = [await peer(), await peer()]
    for (const item of ['one', 'two', 'three']) {
      a.memory.append('log', item)
      await tick()
    }
    load(b.doc, [a.log[2], a.log[0]])
    await pause()
    expect(b.memory.get('log')).toEqual(['one'])
    load(b.doc, [a.log[1]])
    expect([b.memory.get('log'), b.errors]).toEqual([['one', 'two', 'three'], []])
  })

  test('a write made before the doc has loaded merges with what loads', async () => {
    const earlier = await peer()
    earlier.memory.add('todos', 'pack')
    await tick()
    const tab = await peer()
    tab.memory.add('todos', 'book')
    await tick()
    load(tab.doc, earlier.log)
    const next = await peer({ doc: copyOf(tab.doc) })
    expect([tab, next].map(({ memory }) => [...memory.get('todos')].sort())).toEqual(Array(2).fill(['book', 'pack']))
  })

  test("the app's own types and other spaces are left alone", async () => {
    const a = await peer()
    const other = await peer({ doc: a.doc, space: 'u2' })
    a.doc.getText('essay').insert(0, 'Dear diary')
    a.doc.getMap('r').set('1.1', 'mine')
    a.memory.set('city', 'Lisbon')
    other.memory.set('city', 'Oslo')
    await tick()
    a.memory.erase('city')
    await tick()
    const [b, c] = [await peer({ doc: copyOf(a.doc) }), await peer({ doc: copyOf(a.doc), space: 'u2' })]
    expect([b.memory.get('city'), c.memory.get('city'), a.errors]).toEqual([undefined, 'Oslo', []])
    expect([b.doc.getText('essay').toString(), b.doc.getMap('r').toJSON()]).toEqual(['Dear diary', { '1.1': 'mine' }])
  })

  test('values and space names that Yjs would mangle arrive as they were', async () => {
    const [a, b] = [await peer({ space: 'half \ud800' }), await peer({ space: 'half \ud800' })]
    a.memory.set('city', 'a\udc00 🙂\n')
    await sync(a, b)
    expect(b.memory.get('city')).toBe('a\udc00 🙂\n')
  })

  test('a doc from a second copy of Yjs works', async () => {
    const warning = vi.spyOn(console, 'error').mockImplementation(() => {})
    const Other = createRequire(import.meta.url)('yjs')
    warning.mockRestore()
    const a = await peer({ doc: new Other.Doc() })
    a.memory.set('city', 'Lisbon')
    await tick()
    const b = await peer({ doc: load(new Y.Doc(), [Other.encodeStateAsUpdate(a.doc)]) })
    expect([Other.Doc === Y.Doc, b.memory.get('city')]).toEqual([false, 'Lisbon'])
  })
})

describe('cost', () => {
  test("a task's writes are one update, whose size does not follow the history", async () => {
    const a = await peer()
    const write = async (count) => {
      for (let index = 0; index < count; index++) a.memory.set(`key.${Math.random().toFixed(9)}`, 'x')
      await tick()
      return a.log.at(-1).length
    }
    await write(200)
    const early = await write(1)
    await write(5000)
    const reads = ['get', 'has', 'keys'].map((name) => vi.spyOn(a.map, name))
    expect(await write(1)).toBeLessThan(early + 4)
    expect([a.log.length, reads.flatMap(({ mock }) => mock.calls).length < 4]).toEqual([4, true])
  })

  test('opening, reading and hearing of writes and erasures add nothing to the doc', async () => {
    const a = await peer()
    a.memory.set('city', 'Lisbon')
    await tick()
    const tabs = [await peer({ doc: copyOf(a.doc) }), await peer()]
    await sync(a, ...tabs)
    a.memory.erase('city')
    await sync(a, ...tabs)
    await pause()
    for (const { unbind } of tabs) unbind()
    const writers = tabs.map(({ doc }) => [...Y.decodeStateVector(Y.encodeStateVector(doc)).keys()])
    expect(writers).toEqual(Array(2).fill([a.doc.clientID]))
  })

  test.each(['a pause', 'loaded'])('a memory with a storage is not copied again at each open: %s', async (how) => {
    const disk = memoryDisk()
    const first = await peer({ storage: disk.storage() })
    await first.memory.set('city', 'Lisbon').saved()
    await first.memory.close()

    let finishLoading: () => void
    const loaded = how === 'loaded' ? new Promise((resolve) => (finishLoading = resolve)) : undefined
    const second = await peer({ storage: disk.storage(), bind: { loaded } })
    await vi.advanceTimersByTimeAsync(loaded ? 60_000 : 900)
    load(second.doc, first.log)
    finishLoading?.()
    await pause()
    expect(stateOf(second.doc)).toEqual(stateOf(first.doc))
  })

  test('of the tabs that share a storage, one copies what the doc lacks', async () => {
    const disk = memoryDisk()
    const unbound = await openMemory({ schema, space: 'u1', source: 'stated', storage: disk.storage() })
    const tabs = [await peer({ storage: disk.storage() }), await peer({ storage: disk.storage() })]
    for (const from of tabs) from.doc.on('update', (update) => tabs.map(({ doc }) => Y.applyUpdate(doc, update)))
    await unbound.set('city', 'Lisbon').saved()
    await pause()
    await unbound.close()
    expect(textOf(tabs[0].doc)).toContain('Lisbon')
    expect(Y.decodeStateVector(Y.encodeStateVector(tabs[0].doc)).size).toBe(1)
  })
})

describe('beginning and ending', () => {
  test('what a memory held before it was bound is in the doc at once', async () => {
    const memory = await openMemory({ schema, space: 'u1', source: 'stated' })
    memory.set('city', 'Lisbon')
    memory.set('key.pin', 'secret')
    memory.erase('key.pin')
    const doc = new Y.Doc()
    bindDoc(memory, doc)()
    const b = await peer({ doc: copyOf(doc) })
    expect([b.memory.get('city'), textOf(doc).includes('secret')]).toEqual(['Lisbon', false])
  })

  test.each(['unbind', 'close', 'a subscriber closes'])('%s: the last write goes, and nothing after', async (how) => {
    const memory = await openMemory({ schema, space: 'u1', source: 'stated' })
    if (how === 'a subscriber closes') memory.subscribe(() => memory.close())
    const b = await peer()
    const doc = new Y.Doc()
    const unbind = bindDoc(memory, doc)
    memory.set('city', 'Lisbon')
    if (how === 'unbind') unbind()
    if (how === 'close') memory.close()
    expect(textOf(doc)).toContain('Lisbon')
    b.memory.set('key.late', 'x')
    await sync({ doc }, b)
    unbind()
    expect([memory.get('key.late'), vi.getTimerCount()]).toEqual([undefined, 0])
  })

  test('binding again catches up in both directions', async () => {
    const [a, b] = [await peer(), await peer()]
    expect(() => bindDoc(a.memory, a.doc)).toThrow(withCode('invalid_argument', /already bound/))
    a.memory.set('key.pin', 'secret')
    await sync(a, b)
    a.unbind()
    a.memory.erase('key.pin')
    b.memory.set('city', 'Lisbon')
    await sync(a, b)
    bindDoc(a.memory, a.doc)
    a.unbind()
    await sync(a, b)
    expect([a.memory.get('city'), b.memory.get('key.pin')]).toEqual(['Lisbon', undefined])
    expect(textOf(b.doc)).not.toContain('secret')
  })

  test('destroying the doc unbinds, and tells of a write that its providers may have missed', async () => {
    const [a, b] = [await peer(), await peer()]
    for (const { memory } of [a, b]) memory.set('city', 'Lisbon')
    a.doc.destroy()
    await tick()
    b.doc.destroy()
    a.memory.set('city', 'Porto')
    await tick()
    expect([a.codes(), b.codes(), textOf(a.doc).includes('Porto')]).toEqual([['unsent_writes'], [], false])
    expect(() => bindDoc(a.memory, a.doc)).toThrow(withCode('invalid_argument', /destroyed/))
  })

  test('a memory bridges two docs, and two memories share one', async () => {
    const [a, b] = [await peer(), await peer()]
    const twin = await peer({ doc: a.doc })
    const second = new Y.Doc()
    bindDoc(a.memory, second)
    twin.memory.set('key.pin', 'secret')
    b.memory.set('city', 'Lisbon')
    for (const _ of [1, 2]) await sync({ doc: second }, b).then(pause)
    await sync({ doc: second }, b)
    expect([a, b, twin].map(factsOf)).toMatchObject(Array(3).fill({ city: 'Lisbon', 'key.pin': 'secret' }))
    b.memory.erase('key.pin')
    await sync({ doc: second }, b)
    expect([textOf(a.doc).includes('secret'), twin.memory.get('key.pin')]).toEqual([false, undefined])
  })

  test('a receipt does not claim what a doc cannot acknowledge', async () => {
    const receipt = (await peer()).memory.set('city', 'Lisbon')
    await expect(receipt.saved()).rejects.toThrow(withCode('no_storage'))
    await expect(receipt.synced()).rejects.toThrow(withCode('no_server'))
  })

  test('bad arguments are refused, and bind nothing', async () => {
    const { memory } = await peer()
    const taken = new Y.Doc()
    taken.getArray(MAP)
    const doc = new Y.Doc()
    const calls = [
      [{}, doc],
      [memory],
      [memory, {}],
      [memory, taken],
      [memory, new Y.Doc({ gc: false })],
      [memory, doc, null],
      [memory, doc, { loaded: true }],
      [memory, doc, { onErased: 1 }],
      [memory, doc, { onErase() {} }],
    ]
    for (const given of calls) expect(() => bindDoc(...given)).toThrow(withCode('invalid_argument'))
    bindDoc(memory, doc)
    await memory.close()
    expect(() => bindDoc(memory, doc)).toThrow(withCode('closed'))
  })

  test("a listener of the doc's that throws is reported, and the write stands", async () => {
    const a = await peer()
    a.map.observe(() => {
      throw new Error('Oops')
    })
    a.memory.set('city', 'Lisbon')
    await tick()
    expect([a.codes(), textOf(a.doc).includes('Lisbon')]).toEqual([['callback_failed'], true])
  })
})

describe('format 1', () => {
  const golden = (name) => readFileSync(new URL(`golden/${name}`, import.meta.url))

  test('a stored doc opens whole, and is written again with the same entries', async () => {
    const a = await peer({ doc: load(new Y.Doc(), [golden('doc-1.bin')]) })
    const expected = JSON.parse(golden('doc-1.json').toString())
    expect([factsOf(a), await promptOf(a), a.errors]).toEqual([expected.facts, expected.prompt, []])
    const doc = new Y.Doc()
    bindDoc(a.memory, doc)
    await pause()
    expect([a.map.toJSON(), doc.getMap(MAP).toJSON()]).toEqual([expected.entries, expected.entries])
  })

  test('no flipped bit makes a memory show what was never written', async () => {
    const bytes = golden('doc-1.bin')
    const records = (memory) =>
      Buffer.from(memory.changes())
        .toString('latin1')
        .match(/"k":.*?"at":\d+/g) ?? []
    const written = records((await peer({ doc: load(new Y.Doc(), [bytes]) })).memory)
    const random = seeded(1)
    let reported = 0
    for (let round = 0; round < 100; round++) {
      const damaged = Uint8Array.from(bytes)
      damaged[random.int(bytes.length)] ^= 1 << random.int(8)
      const a = await peer()
      try {
        load(a.doc, [damaged])
      } catch {
        // Yjs itself gives up on some, after taking a part.
      }
      await pause()
      expect(written).toEqual(expect.arrayContaining(records(a.memory)))
      reported += Math.min(a.errors.length, 1)
    }
    expect([written.length > 3, reported > 75]).toEqual([true, true])
  })
})
