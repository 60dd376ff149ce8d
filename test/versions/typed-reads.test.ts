import { counter, defineSchema, fact, list, set, unreadable } from 'factweave'
import { render } from 'factweave/prompt'
import fc from 'fast-check'
import { expect, test } from 'vitest'
import { z } from 'zod'
import { localMemory } from '../support/local-memory.js'

/** A memory on the new declaration, with what one on the old has written. */
function after(old, next, write) {
  const [writer, reader] = [old, next].map((a) => localMemory(defineSchema({ a })))
  writer.commit(write)
  reader.merge(writer.changes())
  return reader
}
const reading = (stored, type) => after(fact(z.json()), fact(type), (tx) => tx.set('a', stored))
const doubled = z.number().transform((n) => n * 2)

test.each([
  ['a coercion', '31', z.coerce.number(), 31],
  [
    'a new field with a default',
    { name: 'Mia' },
    z.object({ name: z.string(), tags: z.array(z.string()).default([]) }),
    { name: 'Mia', tags: [] },
  ],
  [
    'a default deep down',
    { in: [{}] },
    z.object({ in: z.array(z.lazy(() => z.object({ n: z.number().prefault(1) }))) }),
    { in: [{ n: 1 }] },
  ],
  ['a fallback', 'teal', z.enum(['red', 'other']).catch('other'), 'other'],
  [
    'a normalised choice',
    'RED',
    z
      .string()
      .toLowerCase()
      .pipe(z.enum(['red'])),
    'red',
  ],
  ['a wrapped value', 'x', z.preprocess((one) => [one].flat(), z.array(z.string())), ['x']],
  [
    'a fallback beside a transform',
    { hue: 'teal', n: 4 },
    z.union([z.null(), z.object({ hue: z.enum(['red']).catch('red'), n: doubled })]),
    { hue: 'red', n: 4 },
  ],
  ['a wrapped object', {}, z.preprocess((one) => [one].flat(), z.array(z.object({}))), [{}]],
  ['a transform, which ran when it was written', 4, doubled, 4],
  [
    'a transform beside a default',
    { n: 4 },
    z.object({ n: doubled, m: z.number().default(0) }).transform(({ n, m }) => ({ n, m: m + 1 })),
    { n: 4, m: 1 },
  ],
])('a read through %s gives a value of its type', (_, stored, type, expected) => {
  const memory = reading(stored, type)
  expect(memory.get('a')).toEqual(expected)
  expect(Object.isFrozen(memory.get('a'))).toBe(true)
  expect(memory.explain('a').winner.value).toEqual(expected)
  expect(render(memory.pin()).text).toContain(`a: ${JSON.stringify(memory.get('a'))}`)
  expect(unreadable(memory)).toEqual([])
})

test.each([
  ['many', z.coerce.number()],
  ['2026-01-31', z.coerce.date()],
  ['31', z.string().transform(Number)],
  [31, z.string()],
])('%j gives none, and is listed, where no JSON of the type stands for it', (stored, type) => {
  const memory = reading(stored, type)
  expect(memory.entries()).toEqual([])
  expect(unreadable(memory)).toMatchObject([{ key: 'a', reason: 'type', claims: [{ value: stored }] }])
})

const domain = (address) => address?.split('@')[1]
const dollars = z.number().transform((cents) => Math.round(cents / 100))

test.each([
  [dollars, 3100, 31],
  [dollars.pipe(z.number()), 3100, 31],
  [z.number().overwrite((n) => Math.round(n / 100)), 3100, 31],
  [z.codec(z.number(), z.number(), { decode: (n) => Math.min(n * 2, 10), encode: (n) => n / 2 }), 3, 6],
  [z.number().transform((n) => Math.log10(n)), 0.1, -1],
  [
    z
      .number()
      .min(10)
      .transform((n) => n / 2),
    30,
    15,
  ],
  [z.string().transform((text) => domain(text) ?? ''), 'mia@example.com', 'example.com'],
  [
    z
      .string()
      .nullable()
      .transform((text) => domain(text) ?? null),
    'mia@example.com',
    'example.com',
  ],
  [z.string().optional().transform(domain), 'mia@example.com', 'example.com'],
  [z.array(z.number()).transform((all) => all.slice(1)), [1, 2], [2]],
  [
    z.union([z.object({ in: z.record(z.string(), z.tuple([dollars])) }), z.null()]),
    { in: { a: [3100] } },
    { in: { a: [31] } },
  ],
])('a transform does not run again on what it gave: %#', (type, given, stored) => {
  const memory = localMemory(defineSchema({ a: fact(type), b: set(type) }))
  memory.commit((tx) => [tx.set('a', given), tx.add('b', given)])
  expect([memory.get('a'), memory.get('b')]).toEqual([stored, [stored]])
})

test('a member that is read in a new form is one member, and can be removed and erased', () => {
  const memory = after(set(z.string()), set(z.coerce.number()), (tx) =>
    ['31', '31.0', '7', 'x'].map((one) => tx.add('a', one)),
  )
  expect(memory.get('a')).toEqual([31, 7])
  memory.remove('a', 31)
  memory.erase('a', { member: 7 })
  expect(memory.get('a')).toEqual([])
  expect(Buffer.from(memory.changes()).toString()).not.toContain('"v":"7"')
  expect(unreadable(memory)[0].claims.map(({ value }) => value)).toEqual(['x'])
})

test('a removed member stays away, though a new default gives another value each time', () => {
  let serial = 0
  const next = set(z.object({ n: z.number(), id: z.number().default(() => ++serial) }))
  const memory = after(set(z.object({ n: z.number() })), next, (tx) => tx.add('a', { n: 1 }))
  memory.remove('a', memory.get('a')[0])
  const other = localMemory(memory.schema)
  other.merge(memory.changes())
  expect([memory.get('a'), other.get('a')]).toEqual([[], []])
})

test('a member with a field from a later version can be removed and erased', () => {
  const [rich, plain] = [z.object({ n: z.number(), m: z.number() }), z.object({ n: z.number() })]
  const memory = after(set(rich), set(plain), (tx) => [1, 2].map((n) => tx.add('a', { n, m: 5 })))
  const [first, second] = memory.get('a')
  memory.remove('a', first)
  memory.erase('a', { member: second })
  expect(memory.get('a')).toEqual([])
})

test('a key that is undeclared or of another kind is listed while it has a value', () => {
  const writer = localMemory(
    defineSchema({ a: list(z.string()), b: counter(), c: fact(z.string()), d: set(z.string()) }),
  )
  writer.commit((tx) => [tx.append('a', 'x'), tx.increment('b'), tx.set('c', 'y'), tx.add('d', 'z')])
  writer.commit((tx) => [tx.retract('c'), tx.remove('d', 'z')])
  const reader = localMemory(defineSchema({ a: set(z.string()) }))
  reader.merge(writer.changes())
  expect(unreadable(reader).map(({ key, reason }) => `${key} ${reason}`)).toEqual(['a kind', 'b undeclared'])
})

test('whatever was stored, a read has the type or is listed, and a write reads back as it was parsed', () => {
  const type = z.object({ n: z.coerce.number().default(0), tags: z.array(z.coerce.string()).catch([]) })
  const output = z.looseObject({ n: z.number(), tags: z.array(z.string()) })
  const stored = fc.oneof(
    fc.jsonValue({ maxDepth: 2 }),
    fc.record({ n: fc.jsonValue({ maxDepth: 1 }), tags: fc.jsonValue({ maxDepth: 1 }) }, { requiredKeys: [] }),
  )
  const holds = (value) => {
    const memory = reading(value, type)
    if (memory.get('a') === undefined) return void expect(unreadable(memory)).toHaveLength(1)
    expect(output.safeParse(memory.get('a')).error).toBeUndefined()
    memory.set('a', value)
    expect(JSON.stringify(memory.get('a'))).toBe(JSON.stringify(type.parse(value)))
  }
  fc.assert(fc.property(stored, holds), { seed: 17, numRuns: 300 })
})
