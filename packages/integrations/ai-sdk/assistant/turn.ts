import { embeddedBy } from '../../../agent/recall/recall.js'
import { asError, FactweaveError, type Memory, replicaOf } from '../../../core/index.js'
import {
  callsOf,
  isPaused,
  loadThread,
  type Recall,
  type Reply,
  resultsOf,
  shareWith,
  startReply,
  stateOfHandle,
  type Thread,
  type ToolCallPart,
  type Turn,
} from '../../../prompt/index.js'
import { prepareCall } from '../prepare-call.js'
import { askModel } from './ask-model.js'
import { Helper } from './helper.js'
import { learnFrom, leaveUnlearned, mayLearn } from './learning.js'
import { memoryFor, mindFor } from './minds.js'
import { type AssistantOptions, contextOf, settingsFor, type TurnContext, type TurnSettings } from './options.js'
import { passOver, runTools, waitsOf } from './run-tools.js'

export type Refuse = (context: TurnContext) => string | undefined | Promise<string | undefined>

export interface Answered {
  /** `dropped` is for a question that was erased, or a turn that another peer took over. */
  readonly outcome: 'finished' | 'paused' | 'stopped' | 'failed' | 'refused' | 'dropped'
  /** Why it failed. */
  readonly error?: FactweaveError | undefined
}

export interface TurnOptions {
  signal?: AbortSignal | undefined
  offline?: boolean | undefined
}

const CONTEXT_WINDOW = 100_000
const TOKEN_BUDGET = 8000
const MAX_STEPS = 20
const TOO_MANY_STEPS = 'The reply took too many steps. Retry to let it go on.'

/** One reply of the assistant's, on a handle of its own. */
export class AssistantTurn {
  private last: { turn?: Turn; settings: TurnSettings; helper: Helper; recall: Recall | undefined } | undefined
  private readonly ended = new AbortController()
  private readonly context: TurnContext
  private readonly options: AssistantOptions
  private readonly thread: Thread
  private readonly reply: Reply
  /** Those that have yet to begin. */
  private readonly approved: ToolCallPart[]

  private constructor(options: AssistantOptions, memory: Memory, thread: Thread, reply: Reply) {
    this.options = options
    this.thread = thread
    this.reply = reply
    this.approved = [...reply.approved]
    this.context = contextOf(options, memory, thread.id, this.ended.signal)
    if (reply.signal.aborted) this.ended.abort(reply.signal.reason)
    reply.signal.addEventListener('abort', () => this.ended.abort(reply.signal.reason))
  }

  /** Undefined if nothing waits, or another peer has it. The app's handle stays where it is. */
  static async start(options: AssistantOptions, given: object, { signal, offline }: TurnOptions) {
    const { id, replica, branch } = stateOfHandle(given)
    const memory = memoryFor(replica)
    // Offline, only the app's handle may know that the thread is new.
    const isNew = replica.link.status.connection !== 'connected' && !branch.isBlind && !branch.tree.top
    const thread = await loadThread(memory, id, { signal, isNew })
    shareWith(thread, given, [])
    const reply = await startReply(thread, { leaseMs: options.leaseMs, signal, offline })
    return reply && new AssistantTurn(options, memory, thread, reply)
  }

  /** It never rejects. A failure is stored for the devices, and reported to the memory's `onError`. */
  async run(refuse: Refuse | undefined): Promise<Answered> {
    const { reply, options, context } = this
    try {
      const refusal = await refuse?.(context)
      if (!refusal) return { outcome: await this.converse() }
      await this.fail(typeof refusal === 'string' ? refusal : 'The turn was refused.')
      return { outcome: 'refused' }
    } catch (cause) {
      if (reply.signal.aborted)
        return {
          outcome: await reply.finish().then(
            () => 'stopped' as const,
            () => 'dropped' as const,
          ),
        }
      const error = asError(cause, 'callback_failed', 'The assistant could not answer')
      this.report(error)
      await this.fail(cause instanceof TooManySteps ? TOO_MANY_STEPS : this.describe(options.describeError, cause))
      return { outcome: 'failed', error }
    } finally {
      this.ended.abort(new FactweaveError('aborted', 'The turn has ended.'))
    }
  }

  /** The title and the summary, which no reply has to wait for. It never rejects. */
  async tidy(signal: AbortSignal | undefined): Promise<void> {
    if (!this.last) return
    const { turn, settings, helper, recall } = this.last
    const chores = [
      embeddedBy(recall),
      settings.learning === false && mayLearn(this.options) && leaveUnlearned(this.thread, signal),
      settings.titles !== false && helper.giveTitle(this.thread, signal),
      turn?.pressure?.high && this.thread.compact({ summarize: helper.summarize, signal }),
    ]
    for (const result of await Promise.allSettled(chores)) {
      const isMoot =
        signal?.aborted ||
        (result.status === 'rejected' && ['erased', 'stale_read', 'closed'].includes(result.reason?.code))
      if (result.status === 'rejected' && !isMoot)
        this.report(asError(result.reason, 'callback_failed', 'The work after a reply failed'))
    }
  }

  /** For where no feed would come back to the thread later. It never rejects. */
  async learn(signal: AbortSignal | undefined): Promise<void> {
    if (this.last) await learnFrom(this.options, this.context.memory, this.thread, signal)
  }

  private async fail(reason: string | undefined): Promise<void> {
    // If this fails the reply has been dropped, and the model is told that the outcome is unknown.
    await passOver(this.approved.splice(0), this.reply).catch(() => {})
    await this.reply.fail(reason)
  }

  private report(error: FactweaveError): void {
    replicaOf(this.context.memory).ledger.report(error)
  }

  private describe(describe: AssistantOptions['describeError'], cause: unknown): string | undefined {
    try {
      return describe && String(describe(cause))
    } catch (error) {
      return void this.report(asError(error, 'callback_failed', 'describeError threw'))
    }
  }

  private async converse(): Promise<Answered['outcome']> {
    const { thread, reply, options, context } = this
    const settings = await settingsFor(options, context)
    const { tools = {}, sections, filter, countTokens, breakpoint, maxSteps = MAX_STEPS } = settings
    const { contextWindow = CONTEXT_WINDOW, tokenBudget = Math.min(TOKEN_BUDGET, Math.floor(contextWindow / 4)) } =
      settings
    const { agent, recall, own, guide } = mindFor(options, settings, context)
    const helper = new Helper(settings, (usage) => options.onUsage?.(usage, context))
    this.last = { settings, helper, recall }
    const instructions = [settings.instructions, guide].filter(Boolean).join('\n\n')
    const { summarize } = helper
    const prompt = {
      instructions,
      agent,
      tools,
      recall,
      sections,
      filter,
      countTokens,
      breakpoint,
      contextWindow,
      tokenBudget,
      summarize,
    }
    shareWith(thread, thread, [...(settings.shared ?? []), ...own])
    await runTools({ tools, agent, context }, this.approved.splice(0), reply)
    for (let step = 0; step < maxSteps; step++) {
      let turn = undefined as unknown as Turn
      const onTurn = (made: Turn) => {
        turn = made
      }
      const call = await prepareCall(thread, { ...prompt, dates: true, signal: reply.signal, onTurn })
      const { messages, isEmpty, usage } = await askModel(reply, call, settings)
      options.onUsage?.(usage, { ...context, turn })
      this.last = { turn, settings, helper, recall }
      const [said, ...errors] = messages
      const isAnswered = ({ id }: { id: string }) => errors.flatMap(resultsOf).some((result) => result.id === id)
      // After a tool has run, a model may have nothing to add.
      if (isEmpty && turn.conversation.at(-1)?.role === 'user') throw new Error('The model gave an empty reply.')
      if (!said || !(callsOf(said).length || isPaused(said))) {
        await reply.finish(isEmpty ? undefined : said)
        return reply.signal.aborted ? 'stopped' : 'finished'
      }
      const box = { tools, agent, context, request: { turn, messages: call.messages } }
      const calls = callsOf(said).filter((one) => !isAnswered(one))
      const waits = await waitsOf(box, calls)
      const held = [...waits.approval, ...waits.input]
      await reply.append(said, waits)
      for (const error of errors) await reply.append(error)
      await runTools(
        box,
        calls.filter(({ id }) => !held.includes(id)),
        reply,
      )
      if (!held.length) continue
      await reply.finish()
      return reply.signal.aborted ? 'stopped' : 'paused'
    }
    throw new TooManySteps('limit_exceeded', `The reply was not finished after ${maxSteps} requests to the model.`)
  }
}

class TooManySteps extends FactweaveError {}
