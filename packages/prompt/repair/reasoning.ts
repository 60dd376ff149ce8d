import type { Part, ThinkingPart } from '../messages/message.js'
import { nativeOf, sdkOptionsOf, sdkPartOf, without, withoutFields } from '../messages/native.js'
import { ownerOf } from './server-calls.js'

/** These calls are refused without their item's id, so they go on as plain function calls. */
const NEED_ID: readonly unknown[] = ['local_shell_call', 'computer_call', 'mcp_approval_request']
/** The items of OpenAI's Agents SDK that OpenAI ran itself. */
const HOSTED: readonly unknown[] = ['hosted_tool_call', 'program']

const isOpenAIs = ({ provider }: ThinkingPart) => provider === 'openai' || provider === 'azure'

/** Undefined for an item that cannot be sent with no id. */
function withoutItemId(part: Part): Part | undefined {
  if (part.type === 'opaque') {
    const item = nativeOf(part, 'agents')
    if (item) return HOSTED.includes(item.type) ? undefined : { ...part, extra: without(item, 'id') }
    const sdk = sdkPartOf(part)
    return ownerOf(part) === 'openai' || sdk?.type === 'tool-call' || sdk?.type === 'tool-result' ? undefined : part
  }
  if (NEED_ID.includes(nativeOf(part, 'openai')?.type)) return { ...part, extra: undefined }
  return withoutFields(part, sdkOptionsOf(part).azure ? 'azure' : 'openai', 'id', 'itemId')
}

/** A reply without its thinking. OpenAI refuses an item's id without the reasoning that led to it, so those go too. */
export function withoutThinking(parts: readonly Part[]): Part[] {
  const isBound = parts.some((part) => part.type === 'thinking' && isOpenAIs(part))
  const rest = parts.filter(({ type }) => type !== 'thinking')
  return isBound ? rest.flatMap((part) => withoutItemId(part) ?? []) : rest
}

/** A reply that was cut short can end with reasoning, which nothing follows. */
export function withoutLastThinking(parts: readonly Part[]): Part[] {
  const rest = [...parts]
  while (rest[rest.length - 1]?.type === 'thinking') rest.pop()
  return rest
}
