import { pushTo } from '../../core/index.js'
import { type Message, type Part, partsOf, type ToolCallPart, type ToolResultPart } from '../messages/message.js'

export const noResult = (id: string): ToolResultPart => ({
  type: 'tool-result',
  id,
  output: 'This call was interrupted, and has no result.',
  isError: true,
})

export const callsOf = (message: Message): ToolCallPart[] =>
  typeof message.content === 'string' ? [] : message.content.filter((part) => part.type === 'tool-call')

/** The calls since the last user message that still lack a result, and where the first of them is. */
export function openCalls(messages: readonly Message[]): { calls: ToolCallPart[]; from: number } {
  const answered = new Set<string>()
  const open = { calls: [] as ToolCallPart[], from: messages.length }
  for (let index = messages.length - 1; index >= 0; index--) {
    const message = messages[index] as Message
    if (message.role === 'user') break
    for (const part of partsOf(message)) if (part.type === 'tool-result') answered.add(part.id)
    const calls = callsOf(message).filter((call) => !answered.has(call.id))
    if (calls.length) Object.assign(open, { calls, from: index })
    // A call that the model itself went on past will never be answered.
    if (message.role === 'assistant') break
  }
  return open
}

export const resultsOf = (message: Message): ToolResultPart[] =>
  message.role === 'tool' ? partsOf(message).filter((part) => part.type === 'tool-result') : []

/** For each result, where its call is: the nearest before it with that id and no result yet, as models reuse ids. */
export function answersIn(messages: readonly Message[]): Map<Part, number> {
  const open = new Map<string, number[]>()
  const answers = new Map<Part, number>()
  messages.forEach((message, index) => {
    for (const { id } of callsOf(message)) pushTo(open, id, index)
    for (const result of resultsOf(message)) {
      const at = open.get(result.id)?.pop()
      if (at !== undefined) answers.set(result, at)
    }
  })
  return answers
}

/**
 * Puts each result right after its call, as every provider demands. A call with none gets an error,
 * and a result with no call goes: an erasure, or a user who spoke over a running tool, leaves either.
 */
export function pairTools(given: readonly Message[]): Message[] {
  // An app may give one part twice, and each must have its own place.
  const messages = given.map((one) =>
    one.role === 'tool' ? { ...one, content: partsOf(one).map((part) => ({ ...part })) } : one,
  )
  const paired: Message[] = []
  const answers = answersIn(messages)
  messages.forEach((message, index) => {
    if (message.role === 'tool') return
    paired.push(message)
    // A model may give two calls of one reply the same id.
    const open = callsOf(message).map((call) => call.id)
    const close = (id: string) => open.includes(id) && open.splice(open.indexOf(id), 1)
    let adjacent = true
    for (let at = index + 1; at < messages.length; at++) {
      const next = messages[at] as Message
      adjacent &&= next.role === 'tool'
      if (!adjacent && !open.length) break
      if (next.role !== 'tool') continue
      const content = partsOf(next).filter((part) =>
        part.type === 'tool-result' ? answers.get(part) === index && close(part.id) : adjacent,
      )
      if (content.length) paired.push({ ...next, content })
    }
    if (open.length) paired.push({ role: 'tool', content: open.map(noResult) })
  })
  return paired
}
