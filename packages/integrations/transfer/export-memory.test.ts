import { readFileSync } from 'node:fs'
import { counter, defineSchema, fact, history, set, text } from 'factweave'
import { exportMemory, importMemory } from 'factweave/transfer'
import { expect, test } from 'vitest'
import { z } from 'zod'
import { localMemory, withCode } from '../../../test/support/local-memory.js'
import { seeded } from '../../../test/support/random.js'
import { openThread } from '../../prompt/public.js'

const schema = defineSchema({ '*': fact(z.unknown()), todos: set(z.string()), steps: counter(), pad: text() })
const golden = () => readFileSync(new URL('golden/export-1.jsonl', import.meta.url), 'utf8')

function livedIn() {
  const memory = localMemory(schema, { actor: 'phone', random: seeded(1), now: () => Date.UTC(2026, 0, 2) })
  memory.set('city', 'Lisbon', { source: 'inferred', confidence: 0.6, saidAt: '2026-01-01', step: 3 })
  memory.set('city', 'Porto', { evidence: { messages: ['m1'], quote: 'I moved' }, validFrom: '2025-06-01' })
  memory.set('secret', 'hunter2')
  const beforeErasure = memory.changes()
  memory.commit((tx) => {
    tx.add('todos', '# not a heading\n<b>\ud83d')
    tx.increment('steps', 40)
    tx.set('pad', '```\ncode\n```\n')
  })
  memory.erase('secret')
  openThread(memory, 'chat').append({ id: 'm1', role: 'user', content: 'I moved' })
  return { memory, beforeErasure }
}

test('an export comes back as the same records, with no erased content', async () => {
  const { memory, beforeErasure } = livedIn()
  const exported = exportMemory(memory)
  expect(exported).not.toMatch(/hunter2|secret/)
  const copy = localMemory(schema)
  await importMemory(copy, exported)
  expect(copy.changes()).toEqual(memory.changes())
  expect((await importMemory(copy, exported)).added).toBe(0)
  copy.merge(beforeErasure)
  expect(exportMemory(copy)).toBe(exported)
})

test('version 1 still opens with its provenance, and is written the same', async () => {
  const memory = localMemory(schema)
  await importMemory(memory, golden())
  expect(history(memory, 'city')).toMatchObject([
    { value: 'Lisbon', source: 'inferred', confidence: 0.6, actor: 'phone', step: 3, saidAt: Date.UTC(2026, 0, 1) },
    { value: 'Porto', source: 'stated', evidence: { messages: ['m1'], quote: 'I moved' } },
  ])
  expect(exportMemory(memory)).toBe(golden())
})

test('a record of a later format travels untouched', async () => {
  const lines = golden().trimEnd().split('\n')
  const { id, actor } = JSON.parse(lines.pop())
  const later = `${[...lines, JSON.stringify({ id, actor, raw: '{"f":2, "t":"new","n":1e400}' })].join('\n')}\n`
  const memory = localMemory(schema)
  await importMemory(memory, later)
  expect(exportMemory(memory)).toBe(later)
})

test('one that is cut, edited, of a later version, or that would erase, is refused', async () => {
  const { memory, beforeErasure } = livedIn()
  const exported = exportMemory(memory)
  const behind = localMemory(schema)
  behind.merge(beforeErasure)
  const refused = (content) => expect(importMemory(behind, content)).rejects
  await refused(exported.replace(/.*\n$/, '')).toThrow(/cut short/)
  await refused(exported.replace('Lisbon', 'Faro')).toThrow(/^Line 3: .*differs/)
  await refused(exported.replace('"version":1', '"version":2')).toThrow(withCode('unsupported_version'))
  await refused(exported).toThrow(/erasure of 1 record/)
  expect(behind.get('secret')).toBe('hunter2')
  await importMemory(behind, exported, { allowErasure: true })
  expect(behind.entries()).toEqual(memory.entries())
})

test('Markdown shows present values, as inert text', () => {
  const markdown = exportMemory(livedIn().memory, { format: 'markdown' })
  expect(markdown).toContain('- **city**: Porto _(stated, phone, 2026-01-02)_\n')
  expect(markdown).toContain('  - \\# not a heading<br>\\<b\\>')
  expect(markdown).toContain('### pad\n\n````\n```\ncode\n```\n````\n')
  expect(markdown).toContain('- **user** (2026-01-02): I moved')
})
