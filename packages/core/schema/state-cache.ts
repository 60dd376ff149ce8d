import { getOrAdd } from '../base/groups.js'
import type { StoredRecord } from '../format/record.js'
import type { Ledger } from '../ledger/ledger.js'
import type { Lineage, Schema } from './declaration.js'
import { ANY_TIME, KeyState } from './key-state.js'
import { Reading } from './readings.js'
import { claimsIn, type Selection, StateCursor } from './state-cursor.js'

type Claims = readonly StoredRecord[]

/** With fewer claims than this, a state is cheaper to make again than to move. */
const LONG_HISTORY = 8

/**
 * The states of one scope's keys under one schema. Each is kept under its key's list of claims. A removal
 * puts a new list in that one's place, so what was made from removed records goes with it.
 */
export class StateCache {
  private readonly schema: Schema
  private readonly states: WeakMap<Claims, KeyState>
  private readonly readings: WeakMap<Claims, Reading>
  private readonly timelessStates = new WeakMap<Claims, KeyState>()
  private readonly cursors = new WeakMap<Claims, StateCursor>()
  private readonly timelessCursors = new WeakMap<Claims, StateCursor>()

  /** An overlay's lists are mostly its base's, and so are their states. */
  constructor(schema: Schema, shared?: StateCache) {
    this.schema = schema
    this.states = shared?.states ?? new WeakMap()
    this.readings = shared?.readings ?? new WeakMap()
  }

  /** Undefined while the key has no claims. */
  reading(ledger: Ledger, scope: string, lineage: Lineage): Reading | undefined {
    const lists = lineage.names.map((name) => ledger.claims(scope, name))
    const first = lists.find(({ length }) => length)
    if (!first) return undefined
    const cached = this.readings.get(first)
    if (cached?.catchUp(lists, ledger, lineage)) return cached
    const reading = new Reading(lists)
    reading.catchUp(lists, ledger, lineage)
    this.readings.set(first, reading)
    return reading
  }

  state(key: string, asOf: number, claims: Claims): KeyState | undefined {
    if (!claims.length) return undefined
    const cached = this.states.get(claims)
    // An inferred schema can change its mind about a key when a claim arrives.
    const isOutdated = cached?.isBehind && cached.declaration !== this.schema.declarationOf(key)
    if (!isOutdated && cached?.catchUp(claims, asOf)) return cached
    const declaration = this.schema.declarationOf(key)
    if (!declaration) return undefined
    const state = new KeyState(declaration, claims, asOf)
    // Most facts are one plain value, whose state is cheaper to make again than to keep.
    if (claims.length > 1 || declaration.kind !== 'fact' || typeof claims[0]?.value === 'object')
      this.states.set(claims, state)
    return state
  }

  /** The twin of a state that has windows, read at any time. */
  timeless({ declaration, claims }: Pick<KeyState, 'declaration' | 'claims'>): KeyState {
    const cached = this.timelessStates.get(claims)
    if (cached?.declaration === declaration && cached.catchUp(claims, ANY_TIME)) return cached
    const state = new KeyState(declaration, claims, ANY_TIME)
    this.timelessStates.set(claims, state)
    return state
  }

  /** The state of some of a key's claims. Use it at once: the next call for that key may move it. */
  selected(key: string, asOf: number, selection: Selection): KeyState | undefined {
    const declaration = this.schema.declarationOf(key)
    if (!declaration) return undefined
    const { claims, count, rest } = selection
    if (count + rest.length >= LONG_HISTORY) {
      // All keys that have no claims yet share one empty list.
      const list = claims.length ? claims : rest
      const cursors = Number.isNaN(asOf) ? this.timelessCursors : this.cursors
      const known = cursors.get(list)
      if (known?.state.declaration === declaration && known.moveTo(selection, asOf)) return known.state
      const cursor = new StateCursor(declaration, selection, asOf)
      cursors.set(list, cursor)
      if (cursor.moveTo(selection, asOf)) return cursor.state
    }
    return new KeyState(declaration, claimsIn(selection), asOf)
  }
}

const caches = new WeakMap<Ledger, WeakMap<Schema, Map<string, StateCache>>>()

/** A server opens a handle for each request. Handles on one ledger share a cache, so that each starts warm. */
export function stateCacheOf(ledger: Ledger, schema: Schema, scope: string): StateCache {
  const bySchema = getOrAdd(caches, ledger, () => new WeakMap())
  const byScope = getOrAdd(bySchema, schema, () => new Map())
  const shared = () => (ledger.shared === ledger ? undefined : stateCacheOf(ledger.shared, schema, scope))
  return getOrAdd(byScope, scope, () => new StateCache(schema, shared()))
}
