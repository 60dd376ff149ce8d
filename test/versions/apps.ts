import * as today from 'factweave'
import { z } from 'zod'

const { counter, defineSchema, fact, set } = today
const taste = z.enum(['like', 'dislike'])

/** The first version of an app, on any build of the library. */
export const firstOn = ({ counter, defineSchema, fact, set } = today) =>
  defineSchema({
    city: fact(z.string()),
    age: fact(z.string()),
    pet: fact(z.string()),
    'pref.*': fact(taste),
    tags: set(z.string()),
    dollars: counter(),
    pounds: fact(z.number()),
  })

export const v1 = firstOn()

export const v2 = defineSchema({
  home: fact(z.string(), { was: { key: 'city' } }),
  age: fact(z.number(), { was: { as: fact(z.string()), up: Number, down: String } }),
  pets: set(z.string(), { was: { key: 'pet', as: fact(z.string()), up: (text) => text.split(', ') } }),
  'like.*': fact(taste, { was: { key: 'pref.*' } }),
  tags: set(z.object({ name: z.string() }), {
    was: { as: set(z.string()), up: (name) => ({ name }), down: ({ name }) => name },
  }),
  cents: counter({ was: { key: 'dollars', as: counter(), up: (n) => n * 100, down: (n) => Math.round(n / 100) } }),
  ounces: fact(z.number(), { was: { key: 'pounds', as: fact(z.number()), up: (n) => n * 16, down: (n) => n / 16 } }),
})

export const v3 = defineSchema({
  place: fact(z.string(), { was: [{ key: 'city' }, { key: 'home' }] }),
  age: fact(z.object({ years: z.number() }), { was: { as: v2.keys.age, up: (years) => ({ years }) } }),
  pets: v2.keys.pets,
  'like.*': v2.keys['like.*'],
  labels: set(z.object({ name: z.string() }), { was: { key: 'tags', as: v2.keys.tags } }),
  cents: v2.keys.cents,
  ounces: v2.keys.ounces,
})
