// What a part holds for one provider. The native formats and the AI SDK store that in two ways, and both are read here.

import { isObject } from '../../core/index.js'
import type { Message, Part } from './message.js'

export type Fields = Record<string, unknown>

export const fieldsOf = (value: unknown): Fields => (isObject(value) ? value : {})
export const listOf = (value: unknown): Fields[] => (Array.isArray(value) ? value.map(fieldsOf) : [])
export const textOr = (value: unknown): string | undefined => (typeof value === 'string' ? value : undefined)

export const without = (fields: Fields, ...names: readonly string[]): Fields =>
  Object.fromEntries(Object.entries(fields).filter(([name]) => !names.includes(name)))

/** A copy of what a native format kept for this provider alone: the whole of an opaque part, or some fields of another. */
export function nativeOf(part: Part, provider: string): Fields | undefined {
  const { extra } = part
  const fields = part.type === 'opaque' ? part.provider === provider && extra : isObject(extra) && extra[provider]
  return isObject(fields) ? { ...fields } : undefined
}

/** The `providerOptions` of a part that came through the AI SDK. */
export const sdkOptionsOf = ({ extra }: Part): Fields => fieldsOf(fieldsOf(extra).providerOptions)

/** The AI SDK's own part, where that has no neutral form. */
export const sdkPartOf = (part: Part): Fields | undefined =>
  part.type === 'opaque' && !part.provider && isObject(part.extra) ? part.extra : undefined

/** The native formats keep their fields under one of these names. The AI SDK's have no name over them. */
const NATIVE_NAME = /^(anthropic|openai|agents|chat(:.+)?)$/

export function cameThroughSdk(part: Part): boolean {
  const { extra } = part
  if (part.type === 'opaque') return !part.provider
  if (part.type === 'attachment') return ['file', 'image'].includes(String(fieldsOf(extra).type))
  // An app may keep fields of its own there.
  if (part.type === 'thinking') return isObject(extra) && Object.keys(extra).every((name) => name === 'providerOptions')
  return isObject(extra) && !Object.keys(extra).some((name) => NATIVE_NAME.test(name))
}

/** The part without some of a provider's fields, whichever way they were stored. */
export function withoutFields<P extends Part>(part: P, provider: string, ...names: readonly string[]): P {
  const extra = fieldsOf(part.extra)
  const strip = (holder: Fields) => ({ ...holder, [provider]: without(fieldsOf(holder[provider]), ...names) })
  if (sdkOptionsOf(part)[provider]) return { ...part, extra: { ...extra, providerOptions: strip(sdkOptionsOf(part)) } }
  return extra[provider] ? { ...part, extra: strip(extra) } : part
}

/** Whether the provider broke its reply off, and goes on with it when it is sent back. */
export const isPaused = ({ extra }: Message): boolean => fieldsOf(extra).paused === true
