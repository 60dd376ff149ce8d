import { getOrAdd } from '../base/groups.js'
import { compareSaid, type StoredRecord } from '../format/record.js'
import type { Ledger } from '../ledger/ledger.js'
import type { Declaration, Schema } from './declaration.js'
import { counter, declare, max, min } from './declarations.js'
import { factRules, listRule, setRule } from './merge-rules.js'
import { text } from './text/text.js'

let byOp: Map<string, Declaration> | undefined

export function declarationForOp(op: string | undefined): Declaration | undefined {
  if (!byOp) {
    const declarations = [
      declare('fact', undefined, factRules.source),
      declare('set', undefined, setRule),
      declare('list', undefined, listRule),
      counter(),
      max(),
      min(),
      text(),
    ]
    byOp = new Map(
      declarations.flatMap((one) => one.rule.ops.filter((name) => name !== 'retract').map((name) => [name, one])),
    )
  }
  return byOp.get(op ?? '')
}

/**
 * For tools that lack the app's schema: each key has the kind of its most trusted, then latest, claim,
 * with no type and the default merge. `opFor` names the operation about to be written to a key with no claims.
 */
export function inferSchema(ledger: Ledger, scope = '', opFor?: (key: string) => string | undefined): Schema {
  const known = new WeakMap<readonly StoredRecord[], { count: number; best?: StoredRecord }>()
  return {
    keys: {},
    invariants: [],
    declarationOf(key) {
      const claims = ledger.claims(scope, key)
      const found = getOrAdd(known, claims, () => ({ count: 0 }))
      for (const claim of claims.slice(found.count)) {
        const { best } = found
        if (declarationForOp(claim.op) && (!best || (claim.rank - best.rank || compareSaid(claim, best)) > 0))
          found.best = claim
      }
      found.count = claims.length
      return declarationForOp(found.best?.op ?? opFor?.(key)) ?? declarationForOp('set')
    },
  }
}
