import type { LanguageModel, LanguageModelUsage, streamText, ToolSet } from 'ai'
import type { Block } from '../../../agent/blocks/index.js'
import { checkLearning } from '../../../agent/learn/learn.js'
import type { LearnOptions, Proposal, Verdict } from '../../../agent/learn/types.js'
import type { RecallOptions } from '../../../agent/recall/relevant.js'
import type { AgentOptions } from '../../../agent/tools/agent.js'
import { checkObject, checkSpelling, fail, isObject, type Memory, quote, type Schema } from '../../../core/index.js'
import { checkLease, type PrepareOptions, type SharedMemory, type Turn } from '../../../prompt/index.js'
import type { ProviderOptions } from '../models.js'

/** Whose turn it is. A tool's `execute` gets it as its context too. */
export interface TurnContext {
  readonly space: string
  readonly threadId: string
  readonly memory: Memory
  /** The name of the persona that answers, if one does. */
  readonly persona: string | undefined
  /** Aborts when the reply is stopped, and at the latest when it has ended. */
  readonly signal: AbortSignal
}

type CallSettings = Pick<
  Parameters<typeof streamText>[0],
  | 'maxOutputTokens'
  | 'temperature'
  | 'topP'
  | 'maxRetries'
  | 'headers'
  | 'providerOptions'
  | 'timeout'
  | 'experimental_download'
  | 'experimental_telemetry'
>

export interface TurnSettings extends Pick<PrepareOptions, 'instructions' | 'sections' | 'filter' | 'countTokens'> {
  model: LanguageModel
  /** One with `needsApproval` waits for `thread.approve`, and one with no `execute` for a device to give its result. */
  tools?: ToolSet | undefined
  blocks?: Readonly<Record<string, Block>> | undefined
  shared?: readonly SharedMemory[] | undefined
  /** For the model's calls. An attachment's URL is left to the provider, unless you give `experimental_download`. */
  settings?: CallSettings | undefined
  /** The model's context in tokens. Older messages are summarized from three quarters of it on. Default 100,000. */
  contextWindow?: number | undefined
  /** The most tokens for facts. Default 8,000, or a quarter of a smaller `contextWindow`. */
  tokenBudget?: number | undefined
  /** The turn fails after this many requests to the model. Default 20. */
  maxSteps?: number | undefined
  memoryTools?: false | Omit<AgentOptions, 'blocks' | 'threads'> | undefined
  recall?: false | RecallOptions | undefined
  /** Learns from the user's messages, off the reply's path. */
  learning?:
    | false
    | {
        instructions?: string | undefined
        review?: ((proposal: Proposal, context: TurnContext) => Verdict | Promise<Verdict>) | undefined
      }
    | undefined
  /** Has search, recall and learning go by meaning too. */
  embed?: AgentOptions['embed']
  /** Whether a thread with no title gets one after its reply. Default true. */
  titles?: boolean | undefined
  /** Writes the titles and the summaries, and learns. Default: `model`. */
  helperModel?: LanguageModel | undefined
  /** As for `prepareCall`. */
  breakpoint?: ProviderOptions | undefined
}

export interface Persona extends Partial<TurnSettings> {
  /** The keys of its own memory. Default: one set, `memories`. */
  schema?: Schema | undefined
}

export interface AssistantOptions extends TurnSettings {
  /** Each answers the threads whose ids start with its name and a slash, with these settings in place of the above. */
  personas?: Readonly<Record<string, Persona>> | undefined
  /** Gives the settings that depend on the user or the thread. They take the place of all others. */
  forTurn?:
    | ((context: TurnContext) => Partial<TurnSettings> | undefined | Promise<Partial<TurnSettings> | undefined>)
    | undefined
  /** Hears of each request that the model has answered. `turn` is unset for a title, a summary or learning. */
  onUsage?: ((usage: LanguageModelUsage, context: TurnContext & { readonly turn?: Turn }) => void) | undefined
  /** What devices are told of a failure. By default they get no detail, as a provider's error may hold secrets. */
  describeError?: ((error: unknown) => string) | undefined
  /** `serve` learns from a thread once it has been quiet for this long. Default 2 minutes. */
  learnAfterMs?: number | undefined
  /** As for `startReply`. */
  leaseMs?: number | undefined
}

const DAY_MS = 86_400_000

const SETTINGS = [
  ...['model', 'instructions', 'sections', 'filter', 'countTokens', 'tools', 'blocks', 'shared', 'settings'],
  ...['contextWindow', 'tokenBudget', 'maxSteps', 'memoryTools', 'recall', 'titles', 'helperModel', 'breakpoint'],
  ...['learning', 'embed'],
] as (keyof TurnSettings)[]

export function checkSettings<Given extends Partial<TurnSettings>>(given: Given, what: string): Given {
  const { instructions = '', maxSteps = 1 } = checkObject(given, what)
  checkSpelling<Partial<TurnSettings>>(given, SETTINGS)
  if (given.learning) checkLearning(given.learning as Partial<LearnOptions>)
  if ('system' in given) fail('invalid_argument', 'There is no option `system`. Give that text as `instructions`.')
  if (typeof instructions !== 'string')
    fail('invalid_argument', 'instructions must be a string. To vary them by user, return them from forTurn.')
  if (!Number.isInteger(maxSteps) || maxSteps < 1)
    fail('invalid_argument', 'maxSteps must be a whole number, 1 or more.')
  return given
}

export function checkOptions(options: AssistantOptions): void {
  const {
    model,
    personas = {},
    leaseMs,
    learnAfterMs = 0,
  } = checkSettings(options, "createAssistant's options, such as { model },")
  checkSpelling(options, ['personas', 'forTurn', 'onUsage', 'describeError', 'leaseMs', 'learnAfterMs'])
  if (!(learnAfterMs >= 0 && learnAfterMs <= DAY_MS)) fail('invalid_argument', `learnAfterMs must be 0 to ${DAY_MS}.`)
  if (!model) fail('invalid_argument', 'createAssistant needs a model of the AI SDK.')
  if (!isObject(personas)) fail('invalid_argument', 'Give the personas as an object, by name.')
  checkLease(leaseMs)
  for (const [name, persona] of Object.entries(personas)) {
    if (!/^[^/]{1,100}$/.test(name))
      fail('invalid_argument', `${quote(name)} cannot name a persona. Give 1 to 100 characters, with no slash.`)
    checkSettings(persona, `The persona ${quote(name)}`)
  }
}

export function personaOf({ personas = {} }: AssistantOptions, threadId: string): string | undefined {
  const name = threadId.slice(0, Math.max(0, threadId.indexOf('/')))
  return Object.hasOwn(personas, name) ? name : undefined
}

export function contextOf(
  options: AssistantOptions,
  memory: Memory,
  threadId: string,
  signal: AbortSignal,
): TurnContext {
  return { space: memory.space, threadId, memory, persona: personaOf(options, threadId), signal }
}

const defined = <T extends object>(given: T | undefined) =>
  Object.fromEntries(Object.entries(given ?? {}).filter(([, value]) => value !== undefined)) as Partial<T>

export async function settingsFor(options: AssistantOptions, context: TurnContext): Promise<TurnSettings> {
  const own = context.persona === undefined ? undefined : options.personas?.[context.persona]
  const given = checkSettings((await options.forTurn?.(context)) ?? {}, 'What forTurn gives')
  return { ...options, ...defined(own), ...defined(given) }
}
