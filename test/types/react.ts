import { counter, defineSchema, fact, type Memory, set } from 'factweave'
import { mountMemoryPanel, mountPromptPanel } from 'factweave/inspector'
import { useFact, useFacts, usePresence, useStatus, useThread } from 'factweave/react'
import { expectTypeOf } from 'vitest'
import { z } from 'zod'

const schema = defineSchema({
  city: fact(z.string()),
  'pref.*': fact(z.enum(['like', 'dislike'])),
  todos: set(z.string()),
  steps: counter(),
})
declare const memory: Memory<typeof schema>
declare const opening: Memory<typeof schema> | undefined

expectTypeOf(useFact(memory, 'steps')).toEqualTypeOf<number>()
expectTypeOf(useFact(opening, 'steps')).toEqualTypeOf<number | undefined>()
expectTypeOf(useFact(memory, 'pref.tea')).toEqualTypeOf<'like' | 'dislike' | undefined>()
expectTypeOf(useFacts(memory, 'pref.').map(([, value]) => value)).toEqualTypeOf<('like' | 'dislike')[]>()
expectTypeOf(useFacts(memory, 'pref.food.').map(([, value]) => value)).toEqualTypeOf<('like' | 'dislike')[]>()
expectTypeOf(useFacts(memory, ['city', 'steps']).map(([, value]) => value)).toEqualTypeOf<(string | number)[]>()
expectTypeOf(useStatus(memory, 'unsent')).toEqualTypeOf<number>()
expectTypeOf(useThread(memory, 'chat', { shared: [memory] }).thread).not.toBeNullable()
expectTypeOf(useThread(memory, 'chat', { shared: [opening] }).thread).toBeNullable()
// @ts-expect-error: the schema does not declare it
useFact(memory, 'town')
// @ts-expect-error: the schema does not declare it
useFacts(memory, ['town'])

const here = usePresence(opening, z.object({ typingIn: z.string() }))
expectTypeOf(here.peers.map(({ state }) => state?.typingIn)).toEqualTypeOf<(string | undefined)[]>()
// @ts-expect-error: it does not fit the type
here.set({ typingIn: 1 })

mountMemoryPanel(document.body, memory)
mountPromptPanel(document.body).show(await useThread(memory, 'chat').thread.prepare())
