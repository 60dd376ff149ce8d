// The calls of the Responses API that the app answers, beside those of functions. Each has an output item of its own.

import { isObject } from '../../core/index.js'
import { mediaIn } from '../messages/media.js'
import { jsonText, type ToolCallPart, type ToolResultPart } from '../messages/message.js'
import { type Fields, fieldsOf, listOf } from '../messages/native.js'
import { outputText } from './shared.js'

export interface CallItem {
  /** The item's field that is the call's `input`. */
  readonly inputIn: string
  /** For the call of an item that has no name. */
  readonly name: string
  call(part: ToolCallPart, item: Fields): Fields
  /** `content` is the result as a function's would be sent. */
  output(result: ToolResultPart, call: Fields, content: unknown): Fields
}

function callItem(name: string, inputIn: string, output: CallItem['output']): CallItem {
  return { name, inputIn, output, call: ({ id, input }, item) => ({ ...item, call_id: id, [inputIn]: input }) }
}

function shellOutput({ output, isError }: ToolResultPart): Fields[] {
  if (Array.isArray(output) && listOf(output).every(({ outcome }) => isObject(outcome))) return listOf(output)
  const [text, outcome] = [jsonText(output), { type: 'exit', exit_code: isError ? 1 : 0 }]
  return [{ stdout: isError ? '' : text, stderr: isError ? text : '', outcome }]
}

/** A computer call takes nothing but a screenshot. This is one white pixel, for a call that failed or was interrupted. */
const BLANK_SCREEN =
  'data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGP4DwABAQEAsTj2FAAAAABJRU5ErkJggg=='

function screenshot({ output }: ToolResultPart): Fields {
  const given = fieldsOf(output)
  if (given.type === 'computer_screenshot') return { output }
  if (fieldsOf(given.output).type === 'computer_screenshot') return given
  const url = mediaIn(output)?.find((part) => part.type === 'attachment')?.url ?? BLANK_SCREEN
  return { output: { type: 'computer_screenshot', image_url: url } }
}

/** By the item's type. */
export const CALL_ITEMS = new Map<unknown, CallItem>([
  [
    'custom_tool_call',
    callItem('custom', 'input', ({ id }, _, output) => ({ type: 'custom_tool_call_output', call_id: id, output })),
  ],
  [
    'shell_call',
    callItem('shell', 'action', (result, { action }) => {
      const { max_output_length } = fieldsOf(action)
      const limit = !!max_output_length && { max_output_length }
      return { type: 'shell_call_output', call_id: result.id, output: shellOutput(result), ...limit }
    }),
  ],
  [
    'local_shell_call',
    callItem('local_shell', 'action', (result) => ({
      type: 'local_shell_call_output',
      call_id: result.id,
      output: outputText(result),
    })),
  ],
  [
    'apply_patch_call',
    callItem('apply_patch', 'operation', ({ id, output, isError }) => ({
      type: 'apply_patch_call_output',
      call_id: id,
      status: isError ? 'failed' : 'completed',
      output: jsonText(output),
    })),
  ],
  [
    'computer_call',
    {
      ...callItem('computer', '', (result) => ({
        type: 'computer_call_output',
        call_id: result.id,
        ...screenshot(result),
      })),
      // It has one `action` or several `actions`, so the item keeps those.
      call: ({ id }, item) => ({ ...item, call_id: id }),
    },
  ],
  [
    'tool_search_call',
    callItem('tool_search', 'arguments', ({ id, output }) => ({
      type: 'tool_search_output',
      call_id: id,
      execution: 'client',
      tools: listOf(fieldsOf(output).tools ?? output),
    })),
  ],
  [
    'mcp_approval_request',
    {
      ...callItem('', 'arguments', ({ output, isError }, { id }) => ({
        type: 'mcp_approval_response',
        approval_request_id: id,
        approve: !isError && (output === true || fieldsOf(output).approve === true),
      })),
      // Its `name` is that of the remote tool, which the app must not take for one of its own.
      name: 'mcp_approval',
      inputIn: '',
      call: (_, item) => item,
    },
  ],
])

/** Undefined for an item that is no such call, or that OpenAI runs itself. `items` are those of its reply. */
export function awaitedCall(item: Fields, items: readonly Fields[]): CallItem | undefined {
  const isHosted =
    item.execution === 'server' ||
    /^container/.test(String(fieldsOf(item.environment).type)) ||
    items.some(({ type, call_id }) => /_output$/.test(String(type)) && call_id === item.call_id && !!call_id)
  return isHosted ? undefined : CALL_ITEMS.get(item.type)
}
