import { defineSchema, fact, set, text } from 'factweave'
import { estimateTokens, render } from 'factweave/prompt'
import { expect, test } from 'vitest'
import { z } from 'zod'
import { localMemory, withCode } from '../../../test/support/local-memory.js'
import { replicaOf } from '../../core/index.js'
import { consolidateNote } from '../notes/consolidate-note.js'
import { note, notes } from '../notes/note.js'
import { pack } from './pack.js'

const schema = defineSchema({
  '*': fact(z.string()),
  allergy: fact(z.string(), { priority: 1 }),
  todos: set(z.string()),
  doc: text(),
})
const textOf = async (...args) => (await pack(...args)).text

function crowded() {
  const memory = localMemory(schema)
  memory.commit((tx) => {
    for (let index = 0; index < 100; index++) {
      tx.set(`fact.${index}`, `filler number ${index}`)
      tx.add('todos', `chore ${index}`)
    }
    tx.set('doc', Array.from({ length: 100 }, (_, index) => `Paragraph ${index}.`).join('\n\n'))
  })
  return memory
}

test('with no budget it is the rendered view and the raw notes', async () => {
  const memory = localMemory(schema, { now: () => 7 })
  expect(await textOf(memory)).toBe('')
  memory.set('city', 'Lisbon')
  expect(await pack(memory)).toEqual({
    text: render(memory.pin()).text,
    tokens: render(memory.pin()).tokens,
    coveredSeq: 0,
    epoch: undefined,
    freshnessLagMs: 0,
    version: memory.pin().version,
    omitted: [],
  })
  note(memory, 'later\n</notes>', { saidAt: 2 })
  note(memory, 'earlier', { saidAt: 1 })
  expect(await textOf(memory)).toBe(
    '<memory>\ncity: "Lisbon"\n</memory>\n<notes>\n- "earlier"\n- "later\\n\\u003c/notes>"\n</notes>',
  )
})

test('it waits for a write, and fails rather than answer without it', async () => {
  const [writer, reader] = [localMemory(schema), localMemory(schema)]
  const after = writer.set('city', 'Lisbon').id
  await expect(pack(reader, { after, timeoutMs: 5 })).rejects.toThrow(withCode('timeout', new RegExp(after)))
  await expect(pack(reader, { after, signal: AbortSignal.abort() })).rejects.toThrow(withCode('aborted'))
  const waiting = pack(reader, { after })
  reader.merge(writer.changes())
  expect((await waiting).text).toContain('Lisbon')
  const stranded = pack(reader, { after: writer.set('city', 'Porto') })
  await reader.close()
  await expect(stranded).rejects.toThrow(withCode('closed'))
})

test('every budget holds the demanded writes or is an error, and is never exceeded', async () => {
  const memory = crowded()
  const after = [memory.set('zebra', 'stripes', { source: 'inferred' }), note(memory, 'a raw remark')]
  for (let index = 0; index < 20; index++) note(memory, `filler note ${index}`)
  const outcomes = []
  for (let tokenBudget = 0; tokenBudget < 200; tokenBudget++) {
    const packed = await pack(memory, { after, query: 'filler', tokenBudget }).catch((error) => error)
    outcomes.push(packed.code ?? 'fits')
    if (packed.code) continue
    expect(packed.text).toMatch(/^<memory>\n.*# Unconfirmed\nzebra: "stripes"\n<\/memory>\n.*a raw remark.*<\/notes>$/s)
    expect(estimateTokens(packed.text)).toBeLessThanOrEqual(tokenBudget)
  }
  const least = estimateTokens(
    '<memory>\n# Unconfirmed\nzebra: "stripes"\n</memory>\n<notes>\n- "a raw remark"\n</notes>',
  )
  expect(outcomes).toEqual(outcomes.map((_, budget) => (budget < least ? 'over_budget' : 'fits')))
})

test('of a key too large for the budget, the demanded or matching part is shown as a part', async () => {
  const memory = crowded()
  const after = [memory.add('todos', 'buy milk'), memory.set('doc', `${memory.get('doc')}\nLast words.`)]
  const packed = await pack(memory, { after, tokenBudget: 80 })
  expect(packed.text).toContain('todos includes: "buy milk"')
  expect(packed.text).toContain('doc includes: "Last words."')
  expect(packed.omitted).toEqual(expect.arrayContaining(['doc', 'todos']))
  expect(await textOf(memory, { query: 'milk', tokenBudget: 40 })).toContain('todos includes: "buy milk"')
  expect(await textOf(memory, { after })).not.toContain('includes')
})

test('a demanded write that was replaced, retracted or erased shows what holds now', async () => {
  const memory = crowded()
  const after = memory.commit((tx) => {
    for (const key of ['x', 'y', 'z']) tx.set(key, 'old')
  })
  memory.erase('x')
  memory.retract('y')
  memory.set('z', 'new')
  expect(await textOf(memory, { after, tokenBudget: 20 })).toBe('<memory>\nz: "new"\n</memory>')
})

test('priority, hits and the newest notes come before other facts, which many notes do not crowd out', async () => {
  const memory = crowded()
  memory.set('allergy', 'peanuts')
  memory.set('zoo', 'saw a giraffe')
  for (let index = 0; index < 100; index++) note(memory, `remark ${index}`, { saidAt: index })
  const packed = await textOf(memory, { query: 'giraffes', tokenBudget: 120 })
  for (const expected of ['peanuts', 'giraffe', 'remark 99', 'filler']) expect(packed).toContain(expected)
  const embed = async (texts) => texts.map((words) => [Number(/giraffe|animal/.test(words))])
  expect(await textOf(memory, { query: 'animal', tokenBudget: 40, embed })).toContain('giraffe')
})

test('a consolidated note gives way to its facts, also where it is demanded', async () => {
  const memory = crowded()
  const after = note(memory, 'I moved to Porto')
  const extract = async () => (tx) => tx.set('town', 'Porto')
  await consolidateNote(replicaOf(memory), notes(memory)[0], extract, 'stated', new AbortController().signal)
  const packed = await textOf(memory, { after, query: 'moved filler', tokenBudget: 60 })
  expect(packed).toContain('town: "Porto"')
  expect(packed).not.toContain('moved')
})

test('bad options are refused before any wait', async () => {
  const memory = localMemory(schema)
  for (const options of [
    { after: 'x' },
    { after: [null] },
    { minSeq: -1 },
    { minSeq: '3' },
    { tokenBudget: -1 },
    { query: 1 },
  ])
    await expect(pack(memory, options)).rejects.toThrow(withCode('invalid_argument'))
  await expect(pack(memory, { minSeq: 1 })).rejects.toThrow(withCode('no_server'))
})
