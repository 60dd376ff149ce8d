import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { z } from 'zod'
import { counter, defineSchema, fact, set } from '../../../packages/index.js'
import { outsideData } from '../../support/outside-data.js'
import { seeded } from '../../support/random.js'

/** It declares no `changes` and no `priority`, so the figures are those of the defaults. */
export const schema = defineSchema({
  todos: set(z.string()),
  steps: counter(),
  'cents.*': counter(),
  '*': fact(z.json()),
})

export const INSTRUCTIONS =
  'You are a personal assistant. Answer briefly and plainly. Use what you know of the user where it helps, and say so when you do not know.'

/** A week of twenty short sessions a day, in which about one user message in eight changes a fact. */
export function syntheticTimeline(days = 7) {
  const random = seeded(1)
  const words =
    'plan meeting budget train garden recipe report friend weekend project music travel the a for with about'.split(' ')
  const sentence = (length) => Array.from({ length }, () => random.pick(words)).join(' ')
  const operation = () =>
    random.pick([
      { op: 'set', key: `doc.${random.int(60)}`, value: sentence(20) },
      { op: 'set', key: `pref.${random.pick(words)}`, value: random.pick(['like', 'dislike']) },
      { op: 'retract', key: `pref.${random.pick(words)}` },
      { op: random.pick(['add', 'remove']), key: 'todos', value: `task ${random.int(20)}` },
      { op: 'increment', key: 'steps', value: random.int(9000) },
    ])
  const sessions = Array.from({ length: days * 20 }, (_, session) => ({
    id: `s${session}`,
    messages: Array.from({ length: 16 }, (_, index) => ({
      role: index % 2 ? 'assistant' : 'user',
      at: new Date(Date.UTC(2025, 0, 1 + Math.floor(session / 20), 0, (session % 20) * 30, index * 20)).toISOString(),
      text: sentence(10 + random.int(20)),
      ops: index % 2 === 0 && random.chance(1 / 8) ? [operation()] : [],
    })),
  }))
  return { name: 'synthetic week', sessions }
}

export function loadTimelines(only = '') {
  const dir = outsideData('timelines')
  if (!dir) return [syntheticTimeline()]
  return readdirSync(dir)
    .filter((file) => file.endsWith('.json') && file.includes(only))
    .map((file) => ({ ...JSON.parse(readFileSync(join(dir, file), 'utf8')), name: file.slice(0, -'.json'.length) }))
}

/** `[thread id, messages]`, for a thread a `day` or a thread a `session`. */
export function threadsOf({ sessions }, per) {
  const threads = new Map()
  for (const { id, messages } of sessions) {
    const name = per === 'day' ? messages[0].at.slice(0, 10) : String(id)
    threads.set(name, [...(threads.get(name) ?? []), ...messages])
  }
  return [...threads]
}

export function applyOps(writes, ops = []) {
  for (const { op, key, value } of ops) {
    if (op === 'retract') writes.retract(key)
    else writes[op](key, value)
  }
}
