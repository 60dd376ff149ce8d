import type { ZodType } from 'zod'
import { asError, fail, quote } from '../base/errors.js'
import { canonical, isObject, type Json, sameJson } from '../base/json.js'
import { checkSpelling } from '../base/spelling.js'
import { checkName } from '../format/ids.js'
import type { StoredRecord } from '../format/record.js'
import type { KeyState } from './key-state.js'
import type { Reader } from './types.js'

export interface DeclarationOptions {
  /** Under a token budget, facts of a lower priority are left out first. Default 0. */
  priority?: number | undefined
  /** How often the value is expected to change. Prompts put stable facts first. */
  changes?: 'rarely' | 'sometimes' | 'often' | undefined
  /** What the key means, for a model's tools. */
  description?: string | undefined
}

/** How a key's claims make a value. Each function must give the same result for any order of arrival. */
export interface Rule {
  /** Claims with any other operation are not understood, and play no part. */
  readonly ops: readonly string[]
  /** Whether a claim can replace only those of its own rank or lower. */
  readonly ranked: boolean
  /** What `get` gives when no claim stands. */
  readonly empty?: Json
  /** The one that counts among a cell's unreplaced claims. Left out where claims add up instead of competing. */
  winner?(heads: readonly StoredRecord[], state: KeyState): StoredRecord | undefined
  /** The claims that make up the value, in canonical order. */
  standing(state: KeyState): StoredRecord[]
  /** Called with at least one claim. */
  value(standing: readonly StoredRecord[]): Json
  /** The value of a key whose one claim has no window and replaces nothing, told without making a state. */
  sole?(claim: StoredRecord, declaration: Declaration): Json | undefined
  /** The value after one more claim that replaces nothing, if that is cheaper to tell than to start over. */
  extend?(value: Json, claim: StoredRecord): Json | undefined
  /** The same for whether a standing claim is inferred. */
  extendGuess?(hasGuess: boolean, claim: StoredRecord): boolean | undefined
  /** Claims that a person should choose between. */
  conflict?(state: KeyState): StoredRecord[] | undefined
  /** Stores `set` as other claims, given the unreplaced claims that the writer read. */
  rewrite?(heads: readonly StoredRecord[]): Rewriter
}

/** Turns one commit's writes of a key's whole value into claims, each at a cost that does not grow with those before. */
export interface Rewriter {
  /** `resolve` passes `settle`. */
  plan(value: Json, settle?: boolean): { op: string; value?: Json; replaces: string[] }[]
  /** Takes in the claims made of the whole of the last plan. False if a new rewriter is needed instead. */
  follow(claims: readonly StoredRecord[]): boolean
  /** The key's value, or undefined if only its state can tell. */
  value(): Json | undefined
}

export interface Declaration<Kind extends string = string, Value = unknown, Input = unknown>
  extends DeclarationOptions {
  readonly kind: Kind
  /** What one write carries: the value of a fact, a member of a set. */
  readonly type: ZodType | undefined
  /** @internal */
  readonly rule: Rule
  /** For type inference only. */
  readonly types?: { value: Value; input: Input }
}

export type Declarations = Readonly<Record<string, Declaration>>

/** Returns true when the state is sound; otherwise false, or what is wrong. */
export type Invariant<S extends Schema = Schema> = (state: Reader<S>) => boolean | string

export interface Schema<D extends Declarations = Declarations> {
  readonly keys: D
  /** The declaration of the exact key, or else of the longest pattern that matches it. */
  declarationOf(key: string): Declaration | undefined
  /** @internal */
  readonly invariants: readonly (readonly [string, Invariant])[]
}

export function defineSchema<const D extends Declarations>(
  keys: D,
  options: { invariants?: Record<string, Invariant<Schema<D>>> } = {},
): Schema<D> {
  if (!isObject(keys)) fail('invalid_schema', 'defineSchema takes an object of keys and their declarations.')
  checkSpelling(options, ['invariants'])
  const exact = new Map<string, Declaration>()
  const patterns: { prefix: string; declaration: Declaration }[] = []
  for (const [key, declaration] of Object.entries<Declaration>(keys)) {
    checkName(key, 'A key')
    if (!declaration?.rule) fail('invalid_schema', `Declare ${quote(key)} with a merge rule, such as fact(z.string()).`)
    if (key.slice(0, -1).includes('*')) fail('invalid_schema', `In ${quote(key)}, * may stand only at the end.`)
    if (key.endsWith('*')) patterns.push({ prefix: key.slice(0, -1), declaration })
    else exact.set(key, declaration)
  }
  for (const [name, check] of Object.entries(options.invariants ?? {})) {
    if (typeof check !== 'function' || check.constructor.name === 'AsyncFunction')
      fail('invalid_schema', `The invariant ${quote(name)} must be a synchronous function.`)
  }
  patterns.sort((a, b) => b.prefix.length - a.prefix.length)
  return {
    keys,
    declarationOf: (key) => exact.get(key) ?? patterns.find(({ prefix }) => key.startsWith(prefix))?.declaration,
    invariants: Object.entries(options.invariants ?? {}) as unknown as [string, Invariant][],
  }
}

function parse(type: ZodType, key: string, value: Json) {
  try {
    return type.safeParse(value)
  } catch (cause) {
    throw asError(cause, 'invalid_schema', `The type of ${quote(key)} threw; it must be synchronous`)
  }
}

/** The JSON to store for a write: the type's output, which readers must also find valid. */
export function checkValue({ type }: Declaration, key: string, input: unknown): Json {
  const json = typeof input === 'string' ? input : canonical(input, `The value for ${quote(key)}`)
  if (!type) return json
  const result = parse(type, key, json)
  if (!result.success) {
    const issues = result.error.issues
      .slice(0, 3)
      .map(({ path, message }) => (path.length ? `${path.join('.')}: ` : '') + message)
    fail('invalid_value', `The value for ${quote(key)} does not fit its type. ${issues.join('; ')}`)
  }
  if (result.data === json) return json
  const output = canonical(result.data, `The parsed value for ${quote(key)}`)
  if (!sameJson(output, json) && !parse(type, key, output).success) {
    fail('invalid_schema', `The type of ${quote(key)} rejects its own output; transform the value before you write it.`)
  }
  return output
}

export function fitsType({ type }: Declaration, value: Json | undefined): boolean {
  try {
    return value !== undefined && (!type || type.safeParse(value).success)
  } catch {
    // A refinement that throws on another app version's value must not break every read.
    return false
  }
}
