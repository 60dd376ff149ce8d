import { readdirSync, readFileSync } from 'node:fs'
import { defineSchema, fact } from 'factweave'
import { exportMemory, importedKeys, importMemory } from 'factweave/transfer'
import { describe, expect, test } from 'vitest'
import { z } from 'zod'
import { localMemory, withCode } from '../../../test/support/local-memory.js'
import { outsideData } from '../../../test/support/outside-data.js'

const schema = defineSchema({ ...importedKeys, history: fact(z.any()) })

async function imported(content, options = {}) {
  const memory = localMemory(schema, { now: () => Date.UTC(2026, 0) })
  const isFile = typeof content === 'string' || content instanceof Uint8Array
  const summary = await importMemory(memory, isFile ? content : JSON.stringify(content), options)
  return { memory, summary, values: Object.fromEntries(memory.entries()) }
}

test("a Letta file's skills are imported, and each section that is not is named", async () => {
  const { values, summary } = await imported({
    agents: [{ name: 'a', tool_rules: [{}], tags: [] }],
    blocks: [],
    groups: [{ id: 'g' }],
    mcp_servers: [],
    future: { a: 1 },
    files: [{ file_name: 'scan.pdf' }],
    skills: [
      { name: 'bees', files: { 'SKILL.md': 'Keep bees\n', 'scripts/count.sh': 'wc\n' } },
      { name: 'pdf', source_url: 'anthropic:pdf' },
    ],
  })
  expect(values).toEqual({ 'file.skills/bees/SKILL.md': 'Keep bees\n', 'file.skills/bees/scripts/count.sh': 'wc\n' })
  expect(summary.warnings).toEqual([
    expect.stringContaining('"scan.pdf", the skill "pdf" from "anthropic:pdf"'),
    'Left out: 3 sections ("groups", "future", "tool_rules").',
  ])
  const outside = { agents: [], blocks: [], skills: [{ name: 'x', files: { '../../CLAUDE.md': 'x' } }] }
  await expect(imported(outside)).rejects.toThrow(withCode('malformed', /not a path inside its skill/))
})

const bees = { id: '1', memory: 'Keeps bees' }
const printed = (data, more) => ({ status: 'success', command: 'list', count: 1, data, ...more })

test.each([
  [printed([bees]), 'mem0', { memories: ['Keeps bees'] }],
  [printed({ results: [bees] }, { duration_ms: 5 }), 'mem0', { memories: ['Keeps bees'] }],
  [printed(bees, { command: 'get' }), 'mem0', { memories: ['Keeps bees'] }],
  [{ data: [bees] }, 'mem0', { memories: ['Keeps bees'] }],
  [printed([]), 'mem0', {}],
  [{ entities: [{ name: 'Ana', entityType: 'person' }] }, 'mcp', { 'graph.entity.Ana': 'person' }],
  [{ entities: [], relations: [] }, 'mcp', {}],
])('%j is read as %s', async (content, format, expected) => {
  const { summary, values } = await imported(content)
  expect([summary.format, summary.warnings, values]).toEqual([format, [], expected])
})

test('a graph of relations alone is a graph, and a failed command is no list', async () => {
  const { summary } = await imported({ relations: [{ from: 'a', to: 'b', relationType: 'knows' }] })
  expect(summary.found).toEqual({ relations: 1 })
  await expect(imported(printed(null, { status: 'error' }))).rejects.toThrow(/"status" is "error"/)
})

test.each([
  { facts: [{ uuid: '1', fact: 'Keeps bees' }] },
  { user: 'u', thread: { messages: [{ role: 'user', content: 'Hi' }] } },
  { version: 2, items: [{ namespace: ['u'], key: 'k', value: {} }] },
  { documents: { m1: { text: 'Keeps bees' } } },
  { entities: [{ name: 'Ana', observations: ['Keeps bees'] }] },
])("%j, another system's export, is refused unless the format is given", async (content) => {
  await expect(imported(content)).rejects.toThrow(withCode('malformed', /another system's export.*format "json"/))
  expect((await imported(content, { format: 'json' })).summary.added).toBe(Object.keys(content).length)
})

test('what may be an export is pointed out, unless the schema declares it', async () => {
  const { summary } = await imported({ exported_at: '2026-01-01', things: [{ a: 1 }] })
  expect(summary.warnings[0]).toMatch(/may be another system's export, by "exported_at", "things"/)
  expect((await imported({ history: [{ role: 'user' }] })).summary.warnings).toEqual([])
})

test.each([
  [{ expirationDate: '2026-03-01' }, '2026-03-02T00:00:00Z'],
  [{ expiration_date: '2026-03-01' }, '2026-03-02T00:00:00Z'],
  [{ expiration_date: '1 March 2026' }, '2026-03-02T00:00:00Z'],
  [{ expiration_date: '20260301' }, '2026-03-02T00:00:00Z'],
  [{ expirationDate: '2026-03-01T00:00:00Z' }, '2026-03-01T00:00:00Z'],
  [{ expiration_date: 1772323200 }, '2026-03-01T00:00:00Z'],
])('a memory with %j lasts until %s', async (fields, end) => {
  const { memory } = await imported([{ ...bees, ...fields }])
  const at = (asOf) => memory.pin({ asOf }).get('memories')
  expect([at(Date.parse(end) - 1), at(Date.parse(end))]).toEqual([['Keeps bees'], []])
})

describe('a sample that is saved otherwise', () => {
  const folders = [new URL('fixtures', import.meta.url).pathname, outsideData('imports')].filter(Boolean)
  const samples = folders.flatMap((folder) => readdirSync(folder).map((name) => [name, `${folder}/${name}`]))

  test.each(samples)('%s gives the same memory', async (name, path) => {
    const text = readFileSync(path, 'utf8')
    const read = async (content) => {
      const { memory, summary } = await imported(content, { name })
      return [summary.format, summary.found, exportMemory(memory, { format: 'markdown' })]
    }
    const expected = await read(text)
    const lines = /\.(json|af)$/.test(name) ? JSON.stringify(JSON.parse(text), null, 1) : text
    const spaced = name.includes('.md') ? lines : lines.replaceAll('\n', '\n\n \n')
    for (const variant of [
      `\ufeff${text}`,
      Buffer.from(`\ufeff\r\n${spaced}\n\n`.replace(/(?<!\r)\n/g, '\r\n')),
      lines.replaceAll('\n', '\r'),
      Buffer.from(`\ufeff${lines}`, 'utf16le'),
      Buffer.from(`\ufeff${text}`, 'utf16le').swap16(),
    ])
      expect(await read(variant)).toEqual(expected)
  })
})
