import type { AnyMemory, WaitOptions } from '../../core/index.js'
import { fail, isObject, replicaOf } from '../../core/index.js'
import {
  type CountTokens,
  checkBudget,
  counterOf,
  filterOf,
  inertJson,
  type Thread,
  type Turn,
} from '../../prompt/index.js'
import { checkEmbed } from '../meaning/embed.js'
import type { Embed, Findable, Hit } from '../search/index.js'
import { type RecallOptions, relevance } from './relevant.js'

export interface ObserveOptions extends RecallOptions {
  /** Leaves out the thread's own messages, and what was given for this handle before. */
  thread?: Pick<Thread, 'id' | 'messages'> | undefined
  /** Leaves out the keys, notes and recalled messages that this request shows, and the keys that its `filter` hides. */
  turn?: Pick<Turn, 'omitted' | 'system' | 'messages'> | undefined
  /** The most tokens for the hits' texts together. Default 500. */
  tokenBudget?: number | undefined
  countTokens?: CountTokens | undefined
}

const given = new WeakMap<object, Set<string>>()

function memoryIn({ system, messages }: Pick<Turn, 'system' | 'messages'>): string {
  const beside = messages.flatMap(({ content }) =>
    content.flatMap((part) => (part.type === 'text' && part.memory ? part : [])),
  )
  return [...system, ...beside].map(({ text }) => text).join('\n')
}

/** The search for what bears on the context, and the step that fits its hits to the budget. */
function observation(memory: AnyMemory, context: string, options: ObserveOptions) {
  if (!isObject(options as unknown)) fail('invalid_argument', 'Give the options as an object: { thread }.')
  const { thread, turn, tokenBudget = 500 } = options
  if (typeof context !== 'string') fail('invalid_argument', 'observe takes the context as a string.')
  if (thread !== undefined && !Array.isArray(thread?.messages))
    fail('invalid_argument', 'thread must be what openThread gave.')
  let left = checkBudget(tokenBudget)
  const count = counterOf(options.countTokens)
  const before = (thread && given.get(thread)) ?? new Set<string>()
  if (thread) given.set(thread, before)
  const omitted = turn && new Set(turn.omitted)
  const told = turn ? memoryIn(turn) : ''
  const isShown = (found: Findable) => {
    if (found.kind === 'fact' || found.kind === 'document') return !!omitted && !omitted.has(found.key)
    // A note or a recalled message ends a quoted line.
    return (!!thread && found.thread === thread.id) || told.includes(inertJson(found.text).slice(1))
  }
  const isNew = (found: Findable) => !before.has(found.id) && !isShown(found)
  const admits = filterOf((turn as Partial<Turn> | undefined)?.view)
  const fits = (hit: Hit) => {
    const tokens = count(hit.text)
    if (tokens > left) return false
    left -= tokens
    before.add(hit.id)
    return true
  }
  return { ...relevance(replicaOf(memory), context, isNew, options, admits), fits }
}

async function observeByMeaning(
  memory: AnyMemory,
  context: string,
  embed: Embed,
  options: ObserveOptions & WaitOptions,
) {
  checkEmbed(embed)
  const { byMeaning, fits } = observation(memory, context, options)
  const { hits } = await byMeaning(embed, { signal: options.signal, timeoutMs: options.timeoutMs })
  return (await hits).filter(fits)
}

/**
 * The memories that bear on a text, such as a user's message or a tool's result, best first. Often none. The result
 * is a promise only when `embed` is given.
 */
export function observe(memory: AnyMemory, context: string, options?: ObserveOptions & { embed?: undefined }): Hit[]
export function observe(
  memory: AnyMemory,
  context: string,
  options: ObserveOptions & WaitOptions & { embed: Embed },
): Promise<Hit[]>
export function observe(
  memory: AnyMemory,
  context: string,
  options?: ObserveOptions & WaitOptions & { embed?: Embed | undefined },
): Hit[] | Promise<Hit[]>
export function observe(
  memory: AnyMemory,
  context: string,
  options: ObserveOptions & WaitOptions & { embed?: Embed | undefined } = {},
): Hit[] | Promise<Hit[]> {
  if (options?.embed !== undefined) return observeByMeaning(memory, context, options.embed, options)
  const { held, fits } = observation(memory, context, options)
  return held(memory).filter(fits)
}
