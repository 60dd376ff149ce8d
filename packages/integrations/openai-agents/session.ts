import type { AgentInputItem, Model, ModelRequest, Session } from '@openai/agents-core'
import { createMemory, erase, fail, type Schema } from '../../core/index.js'
import {
  appendAll,
  fieldsOf,
  loadFile,
  type Message,
  type PrepareOptions,
  partsOf,
  questionOf,
  repair,
  stateOfHandle,
  type Target,
  type Thread,
  type ToolDefinition,
  type Turn,
  without,
} from '../../prompt/index.js'
import { toItems, toMessages } from './items.js'

export interface SessionOptions<S extends Schema = Schema>
  extends Omit<PrepareOptions, 'instructions' | 'tools' | 'messages' | 'signal' | 'dates'> {
  /** Hears of each request as it is built: its view, its tokens and any rebase. */
  onTurn?: ((turn: Turn<S>) => void) | undefined
}

export interface ThreadSession extends Session {
  /** The model, with the thread's memory in each of its requests. Give it to the agents that run in this session. */
  withMemory(model: Model): Model
}

/** The SDK's model may be any provider's, so only the repairs that suit them all are made. */
const ANY_MODEL: Target = { wantsItemAfterReasoning: true }

/** The thread must know the tools, as a change to one invalidates all that follows it. It never sends these. */
function describeTools({ tools, handoffs }: ModelRequest): ToolDefinition[] {
  return [...tools, ...handoffs].map(fieldsOf).map((tool, index) => ({
    name: `tool_${index}`,
    description: JSON.stringify([tool.name ?? tool.toolName, tool.description ?? tool.toolDescription]),
    inputSchema: { ...fieldsOf(tool.parameters ?? tool.inputJsonSchema), type: 'object' },
  }))
}

/** The SDK drops the ids of the app's calls when it stores them, so the next run would not repeat a request that had them. */
function asStored(item: AgentInputItem): AgentInputItem {
  const { type, callId, call_id, providerData } = fieldsOf(item)
  const hasCallId = callId ?? call_id ?? fieldsOf(providerData).call_id
  return /^(function_call|tool_search)/.test(String(type)) && hasCallId ? (without(item, 'id') as AgentInputItem) : item
}

/** A session of OpenAI's Agents SDK whose items are a thread's messages. */
export function threadSession<S extends Schema, T extends Schema>(
  thread: Thread<S, T>,
  { onTurn, ...options }: SessionOptions<S> = {},
): ThreadSession {
  const state = stateOfHandle(thread)
  const memory = createMemory(state.replica)
  /** The last request, until its reply is stored. */
  let answering: Turn<S> | undefined

  /** A run that went on after its thread was erased would bring the words back. It fails, and the next starts afresh. */
  function assertAnswerable(): void {
    const question = questionOf(answering?.view)
    if (question?.isErased) answering = undefined
    question?.assertStands()
  }

  async function withFiles(message: Message): Promise<Message> {
    if (typeof message.content === 'string') return message
    return { ...message, content: await Promise.all(message.content.map((part) => loadFile(memory, part))) }
  }

  async function wholeThread() {
    if (thread.hasEarlier) await thread.loadEarlier({ count: Infinity })
    return thread.messages
  }

  /** The SDK stores a run's items only when it ends, so the request itself is the conversation. */
  async function prepared(request: ModelRequest): Promise<ModelRequest> {
    const { input, systemInstructions: instructions, signal } = request
    if (request.conversationId || request.previousResponseId)
      fail(
        'invalid_argument',
        'A thread keeps the conversation itself. Leave out conversationId and previousResponseId.',
      )
    const messages = toMessages(typeof input === 'string' ? [{ role: 'user', content: input }] : input)
    assertAnswerable()
    const turn = await thread.prepare({ ...options, instructions, tools: describeTools(request), messages, signal })
    answering = turn
    onTurn?.(turn)
    const fitted = repair(turn, ANY_MODEL)
    const systemInstructions = fitted.system.map(({ text }) => text).join('\n\n')
    return { ...request, systemInstructions, input: toItems(fitted.messages).map(asStored) }
  }

  return {
    getSessionId: async () => thread.id,

    async getItems(limit = Infinity) {
      if (limit <= 0) return []
      return toItems(await Promise.all((await wholeThread()).map(withFiles))).slice(-limit)
    },

    async addItems(items) {
      const messages = toMessages(items)
      assertAnswerable()
      if (messages.at(-1)?.role === 'assistant') answering = undefined
      appendAll(state, messages)
    },

    async popItem(): Promise<AgentInputItem | undefined> {
      const all = await wholeThread()
      const at = all.map((message) => toItems([message]).length > 0).lastIndexOf(true)
      const last = all[at]
      if (!last) return undefined
      const whole = await withFiles(last)
      const item = toItems([...all.slice(0, at), whole]).pop()
      // The item may be one part of a reply, whose other parts stay.
      const isItem = partsOf(whole).map((part) => toItems([{ ...whole, content: [part] }]).length > 0)
      const rest = last.role === 'user' ? [] : partsOf(whole).slice(0, isItem.lastIndexOf(true))
      answering = undefined
      erase(memory, { thread: thread.id, message: last.id })
      if (rest.length) appendAll(state, [{ role: last.role, content: rest }])
      return item
    },

    async clearSession() {
      answering = undefined
      erase(memory, { thread: thread.id })
    },

    withMemory(model) {
      if (typeof model?.getResponse !== 'function')
        fail(
          'invalid_argument',
          'withMemory takes a model, such as new OpenAIResponsesModel(client, name), and not its name.',
        )
      return {
        getResponse: async (request) => model.getResponse(await prepared(request)),
        async *getStreamedResponse(request) {
          yield* model.getStreamedResponse(await prepared(request))
        },
        ...(model.getRetryAdvice && { getRetryAdvice: model.getRetryAdvice.bind(model) }),
      }
    },
  }
}
