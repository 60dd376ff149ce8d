import type { ZodType } from 'zod'
import type { Json } from '../base/json.js'
import type { StoredRecord } from '../format/record.js'
import type { Fields } from '../format/record-format.js'

/** What one claim of a key holds: the value of a fact, a member of a set. */
type ItemOf<D extends Declaration> = NonNullable<D['types']>['value'] extends infer Value
  ? D['kind'] extends 'set' | 'list'
    ? (Value & readonly unknown[])[number]
    : Exclude<Value, undefined>
  : never

/** A key as an earlier version of the app declared it. */
export interface Was<Value = unknown, Old extends Declaration = Declaration, Raised = Value> {
  /** Its name or pattern then, if that has changed. */
  key?: string | undefined
  /** Its declaration then, if that has changed. A fact may become a set; any other kind stays. */
  as?: Old | undefined
  /** From the old value to the new. For a fact that becomes a set, it gives one member or a list of them. */
  up?(old: ItemOf<Old>): Raised
  /** Back again, so that the old version sees new writes. With `undefined`, it sees no value. */
  down?(value: Value): ItemOf<Old> | undefined
}

export interface DeclarationOptions<Value = never, Old extends Declaration = Declaration, Raised = Value> {
  /** What the key was before, or a list of such steps, oldest first. Keep it for good. */
  was?: Was<Value, Old, Raised> | readonly Was[] | undefined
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
  /** In place of `ops` for reading, where an earlier version of the app writes others. */
  readonly reads?: readonly string[]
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

/** A key as one version of the app declares it. `up` and `down` lead to and from the next version. */
export interface KeyVersion extends Pick<Was, 'up' | 'down'> {
  readonly name: string
  readonly declaration: Declaration
  /** How many conversions there were before it, since the key became what kind it is. Claims name their values by it. */
  generation: number
}

/** A value by generation. The first version's is a claim's `v`, and the others are its `as`. */
export type Forms = Readonly<Record<number, Json | undefined>>

/** One key through the versions of an app. */
export interface Lineage {
  readonly versions: readonly KeyVersion[]
  /** The key's name in each version. Under a pattern, a version may have had no such key. */
  readonly spellings: readonly (string | undefined)[]
  /** The one that claims are stored under comes first. */
  readonly names: readonly [string, ...string[]]
  /** Today's name. */
  readonly key: string
  readonly today: KeyVersion
  /** A value of one version, today's by default, in each form that `down` leads to. */
  forms(value: Json, from?: number): Forms
  /** The same for a value that is stored already, which a faulty `down` must not keep from being erased. */
  formsIfAny(value: Json): Forms
  /** A stored claim's value as today's, if it has one. For a fact that has since become a set, it is a list of members. */
  read(fields: Pick<Fields, 'k' | 'op' | 'v' | 'as'>): Json | undefined
}

export interface Schema<D extends Declarations = Declarations> {
  readonly keys: D
  /** The declaration of the exact key, or else of the longest pattern that matches it. */
  declarationOf(key: string): Declaration | undefined
  /**
   * By any of a key's names, if its claims may not read as they are stored. Unset if no key is such.
   * @internal
   */
  readonly lineageOf?: ((key: string) => Lineage | undefined) | undefined
  /** @internal */
  readonly invariants: readonly (readonly [string, (state: object) => boolean | string])[]
}
