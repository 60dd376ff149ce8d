import { readFileSync } from 'node:fs'
import { counter, defineSchema, fact, set } from 'factweave'
import { openThread } from 'factweave/prompt'
import { exportMemory, importedKeys, importMemory } from 'factweave/transfer'
import { describe, expect, test } from 'vitest'
import { z } from 'zod'
import { exchange, localMemory, withCode } from '../../../test/support/local-memory.js'
import { outsideData } from '../../../test/support/outside-data.js'

const fixture = (name) => readFileSync(new URL(`fixtures/${name}`, import.meta.url), 'utf8')
const schema = defineSchema({
  ...importedKeys,
  city: fact(z.string()),
  todos: set(z.string()),
  steps: counter(),
  'pref.*': fact(z.enum(['like', 'dislike'])),
})

async function imported(content, options = {}) {
  const memory = localMemory(schema, { now: () => Date.UTC(2027, 0) })
  const summary = await importMemory(memory, content, options)
  return { memory, summary, values: Object.fromEntries(memory.entries()) }
}

/** Saved otherwise, it gives the same memory. Imported again, it adds nothing. */
async function checkStable(text, name) {
  const { memory, summary } = await imported(text, { name })
  const wide = Buffer.from(`\ufeff${text}`, 'utf16le')
  const spaced = name.includes('.md') ? `\n${text}\n\n` : `\n${text.replaceAll('\n', '\n \n')}`
  for (const variant of [
    Buffer.from(`\ufeff${text}`),
    text.replaceAll('\n', '\r\n'),
    wide,
    wide.subarray(2),
    Buffer.from(wide).swap16(),
    spaced,
  ]) {
    expect(exportMemory((await imported(variant, { name })).memory, { format: 'markdown' })).toBe(
      exportMemory(memory, { format: 'markdown' }),
    )
  }
  const before = exportMemory(memory)
  expect(await importMemory(memory, text, { name })).toMatchObject({ added: 0, unchanged: summary.added })
  expect(exportMemory(memory)).toBe(before)
  return { memory, summary }
}

test('an MCP graph, with the quirks of its forks', async () => {
  const { memory, summary } = await checkStable(fixture('graph.jsonl'), 'graph.jsonl')
  expect(summary).toMatchObject({ format: 'mcp', found: { entities: 3, observations: 4, relations: 2 } })
  expect(summary.warnings).toEqual([expect.stringMatching(/^Line 6: .*"atlas", only one spelled "Atlas"/)])
  expect(memory.get('graph.observations.Noor')).toEqual(['Plays the oud', 'Swims at dawn', 'Uống trà sen'])
})

test('a Mem0 list, of one user at a time', async () => {
  const { memory } = await checkStable(fixture('mem0.json'), 'mem0.json')
  expect(memory.explain('memories').standing).toMatchObject([
    { value: 'Prefers window seats', source: 'inferred', saidAt: Date.parse('2026-01-20T09:30:00Z') },
    { value: '喜欢喝茶', saidAt: Date.parse('2026-02-14T16:00:00.250Z') },
  ])
  const mixed = fixture('mem0.json').replace('noor', 'sami')
  await expect(imported(mixed)).rejects.toThrow(withCode('invalid_argument', /2 users/))
  expect((await imported(mixed, { user: 'sami' })).values).toEqual({ memories: ['Prefers window seats'] })
})

test("Mem0's categories and metadata stay with the fact, and go when it is erased", async () => {
  const results = [
    { memory: 'Runs daily', categories: ['sport'], metadata: { app: 'coach' } },
    { memory: 'runs daily.', categories: ['health'], run_id: 'r1' },
    { memory: 'Owns a boat', event: 'DELETE' },
  ]
  const { memory, values } = await imported(JSON.stringify({ results }))
  expect(values).toEqual({ memories: ['Runs daily'] })
  expect(
    memory
      .explain('memories')
      .standing[0].evidence.quote.split('\n')
      .map((line) => JSON.parse(line)),
  ).toEqual([
    { categories: ['sport'], metadata: { app: 'coach' } },
    { categories: ['health'], run_id: 'r1' },
  ])
  memory.erase('memories', { member: 'Runs daily' })
  expect(exportMemory(memory)).not.toContain('coach')
})

test.each([
  [{ city: 'Oslo', memories: [{ memory: 'x' }] }, {}, /1 field \("city"\)/],
  [{ city: 'Oslo', entities: [{ name: 'a', entityType: 't' }], relations: [] }, {}, /1 field \("city"\)/],
  [[{ memory: 'x', user_id: 'u' }, { memory: 'y' }], { user: 'u' }, /no user: 1 memory/],
  [['Ana', 'ana '].map((name) => ({ name, entityType: 't' })), {}, /spelled alike/],
])('what is left out of file %#, or doubtful in it, is named', async (content, options, warning) => {
  expect((await imported(JSON.stringify(content), options)).summary.warnings).toEqual([expect.stringMatching(warning)])
})

test('an entity whose type is misspelled, or is its own kind, is told by its fields', async () => {
  const lines = ['entity.', 'person'].map((type) => JSON.stringify({ type, name: type, entityType: 't' }))
  expect((await imported(lines.join('\n'))).summary.found).toEqual({ entities: 2 })
})

test('a value that returns to what an earlier import held is not passed over in silence', async () => {
  const { memory } = await imported('{"city":"Oslo"}')
  await importMemory(memory, '{"city":"Bergen"}')
  const { warnings } = await importMemory(memory, '{"city":"Oslo"}')
  expect([memory.get('city'), warnings]).toEqual(['Bergen', [expect.stringMatching(/imported before.*"city"/)]])
  expect((await importMemory(memory, '{"city":"Bergen"}')).warnings).toEqual([])
})

test('a Letta agent keeps equal messages of one second, and what a newer agent says beside a call', async () => {
  const created_at = '2025-11-03T08:00:00Z'
  const call = { function: { name: 'web_search', arguments: '{}' } }
  const messages = [
    { role: 'user', content: 'ok', created_at },
    { role: 'assistant', content: 'Let me look.', tool_calls: [call], created_at },
    { role: 'user', content: 'ok', created_at },
  ]
  const file = { agents: [{ name: 'a', agent_type: 'letta_v1_agent', messages }], blocks: [] }
  const { memory } = await checkStable(JSON.stringify(file), 'a.af')
  expect(openThread(memory, 'letta:a').messages.map(({ content }) => content)).toEqual(['ok', 'Let me look.', 'ok'])
})

test('a Letta agent, also encoded twice, without its code or secrets', async () => {
  const { memory } = await checkStable(fixture('agent.af'), 'agent.af')
  const { values } = await imported(JSON.stringify(fixture('agent.af')))
  expect(values).toEqual({
    'block.guide.human': 'Name: Noor\nHome: Amman',
    'block.guide.system': 'You plan trips.',
    'block.shared.policy': 'No red-eye flights',
    memories: ['Noor likes palaces'],
  })
  expect(openThread(memory, 'letta:guide').messages.map(({ content }) => content)).toEqual([
    'Where should I go?',
    'Try Sintra.',
    'Thanks',
  ])
  expect(exportMemory(memory)).not.toContain('not-to-be-imported')
})

test('Markdown, once even where two devices import it offline', async () => {
  const { memory } = await checkStable(fixture('notes.md'), 'notes.md')
  exchange(memory, (await imported(fixture('notes.md'), { name: 'notes.md' })).memory)
  expect(memory.entries()).toEqual([['file.notes.md', fixture('notes.md')]])
})

test("a JSON object follows the app's schema, and yields to what the user stated", async () => {
  const { memory } = await checkStable(fixture('record.json'), 'record.json')
  memory.set('city', 'Porto')
  memory.increment('steps', 5)
  const { warnings } = await importMemory(memory, '{"city":"Faro","steps":5000,"extra":[1]}')
  expect(Object.fromEntries(memory.entries())).toEqual({
    city: 'Porto',
    'pref.jazz': 'dislike',
    'pref.tea': 'like',
    steps: 5005,
    todos: ['call Sami', 'pack'],
  })
  expect(warnings).toEqual([expect.stringMatching(/more trusted.*"city"/), expect.stringMatching(/schema.*"extra"/)])
})

test.each([
  ...[
    '2026-01-20 09:30:00',
    '2026-01-20T11:30+0200',
    '2026/1/20 9:30',
    '20.01.2026 09:30',
    '1/20/2026 9:30 AM',
    '20260120T093000Z',
  ],
  ...['Tue, 20 Jan 2026 09:30:00 GMT', 'January 20th, 2026 at 9:30 am', 1768901400, '1768901400000'],
])('reads the date %s', async (created_at) => {
  const { memory } = await imported(JSON.stringify([{ memory: 'x', created_at }]))
  expect(memory.explain('memories').standing[0].saidAt).toBe(Date.parse('2026-01-20T09:30:00Z'))
})

test.each([
  [`${fixture('graph.jsonl')}\n{"type":"entity","name":"Cut`, /^Line 8 is not valid JSON/],
  [`${fixture('graph.jsonl')}{"type":"relation","from":"Noor"}`, /^Line 7: "to" is missing/],
  [fixture('mem0.json').replace('2025-12-13T07:00:00Z', '01/02/2025'), /^Line 5: .*could be the month/],
  [fixture('mem0.json').replace('2025-12-13', '2025-02-30'), /^Line 5: .*not a date/],
  [fixture('record.json').replace('dislike', 'meh'), /^Line 5: .*"pref.jazz"/],
  [fixture('record.json').replace('"steps"', '"city"'), /^Line 4: "city" is given twice/],
  [fixture('record.json').replace('4200', '12345678901234567891'), /^Line 4: .*more digits/],
  [Buffer.from(fixture('record.json'), 'latin1'), /^Line 2 is not valid UTF-8/],
  [`{"a":${'['.repeat(100_000)}${']'.repeat(100_000)}}`, /too deep/],
  [fixture('agent.af').replace('"assistant"', '"narrator"'), /^Line 9: .*must be one of/],
  ['["a", 2]', /no known format/],
  [' \n', /empty/],
])('bad file %# changes nothing, and the error says where', async (content, message) => {
  const memory = localMemory(schema)
  await expect(importMemory(memory, content)).rejects.toThrow(message)
  expect(memory.changes()).toEqual(localMemory(schema).changes())
})

test('a long file shows progress; a dry run and an abort write nothing', async () => {
  const content = JSON.stringify(Array.from({ length: 2500 }, (_, index) => ({ memory: `fact ${index}` })))
  const progress = []
  const { memory, summary } = await imported(content, { dryRun: true, onProgress: (step) => progress.push(step) })
  expect([summary.added, progress]).toEqual([2500, [{ done: 2000, total: 2500 }]])
  await expect(importMemory(memory, content, { signal: AbortSignal.abort() })).rejects.toThrow(withCode('aborted'))
  expect(memory.entries()).toEqual([])
})

const folder = outsideData('imports')
describe.skipIf(!folder)('public samples', () => {
  test.each([
    ['customer_service.af', { blocks: 3 }],
    ['memgpt_agent_with_convo.af', { blocks: 3 }],
    ['v1_memgpt_agent_with_convo.af', { blocks: 3, messages: 39, facts: 1 }],
    ['graph-variants.memory.jsonl', { entities: 3, observations: 5, relations: 3 }],
    ['mem0-page.json', { facts: 2 }],
    ['project-notes.md.txt', { files: 1 }],
  ])('%s', async (name, found) => {
    expect((await checkStable(readFileSync(`${folder}/${name}`, 'utf8'), name)).summary.found).toEqual(found)
  })
})
