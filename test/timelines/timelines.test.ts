import { spawnSync } from 'node:child_process'
import { readdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { outsideData } from '../support/outside-data.js'
import { seeded } from '../support/random.js'
import { tempDir } from '../support/temp-dir.js'
import { replay } from './replay.js'
import { readTimeline } from './timeline-file.js'

/** Its answers come from applying the operations in order to plain values. */
function generate(seed, length) {
  const random = seeded(seed)
  const state = { todos: new Set(), prefs: {}, steps: 0 }
  const operation = () => {
    const op = random.pick(['add', 'remove', 'set', 'set', 'retract', 'increment'])
    const [name, value] = [`café ${random.int(6)}.x`, random.int(1000)]
    if (op === 'add') state.todos.add(name)
    if (op === 'remove') state.todos.delete(name)
    if (op === 'set') state.prefs[name] = { value }
    if (op === 'retract') delete state.prefs[name]
    if (op === 'increment') state.steps += value
    if (op === 'increment') return { op, key: 'steps', value }
    return op === 'add' || op === 'remove'
      ? { op, key: 'todos', value: name }
      : { op, key: `pref.${name}`, value: { value } }
  }
  const messages = Array.from({ length }, (_, index) => ({
    at: new Date(Date.UTC(2025, 0, 1, 0, index)).toISOString(),
    ops: Array.from({ length: 1 + random.int(3) }, operation),
  }))
  const expected = [
    { key: 'todos', members: [...state.todos] },
    { key: 'steps', value: state.steps },
    { prefix: 'steps', sum: state.steps },
    { prefix: 'pref.', entries: state.prefs },
  ]
  return { name: 'generated', sessions: [{ id: 1, messages }], expected }
}

async function expectToPass(timeline) {
  const { devices, isIdentical, offline } = await replay(timeline, 1)
  expect(devices.map(({ misses }) => misses)).toEqual([[], [], []])
  expect(isIdentical).toBe(true)
  expect(offline).toBeGreaterThan(0)
}

test('a generated timeline ends with its answers and the same bytes on three devices', () =>
  expectToPass(generate(1, 300)))

const folder = outsideData('timelines')
test.skipIf(!folder).each(folder ? readdirSync(folder) : ['every timeline'])('%s meets its answers', (name) =>
  expectToPass(readTimeline(join(folder, name))),
)

test('the command prints a wrong answer, and fails', () => {
  const file = join(tempDir(), 'timeline.json')
  const timeline = generate(2, 20)
  timeline.expected[1].value = -1
  writeFileSync(file, `\ufeff${JSON.stringify(timeline)}`, 'utf16le')
  const { status, stdout } = spawnSync(process.execPath, ['--import', 'tsx', 'test/timelines/run.ts', file], {
    encoding: 'utf8',
  })
  expect(stdout).toMatch(/phone +3\/4 answers.*\n +missed \{"question":"steps"/)
  expect(status).toBe(1)
})

test('a file that is no timeline is named, with the place', () => {
  const file = join(tempDir(), 'timeline.json')
  writeFileSync(file, JSON.stringify({ sessions: [{ id: 1, messages: [{ at: 'Monday' }] }] }))
  expect(() => readTimeline(file)).toThrow(/timeline.json is not a timeline: at sessions.0.messages.0.at/)
})
