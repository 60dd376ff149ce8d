import type { ZodType } from 'zod'
import type { Json } from '../base/json.js'
import type { StoredRecord } from '../format/record.js'

export interface DeclarationOptions {
  /** Under a token budget, facts of a lower priority are left out first. Default 0. */
  priority?: number | undefined
  /** How often the value is expected to change. Prompts put stable facts first. */
  changes?: 'rarely' | 'sometimes' | 'often' | undefined
  /** What the key means, for a model's tools. */
  description?: string | undefined
}

/** What a rule may ask of one key's state. */
export interface RuleState {
  readonly declaration: Declaration
  readonly claims: readonly StoredRecord[]
  readonly asOf: number
  readonly heads: readonly StoredRecord[]
  winner(member: string): StoredRecord | undefined
  addedMembers(): string[]
  resolve(id: string): readonly string[]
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
  winner?(heads: readonly StoredRecord[], state: RuleState): StoredRecord | undefined
  /** The claims that make up the value, in canonical order. */
  standing(state: RuleState): StoredRecord[]
  /** Called with at least one claim. */
  value(standing: readonly StoredRecord[]): Json
  /** The value of a key whose one claim has no window and replaces nothing, told without making a state. */
  sole?(claim: StoredRecord, declaration: Declaration): Json | undefined
  /** The value after one more claim that replaces nothing, if that is cheaper to tell than to start over. */
  extend?(value: Json, claim: StoredRecord): Json | undefined
  /** The same for whether a standing claim is inferred. */
  extendGuess?(hasGuess: boolean, claim: StoredRecord): boolean | undefined
  /** Claims that a person should choose between. */
  conflict?(state: RuleState): StoredRecord[] | undefined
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

export interface Schema<D extends Declarations = Declarations> {
  readonly keys: D
  /** The declaration of the exact key, or else of the longest pattern that matches it. */
  declarationOf(key: string): Declaration | undefined
  /** @internal */
  readonly invariants: readonly (readonly [string, (state: object) => boolean | string])[]
}
