import { readFileSync } from 'node:fs'
import { defineSchema, fact } from 'factweave'
import { expect, test } from 'vitest'
import { z } from 'zod'
import { exchange, localMemory, withCode } from '../../../test/support/local-memory.js'
import { replicaOf, subjects } from '../../core/index.js'
import { note } from '../notes/note.js'
import { autoLink, link, linkSimilar, linksOf, unlink } from '../public.js'

const schema = defineSchema({ '*': fact(z.string()) })
const others = (...args) => linksOf(...args).map(({ other }) => other)
const stored = (memory) => Buffer.from(memory.changes()).toString('latin1')

function people() {
  const memory = localMemory(schema)
  for (const key of ['ana', 'acme', 'porto']) memory.set(key, key.toUpperCase())
  link(memory, 'ana', 'works_at', 'acme')
  link(memory, 'acme', 'based_in', 'porto')
  return memory
}

test('links are followed by relation, direction and depth, and a cycle ends', () => {
  const memory = people()
  expect(linksOf(memory, 'ana')).toEqual([
    {
      from: 'ana',
      relation: 'works_at',
      to: 'acme',
      other: 'acme',
      value: 'ACME',
      depth: 1,
      source: 'stated',
      confidence: 1,
    },
  ])
  expect(others(memory, 'acme', { direction: 'in' })).toEqual(['ana'])
  expect(others(memory, 'acme', { relation: 'based_in' })).toEqual(['porto'])
  link(memory, 'porto', 'home_of', 'ana')
  expect(others(memory, 'ana', { direction: 'out', depth: 2 })).toEqual(['acme', 'porto'])
  expect(linksOf(memory, 'ana', { depth: Number.POSITIVE_INFINITY })).toHaveLength(3)
  expect(memory.entries()).toHaveLength(3)
})

test('the same link made twice is one, and a stated unlink holds against a guess', () => {
  const [phone, agent] = [people(), people()]
  exchange(phone, agent)
  expect(others(agent, 'ana')).toEqual(['acme'])
  unlink(phone, 'ana', 'works_at', 'acme')
  exchange(phone, agent)
  expect(link(agent, 'ana', 'works_at', 'acme', { source: 'inferred' }).outranked).toEqual(['acme', 'ana'])
  expect(others(agent, 'acme')).toEqual(['porto'])
})

test('a retraction hides the links of a key, and erasure deletes them, those made offline too', () => {
  const [memory, offline] = [people(), localMemory(schema)]
  exchange(memory, offline)
  memory.retract('ana')
  expect(others(memory, 'acme')).toEqual(['porto'])
  link(offline, 'porto', 'home_of', 'ana')
  expect(stored(offline)).toMatch(/works_at.*home_of|home_of.*works_at/s)
  memory.erase('ana')
  exchange(memory, offline)
  for (const replica of [memory, offline]) expect(stored(replica)).not.toMatch(/works_at|home_of/)
  memory.set('ana', 'again')
  expect(others(memory, 'ana')).toEqual([])
})

test('related notes link themselves, both ways, until one is erased', () => {
  const memory = localMemory(schema)
  const stop = autoLink(memory)
  const [first, unrelated, second] = [
    'My sourdough starter needs rye flour',
    'The dentist is on Friday',
    'Fed the sourdough starter today',
  ].map((text) => ({ note: note(memory, text).noteId }))
  expect(others(memory, first, { direction: 'out' })).toEqual([second])
  expect(others(memory, second, { direction: 'out' })).toEqual([first])
  expect(others(memory, unrelated)).toEqual([])
  const before = stored(memory)
  linkSimilar(memory, first)
  expect(stored(memory)).toBe(before)
  stop()
  expect(others(memory, { note: note(memory, 'sourdough starter').noteId })).toEqual([])
  replicaOf(memory).commit((draft) => draft.erase([subjects.message(first.note)]))
  expect(stored(memory)).not.toContain(first.note)
  expect(memory.errors).toEqual([])
})

test('bad ends and options are refused, and nothing is written', () => {
  const memory = people()
  const before = stored(memory)
  expect(() => link(memory, 'ana', 'knows', 'rui')).toThrow(withCode('not_found', /"rui"/))
  expect(() => link(memory, 'ana', 'said', { note: 'none' })).toThrow(withCode('not_found', /note/))
  for (const call of [
    () => link(memory, 'ana', 'is', 'ana'),
    () => link(memory, 'ana', '', 'acme'),
    () => link(memory, 'ana', 'knows', 7),
    () => linksOf(memory, 'ana', { direction: 'up' }),
    () => linkSimilar(memory, 'ana', { minSimilarity: 2 }),
  ])
    expect(call).toThrow(withCode('invalid_argument'))
  expect(stored(memory)).toBe(before)
})

test('links stored in format 1 still open', () => {
  const memory = localMemory(schema)
  memory.merge(readFileSync(new URL('golden/links-1.bin', import.meta.url)))
  expect(linksOf(memory, 'ana').map(({ relation, value }) => [relation, value])).toEqual([
    ['mentioned_in', 'Ana called'],
    ['works_at', 'ACME'],
  ])
})
