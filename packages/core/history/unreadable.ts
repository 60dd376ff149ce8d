import { pushTo } from '../base/groups.js'
import { compareSaid, type StoredRecord } from '../format/record.js'
import { withdraws } from '../format/subjects.js'
import type { Pin } from '../replica/pin.js'
import type { Memory, View } from '../replica/types.js'
import type { Declaration, Schema } from '../schema/declaration.js'
import { describeClaim } from '../schema/explain.js'
import { declarationForOp } from '../schema/infer-schema.js'
import { KeyState } from '../schema/key-state.js'
import type { Claim } from '../schema/reader.js'
import { storedOf } from '../schema/readings.js'
import { fitsClaim, readsOp } from '../schema/values.js'
import { presentOf } from './history.js'

/** Values of one key that are stored and in force, and that this version of the app does not show. */
export interface Unreadable {
  readonly key: string
  /** The schema lacks the key, declares it as another kind, or has a type that the values do not fit. */
  readonly reason: 'undeclared' | 'kind' | 'type'
  /** With their values as stored. */
  readonly claims: readonly Claim[]
}

/** The claims that would give a key its value, were their values of its type. */
function inForce(state: KeyState): StoredRecord[] {
  const cells = ['', ...(state.members?.keys() ?? [])]
  const heads = state.declaration.rule.winner ? cells.flatMap((member) => state.best(member) ?? []) : state.heads
  return heads.filter((claim) => !withdraws(claim))
}

/** The same for claims that the schema has no rule for, each under the kind that writes its operation. */
function inForceByKind(foreign: readonly StoredRecord[], all: readonly StoredRecord[], asOf: number): StoredRecord[] {
  const kinds = new Map<Declaration | undefined, StoredRecord[]>()
  for (const claim of foreign) if (claim.op !== 'retract') pushTo(kinds, declarationForOp(claim.op), claim)
  return [...kinds].flatMap(([kind, claims]) => (kind ? inForce(new KeyState(kind, all, asOf)) : claims))
}

function unreadableOf(view: Pin, key: string): Unreadable[] {
  const claims = view.claims(key)
  const state = view.state(key)
  const foreign = state ? claims.filter(({ op }) => !readsOp(state.declaration.rule, op)) : claims
  const found = [
    [state ? 'kind' : 'undeclared', foreign.length ? inForceByKind(foreign, claims.map(storedOf), view.asOf) : []],
    ['type', state ? inForce(state).filter((claim) => !fitsClaim(state.declaration, claim)) : []],
  ] as const
  return found
    .filter(([, hidden]) => hidden.length)
    .map(([reason, hidden]) => ({ key, reason, claims: [...hidden].sort(compareSaid).map(describeClaim) }))
}

/** What another version of the app has stored that this one cannot read, sorted by key. It is kept and relayed. */
export function unreadable<S extends Schema>(source: Memory<S> | View<S>): Unreadable[] {
  const view = presentOf(source)
  return [...view.keys()].sort().flatMap((key) => unreadableOf(view, key))
}
