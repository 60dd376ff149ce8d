import { fail, isObject, parseJson } from '../../core/index.js'
import {
  type AttachmentPart,
  jsonText,
  type OpaquePart,
  type Part,
  type ToolCallPart,
  type ToolResultPart,
  type TurnMessage,
} from '../messages/message.js'
import type { Turn } from '../types.js'

/** What the formats read of a turn, whatever its schema. */
export type Request = Pick<Turn, 'space' | 'tools' | 'system' | 'messages'>

export function checkTurn(turn: Request): Request {
  return Array.isArray(turn?.system) && Array.isArray(turn.messages)
    ? turn
    : fail('invalid_argument', 'Expected a turn: pass what `await thread.prepare(…)` gave.')
}

/** Half an emoji is valid in a JavaScript string, and makes providers refuse the whole request. */
export const wellFormed = (text: string): string =>
  text.replace(/[\ud800-\udbff][\udc00-\udfff]|[\ud800-\udfff]/g, (found) => (found.length > 1 ? found : '\ufffd'))

/** A copy of what the part holds for this provider alone: the whole of an opaque part, or some fields of another. */
export function nativeOf(part: Part, provider: OpaquePart['provider'] & string): Record<string, unknown> | undefined {
  const { extra } = part
  const fields = part.type === 'opaque' ? part.provider === provider && extra : isObject(extra) && extra[provider]
  return isObject(fields) ? { ...fields } : undefined
}

/** A model can make up a tool, such as `multi_tool_use.parallel`, whose name its own provider then refuses. */
export const plainName = ({ name }: ToolCallPart): string => name.replace(/[^a-zA-Z0-9_-]/g, '_').slice(0, 64)

/** For providers that want the user to speak first. */
export function userFirst(messages: readonly TurnMessage[]): readonly TurnMessage[] {
  if (messages[0]?.role !== 'assistant') return messages
  return [{ role: 'user', content: [{ type: 'text', text: '(The conversation begins.)' }] }, ...messages]
}

/** For providers that take arguments only as an object. Text that is not one is wrapped, so the model sees its mistake. */
export function inputObject({ input }: ToolCallPart): Record<string, unknown> {
  const parsed = typeof input === 'string' ? parseJson(input || '{}', input) : input
  return isObject(parsed) ? parsed : parsed === undefined ? {} : { input }
}

export const inputText = ({ input }: ToolCallPart): string => wellFormed(jsonText(input ?? {}))

/** For providers that have no flag for a failed call. */
export const outputText = ({ output, isError }: ToolResultPart): string =>
  wellFormed(`${isError ? 'Error: ' : ''}${jsonText(output)}`)

export function base64Of({ url }: AttachmentPart): string | undefined {
  const header = /^data:[^,]*;base64,/.exec(url)?.[0]
  return header && url.slice(header.length)
}

/** Stands in for an attachment that a provider cannot take. */
export function mention({ name, mediaType, url }: AttachmentPart): string {
  return wellFormed(
    `[Attachment: ${JSON.stringify({ name, mediaType, url: url.startsWith('data:') ? undefined : url })}]`,
  )
}

export const isFetchable = (part: AttachmentPart): boolean => /^https?:/.test(part.url) || base64Of(part) !== undefined
