import { asSchema, jsonSchema, type LanguageModelUsage, streamText, type Tool, type ToolSet } from 'ai'
import { isObject } from '../../../core/index.js'
import { type Message, partsOf, type Reply } from '../../../prompt/index.js'
import { fromModelMessage } from '../messages.js'
import { targetOf } from '../models.js'
import type { PreparedCall } from '../prepare-call.js'
import type { TurnSettings } from './options.js'

export interface ModelStep {
  /** The model's message, and then the errors for those of its calls that did not fit their tools. */
  readonly messages: readonly Message[]
  readonly isEmpty: boolean
  readonly usage: LanguageModelUsage
}

const WHOLE: readonly string[] = ['stop', 'tool-calls', 'length', 'content-filter']

/** Checks an input and leaves it as the model gave it, as what a schema makes of it may be no JSON. */
function checking(given: Tool['inputSchema']) {
  const schema = asSchema(given)
  return jsonSchema(() => schema.jsonSchema, {
    async validate(value) {
      const result = await schema.validate?.(value)
      return result?.success === false ? result : { success: true, value }
    },
  })
}

/** The SDK would run a tool before its call is stored. */
const withoutRunning = (tools: ToolSet) =>
  Object.fromEntries(
    Object.entries(tools).map(([name, { execute, needsApproval, ...tool }]) => [
      name,
      tool.type === 'provider' ? tool : { ...tool, inputSchema: checking(tool.inputSchema) },
    ]),
  ) as ToolSet

/** Plain text takes no more room than it would if it had been appended as such. */
function plain(message: Message): Message {
  const [part, other] = partsOf(message)
  const isBare = isObject(part?.extra) && Object.values(part.extra).every((value) => value === undefined)
  return part?.type === 'text' && isBare && !other ? { ...message, content: part.text } : message
}

/** Sends one request, and streams what comes back to the reply. */
export async function askModel(
  reply: Reply,
  call: PreparedCall,
  { model, settings }: TurnSettings,
): Promise<ModelStep> {
  const result = streamText({
    // A user's message must not make the server fetch an address of their choosing.
    experimental_download: async (files) => files.map(() => null),
    ...settings,
    model,
    system: call.system,
    messages: call.messages,
    prepareStep: call.prepareStep,
    tools: withoutRunning(call.tools),
    abortSignal: reply.signal,
    onError() {},
  })
  const names = new Map<string, string>()
  let hasCalls = false
  for await (const part of result.fullStream) {
    if (part.type === 'text-delta') reply.write(part.text)
    else if (part.type === 'reasoning-delta') reply.write({ type: 'thinking', text: part.text })
    else if (part.type === 'tool-input-start' || part.type === 'tool-input-delta') {
      if ('toolName' in part) names.set(part.id, part.toolName)
      const [name, input] = [names.get(part.id), 'delta' in part ? part.delta : '']
      if (name && part.id) reply.write({ type: 'tool-call', id: part.id, name, input })
    } else if (part.type === 'tool-call' || part.type === 'tool-result') hasCalls = true
    else if (part.type === 'error') throw part.error
    else if (part.type === 'abort') throw reply.signal.reason ?? new Error('The request to the model timed out.')
  }
  const [{ messages }, usage, finishReason, raw] = await Promise.all([
    result.response,
    result.usage,
    result.finishReason,
    result.rawFinishReason,
  ])
  // A stream that ends with no reason was cut off, and what it holds would pass for a whole reply.
  if (finishReason === 'other' ? !raw : !WHOLE.includes(finishReason))
    throw new Error("The model's stream ended early.")
  const isEmpty = !hasCalls && !(await result.text).trim() && !(await result.files).length
  const stored = messages.map((message) => plain(fromModelMessage(message, targetOf(model).provider)))
  const [said, ...errors] = stored
  if (said && raw === 'pause_turn')
    return { messages: [{ ...said, extra: { paused: true } }, ...errors], isEmpty: false, usage }
  return { messages: stored, isEmpty, usage }
}
