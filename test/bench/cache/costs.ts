import { countTokens } from 'gpt-tokenizer/encoding/o200k_base'
import { Meter, RULES } from './billing.js'
import { requestsOf } from './strategies.js'

/** The cost of each strategy as a multiple of the frozen one's: a row without expiry, and a row with. */
export async function cacheCosts(timeline, per) {
  const counts = new Map()
  const count = (text) => {
    if (!counts.has(text)) counts.set(text, countTokens(text, { disallowedSpecial: new Set() }))
    return counts.get(text)
  }
  const meters = new Map()
  const totals = { turns: 0, rebases: 0, staleFrozen: 0, staleFactweave: 0 }
  for await (const { now, requests, stale, rebase } of requestsOf(timeline, per)) {
    for (const [name, blocks] of Object.entries(requests)) {
      if (!meters.has(name)) meters.set(name, new Meter(count, [Number.POSITIVE_INFINITY, RULES.ttlMs]))
      meters.get(name).bill(blocks, now)
    }
    totals.turns++
    totals.rebases += Number(!!rebase)
    totals.staleFrozen += Number(stale.frozen)
    totals.staleFactweave += Number(stale.factweave)
  }
  return [false, true].map((expiry, index) => {
    const frozen = meters.get('frozen').costs[index]
    const ratios = [...meters].map(([name, meter]) => [name, meter.costs[index] / frozen])
    const costs = { 'no cache': meters.get('memory on top').plain / frozen, ...Object.fromEntries(ratios) }
    return { timeline: timeline.name, per, expiry, costs, ...totals }
  })
}
