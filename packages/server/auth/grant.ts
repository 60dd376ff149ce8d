import { fail, isName, isObject, quote, SERVER_ACTOR, SOURCES, type Source } from '../../core/index.js'

/** What one actor may do. In a pattern, a final `*` matches any rest. Whoever may open a space may read all of it. */
export interface Grant {
  /** Whose records these are. Give each level of trust an actor of its own. */
  readonly actor: string
  /** Patterns of the spaces that it may open. */
  readonly spaces: readonly string[]
  readonly readOnly?: boolean | undefined
  /** Patterns of the keys that it may write. Default: all. */
  readonly writeKeys?: readonly string[] | undefined
  /** Patterns of the keys that it may not write. Against `writeKeys`, the longest pattern wins, and a tie is read-only. */
  readonly readOnlyKeys?: readonly string[] | undefined
  /** The most trusted source that it may name. Default: `stated`. */
  readonly maxSource?: Source | undefined
  /** Patterns of the scopes that it may write, such as an integration's. Default: all, or none if its keys are limited. */
  readonly scopes?: readonly string[] | undefined
  /** May write raw notes. Default: true, unless its keys are limited. */
  readonly notes?: boolean | undefined
  /** May mark anyone's note as consolidated. Default: true, unless its keys or its source are limited. */
  readonly consolidate?: boolean | undefined
  /**
   * May write messages, journals, summaries and records of unknown types, and so put any text in a prompt.
   * Default: true, unless its keys or its source are limited.
   */
  readonly threads?: boolean | undefined
  /** May erase and prune what it could have written. Default: false. */
  readonly erase?: boolean | undefined
  /** May upload other actors' records, and so write in their name. Default: false. */
  readonly relay?: boolean | undefined
  /** May read and write the private context of prompts. Never give it to a user's device. Default: false. */
  readonly private?: boolean | undefined
  /** May delete and reopen its spaces over HTTP. Never give it to a user's device. Default: false. */
  readonly admin?: boolean | undefined
  /** For `revoke`. */
  readonly tokenId?: string | undefined
  /** Epoch milliseconds. */
  readonly issuedAt?: number | undefined
  readonly expiresAt?: number | undefined
}

type Field = readonly [check: (value: unknown) => boolean, expected: string]

const isPattern = (value: unknown) => isName(value) && !value.slice(0, -1).includes('*')
const PATTERNS: Field = [
  (value) => Array.isArray(value) && value.every(isPattern),
  'a list of names, with * only at the end of one',
]
const FLAG: Field = [(value) => typeof value === 'boolean', 'true or false']
const TIME: Field = [Number.isFinite, 'epoch milliseconds']

const FIELDS: Record<keyof Grant, Field> = {
  actor: [(value) => isName(value) && value !== SERVER_ACTOR, `a short string other than "${SERVER_ACTOR}"`],
  spaces: PATTERNS,
  readOnly: FLAG,
  writeKeys: PATTERNS,
  readOnlyKeys: PATTERNS,
  maxSource: [(value) => SOURCES.includes(value as Source), '"stated", "observed" or "inferred"'],
  scopes: PATTERNS,
  notes: FLAG,
  consolidate: FLAG,
  threads: FLAG,
  erase: FLAG,
  relay: FLAG,
  private: FLAG,
  admin: FLAG,
  tokenId: [isName, 'a short string'],
  issuedAt: TIME,
  expiresAt: TIME,
}

/** An unknown field is an error: a misspelt limit must not pass for no limit. */
export function checkGrant(grant: unknown): Grant {
  if (!isObject(grant)) fail('invalid_argument', 'A grant is an object with at least an actor and spaces.')
  const unknown = Object.keys(grant).find((name) => !Object.hasOwn(FIELDS, name))
  if (unknown !== undefined) fail('invalid_argument', `A grant has no field ${quote(unknown)}.`)
  for (const [name, [check, expected]] of Object.entries(FIELDS)) {
    const isLeftOut = grant[name] === undefined && name !== 'actor' && name !== 'spaces'
    if (!isLeftOut && !check(grant[name])) fail('invalid_argument', `A grant's ${name} must be ${expected}.`)
  }
  return grant as unknown as Grant
}

/** How closely the best of the patterns fits: 0 for not at all, and most for the exact name. */
export function fitOf(patterns: readonly string[], name: string): number {
  let best = 0
  for (const pattern of patterns) {
    if (!pattern.endsWith('*')) {
      if (pattern === name) return Number.POSITIVE_INFINITY
    } else if (name.startsWith(pattern.slice(0, -1))) best = Math.max(best, pattern.length)
  }
  return best
}
