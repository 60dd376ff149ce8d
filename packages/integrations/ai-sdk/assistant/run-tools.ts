import { asSchema, type JSONValue, type ModelMessage, type ToolResultPart as SdkResult, type ToolSet } from 'ai'
import type { Agent } from '../../../agent/tools/agent.js'
import { isObject, within } from '../../../core/index.js'
import type { Message, Reply, StepOptions, ToolCallPart, Turn } from '../../../prompt/index.js'
import { asJson } from '../json.js'
import { fromModelMessage } from '../messages.js'
import { isUnfit, unstoredText } from '../replies.js'
import type { TurnContext } from './options.js'

/** After a stop, a tool that goes on has this long to put its result on record. */
const GRACE_MS = 1000

export interface Toolbox {
  readonly tools: ToolSet
  readonly agent: Agent
  readonly context: TurnContext
  /** The request that the calls answer. Unset for those that the user has approved since. */
  readonly request?: {
    readonly turn: Turn
    readonly messages: ModelMessage[]
  }
}

const toolOf = ({ tools }: Toolbox, { name }: ToolCallPart) => (Object.hasOwn(tools, name) ? tools[name] : undefined)

/** As the tool's schema makes it. */
async function inputOf(box: Toolbox, call: ToolCallPart): Promise<unknown> {
  const result = await asSchema(toolOf(box, call)?.inputSchema).validate?.(call.input)
  if (result?.success === false) throw result.error
  return result ? result.value : call.input
}

/** Version 6 calls the app's context by one name, and version 7 by the other. */
const optionsFor = ({ request, context }: Toolbox, { id }: ToolCallPart) => ({
  toolCallId: id,
  messages: request?.messages ?? [],
  abortSignal: context.signal,
  experimental_context: context,
  context,
})

/** Which of the calls wait for the user. */
export async function waitsOf(box: Toolbox, calls: readonly ToolCallPart[]) {
  const waits = { approval: [] as string[], input: [] as string[] } satisfies StepOptions
  for (const call of calls) {
    const { execute, needsApproval } = toolOf(box, call) ?? {}
    if (box.agent.handles(call.name)) continue
    if (!execute) waits.input.push(call.id)
    else if (
      typeof needsApproval === 'function'
        ? await needsApproval(await inputOf(box, call), optionsFor(box, call))
        : needsApproval
    )
      waits.approval.push(call.id)
  }
  return waits
}

const isStream = (value: unknown): value is AsyncIterable<unknown> => isObject(value) && Symbol.asyncIterator in value

async function outputOf(box: Toolbox, call: ToolCallPart, reply: Reply): Promise<SdkResult['output']> {
  const tool = toolOf(box, call)
  if (!tool?.execute) throw new Error('This tool is no longer available.')
  const input = await inputOf(box, call)
  let output: unknown = await tool.execute(input, optionsFor(box, call))
  if (isStream(output))
    for await (output of output as AsyncIterable<unknown>)
      reply.write({ type: 'tool-result', id: call.id, output: asJson(output) })
  if (tool.toModelOutput) return tool.toModelOutput({ toolCallId: call.id, input, output })
  return typeof output === 'string'
    ? { type: 'text', value: output }
    : { type: 'json', value: asJson(output) as JSONValue }
}

const resultMessage = ({ id: toolCallId, name: toolName }: ToolCallPart, output: SdkResult['output']): Message =>
  fromModelMessage({ role: 'tool', content: [{ type: 'tool-result', toolCallId, toolName, output }] })

async function run(box: Toolbox, call: ToolCallPart, reply: Reply): Promise<void> {
  const { agent, request, context } = box
  const failed = (value: string) => resultMessage(call, { type: 'error-text', value })
  const message: Message =
    request && agent.handles(call.name)
      ? { role: 'tool', content: [await agent.run(call, request.turn, { signal: context.signal })] }
      : await outputOf(box, call, reply).then(
          (output) => resultMessage(call, output),
          // One that a stop has cut short may have taken effect, and the next turn is told just that.
          (error) =>
            reply.signal.aborted
              ? Promise.reject(error)
              : failed(error instanceof Error ? error.message : String(error)),
        )
  await reply.append(message).catch((error) => {
    if (!isUnfit(error)) throw error
    return reply.append(failed(unstoredText(error)))
  })
}

/** Approved calls are on record as running. Without this, the next try would be told that they may have run. */
export async function passOver(calls: readonly ToolCallPart[], reply: Reply): Promise<void> {
  const value = 'The turn failed before this call began, so it was not run.'
  for (const call of calls) await reply.append(resultMessage(call, { type: 'error-text', value }))
}

/** Runs the calls side by side, and stores each result as it comes. Memory tools keep their order. */
export async function runTools(box: Toolbox, calls: readonly ToolCallPart[], reply: Reply): Promise<void> {
  let inOrder: Promise<unknown> = Promise.resolve()
  const runs = calls.map((call) => {
    if (!box.agent.handles(call.name)) return run(box, call, reply)
    inOrder = inOrder.then(() => run(box, call, reply))
    return inOrder
  })
  const all = Promise.allSettled(runs)
  const results = await within('the tools', all, { signal: reply.signal }).catch(async () => {
    await within('the tools', all, { timeoutMs: GRACE_MS }).catch(() => {})
    throw reply.signal.reason
  })
  for (const result of results) if (result.status === 'rejected') throw result.reason
}
