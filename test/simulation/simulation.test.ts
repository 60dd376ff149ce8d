import { expect, onTestFinished, test } from 'vitest'
import { plantedBugs } from './planted-bugs.js'
import { simulate } from './simulate.js'

test('30 seeds keep every promise', async () => {
  let handedOver = 0
  const ends = new Set()
  for (let seed = 1; seed <= 30; seed++) {
    const { failures, turns, world } = await simulate(seed)
    for (const end of world.live.ends ?? []) ends.add(end)
    expect([...failures], `npm run simulate -- --seed ${seed}`).toEqual([])
    handedOver += turns.filter(({ isHandedOver }) => isHandedOver).length
  }
  // Otherwise the prefix property would hold only because nothing tried it.
  expect(handedOver).toBeGreaterThan(5)
  expect([...ends]).toEqual(expect.arrayContaining(['finished', 'stopped', 'erased', 'lease_lost', 'learned']))
})

test('a seed replays byte for byte', async () => {
  expect((await simulate(7)).trace).toBe((await simulate(7)).trace)
})

/** The rarest takes over a hundred seeds. */
const SEARCH = { timeout: 300_000 }

test.each(Object.entries(plantedBugs))('the planted bug %s is caught', SEARCH, async (_, { breaks, plant }) => {
  onTestFinished(plant())
  let isCaught = false
  for (let seed = 1; seed <= 200 && !isCaught; seed++) isCaught = (await simulate(seed)).failures.has(breaks)
  expect(isCaught).toBe(true)
})
