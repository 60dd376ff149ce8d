import { z } from 'zod'
import { hashText, isObject, limits, quote, type Source, set, text } from '../../core/index.js'
import { fileKeys } from '../files.js'
import { graphKeys } from '../mcp/graph-keys.js'
import type { JsonNode } from './json-node.js'

/** Starts the idempotency key of an imported claim, and the id of an imported message. */
export const TOKEN = 'import:'

export const MEMORIES = 'memories'
export const BLOCK = 'block.'

/** Where imports go, other than those of a plain JSON object. Spread these into a schema to read them. */
export const importedKeys = {
  ...graphKeys,
  ...fileKeys,
  memories: set(z.string(), { description: 'Free-form memories' }),
  'block.*': text({ description: "An agent's memory block" }),
}

/** One thing to write. `what` is its name in the summary, and `node` its place in the file. */
interface Found {
  readonly what: string
  readonly node?: JsonNode | undefined
  readonly saidAt?: number | undefined
  /** Tells apart equal entries of a list, and equal messages with no time. */
  readonly occurrence?: number | undefined
}

export interface Write extends Found {
  readonly op: 'set' | 'add' | 'append' | 'increment'
  readonly key: string
  readonly value: unknown
  readonly validTo?: number | undefined
  /** Kept as the claim's evidence. */
  readonly quote?: string | undefined
}

export interface Said extends Found {
  readonly op: 'say'
  readonly thread: string
  readonly role: 'user' | 'assistant'
  readonly text: string
  /** How many equal messages, at the very same time, came before it. */
  readonly repeat?: number | undefined
}

/** What a parser makes of a file, before anything is written. */
export interface Plan {
  readonly items: readonly (Write | Said)[]
  readonly warnings: readonly string[]
  /** How far the format's content is trusted. No import passes for a statement unless the caller says so. */
  readonly source: Source
}

export const pluralOf = (noun: string) => `${noun.replace(/(?<!e)y$/, 'ie')}s`
export const plural = (count: number, noun: string) => `${count} ${count === 1 ? noun : pluralOf(noun)}`

/** The first few of a list, for a warning. */
export const someOf = (names: readonly string[], most = 5) =>
  names.slice(0, most).join(', ') + (names.length > most ? ', …' : '')

/** An app's own record can look like another format by one of its fields. The others must not vanish unsaid. */
export function fieldsLeftOut(wrappers: readonly JsonNode[], known: readonly string[]): string | false {
  const fields = new Set(wrappers.flatMap(({ value }) => (isObject(value) ? Object.keys(value) : [])))
  const named = [...fields].filter((field) => !known.includes(field)).map(quote)
  const list = someOf(named)
  return (
    named.length > 0 && `Left out: ${plural(named.length, 'field')} (${list}). The format "json" keeps every field.`
  )
}

/** The same for texts that differ only as they were typed or pasted: in case, spacing, accents' encoding or a final stop. */
export function likenessOf(text: string): string {
  // No longer text can be stored, and the normal form of one character can have 18.
  const start = text.slice(0, limits.recordBytes)
  const likeness = start.normalize('NFKC').toLowerCase().replace(/\s+/g, ' ').trim().replace(/\.$/, '')
  return likeness.length > 100 ? hashText(likeness) : likeness
}

export const holdsAny = ({ value }: JsonNode): boolean =>
  (Array.isArray(value) || isObject(value)) && Object.keys(value).length > 0
