import { counter, defineSchema, fact, list, set } from 'factweave'
import { toAnthropic, toGemini, toOpenAI, toOpenAIResponses, toText } from 'factweave/prompt'
import { z } from 'zod'
import { localMemory } from '../support/local-memory.js'

export const schema = defineSchema({
  name: fact(z.string(), { priority: 1, changes: 'rarely' }),
  todos: set(z.string()),
  log: list(z.string()),
  steps: counter(),
  '*': fact(z.json()),
})

export const device = (options = {}) => localMemory(schema, options)

export const user = (content, id?) => ({ role: 'user', content, id })
export const reply = (content, id?) => ({ role: 'assistant', content, id })
export const call = (id, input = {}) => ({ type: 'tool-call', id, name: 'lookup', input })
export const result = (id, output = 'done') => ({ role: 'tool', content: [{ type: 'tool-result', id, output }] })
export const thinking = (text) => ({ type: 'thinking', text, signature: `signed ${text}` })

export const tools = [
  {
    name: 'lookup',
    description: 'Looks a thing up.',
    inputSchema: { type: 'object', properties: {}, required: [], additionalProperties: false },
    strict: true,
  },
]

export const contents = (thread) => thread.messages.map(({ content }) => content)
export const bytesOf = (memory) => Buffer.from(memory.changes()).toString()

/** One exchange: the user speaks, a turn is prepared, the model replies. */
export async function chat(thread, text, options = {}) {
  thread.append(user(text))
  const turn = await thread.prepare(options)
  thread.append(reply(`Re: ${text}`))
  return turn
}

const unmarked = (value) =>
  JSON.stringify(value ?? null).replace(/,"(cache_control|prompt_cache_breakpoint)":\{[^}]*\}/g, '')

/** Each provider's request as bytes, in the order of caching, with breakpoint marks and the closing bracket left off. */
export function wire(turn) {
  if (!wires.has(turn)) wires.set(turn, serialize(turn))
  return wires.get(turn)
}

const wires = new WeakMap()

function serialize(turn) {
  const open = (...fields) => fields.map(unmarked).join('').slice(0, -1)
  const [anthropic, gemini] = [toAnthropic(turn), toGemini(turn)]
  const chats = [toOpenAI(turn), toOpenAI(turn, { breakpoints: true })]
  const responses = toOpenAIResponses(turn, { breakpoints: true })
  return [
    open(anthropic.tools, anthropic.system, anthropic.messages),
    ...chats.map((body) => open(body.tools, body.messages)),
    open(responses.tools, responses.input),
    open(gemini.config, gemini.contents),
    toText(turn),
  ]
}

export const extend = (later, earlier) => {
  const before = wire(earlier)
  return wire(later).every((bytes, index) => bytes.startsWith(before[index]))
}
