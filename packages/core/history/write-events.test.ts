import { expect, test } from 'vitest'
import { z } from 'zod'
import { exchange, localMemory } from '../../../test/support/local-memory.js'
import { counter, defineSchema, fact, positionOf, replicaOf, set } from '../index.js'
import { watchWrites } from './write-events.js'

const schema = defineSchema({
  city: fact(z.string()),
  plan: fact(z.string(), { merge: 'manual' }),
  todos: set(z.string()),
  steps: counter(),
})

function setUp(known = schema) {
  const [here, there] = [localMemory(schema), localMemory(schema)]
  const events = []
  const count = (event, key) => event === 'writes' || events.push(`${event} ${key}`)
  watchWrites(replicaOf(here).ledger, count, known ?? undefined)
  return { here, there, events }
}

test.each([schema, null])('ordinary use raises nothing', (known) => {
  const { here, there, events } = setUp(known)
  for (const memory of [here, there]) memory.increment('steps')
  for (const memory of [here, there]) memory.set('city', 'Lisbon')
  here.add('todos', 'a')
  there.add('todos', 'b')
  exchange(here, there)
  here.set('city', 'Porto')
  here.retract('city')
  here.set('city', 'Faro', { source: 'stated', validTo: 1 })
  here.remove('todos', 'a')
  here.erase('todos')
  here.retract('steps')
  expect(events).toEqual([])
})

test.each([schema, null])('counts stale reads, conflicts and outranked writes', (known) => {
  const { here, events } = setUp(known)
  const view = here.pin()
  here.set('city', 'Lisbon')
  here.set('city', 'Porto', { source: 'inferred' })
  expect(events.splice(0)).toEqual(['outranked city'])
  here.set('city', 'Faro', { basedOn: view })
  expect(events).toEqual(['staleReads city', 'conflicts city'])
})

test('an open conflict is no disappearance', () => {
  const { here, there, events } = setUp()
  here.set('plan', 'a')
  there.set('plan', 'b')
  exchange(here, there)
  expect([here.get('plan'), events]).toEqual([undefined, ['conflicts plan']])
})

test('the alarm fires when a prune takes a current value, or a value that this app cannot read hides it', () => {
  const { here, events } = setUp()
  const { writer, clock } = positionOf(here.set('city', 'Lisbon').id)
  replicaOf(here).commit((draft) => draft.record('prune', { ranges: [[writer, clock, 1]] }))
  expect(events.splice(0)).toEqual(['vanished city'])

  here.set('city', 'Porto')
  const newer = localMemory(defineSchema({ city: fact(z.number()) }))
  exchange(here, newer)
  newer.set('city', 7)
  exchange(here, newer)
  expect(events).toEqual(['vanished city'])
})
