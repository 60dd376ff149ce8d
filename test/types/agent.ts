import type { Memory } from 'factweave'
import { type Embed, type Hit, observe, search } from 'factweave/agent'
import { expectTypeOf } from 'vitest'

declare const memory: Memory
declare const embed: Embed
declare const maybe: Embed | undefined

expectTypeOf(observe(memory, 'dinner')).toEqualTypeOf<Hit[]>()
expectTypeOf(observe(memory, 'dinner', { limit: 3 })).toEqualTypeOf<Hit[]>()
expectTypeOf(observe(memory, 'dinner', { embed })).toEqualTypeOf<Promise<Hit[]>>()
expectTypeOf(observe(memory, 'dinner', { embed: maybe })).toEqualTypeOf<Hit[] | Promise<Hit[]>>()
expectTypeOf(search(memory, 'dinner', { embed })).toEqualTypeOf<Promise<Hit[]>>()
