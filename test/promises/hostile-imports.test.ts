import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { defineSchema, fact } from 'factweave'
import { exportMemory, importedKeys, importMemory } from 'factweave/transfer'
import { expect, test } from 'vitest'
import { z } from 'zod'
import { idOf } from '../../packages/core/index.js'
import { runCli } from '../support/cli.js'
import { localMemory, withCode } from '../support/local-memory.js'
import { tempDir } from '../support/temp-dir.js'

const MB = 1024 * 1024
const listOf = (item, count) => `[${`${item},`.repeat(count - 1)}${item}]`
const zeros = () => listOf('0', 32 * MB)
const header = JSON.stringify({ factweave: 'export', version: 1, space: 'test', lines: 1 })
const exportOf = (value, lines = 1) => `${header}\n${`{"id":"1.1","value":${value}}\n`.repeat(lines)}`
const agent = (fields, blocks = []) => JSON.stringify({ agents: [{ name: 'a', ...fields }], blocks })
const lettaMessage = (content) => agent({ messages: [{ role: 'user', content }] })

/** In a process of its own, with a quarter of the 2 GB that the limits are made for. */
function importInSmallHeap(name, content) {
  const file = join(tempDir(), name)
  writeFileSync(file, content)
  return runCli(['import', file, '--dry-run'], { env: { NODE_OPTIONS: '--max-old-space-size=512' } })
}

test.each([
  ['a list of zeros', 'a.json', zeros, /over 500000 items/],
  ['lists of empty objects', 'a.json', () => listOf(listOf('{}', 100_000), 200), /over 10000000 JSON values/],
  ['deep nesting', 'a.json', () => '['.repeat(32 * MB) + ']'.repeat(32 * MB), /too deep/],
  ['lines of empty objects', 'a.jsonl', () => '{}\n'.repeat(3_000_000), /over 500000 items, by line 500001/],
  ['zeros encoded twice', 'a.json', () => JSON.stringify(zeros()), /over 500000 items/],
  ["zeros in a message's text", 'a.af', () => lettaMessage(`{"a":${zeros()}}`), /over 500000 items/],
  ['an error after 9 million values', 'a.json', () => `${listOf(listOf('0', 100_000), 90)}\n]`, /Line 2 is not valid/],
  ['an error after a long gap', 'a.json', () => `{"a":${' '.repeat(64 * MB)}x}`, /not valid JSON/],
  ['zeros under the header of an export', 'a.jsonl', () => exportOf(zeros()), /Line 2 holds more than a record can/],
  ['records of empty objects', 'a.jsonl', () => exportOf(listOf('{}', 100_000), 200), /would fill the heap/],
  ['short records', 'a.jsonl', () => exportOf(0, 2_000_000), /would fill the heap/],
  ['line ends', 'a.md', () => `a${'\r'.repeat(64 * MB)}`, /over 10000000 lines/],
])('a huge file of %s is refused, and the process lives', async (_, name, content, message) => {
  const { code, stderr } = await importInSmallHeap(name, content())
  expect({ isRefusal: code > 0 && code < 10, stderr }).toEqual({
    isRefusal: true,
    stderr: expect.stringMatching(message),
  })
})

test('a long gap in a sound file is no reason to refuse it', async () => {
  expect(await importInSmallHeap('a.json', `{"a":${' '.repeat(64 * MB)}1}`)).toMatchObject({ code: 0 })
})

test('an export comes back with no option, though it has more items and values than any other file may', async () => {
  const schema = defineSchema({ '*': fact(z.any()) })
  const [source, copy] = [localMemory(schema), localMemory(schema)]
  source.set('wide', Array(500_001).fill(0))
  for (let key = 0; key < 10; key++) source.set(`deep${key}`, Array(330_000).fill([]))
  const file = exportMemory(source)
  await expect(importMemory(copy, file, { maxItems: 500_000 })).rejects.toThrow(withCode('limit_exceeded'))
  await importMemory(copy, file)
  expect(exportMemory(copy) === file).toBe(true)
}, 120_000)

const entity = { name: 'a', entityType: 't', observations: Array.from('abcdef') }

test.each([
  ['fields', JSON.stringify(Object.fromEntries(Array.from('abcdefghijk', (name) => [name, 1])))],
  ['entries of several lists', JSON.stringify([entity, { ...entity, name: 'b' }])],
  ['memories', JSON.stringify(Array.from('abcdefghijk', (memory) => ({ memory })))],
  ['lines of Markdown', 'a line\n'.repeat(11)],
  ['lines of a shared block', agent({ block_ids: [1, 1, 1] }, [{ id: 1, label: 'b', value: 'a\nb\nc\nd' }])],
])('maxItems counts %s, and can be raised', async (_, content) => {
  const memory = localMemory(defineSchema(importedKeys))
  const before = exportMemory(memory)
  await expect(importMemory(memory, content, { maxItems: 10 })).rejects.toThrow(withCode('limit_exceeded', /max-items/))
  expect(exportMemory(memory)).toBe(before)
  expect((await importMemory(memory, content, { maxItems: 20 })).added).toBeGreaterThan(0)
})

test.each([
  ['the raw record of an export', `${header}\n${JSON.stringify({ id: idOf(1, 0), raw: listOf('0', 2 * MB) })}`],
  [
    'a block that is named 1,000 times',
    agent({ block_ids: Array(1000).fill(1) }, [{ id: 1, label: 'b', value: 'x'.repeat(500_000) }]),
  ],
])('%s is counted before it is built', async (_, content) => {
  await expect(importMemory(localMemory(defineSchema({})), content)).rejects.toThrow(withCode('limit_exceeded'))
})
