// Usage: tsx test/bench/cache/run.ts [--json] [--part costs|storage|scaling] [--only <part of a timeline's file name>]
import { parseArgs } from 'node:util'
import { printTable, progress } from '../figures.mjs'
import { cacheCosts } from './costs.js'
import { prepareScaling } from './scaling.js'
import { journalSize } from './storage.js'
import { loadTimelines } from './timelines.js'

const { values } = parseArgs({
  options: { json: { type: 'boolean' }, part: { type: 'string' }, only: { type: 'string' } },
})
const wants = (part) => !values.part || values.part === part
const results = { scaling: wants('scaling') ? await prepareScaling() : [], costs: [], storage: [] }
for (const timeline of loadTimelines(values.only)) {
  progress(timeline.name)
  if (wants('costs')) for (const per of ['day', 'session']) results.costs.push(...(await cacheCosts(timeline, per)))
  if (wants('storage')) results.storage.push(await journalSize(timeline))
}

function section(title, head, rows) {
  if (!rows.length) return
  console.log(`### ${title}\n`)
  printTable(head, rows)
}

if (values.json) console.log(JSON.stringify(results))
else {
  const names = Object.keys(results.costs[0]?.costs ?? {}).filter((name) => name !== 'frozen')
  for (const expiry of [false, true]) {
    section(
      `Modelled input cost as a multiple of frozen memory, ${expiry ? 'with a 5-minute expiry' : 'without expiry'}`,
      ['timeline', 'a thread a', ...names, 'stale turns: frozen', 'stale turns: factweave', 'rebases'],
      results.costs
        .filter((row) => row.expiry === expiry)
        .map((row) => [
          row.timeline,
          row.per,
          ...names.map((name) => row.costs[name].toFixed(3)),
          `${Math.round((100 * row.staleFrozen) / row.turns)}%`,
          `${row.staleFactweave} of ${row.turns}`,
          row.rebases,
        ]),
    )
  }
  section(
    'Stored bytes, a thread a session',
    ['timeline', 'threads', 'journals, kB', 'messages, kB', 'their bare text, kB', 'journals ÷ messages'],
    results.storage.map((row) => [
      row.timeline,
      String(row.threads),
      row.journals / 1000,
      row.messages / 1000,
      row.text / 1000,
      row.journals / row.messages,
    ]),
  )
  const [small] = results.scaling
  section(
    '`prepare` after one change, with a budget of 2,000 tokens',
    ['facts', 'threads', 'next turn, ms', 'ratio', 'new thread, ms', 'ratio'],
    results.scaling.map((row) => [
      row.facts,
      row.threads,
      row.laterMs,
      row.laterMs / small.laterMs,
      row.firstMs,
      row.firstMs / small.firstMs,
    ]),
  )
}
