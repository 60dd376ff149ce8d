import { hashText, isObject, parseJson, pushTo } from '../../core/index.js'
import type { Part, ToolCallPart, TurnMessage } from '../messages/message.js'
import { sdkPartOf } from '../messages/native.js'
import type { Target } from './targets.js'

/** Bedrock takes 64 characters, and a repeated id gets a number at its end. */
const LONGEST_BEDROCK_ID = 58
/** Google names this signature for calls that were made elsewhere. */
const UNSIGNED = 'skip_thought_signature_validator'
/** Mistral takes nine letters and digits, and nothing else. */
const SHORT_ID = /^[a-zA-Z0-9]{9}$/

function idFor(id: string, { ids, provider }: Target): string {
  if (ids === 'short') return SHORT_ID.test(id) ? id : hashText(id).slice(0, 9)
  const longest = typeof ids === 'number' ? ids : provider === 'bedrock' ? LONGEST_BEDROCK_ID : Infinity
  if (id.length > longest) return `call_${hashText(id)}`
  return ids === 'plain' ? id.replace(/[^a-zA-Z0-9_-]/g, '_') : id
}

/** A model can make up a tool, such as `multi_tool_use.parallel`, whose name its own provider then refuses. */
function nameFor(name: string, { names }: Target): string {
  if (!names) return name
  const plain = names.pattern.test(name) ? name : name.replace(/[^a-zA-Z0-9_-]/g, '_')
  return (names.pattern.test(plain) ? plain : `_${plain}`).slice(0, names.longest)
}

/** Text that is not an object is wrapped, so the model sees its mistake. */
function inputObject({ input }: ToolCallPart): Record<string, unknown> {
  const parsed = typeof input === 'string' ? parseJson(input || '{}', input) : input
  return isObject(parsed) ? parsed : parsed === undefined ? {} : { input }
}

/** Gives each call an id, a name, arguments and a signature that the target takes, and each result the new id of its call. */
export function withValidCalls(messages: readonly TurnMessage[], target: Target): TurnMessage[] {
  const used = new Set<string>()
  /** The new ids of the last reply's calls that have no result yet. A model may give several calls one id. */
  const open = new Map<string, string[]>()
  const mend = (part: Part): Part => {
    if (part.type === 'tool-result') return { ...part, id: open.get(part.id)?.shift() ?? part.id }
    if (part.type === 'tool-call') {
      const first = idFor(part.id, target)
      let id = first
      for (let count = used.size; used.has(id); count++)
        id = target.ids === 'plain' ? `${first}_${count}` : idFor(`${first}_${count}`, target)
      const unsigned = target.wantsSignature && !open.size && !part.signature && { signature: UNSIGNED }
      used.add(id)
      pushTo(open, part.id, id)
      const input = target.wantsObjectInput ? inputObject(part) : part.input
      return { ...part, id, name: nameFor(part.name, target), input, ...unsigned }
    }
    const sdk = sdkPartOf(part)
    const toolCallId = sdk?.type === 'tool-approval-request' && open.get(String(sdk.toolCallId))?.[0]
    return toolCallId ? { ...part, extra: { ...sdk, toolCallId } } : part
  }
  return messages.map((message) => {
    if (message.role === 'assistant') {
      open.clear()
      if (typeof target.ids !== 'string') used.clear()
    }
    return { ...message, content: message.content.map(mend) }
  })
}
