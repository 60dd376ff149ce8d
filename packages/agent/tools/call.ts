import {
  type Draft,
  isObject,
  type Memory,
  type Pin,
  parseJson,
  type Replica,
  SOURCES,
  type Source,
  subjects,
  type WaitOptions,
} from '../../core/index.js'
import type { CountTokens, KeyFilter, Turn } from '../../prompt/index.js'
import type { OpenBlock } from '../blocks/index.js'
import type { SearchOptions } from '../search/index.js'
import type { Statement } from './quote.js'

export const TOOL_NAMES = ['remember', 'forget', 'search', 'edit', 'load', 'unload'] as const
export type ToolName = (typeof TOOL_NAMES)[number]

/** What an agent is made of. None of it depends on the facts. */
export interface Setup {
  readonly memory: Memory
  readonly replica: Replica
  readonly blocks: readonly OpenBlock[]
  /** False for a key that the app hides, which the tools treat as undeclared. */
  readonly admits: KeyFilter
  readonly prefix: string
  readonly maxSource: Source
  readonly strictQuotes: boolean
  readonly countTokens: CountTokens
  readonly embed: SearchOptions['embed']
  readonly threads: ((threadId: string) => boolean) | undefined
}

/** One tool call in progress. */
export interface Call extends Setup, WaitOptions {
  readonly id: string
  /** Its idempotency key. */
  readonly token: string
  readonly turn: Turn
  /** Where the call's quote is, or why it is nowhere, if that took more than the turn's messages. */
  readonly earlier?: Statement | string | undefined
  readonly view: Pin
  readonly threadId: string
  /** Subjects whose content the result repeats. A tool adds to it. */
  readonly about: Set<string>
}

/** Every argument is a string, and one that was left out is empty. */
export type Arguments = Readonly<
  Record<'key' | 'value' | 'quote' | 'query' | 'block' | 'action' | 'target' | 'text' | 'name', string>
>

/** Returns the text for the model, or throws a `FactweaveError` whose message is that text. */
export type Tool = (args: Arguments, call: Call) => string | Promise<string>

const NO_ARGUMENTS: Arguments = {
  key: '',
  value: '',
  quote: '',
  query: '',
  block: '',
  action: '',
  target: '',
  text: '',
  name: '',
}

const parsed = (input: unknown) => (typeof input === 'string' ? parseJson(input) : input)

export function hasArgument(input: unknown, name: keyof Arguments): boolean {
  const given = parsed(input)
  return isObject(given) && (given[name] ?? null) !== null
}

/** Outside strict mode a model may send a number or an object where JSON text was asked for. */
export function argumentsOf(input: unknown): Arguments | undefined {
  const given = parsed(input)
  if (!isObject(given)) return undefined
  const args: Record<string, string> = { ...NO_ARGUMENTS }
  for (const name in args) {
    const value = given[name] ?? ''
    args[name] = typeof value === 'string' ? value : JSON.stringify(value)
  }
  return args as Arguments
}

/** A peer can work out a call's token from the thread, so a claim that is less trusted than the call does not count. */
export const wasWritten = ({ replica, token }: Call, key: string, source: Source = 'inferred'): boolean =>
  replica.claims(key).some((claim) => claim.fields.once === token && claim.rank >= SOURCES.indexOf(source))

/** The record type that marks a call which left no claim to tell its retry by. Its topic is the idempotency key. */
export const TOOL_CALL = 'tool-call'

/** Any writer may leave a mark, so that of another actor counts only if it is `stated`. */
export const wasDone = ({ replica, token }: Call): boolean =>
  replica.ledger
    .records(TOOL_CALL, token)
    .some(({ actor, source }) => source === 'stated' || actor === replica.writer.author.actor)

export function stageDone(draft: Draft, { token, threadId }: Call): void {
  draft.record(TOOL_CALL, null, { topic: token, about: [subjects.thread(threadId)] })
}
