// One conversation, as both exports have it: a tree of entries, of which only some were said to the user or by them.
import { isObject } from '../../../core/index.js'

export type Fields = Readonly<Record<string, unknown>>

export interface Entry {
  readonly id: string
  readonly parent: string | undefined
  readonly saidAt: number | undefined
  /** Unset for what only holds the tree together. */
  readonly said: { readonly role: 'user' | 'assistant'; readonly text: string } | undefined
}

export interface Chat {
  readonly format: 'chatgpt' | 'claude'
  readonly id: string | undefined
  readonly title: string | undefined
  readonly startedAt: number | undefined
  readonly archived: boolean
  readonly pinned: boolean
  readonly entries: readonly Entry[]
  /** The entry at which the user left it. */
  readonly current: string | undefined
}

/** Says why one conversation cannot be read. The others still are. */
export class UnreadableChat extends Error {}

export const fieldsOf = (value: unknown): Fields => (isObject(value) ? value : {})
export const listOf = (value: unknown): readonly unknown[] => (Array.isArray(value) ? value : [])
export const textOf = (value: unknown): string | undefined =>
  typeof value === 'string' && value.trim() ? value : undefined
export const idOf = (value: unknown): string | undefined => (typeof value === 'number' ? String(value) : textOf(value))

/** The words of a message, or else a mention of its files, so that the reply to it still makes sense. */
export function joinTexts(texts: readonly (string | undefined)[], files: readonly string[]): string | undefined {
  return textOf(texts.filter(textOf).join('\n\n')) ?? textOf(files.map((name) => `[File: ${name}]`).join('\n'))
}

/** A document that belongs to a message. */
export const documentOf = (name: unknown, text: string): string =>
  `<document${textOf(name) ? ` name=${JSON.stringify(name)}` : ''}>\n${text}\n</document>`
