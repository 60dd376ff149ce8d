import { asError } from '../base/errors.js'
import type { Json } from '../base/json.js'
import type { Schema } from './declaration.js'
import { describeClaim, explain } from './explain.js'
import type { KeyState } from './key-state.js'
import type { Conflict, Explanation, Violation } from './reader.js'

/** The reads that views and transactions share. */
export abstract class StateReader {
  abstract readonly schema: Schema
  /** Undefined for a key that has no claims, or no declaration. Use it at once: it may move on with the ledger, or the commit. */
  abstract state(key: string): KeyState | undefined
  /** In no set order, and possibly with keys that have no value. */
  abstract keys(): Iterable<string>

  get(key: string): Json | undefined {
    const value = this.valueAt(key)
    return value === undefined ? this.schema.declarationOf(String(key))?.rule.empty : value
  }

  entries(): [string, Json][] {
    return [...this.keys()]
      .sort()
      .map((key): [string, Json | undefined] => [key, this.valueAt(key)])
      .filter((entry): entry is [string, Json] => entry[1] !== undefined)
  }

  protected valueAt(key: string): Json | undefined {
    return this.state(key)?.value
  }

  explain(key: string): Explanation {
    return explain(key, this.get(key), this.state(key))
  }

  conflicts(): Conflict[] {
    const contestable = [...this.keys()].filter((key) => this.schema.declarationOf(key)?.rule.conflict)
    return contestable.sort().flatMap((key) => {
      const state = this.state(key)
      const claims = state?.declaration.rule.conflict?.(state)
      return claims ? [{ key, claims: claims.map(describeClaim) }] : []
    })
  }

  violations(): Violation[] {
    return this.schema.invariants.flatMap(([invariant, check]) => {
      let result: boolean | string
      try {
        result = check(this)
      } catch (cause) {
        result = asError(cause, 'callback_failed', 'It threw').message
      }
      return result === true
        ? []
        : [{ invariant, message: (typeof result === 'string' && result) || 'It does not hold.' }]
    })
  }
}
