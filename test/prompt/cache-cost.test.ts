import { expect, test } from 'vitest'
import { Meter } from '../bench/cache/billing.js'
import { cacheCosts } from '../bench/cache/costs.js'
import { journalSize } from '../bench/cache/storage.js'
import { syntheticTimeline } from '../bench/cache/timelines.js'

test('the meter bills by breakpoint, look-back, minimum and expiry', () => {
  const meter = new Meter((text) => text.length, [Number.POSITIVE_INFINITY, 10])
  const head = { text: 'x'.repeat(2000) }
  const marked = (block) => ({ ...block, breakpoint: true })
  const tail = (blocks) => [...Array(blocks - 1).fill({ text: 'y' }), marked({ text: 'z' })]
  meter.bill([marked({ text: 'short' })])
  expect(meter.costs).toEqual([5, 5])
  meter.bill([marked(head)])
  meter.bill([head, ...tail(10)], 11)
  expect(meter.costs).toEqual([5 + 2500 + 200 + 12.5, 5 + 2500 + 2512.5])
  meter.bill([head, { text: 'w' }, ...tail(25)], 11)
  expect(meter.lastUsage.read).toBe(0)
})

test('fresh memory costs at most 1.10 times frozen memory, and journals are smaller than messages', async () => {
  const timeline = syntheticTimeline(2)
  const [row] = await cacheCosts(timeline, 'day')
  expect(row.costs.factweave).toBeLessThanOrEqual(1.1)
  expect(row.staleFactweave).toBe(0)
  expect(row.staleFrozen).toBeGreaterThan(row.turns / 2)
  const { journals, messages } = await journalSize(timeline)
  expect(journals).toBeLessThan(messages)
})
