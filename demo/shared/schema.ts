import { counter, defineSchema, fact, type Memory, set } from 'factweave'
import { z } from 'zod'

export const LONGEST_VALUE = 200
export const LONGEST_MESSAGE = 2000

const words = z.string().min(1).max(LONGEST_VALUE)

export const schema = defineSchema({
  name: fact(words, { changes: 'rarely', description: 'What the user likes to be called' }),
  city: fact(words, { description: 'Where the user lives' }),
  diet: fact(words, { description: 'How the user eats' }),
  allergies: set(words, { priority: 1, changes: 'rarely' }),
  likes: set(words),
  todos: set(words, { changes: 'often', description: 'The shopping and to-do list' }),
  steps: counter({ changes: 'often', description: 'Steps walked' }),
  // Two different times are a question for the user, so neither wins by itself.
  dinner: fact(words, { merge: 'manual', description: 'The time of dinner' }),
  // It has room to name the longest city.
  plan: fact(z.string().min(1).max(300), { description: 'The plan for the weekend' }),
  'my.*': fact(words, { description: 'A name, date or favourite of the user’s, such as my.dog' }),
  memories: set(z.string().min(1).max(LONGEST_MESSAGE), { description: 'Whatever fits no other key' }),
})

export type Companion = Memory<typeof schema>

/** The conversation that a device opens when there is no other. */
export const FIRST_THREAD = 'chat'

export const spaceName = z.string().regex(/^[\w-]{1,64}$/, 'A space is 1 to 64 letters, digits, _ or -.')
