import { erase, history } from 'factweave'
import { openThread } from 'factweave/prompt'
import { expect, onTestFinished, test, vi } from 'vitest'
import { memoryDisk } from '../support/memory-storage.js'
import { seeded } from '../support/random.js'
import { copyOf, factsOf, load, pause, peer, promptOf, renderedOf, sync, textOf, tick, useFakeTimers } from './peers.js'

useFakeTimers()

const SEEDS = Number(process.env.FACTWEAVE_SEEDS ?? 25)
const KEYS = ['city', 'key.a', 'key.b']

/**
 * Three tabs write, erase and reload, while their updates arrive late, twice or never. Some have a storage too.
 * A witness takes every write through `changes()`, with no doc, and says what the outcome must be.
 */
async function play(seed: number, hasVandal: boolean) {
  const random = seeded(seed)
  // Writers' ids, pauses and times follow the seed too.
  const noise = seeded(-seed)
  vi.spyOn(crypto, 'getRandomValues').mockImplementation((array) => array.map(() => noise.int(2 ** 32)))
  vi.spyOn(Date, 'now').mockImplementation(() => 1e12 + noise.int(10_000))
  onTestFinished(() => void vi.restoreAllMocks())
  const witness = await peer()
  witness.unbind()
  const updates = []
  const errors = []
  const values = []
  const disks = [0, 1, 2].map(() => (random.chance(0.3) ? memoryDisk() : undefined))

  async function open(index, doc?) {
    const source = index ? 'stated' : 'inferred'
    const onError = (error) => errors.push(error)
    const tab = await peer({ doc, source, onError, actor: `tab ${index}`, storage: disks[index]?.storage() })
    tab.doc.clientID = 1 + random.int(2 ** 31)
    tab.doc.on('update', (update, origin) => origin !== 'provider' && updates.push(update))
    return tab
  }
  const tabs = [await open(0), await open(1), await open(2)]
  const value = () => values[values.push(`value-${values.length}-`) - 1]

  const writes = [
    (memory) => memory.set(random.pick(KEYS), value()),
    (memory) => memory.set(random.pick(KEYS), value(), { evidence: { messages: ['m'], quote: value() } }),
    (memory) => memory.increment('steps', 1),
    (memory) => openThread(memory, 'chat').append({ role: 'user', content: value() }),
    (memory) =>
      memory.commit((tx) => {
        const both = value()
        tx.set('key.left', both)
        tx.set('key.right', both)
        tx.set('key.a', value())
      }),
  ]
  const erasures = [{ key: 'city' }, { key: 'key.a' }, { key: 'key.a' }, { thread: 'chat' }, { space: 'u1' }]

  for (let step = 0; step < 60; step++) {
    const index = random.int(3)
    const tab = tabs[index]
    const roll = random()
    if (roll < 0.4) random.pick(writes)(tab.memory)
    else if (roll < 0.48) erase(tab.memory, random.pick(erasures))
    else if (roll < 0.75) for (const update of random.shuffle(updates).slice(0, 6)) load(tab.doc, [update])
    else if (roll < 0.82) await sync(tab, random.pick(tabs))
    else if (roll < 0.88) await vi.advanceTimersByTimeAsync(random.int(hasVandal ? 2500 : 300))
    else if (roll < 0.94) {
      await tab.memory.close()
      tabs[index] = await open(index, copyOf(tab.doc))
    } else if (hasVandal && tab.map.size) {
      // Of what this tab holds, so that something is left to put it right.
      const held = Buffer.from(tab.memory.changes()).toString('latin1')
      const key = random.pick([...tab.map.keys()])
      if (held.includes(key)) random.chance(0.5) ? tab.map.delete(key) : tab.map.set(key, 'junk')
    }
    await tick()
    if (roll < 0.48) witness.memory.merge(tab.memory.changes())
    for (const { memory } of tabs) expect(memory.get('key.left')).toBe(memory.get('key.right'))
  }

  for (const _ of [1, 2, 3]) await sync(...tabs).then(pause)
  await sync(...tabs)
  const fresh = await peer({ doc: copyOf(tabs[0].doc) })
  await pause()
  for (const tab of [...tabs, fresh]) expect(factsOf(tab)).toEqual(factsOf(witness))
  expect(new Set([...tabs, fresh].map(renderedOf)).size).toBe(1)
  expect(history(fresh.memory, 'city').length).toBe(history(witness.memory, 'city').length)

  const kept = Buffer.from(witness.memory.changes()).toString('latin1')
  const isKept = values.map((one) => kept.includes(one))
  for (const text of tabs.map(({ doc }) => textOf(doc))) expect(values.map((one) => text.includes(one))).toEqual(isKept)
  expect(fresh.errors).toEqual([])
  if (!hasVandal) expect(errors.filter(({ code }) => code !== 'erased')).toEqual([])

  openThread(tabs[0].memory, 'chat').append({ role: 'user', content: 'And now?' })
  const prompt = await promptOf(tabs[0])
  await sync(...tabs)
  for (const tab of tabs) expect(await promptOf(tab)).toBe(prompt)
}

const seeds = Array.from({ length: SEEDS }, (_, seed) => seed + 1)

test.each(seeds)('tabs converge on what changes() gives, and keep no erased bytes: seed %i', (seed) =>
  play(seed, false),
)

test.each(seeds)('also while entries are deleted and overwritten: seed %i', (seed) => play(seed, true))
