import { fail, quote } from '../../core/index.js'
import type { ToolDefinition } from '../messages/message.js'

/** Where a request goes, and what it must be like to be taken there. */
export interface Target {
  /** The `provider` of the thinking and the opaque parts that are its own. Unset where it is not known. */
  readonly provider?: string | undefined
  /** Whether the AI SDK builds the request. It takes its own parts, and none of the native formats'. */
  readonly isSdk?: boolean | undefined
  /** The names that tools may have, and that rule in words. */
  readonly names?: { readonly pattern: RegExp; readonly longest: number; readonly rule: string } | undefined
  /** `plain` and `short` ids are also unique in the request. A number is the greatest length. */
  readonly ids?: 'plain' | 'short' | number | undefined
  readonly wantsUserFirst?: boolean
  /** A call must follow a user's message or a result. */
  readonly wantsCallAfterUser?: boolean
  /** A user's message must not follow a result. */
  readonly wantsReplyAfterResult?: boolean
  /** Arguments go as an object, and not as text. */
  readonly wantsObjectInput?: boolean
  readonly wantsObjectOutput?: boolean
  /** A result can hold no image or file. */
  readonly wantsTextOutput?: boolean
  /** The first call of a reply must have one of Gemini's signatures. */
  readonly wantsSignature?: boolean
  /** Reasoning must be followed by the item that it led to. */
  readonly wantsItemAfterReasoning?: boolean
  /** While one of Anthropic's own calls is open, only results may follow it. */
  readonly holdsServerCalls?: boolean
}

const plainNames = (longest: number) => ({
  pattern: /^[\w-]+$/,
  longest,
  rule: `up to ${longest} letters, digits, _ and -`,
})

export const ANTHROPIC: Target = {
  provider: 'anthropic',
  names: plainNames(128),
  ids: 'plain',
  wantsUserFirst: true,
  wantsObjectInput: true,
  holdsServerCalls: true,
}

export const BEDROCK: Target = { ...ANTHROPIC, provider: 'bedrock', names: plainNames(64), holdsServerCalls: false }

export const RESPONSES: Target = { provider: 'openai', names: plainNames(64), ids: 40, wantsItemAfterReasoning: true }

export const GEMINI: Target = {
  provider: 'gemini',
  names: {
    pattern: /^[a-zA-Z_][\w.:-]*$/,
    longest: 128,
    rule: 'a letter or _, then up to 127 letters, digits, _, -, dots and colons',
  },
  wantsUserFirst: true,
  wantsCallAfterUser: true,
  wantsObjectInput: true,
  wantsObjectOutput: true,
  wantsSignature: true,
}

/** Chat Completions, at OpenAI or at another provider that has its name here. */
export const chat = (name?: string): Target => ({
  provider: name && name !== 'openai' ? `chat:${name}` : 'chat',
  names: plainNames(64),
  ids: name === 'mistral' ? 'short' : 40,
  wantsReplyAfterResult: name === 'mistral',
  wantsSignature: name === 'google',
  wantsTextOutput: true,
})

export function checkToolNames(tools: readonly ToolDefinition[], { names }: Target): void {
  const tool = names && tools.find(({ name }) => !names.pattern.test(name) || name.length > names.longest)
  if (tool) fail('invalid_argument', `This provider refuses the tool name ${quote(tool.name)}: use ${names.rule}.`)
}
