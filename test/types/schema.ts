import { counter, defineSchema, type FactOptions, fact, history, list, type Memory, max, set } from 'factweave'
import { expectTypeOf } from 'vitest'
import { z } from 'zod'

const schema = defineSchema(
  {
    city: fact(z.string()),
    'pref.*': fact(z.enum(['like', 'dislike'])),
    'pref.score.*': fact(z.number()),
    'pref.all': set(z.boolean()),
    todos: set(z.string()),
    steps: counter(),
    log: list(z.object({ text: z.string(), done: z.boolean().default(false) })),
    best: max(),
  },
  { invariants: { positive: (state) => state.get('steps') >= 0 } },
)
declare const memory: Memory<typeof schema>
declare const topic: string

expectTypeOf(memory.get('city')).toEqualTypeOf<string | undefined>()
expectTypeOf(memory.get('pref.green tea.v2')).toEqualTypeOf<'like' | 'dislike' | undefined>()
expectTypeOf(memory.get(`pref.${topic}`)).toEqualTypeOf<'like' | 'dislike' | undefined>()
expectTypeOf(memory.get('pref.score.tea')).toEqualTypeOf<number | undefined>()
expectTypeOf(memory.get('pref.all')).toEqualTypeOf<readonly boolean[]>()
expectTypeOf(memory.pin().get('steps')).toEqualTypeOf<number>()
expectTypeOf(memory.get('log')).toEqualTypeOf<readonly { text: string; done: boolean }[]>()
memory.commit((tx) => tx.append('log', { text: 'walk' }))
history(memory.pin(), 'pref.tea')

// @ts-expect-error: not declared
memory.get('town')
// @ts-expect-error: not one of the enum
memory.set('pref.tea', 'love')
// @ts-expect-error: the longest pattern wins
memory.set('pref.score.tea', 'like')
// @ts-expect-error: a set has no set()
memory.set('todos', 'x')
// @ts-expect-error: only a counter has increment()
memory.increment('best')

const free = defineSchema({ '*': fact(z.string()), steps: counter() })
declare const open: Memory<typeof free>
expectTypeOf(open.get(topic)).toEqualTypeOf<string | undefined>()
expectTypeOf(open.get('steps')).toEqualTypeOf<number>()

// `was` is typed by the old declaration and the new type, and options that name no type still fit any key.
const usual: FactOptions = { priority: 1 }
defineSchema({
  home: fact(z.string(), { ...usual, was: { key: 'city' } }),
  kept: fact(z.string(), usual),
  age: fact(z.number(), { was: { as: fact(z.string()), up: (text) => text.length, down: (n) => n.toFixed() } }),
  pets: set(z.string(), { was: { key: 'pet', as: fact(z.string()), up: (text) => text.split(', ') } }),
  tags: set(z.number(), { was: { as: set(z.string()), up: (text) => text.length } }),
  size: fact(z.number(), {
    was: [{ key: 'a' }, { key: 'b', as: fact(z.string()), up: (text: string) => text.length }],
  }),
  // @ts-expect-error `up` must give the new type
  wrong: fact(z.number(), { was: { as: fact(z.string()), up: (text) => text } }),
})
