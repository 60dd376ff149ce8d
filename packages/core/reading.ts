import { ANY_TIME, KeyState } from './key-state.js'
import type { Ledger } from './ledger.js'
import type { StoredRecord } from './record.js'
import type { Schema } from './schema.js'

/** The states of one scope's keys under one schema. */
export class Reading {
  private readonly ledger: Ledger
  private readonly schema: Schema
  private readonly scope: string
  private readonly states = new Map<string, KeyState>()
  private readonly timelessStates = new Map<string, KeyState>()
  private revision = 0

  constructor(ledger: Ledger, schema: Schema, scope: string) {
    this.ledger = ledger
    this.schema = schema
    this.scope = scope
  }

  state(key: string, asOf: number, claims: readonly StoredRecord[]): KeyState | undefined {
    if (this.revision !== this.ledger.revision) this.forgetRemoved()
    if (!claims.length) return undefined
    const cached = this.states.get(key)
    // An inferred schema can change its mind about a key when a claim arrives.
    const isOutdated = cached?.isBehind && cached.declaration !== this.schema.declarationOf(key)
    if (!isOutdated && cached?.catchUp(claims, asOf)) return cached
    const declaration = this.schema.declarationOf(key)
    if (!declaration) return undefined
    const state = new KeyState(declaration, claims, asOf)
    // Most facts are one plain value, whose state is cheaper to make again than to keep.
    if (claims.length > 1 || declaration.kind !== 'fact' || typeof claims[0]?.value === 'object')
      this.states.set(key, state)
    return state
  }

  /** The twin of a state that has windows, read at any time. */
  timeless(key: string, { declaration, claims }: KeyState): KeyState {
    const cached = this.timelessStates.get(key)
    if (cached?.declaration === declaration && cached.catchUp(claims, ANY_TIME)) return cached
    const state = new KeyState(declaration, claims, ANY_TIME)
    this.timelessStates.set(key, state)
    return state
  }

  private forgetRemoved(): void {
    const { index, revision } = this.ledger
    this.revision = revision
    this.timelessStates.clear()
    for (const [key, state] of this.states) if (state.claims !== index.claims(this.scope, key)) this.states.delete(key)
  }
}

const readings = new WeakMap<Ledger, WeakMap<Schema, Map<string, Reading>>>()

/** A server opens a handle for each request. Handles on one ledger share a reading, so that each starts warm. */
export function readingOf(ledger: Ledger, schema: Schema, scope: string): Reading {
  const bySchema = readings.get(ledger) ?? new WeakMap<Schema, Map<string, Reading>>()
  const byScope = bySchema.get(schema) ?? new Map<string, Reading>()
  const reading = byScope.get(scope) ?? new Reading(ledger, schema, scope)
  readings.set(ledger, bySchema.set(schema, byScope.set(scope, reading)))
  return reading
}
