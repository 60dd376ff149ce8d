import { type Message, type Part, partsOf, type ToolCallPart } from '../message.js'

const NO_RESULT = 'This call was interrupted, and has no result.'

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

/**
 * Puts each result right after its call, as every provider demands. A call with none gets an error,
 * and a result with no call goes: an erasure, or a user who spoke over a running tool, leaves either.
 */
export function pairTools(messages: readonly Message[]): Message[] {
  const paired: Message[] = []
  const taken = new Set<Part>()
  messages.forEach((message, index) => {
    if (message.role === 'tool') return
    paired.push(message)
    const open = new Set(callsOf(message).map((call) => call.id))
    let adjacent = true
    for (let at = index + 1; at < messages.length; at++) {
      const next = messages[at] as Message
      adjacent &&= next.role === 'tool'
      if (!adjacent && !open.size) break
      if (next.role !== 'tool') continue
      const content = partsOf(next).filter(
        (part) => !taken.has(part) && (part.type === 'tool-result' ? open.delete(part.id) : adjacent),
      )
      for (const part of content) taken.add(part)
      if (content.length) paired.push({ ...next, content })
    }
    if (open.size)
      paired.push({
        role: 'tool',
        content: [...open].map((id) => ({ type: 'tool-result', id, output: NO_RESULT, isError: true })),
      })
  })
  return paired
}
