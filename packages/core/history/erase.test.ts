import { expect, test } from 'vitest'
import { z } from 'zod'
import { exchange, localMemory, withCode } from '../../../test/support/local-memory.js'
import { defineSchema, erase, fact, history, list, replicaOf, set, subjects } from '../index.js'

const schema = defineSchema({ '*': fact(z.string()), todos: set(z.string()), log: list(z.string()) })
const bytes = (memory) => Buffer.from(memory.changes()).toString('latin1')

function say(memory, id, text, thread = 'chat') {
  const about = [subjects.message(id), subjects.thread(thread)]
  replicaOf(memory).commit((draft) => draft.record('message', { id, text }, { topic: thread, about }))
}

function withCitedFacts() {
  const memory = localMemory(schema)
  say(memory, 'm1', 'Lisbon is home, and I am vegan')
  say(memory, 'm2', 'Unrelated', 'other')
  memory.set('city', 'Lisbon', { evidence: { messages: ['m1'], quote: 'Lisbon is home' } })
  memory.set('diet', 'vegan', { evidence: { messages: ['m1'], quote: 'I am vegan' } })
  return memory
}

test('an erased key leaves neither its value nor its name, and a view says that it lost records', () => {
  const memory = localMemory(schema)
  memory.set('diagnosis', 'first secret')
  memory.set('diagnosis', 'second secret', { evidence: { messages: ['m1'], quote: 'third secret' } })
  const view = memory.pin()
  memory.erase('diagnosis')
  expect(bytes(memory)).not.toMatch(/secret|diagnosis/)
  expect([view.get('diagnosis'), view.lostRecords, memory.pin().lostRecords, history(memory, 'diagnosis')]).toEqual([
    undefined,
    3,
    0,
    [],
  ])
})

test('an offline device cannot bring it back, whatever its clock; stating it again works', () => {
  const [home, away] = [localMemory(schema), localMemory(schema, { now: () => Date.UTC(2099, 0) })]
  home.set('city', 'Lisbon')
  exchange(home, away)
  const basedOn = home.pin()
  home.erase('city')
  away.set('city', 'Lisbon')
  expect(home.set('city', 'Lisbon', { basedOn }).outranked).toEqual(['city'])
  exchange(home, away)
  expect(bytes(home) + bytes(away)).not.toContain('Lisbon')
  away.set('city', 'Porto')
  exchange(home, away)
  expect(home.get('city')).toBe('Porto')
})

test('a member goes alone, with whatever repeats or derives from its key', () => {
  const memory = localMemory(schema)
  memory.commit((tx) => [
    tx.add('todos', 'secret'),
    tx.add('todos', 'milk'),
    tx.append('log', 'secret'),
    tx.append('log', 'walk'),
  ])
  memory.set('summary', 'secret and milk', { about: [subjects.derived('todos')] })
  replicaOf(memory).commit((draft) =>
    draft.record('piece', 'summary: secret and milk', { about: [subjects.derived('summary')] }),
  )
  memory.erase('todos', { member: 'secret' })
  erase(memory, { key: 'log', member: 'secret' })
  expect(memory.entries()).toEqual([
    ['log', ['walk']],
    ['todos', ['milk']],
  ])
  expect(bytes(memory)).not.toContain('secret')
})

test('a dry run reports what the real one does, and changes nothing', () => {
  const memory = withCitedFacts()
  const before = bytes(memory)
  const plan = erase(memory, { key: 'city' }, { citedMessages: true, dryRun: true })
  expect(plan).toEqual({ receipt: undefined, keys: ['city'], records: { claim: 1, message: 1, quote: 2 }, urls: [] })
  expect(bytes(memory)).toBe(before)
  expect(erase(memory, { key: 'city' }, { citedMessages: true })).toMatchObject({
    keys: plan.keys,
    records: plan.records,
  })
  expect(bytes(memory)).not.toContain('Lisbon')
  expect(memory.get('diet')).toBe('vegan')
})

test.each([{ message: 'm1' }, { thread: 'chat' }])(
  'erasing %o takes its words out of evidence, and the facts only if asked',
  (target) => {
    const [memory, peer] = [withCitedFacts(), localMemory(schema)]
    peer.merge(memory.changes())
    erase(memory, target)
    peer.merge(memory.changes())
    expect(bytes(peer)).not.toMatch(/is home|I am/)
    expect(peer.explain('city').winner).toMatchObject({ value: 'Lisbon', evidence: { messages: ['m1'] } })
    const other = withCitedFacts()
    expect(erase(other, target, { citingFacts: true }).keys).toEqual(['city', 'diet'])
    expect(other.entries()).toEqual([])
    expect(bytes(other)).toContain('Unrelated')
  },
)

test('a whole space goes only by its own name, and can be used again', () => {
  const [memory, away] = [withCitedFacts(), localMemory(schema)]
  away.set('pet', 'cat')
  expect(() => erase(memory, { space: 'another' })).toThrow(withCode('invalid_argument'))
  expect(() => erase(memory, {})).toThrow(withCode('invalid_argument'))
  erase(memory, { space: memory.space })
  memory.set('city', 'Porto')
  exchange(memory, away)
  expect(away.entries()).toEqual([['city', 'Porto']])
  expect(bytes(away)).not.toMatch(/Lisbon|Unrelated|cat/)
})

test('erasing the message that said "forget it" does not bring the fact back', () => {
  const memory = withCitedFacts()
  memory.retract('city', { evidence: { messages: ['m2'] } })
  erase(memory, { message: 'm2' }, { citingFacts: true })
  expect(memory.get('city')).toBeUndefined()
})

test.each([
  [{ key: 'todos', member: undefined }, {}],
  [{ key: 'todos' }, { member: 'milk' }],
  [{ key: 'todos', dryRun: true }, {}],
])('a slip in the arguments erases nothing (%o, %o)', (target, options) => {
  const memory = localMemory(schema)
  memory.add('todos', 'milk')
  expect(() => erase(memory, target, options)).toThrow(withCode('invalid_argument'))
  expect(memory.get('todos')).toEqual(['milk'])
})

test('what was believed before an erasure says that it may be incomplete', () => {
  let now = 1
  const memory = localMemory(schema, { now: () => now })
  memory.set('city', 'Lisbon')
  now = 10
  memory.erase('city')
  expect([5, 10].map((knownAt) => memory.pin({ knownAt }).lostRecords)).toEqual([1, 0])
})
