import { block, createAgent, rules } from 'factweave/agent'
import { openThread } from 'factweave/prompt'
import { z } from 'zod'
import { counter, defineSchema, fact, list, max, set, text } from '../../packages/core/index.js'
import { localMemory } from '../support/local-memory.js'

export const schema = defineSchema({
  city: fact(z.string(), { description: 'Where the user lives' }),
  age: fact(z.number().int()),
  'pref.*': fact(z.enum(['like', 'dislike'])),
  todos: set(z.string()),
  trips: list(z.object({ to: z.string() })),
  steps: counter(),
  best: max(),
  memories: set(z.string()),
  rules: rules(),
  persona: fact(z.string()),
  pad: text(),
  'draft.*': text(),
  'kb.*': text(),
  'skill.*': text(),
})

export const blocks = {
  persona: block.readOnly('persona'),
  scratch: block.writable('pad', { description: 'Your working notes', maxTokens: 77 }),
  handbook: block.searchable('kb.', { description: 'Company policies' }),
  skills: block.loadable('skill.'),
}

let calls = 0

/** One device's agent and thread, with the test in the model's place. */
export function chat({ memory = localMemory(schema), threadId = 'chat', ...options } = {}) {
  const agent = createAgent(memory, { blocks, ...options })
  const thread = openThread(memory, threadId)
  const self = {
    ...{ memory, agent, thread, turn: undefined },
    async prepare() {
      self.turn = await thread.prepare({ instructions: 'Help.', ...agent.context })
      return self.turn
    },
    say(content, saidAt) {
      thread.append({ role: 'user', content }, { saidAt })
      return self.prepare()
    },
    /** Runs a call against the last turn, and leaves the thread alone. */
    run: (name, input, id = `call_${++calls}`) => agent.run({ id, name, input }, self.turn),
    /** One whole step of a tool loop. */
    async step(name, input) {
      const call = { type: 'tool-call', id: `call_${++calls}`, name, input }
      thread.append({ role: 'assistant', content: [call] })
      const result = await agent.run(call, self.turn)
      thread.append({ role: 'tool', content: [result] })
      await self.prepare()
      return result
    },
  }
  return self
}

/** All that factweave put in a request. */
export const shownIn = ({ system, messages }) =>
  [...system, ...messages.flatMap(({ content }) => content.filter((part) => part.memory))]
    .map((part) => part.text)
    .join('\n')
