import {
  FactweaveError,
  fail,
  isName,
  isObject,
  type Memory,
  pinOf,
  quote,
  replicaOf,
  type Schema,
  SOURCES,
  type Source,
  subjectsOfThread,
  type WaitOptions,
} from '../../core/index.js'
import {
  type CountTokens,
  counterOf,
  describeCalls,
  EVERY_KEY,
  filterOf,
  inertLine,
  isTemporary,
  type KeyFilter,
  narrowWith,
  renamedTo,
  type Section,
  type SectionContext,
  shownElsewhere,
  type ToolCallPart,
  type ToolDefinition,
  type ToolResultPart,
  type Turn,
} from '../../prompt/index.js'
import { type Block, blockSections, blocksUnder, minSourceOf, openBlocks, ruleSections } from '../blocks/index.js'
import type { SearchOptions } from '../search/index.js'
import { argumentsOf, type Call, hasArgument, type Setup, TOOL_NAMES, type Tool, type ToolName } from './call.js'
import { tokenOf } from './call-token.js'
import { defineTools } from './definitions.js'
import { findEarlierStatement } from './earlier.js'
import { edit, knownAt } from './edit.js'
import { find } from './find.js'
import { forget } from './forget.js'
import { MEMORIES } from './free-form.js'
import { load, loadedIn, unload } from './load.js'
import { remember } from './remember.js'
import { repeatedBy } from './repeated.js'

export interface AgentOptions {
  blocks?: Readonly<Record<string, Block>> | undefined
  /** The tools to offer. Default: all that the schema and the blocks have a use for. */
  tools?: readonly ToolName[] | undefined
  /** Goes before each tool's name, such as `memory_`. */
  toolPrefix?: string | undefined
  /** The source of a write that quotes the user. Default `stated`. Match the token's, or the server refuses such writes. */
  maxSource?: Source | undefined
  /** A quote makes a write `stated` only if it shares a word with what is written. */
  strictQuotes?: boolean | undefined
  /** Measures writable blocks. Default: an estimate that errs high. */
  countTokens?: CountTokens | undefined
  /** Makes the search tool hybrid. */
  embed?: SearchOptions['embed']
  /** The search tool finds messages only in the threads for which this is true. */
  threads?: ((threadId: string) => boolean) | undefined
}

export type ToolCall = Pick<ToolCallPart, 'id' | 'name' | 'input'>

/** Append it to the thread as it is, in a message whose role is `tool`. */
export interface ToolResult extends ToolResultPart {
  readonly output: string
  readonly isError: boolean
}

/** Its functions need no `this`. */
export interface Agent<S extends Schema = Schema> {
  /** For every key. A turn's `tools` are these without what its `filter` hides. */
  readonly tools: readonly ToolDefinition[]
  /** Spread it into the options of `prepare`. */
  readonly context: {
    readonly tools: readonly ToolDefinition[]
    readonly sections: (context: SectionContext) => Promise<Section[]>
    readonly filter: (key: string) => boolean
  }
  handles(name: string): boolean
  /** Carries out a call that the model made in reply to `turn`. The model's mistakes come back as a result. */
  run(call: ToolCall, turn: Turn<S>, options?: WaitOptions): Promise<ToolResult>
}

const TOOLS: Readonly<Record<ToolName, Tool>> = { remember, forget, search: find, edit, load, unload }

/** What the model is told of an error. One that it cannot act on goes to the app. */
function explain(cause: unknown, { replica }: Setup): string {
  if (!(cause instanceof FactweaveError) || cause.code === 'aborted' || cause.code === 'closed') throw cause
  if (cause.code !== 'callback_failed' && cause.code !== 'timeout') return inertLine(cause.message)
  // A provider's own error may name hosts or secrets.
  replica.ledger.report(cause)
  return 'That is not available right now. Try again later, or go on without it.'
}

/** The blocks, rules and tools of an agent over a memory. It keeps no state of its own, so one serves every thread. */
export function createAgent<S extends Schema>(memory: Memory<S>, options: AgentOptions = {}): Agent<S> {
  const replica = replicaOf(memory)
  const { schema } = replica
  if (!isObject(options as unknown)) fail('invalid_argument', 'Give the options as an object: { blocks }.')
  const {
    toolPrefix: prefix = '',
    tools: wanted = TOOL_NAMES,
    maxSource = 'stated',
    strictQuotes = false,
    embed,
    threads,
  } = options
  if (!/^([a-zA-Z][\w-]{0,55})?$/.test(prefix)) {
    fail('invalid_argument', 'toolPrefix must be a letter, then up to 55 letters, digits, _ or -.')
  }
  if (!Array.isArray(wanted) || !wanted.every((name) => TOOL_NAMES.includes(name))) {
    fail('invalid_argument', `tools must be a list of ${TOOL_NAMES.map(quote).join(', ')}.`)
  }
  if (!SOURCES.includes(maxSource)) fail('invalid_argument', 'maxSource must be "stated", "observed" or "inferred".')
  const blocks = openBlocks(schema, options.blocks)
  const isRules = (key: string) => minSourceOf(schema.declarationOf(key)) !== undefined
  const clash = blocks.find(({ name }) => isRules(name))
  if (clash) fail('invalid_argument', `${quote(clash.name)} names both a block and a key of rules. Rename the block.`)
  const countTokens = counterOf(options.countTokens)
  const setup: Setup = {
    memory: memory as unknown as Memory,
    replica,
    blocks,
    admits: EVERY_KEY,
    prefix,
    maxSource,
    strictQuotes,
    countTokens,
    embed,
    threads,
  }
  const setupUnder = (admits: KeyFilter): Setup => ({ ...setup, admits, blocks: blocksUnder(blocks, admits) })
  const names = TOOL_NAMES.filter((name) => wanted.includes(name))
  const tools = defineTools(setup, names)
  narrowWith(tools, (admits) => defineTools(setupUnder(admits), names))
  const handles = (name: string) => tools.some((tool) => tool.name === name)
  const repeated = (call: ToolCall, place: Pick<Turn, 'threadId' | 'conversation'>) =>
    handles(call.name) ? repeatedBy(setup, call, place) : []
  // Named by all that it depends on, so that making the same agent for every request keeps only one.
  describeCalls(replica, JSON.stringify([prefix, wanted, blocks.map(({ name, synced }) => [name, synced])]), repeated)

  const sections = async ({ view, threadId, signal, messages }: SectionContext) => {
    const loaded = loadedIn(messages, prefix)
    const shown = blocksUnder(blocks, filterOf(view)).map(async (block) => {
      const { text, sections } = await blockSections(block, loaded.get(block.name), { view, threadId, signal })
      knownAt(view).texts.set(block, text)
      return sections
    })
    return [...ruleSections(pinOf(view)), ...(await Promise.all(shown)).flat()]
  }

  const run: Agent<S>['run'] = async ({ id, name, input }, turn, { signal, timeoutMs } = {}) => {
    if (!isName(id)) fail('invalid_argument', 'A tool call needs the id that the model gave it.')
    if (!turn?.view) fail('invalid_argument', 'Pass the turn that the model answered, from `await thread.prepare(…)`.')
    if (signal?.aborted) throw new FactweaveError('aborted', 'The tool call was aborted.', { cause: signal.reason })
    replica.assertOpen()
    const view = replica.reopen(turn.view)
    const about = new Set(repeated({ id, name, input }, turn))
    const result = (output: string, isError: boolean): ToolResult => ({
      ...{ type: 'tool-result', id, output, isError },
      ...(about.size > 0 && { about: [...about].sort() }),
    })
    const args = argumentsOf(input)
    if (!handles(name)) return result(`There is no such tool. Use ${tools.map((tool) => tool.name).join(', ')}.`, true)
    if (!args) return result('The arguments must be one JSON object.', true)
    // Left out, it would read as empty, and wipe what the model meant to change.
    if (name === `${prefix}edit` && !hasArgument(input, 'text')) return result('Give text, even if it is empty.', true)
    const { threadId } = turn
    if (isTemporary(threadId) && ['remember', 'edit'].includes(name.slice(prefix.length)))
      return result('Not saved: this conversation is temporary, so nothing of it is remembered.', true)
    const key = args.key && (renamedTo(replica, args.key) ?? args.key)
    const keys = [key || MEMORIES, blocks.find((block) => block.name === args.block)?.synced ?? args.block]
    const token = tokenOf(replica, turn as unknown as Turn, { id, name, input }, keys)
    const call: Call = {
      ...setupUnder(filterOf(turn.view)),
      id,
      token,
      turn: turn as unknown as Turn,
      view,
      threadId,
      about,
      signal,
      timeoutMs,
    }
    try {
      const earlier = replica.link.isPartial ? await findEarlierStatement(replica, turn, args.quote, signal) : undefined
      if (typeof earlier === 'object' && earlier.messageId)
        for (const subject of subjectsOfThread(threadId).repeating([earlier.messageId])) about.add(subject)
      return result(await TOOLS[name.slice(prefix.length) as ToolName]({ ...args, key }, { ...call, earlier }), false)
    } catch (cause) {
      return result(explain(cause, setup), true)
    }
  }

  const filter = shownElsewhere((key) => isRules(key) || blocks.some((block) => block.owns(key)))
  return { tools, context: { tools, sections, filter }, handles, run }
}
