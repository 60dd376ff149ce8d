import { asSchema, jsonSchema, type ToolSet } from 'ai'
import type { ToolResult } from '../../agent/tools/agent.js'
import { fail, quote } from '../../core/index.js'
import type { ToolCallPart, ToolDefinition } from '../../prompt/index.js'

type Run = (call: Pick<ToolCallPart, 'id' | 'name' | 'input'>, signal: AbortSignal | undefined) => Promise<ToolResult>

/**
 * A model's mistake comes back as plain text, not as a thrown error: the UI stream masks an error's
 * text, so the app's stored history would differ from what was sent, and the next turn would miss the cache.
 */
export function toToolSet(definitions: readonly ToolDefinition[], run: Run, own: ToolSet): ToolSet {
  const tools = definitions.map(({ name, description, inputSchema, strict }): [string, ToolSet[string]] => {
    if (Object.hasOwn(own, name))
      fail('invalid_argument', `${quote(name)} names a memory tool and one of yours. Give createAgent a toolPrefix.`)
    const execute: ToolSet[string]['execute'] = async (input: unknown, { toolCallId, abortSignal }) =>
      (await run({ id: toolCallId, name, input }, abortSignal)).output
    return [name, { description, strict, inputSchema: jsonSchema(inputSchema), execute }]
  })
  return { ...Object.fromEntries(tools), ...own }
}

/** The thread must know every tool, as a change to one invalidates all that follows it in a request. */
export function describeTools(tools: ToolSet): Promise<ToolDefinition[]> {
  const described = Object.entries(tools).map(async ([name, { description, inputSchema }]) => ({
    name,
    description: typeof description === 'string' ? description : '',
    inputSchema: { ...(await asSchema(inputSchema).jsonSchema), type: 'object' as const },
  }))
  return Promise.all(described)
}
