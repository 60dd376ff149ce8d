import type { Json } from '../base/json.js'
import type { Evidence, Source } from '../format/record-format.js'
import type { Schema } from './declaration.js'
import type { EntryOf, KeyOf, ValueOf } from './key-types.js'

/** One immutable write to a key, with its provenance. Times are epoch milliseconds. */
export interface Claim {
  readonly id: string
  /** The id of its commit's receipt. */
  readonly commit: string
  readonly key: string
  readonly op: string
  readonly value?: Json
  readonly source: Source
  readonly confidence: number
  readonly saidAt: number
  readonly recordedAt: number
  readonly actor?: string
  readonly session?: string
  readonly step?: string | number
  readonly evidence?: Evidence
  readonly idempotencyKey?: string
  readonly validFrom?: number
  readonly validTo?: number
  /** Ids of the claims that it replaces. */
  readonly replaces: readonly string[]
  /** The competing claims that its writer had read, when, and whether the key had changed since. */
  readonly read: { readonly claims: readonly string[]; readonly at: number; readonly stale: boolean }
}

/** Why a claim does not count. The first four are the tie-breaks between competing claims, in order. */
export type LossReason =
  | 'source'
  | 'saidAt'
  | 'confidence'
  | 'id'
  | 'replaced'
  | 'conflict'
  | 'duplicate'
  | 'outside_window'
  | 'not_extreme'
  | 'not_understood'

export interface Explanation<Value = unknown> {
  readonly key: string
  readonly value: Value
  /** The claim that decides a fact, a maximum or a minimum. It may be a retraction. */
  readonly winner: Claim | undefined
  /** Every claim in force: one for each member of a set, each increment of a counter. */
  readonly standing: readonly Claim[]
  /** All other claims, the last said first. */
  readonly beaten: readonly { readonly claim: Claim; readonly reason: LossReason }[]
}

export interface Conflict {
  readonly key: string
  readonly claims: readonly Claim[]
}

export interface Violation {
  readonly invariant: string
  readonly message: string
}

export interface Reader<S extends Schema = Schema> {
  /** The value is frozen. An untouched set or list is empty, and an untouched counter is 0. */
  get<K extends KeyOf<S>>(key: K): ValueOf<S, K>
  /** Every key that has a value, sorted by code unit. */
  entries(): EntryOf<S>[]
}

export interface Inspector<S extends Schema = Schema> extends Reader<S> {
  readonly schema: S
  explain<K extends KeyOf<S>>(key: K): Explanation<ValueOf<S, K>>
  conflicts(): Conflict[]
  /** The invariants that do not hold. Only a merge, an erasure or the passing of time can break one. */
  violations(): Violation[]
}
