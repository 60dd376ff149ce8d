// What the stand-in reads of a request. Like any model, it knows nothing else.

import type { LanguageModel } from 'ai'
import type { Call } from './calls.js'
import { clausesOf, type Said } from './clauses.js'
import { Facts } from './facts.js'

export type Model = Extract<LanguageModel, { specificationVersion: 'v3' }>
export type Prompt = Parameters<Model['doStream']>[0]['prompt']

export interface Done extends Call {
  readonly result: string
  readonly isError: boolean
}

export interface Request {
  readonly facts: Facts
  /** What the user has said since the last reply, and the part of that for which no tool has been called yet. */
  readonly said: readonly Said[]
  readonly unread: readonly Said[]
  readonly hasPicture: boolean
  /** This reply's calls so far. */
  readonly done: readonly Done[]
}

/** A user cannot write these tags: the library escapes them. */
const FROM_THE_APP = /^<(?:memory_(?:changes|recall|notes|notice)|conversation_summary)\b/

export function readRequest(prompt: Prompt): Request {
  const facts = new Facts()
  const start = () => ({ said: [] as number[], unread: [] as number[], hasPicture: false, done: [] as Done[] })
  const calls = new Map<string, Call>()
  const texts: string[] = []
  let turn = start()
  for (const message of prompt) {
    if (message.role === 'system') facts.read(message.content)
    else
      for (const part of message.content) {
        if (part.type === 'tool-call') {
          calls.set(part.toolCallId, { name: part.toolName, input: part.input } as Call)
          turn.unread = []
        } else if (part.type === 'tool-result') {
          const { output } = part
          const call = calls.get(part.toolCallId)
          const result = 'value' in output ? String(output.value) : ''
          if (call) turn.done.push({ ...call, result, isError: output.type.startsWith('error') })
        } else if (message.role === 'assistant') turn = start()
        else if (part.type === 'file') turn.hasPicture = true
        else if (part.type === 'text' && FROM_THE_APP.test(part.text)) facts.read(part.text)
        else if (part.type === 'text') {
          for (const list of [turn.said, turn.unread]) list.push(texts.length)
          texts.push(part.text)
        }
      }
  }
  const read = (index: number): Said => {
    const text = texts[index] as string
    return { text, clauses: clausesOf(text, texts[index - 1]) }
  }
  return { facts, ...turn, said: turn.said.map(read), unread: turn.unread.map(read) }
}
