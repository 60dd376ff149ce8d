// What a model learns of a timeline's operations, and what that costs.
// Usage: tsx test/bench/model/learning.ts http://127.0.0.1:8080 [--sessions 20] [--only <timeline>]
import { parseArgs } from 'node:util'
import { z } from 'zod'
import { createAgent, learn } from '../../../packages/agent/public.js'
import { counter, defineSchema, fact, openMemory, set } from '../../../packages/index.js'
import { counterOf, openThread } from '../../../packages/prompt/index.js'
import { schema as anyKeys, applyOps, INSTRUCTIONS, loadTimelines } from '../cache/timelines.js'
import { printTable, progress } from '../figures.mjs'
import { modelAt } from './client.js'

const options = { sessions: { type: 'string', default: '20' }, only: { type: 'string', default: 'weekly' } } as const
const { values: flags, positionals } = parseArgs({ allowPositionals: true, options })
const complete = modelAt(positionals[0])
const [timeline] = loadTimelines(flags.only)
/** Prices, as multiples of an uncached input token's. */
const [CACHE_READ, CACHE_WRITE, OUTPUT] = [0.1, 1.25, 5]

/** With `--sessions 0` no model is asked, and a reply is taken to have this many tokens: one change. */
const USUAL_OUTPUT = 50

const schema = defineSchema({
  todos: set(z.string(), { description: 'What the user has to do' }),
  steps: counter({ description: 'Steps that the user has walked' }),
  'cents.*': counter({ description: 'Cents that the user has spent, by what on' }),
  'goal.*': fact(z.number(), { description: "A goal of the user's" }),
  'pref.*': fact(z.enum(['like', 'dislike']), { description: 'What the user thinks of something' }),
  'event.*': fact(z.string(), { description: 'The date of something that the user has planned' }),
  memories: set(z.string()),
})

/** The timeline names its keys in ways that no model could guess, so a write fits by its kind of key, and its number if it has one. */
const fits = ({ key, value }, op) =>
  key.split('.')[0] === op.key.split('.')[0] && (typeof op.value !== 'number' || value === op.value)

/** A small model repeats one change until its tokens run out. Few sessions have more than four operations. */
const bounded = (shape) => ({ ...shape, properties: { changes: { ...shape.properties.changes, maxItems: 4 } } })

async function quality(sessions) {
  const memory = await openMemory({ schema, space: 'u1', source: 'stated' })
  const counts = { failed: 0, proposed: 0, kept: 0, onTarget: 0, fitting: 0, due: 0, noticed: 0, found: 0, output: 0 }
  async function generate({ system, prompt, schema: shape }) {
    const messages = [
      { role: 'system', content: system },
      { role: 'user', content: prompt },
    ]
    const { text, usage } = await complete({
      messages,
      max_tokens: 400,
      response_format: { type: 'json_schema', json_schema: { name: 'changes', schema: bounded(shape) } },
    })
    counts.output += usage.completion_tokens
    console.error(text)
    return text
  }
  for (const { id, messages } of sessions) {
    const thread = openThread(memory, String(id))
    for (const [at, { role, text, at: saidAt }] of messages.entries())
      thread.append({ role, content: text, id: String(at) }, { saidAt })
    const failed = () => ({ applied: [], dropped: [], failed: ++counts.failed })
    const { applied, dropped } = await learn(thread, { generate, timeoutMs: 600_000 }).catch((error) =>
      error.code === 'malformed' ? failed() : Promise.reject(error),
    )
    const opsOf = (message) => messages[Number(message)].ops ?? []
    counts.proposed += applied.length + dropped.length
    counts.kept += applied.length
    counts.onTarget += applied.filter(({ message }) => opsOf(message).length).length
    counts.fitting += applied.filter((one) => opsOf(one.message).some((op) => fits(one, op))).length
    for (const at of [...messages.keys()].filter((at) => opsOf(at).length && messages[at].role === 'user')) {
      const own = applied.filter(({ message }) => message === String(at))
      counts.due++
      counts.noticed += Number(own.length > 0)
      counts.found += Number(own.some((one) => opsOf(at).some((op) => fits(one, op))))
    }
    progress(`session ${id}: ${JSON.stringify(counts)}`)
  }
  return counts
}

/** Over the whole timeline, with a thread and a request for each session, and the timeline's own facts in the prompts. */
async function cost(outputOfEach: number) {
  const count = counterOf(undefined)
  const [talking, learning] = await Promise.all(
    [anyKeys, schema].map((one) => openMemory({ schema: one, space: 'u1', source: 'stated' })),
  )
  const { context } = createAgent(talking)
  const sums = { cached: 0, uncached: 0, learning: 0 }
  const generate = async ({ system, prompt, schema: shape }) => {
    // With thirty known memories, of ten tokens each.
    sums.learning += count(system + prompt + JSON.stringify(shape)) + 300 + OUTPUT * outputOfEach
    return { changes: [] }
  }
  for (const { id, messages } of timeline.sessions) {
    const [thread, copy] = [talking, learning].map((memory) => openThread(memory, String(id)))
    for (const { role, text, ops } of messages) {
      thread.append({ role, content: text }, { facts: (tx) => applyOps(tx, ops) })
      copy.append({ role, content: text })
      if (role !== 'user') continue
      const { total, cached } = (await thread.prepare({ ...context, instructions: INSTRUCTIONS, tokenBudget: 8000 }))
        .tokens
      sums.uncached += total
      sums.cached += CACHE_READ * cached + CACHE_WRITE * (total - cached)
    }
    await learn(copy, { generate })
  }
  return sums
}

const sessions = timeline.sessions.slice(0, Number(flags.sessions))
const { failed, proposed, kept, onTarget, fitting, due, noticed, found, output } = await quality(sessions)
console.log(
  `${timeline.name}, ${sessions.length} sessions: ${proposed} proposed, ${kept} kept, ${failed} sessions with no valid reply.\n`,
)
printTable(
  ['a write counts if', 'precision', 'recall'],
  [
    ['its message has an operation', `${onTarget} of ${kept}`, `${noticed} of ${due}`],
    ['it also has the kind of key, and the number', `${fitting} of ${kept}`, `${found} of ${due}`],
  ],
)
const sums = await cost(sessions.length ? output / sessions.length : USUAL_OUTPUT)
printTable(
  ["learning's cost, as a share of the conversation's input", 'with a prompt cache', 'with none'],
  [['with the same model', sums.learning / sums.cached, sums.learning / sums.uncached]],
)
