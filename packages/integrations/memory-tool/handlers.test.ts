import { createAnthropic } from '@ai-sdk/anthropic'
import { BetaLocalFilesystemMemoryTool, betaMemoryTool } from '@anthropic-ai/sdk/tools/memory/node'
import { asSchema } from 'ai'
import { defineSchema } from 'factweave'
import { fileKeys, memoryToolHandlers } from 'factweave/memory-tool'
import { expect, test } from 'vitest'
import { exchange, localMemory, withCode } from '../../../test/support/local-memory.js'
import { tempDir } from '../../../test/support/temp-dir.js'

function device() {
  const memory = localMemory(defineSchema(fileKeys))
  return { memory, run: memoryToolHandlers(memory).execute }
}
const path = '/memories/notes.md'

test("answers as the SDK's own handlers do, and fails where they do", async () => {
  const tools = [memoryToolHandlers(device().memory), await BetaLocalFilesystemMemoryTool.init(tempDir())].map((one) =>
    betaMemoryTool(one),
  )
  const script = [
    { command: 'create', path, file_text: 'one\ntwo\nthree\nfour\nfive\nsix\n' },
    { command: 'create', path, file_text: 'again' },
    { command: 'view', path },
    { command: 'view', path, view_range: [2, 3] },
    { command: 'view', path, view_range: [5, -1] },
    { command: 'str_replace', path, old_str: 'three\nfour', new_str: '$& 三' },
    { command: 'str_replace', path, old_str: 'e', new_str: 'x' },
    { command: 'str_replace', path, old_str: 'absent', new_str: 'x' },
    { command: 'str_replace', path, old_str: 'two\n' },
    { command: 'insert', path, insert_line: 0, insert_text: 'top\n' },
    { command: 'insert', path, insert_line: 2, insert_text: 'a\nb' },
    { command: 'insert', path, insert_line: 99, insert_text: 'far' },
    { command: 'rename', old_path: path, new_path: '/memories/people/mira.md' },
    { command: 'view', path },
    { command: 'create', path: '/memories/empty', file_text: '' },
    { command: 'view', path: '/memories/empty' },
    { command: 'rename', old_path: '/memories/empty', new_path: '/memories/people/mira.md' },
    { command: 'rename', old_path: '/memories/people', new_path: '/memories/friends' },
    { command: 'view', path: '/memories/friends/mira.md' },
    { command: 'delete', path: '/memories/friends' },
    { command: 'delete', path: '/memories/friends' },
    { command: 'view', path: '/memories/friends/mira.md' },
  ]
  for (const command of script) {
    const [ours, theirs] = await Promise.all(tools.map((tool) => tool.run(command).catch(() => 'an error')))
    expect(ours, JSON.stringify(command)).toBe(theirs)
  }
})

test("runs as the AI SDK's tool too", async () => {
  const { memory, run } = device()
  const tool = createAnthropic({ apiKey: 'none' }).tools.memory_20250818({ execute: run })
  const { value } = await asSchema(tool.inputSchema).validate({ command: 'create', path, file_text: 'hi' })
  await tool.execute(value, {})
  expect(memory.entries()).toEqual([['file.memories/notes.md', 'hi']])
})

test('lists two levels, and nothing outside /memories', async () => {
  const { memory, run } = device()
  expect(await run({ command: 'view', path: '/memories' })).toMatch(/:\n0B\t\/memories$/)
  for (const name of ['memories/a.md', 'memories/b/c.md', 'memories/b/d/e.md', 'memories/.hidden', 'CLAUDE.md'])
    memory.set(`file.${name}`, 'x'.repeat(512))
  expect((await run({ command: 'view', path: '/memories/' })).split('\n').slice(1)).toEqual([
    '2K\t/memories',
    '512B\t/memories/a.md',
    '1K\t/memories/b/',
    '512B\t/memories/b/c.md',
    '512B\t/memories/b/d/',
  ])
})

test('an insert goes after the line that the model saw, and edits on two devices both stay', async () => {
  const [a, b] = [device(), device()]
  await a.run({ command: 'create', path, file_text: 'one\ntwo\n' })
  exchange(a.memory, b.memory)
  await a.run({ command: 'view', path })
  await b.run({ command: 'insert', path, insert_line: 0, insert_text: 'zero' })
  exchange(a.memory, b.memory)
  await a.run({ command: 'insert', path, insert_line: 1, insert_text: 'one and a half' })
  await b.run({ command: 'str_replace', path, old_str: 'two', new_str: 'TWO' })
  exchange(a.memory, b.memory)
  for (const { memory } of [a, b]) expect(memory.get('file.memories/notes.md')).toBe('zero\none\none and a half\nTWO\n')
})

test.each([
  ...[
    '/CLAUDE.md',
    '/memories/../CLAUDE.md',
    '/memoriesX/a',
    'memories/a',
    '/memories/a\\..\\b',
    '/memories',
    `${path}/inside`,
  ].map((path) => ({ command: 'create', path, file_text: 'x' })),
  { command: 'delete', path: '/memories' },
  { command: 'view', path, view_range: [9, 12] },
  { command: 'create', path: '/memories/other.md' },
  { command: 'format' },
])('refuses %j, and changes nothing', async (command) => {
  const { memory, run } = device()
  await run({ command: 'create', path, file_text: 'kept' })
  await expect(run(command)).rejects.toThrow(withCode('invalid_argument'))
  expect(memory.entries()).toEqual([['file.memories/notes.md', 'kept']])
})
