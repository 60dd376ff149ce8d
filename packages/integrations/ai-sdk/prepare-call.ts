import type { ModelMessage, ToolSet } from 'ai'
import type { Agent } from '../../agent/tools/agent.js'
import { asError, fail, pinOf, type Schema } from '../../core/index.js'
import { type PrepareOptions, questionOf, type Thread, type Turn, toolsUnder } from '../../prompt/index.js'
import { fromModelMessage } from './messages.js'
import { type Model, type ProviderOptions, targetOf } from './models.js'
import { Replies, type Step } from './replies.js'
import { type Request, toRequest } from './request.js'
import { describeTools, toToolSet } from './tools.js'

export interface CallOptions<S extends Schema = Schema, Tools extends ToolSet = ToolSet>
  extends Omit<PrepareOptions, 'messages' | 'tools'> {
  /** The whole conversation, from the app's own store. Left out, the thread is the store, and replies are appended to it. */
  messages?: readonly ModelMessage[] | undefined
  /** From `createAgent`: its tools, blocks and rules. */
  agent?: Agent<S> | undefined
  /** The app's own tools. */
  tools?: Tools | undefined
  /** The provider options that mark the end of a cached prefix. Default: Anthropic's or Bedrock's, for five minutes. */
  breakpoint?: ProviderOptions | undefined
  /** Hears of each request as it is built: its view, its tokens and any rebase. */
  onTurn?: ((turn: Turn<S>) => void) | undefined
}

/** Spread it into `generateText` or `streamText`. To add to one of its functions, call it from your own. */
export interface PreparedCall<Tools extends ToolSet = ToolSet> extends Request {
  tools: Tools
  /** It also fits each request to the provider of the step's `model`. */
  prepareStep(step: { messages: ModelMessage[]; steps: readonly Step[]; model?: Model | undefined }): Promise<Request>
  /** Only where the thread is the store. */
  onStepFinish?(step: Step): void
}

/** The SDK runs approved tools before its first step, so until then their calls have no results. */
const awaitsApprovedTools = (last: ModelMessage | undefined) =>
  last?.role === 'tool' && last.content.some((part) => part.type === 'tool-approval-response')

/** Prepares a turn for the AI SDK, and every tool step after it, so that each request extends the last. */
export async function prepareCall<S extends Schema, T extends Schema, Tools extends ToolSet = ToolSet>(
  thread: Thread<S, T>,
  options: CallOptions<S, Tools> = {},
): Promise<PreparedCall<Tools>> {
  const { messages: given, agent, tools: own = {}, breakpoint, onTurn, ...rest } = options
  if (given && !Array.isArray(given))
    fail('invalid_argument', 'messages must be a list. Await convertToModelMessages first.')
  const definitions = [...(agent?.tools ?? []), ...(await describeTools(own))]
  const sections: PrepareOptions['sections'] = async (context) => [
    ...((await agent?.context.sections(context)) ?? []),
    ...(typeof rest.sections === 'function' ? await rest.sections(context) : (rest.sections ?? [])),
  ]
  const filter = (key: string) => (agent?.context.filter(key) ?? true) && (rest.filter?.(key) ?? true)
  let turn: Turn<S>

  /** By the last message of each request: the conversation that it was built from. */
  const sources = new WeakMap<ModelMessage, readonly ModelMessage[]>()
  let target = targetOf(undefined)

  function requestFor(conversation: readonly ModelMessage[] | undefined): Request {
    const request = toRequest(turn, target, breakpoint)
    const last = request.messages.at(-1)
    if (last && conversation) sources.set(last, conversation)
    return request
  }

  async function build(conversation: readonly ModelMessage[] | undefined): Promise<Request> {
    turn = await thread.prepare({
      ...rest,
      tools: definitions,
      sections,
      ...((agent || rest.filter) && { filter }),
      messages: conversation?.map((message) => fromModelMessage(message)),
    })
    onTurn?.(turn)
    return requestFor(conversation)
  }

  const isDeferred = given && awaitsApprovedTools(given.at(-1))
  const first = await build(isDeferred ? given.slice(0, given.map(({ role }) => role).lastIndexOf('assistant')) : given)
  const start = isDeferred ? { system: first.system, messages: [...given] } : first

  /** Version 6 hands back the first request's messages and what came since; version 7 the latest request's. */
  function conversationIn(messages: readonly ModelMessage[]): ModelMessage[] {
    const end = messages.map((message) => sources.has(message)).lastIndexOf(true)
    const source = messages[end] && sources.get(messages[end])
    return source
      ? [...source, ...messages.slice(end + 1)]
      : [...(given ?? []), ...messages.slice(start.messages.length)]
  }

  const replies = new Replies({
    append: (message) => thread.append(message, { replyTo: turn }),
    report: (error) => pinOf(turn.view).ledger.report(asError(error, 'invalid_value', 'A step could not be stored')),
  })
  const run = async (call: Parameters<Agent['run']>[0], signal: AbortSignal | undefined) => {
    const result = await (agent as Agent<S>).run(call, turn, { signal })
    if (!given) replies.results.push(result)
    return result
  }

  const onStepFinish = (step: Step) => replies.append(step, target.provider)

  return {
    ...start,
    tools: toToolSet(toolsUnder(agent?.tools ?? [], rest.filter), run, own) as Tools,
    async prepareStep({ messages, steps, model }) {
      questionOf(turn.view)?.assertStands()
      if (!given) steps.forEach(onStepFinish)
      target = targetOf(model)
      if (!steps.length && !isDeferred && messages.length === start.messages.length) return requestFor(given)
      return build(given && conversationIn(messages))
    },
    ...(!given && { onStepFinish }),
  }
}
