// Measures real prefix reuse on a llama.cpp server that you have started on this machine, with one slot.
// Usage: tsx test/bench/cache/llama.ts http://127.0.0.1:8080 [--turns 60] [--skip 0] [--only <timeline>]
import { parseArgs } from 'node:util'
import { printTable } from '../figures.mjs'
import { modelAt } from '../model/client.js'
import { requestsOf } from './strategies.js'
import { loadTimelines } from './timelines.js'

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    turns: { type: 'string', default: '60' },
    skip: { type: 'string', default: '0' },
    only: { type: 'string', default: 'weekly' },
  },
})
const complete = modelAt(positionals[0])

/** One message for each run of blocks of one role, as `toOpenAI` sends them. */
function messagesOf(blocks) {
  const messages = []
  for (const { role, text } of blocks) {
    if (messages.at(-1)?.role === role) messages.at(-1).content += `\n\n${text}`
    else messages.push({ role, content: text })
  }
  return messages
}

const timingsOf = async (messages) => (await complete({ messages, max_tokens: 1 })).timings

const [timeline] = loadTimelines(values.only)
const turns = []
for await (const turn of requestsOf(timeline, 'day'))
  if (turns.push(turn) === Number(values.skip) + Number(values.turns)) break
const sample = turns.slice(Number(values.skip))
const rows = []
for (const name of Object.keys(sample[0].requests)) {
  // An unrelated request empties the slot, so that no strategy starts warm.
  await timingsOf([{ role: 'user', content: 'Reset.' }])
  let [evaluated, reused] = [0, 0]
  for (const { requests } of sample) {
    const timings = await timingsOf(messagesOf(requests[name]))
    evaluated += timings.prompt_n
    reused += timings.cache_n
  }
  const stale = name in sample[0].stale ? sample.filter((turn) => turn.stale[name]).length : 0
  rows.push([name, String(evaluated), String(reused), `${((100 * reused) / (evaluated + reused)).toFixed(1)}%`, stale])
}
console.log(`### Measured on llama.cpp: ${sample.length} turns of ${timeline.name}, a thread a day\n`)
printTable(['strategy', 'tokens evaluated', 'tokens reused', 'reused', 'stale turns'], rows)
