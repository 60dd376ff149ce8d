import { pushTo } from '../base/groups.js'
import { writtenAt } from '../format/offset-spans.js'
import type { StoredRecord } from '../format/record.js'
import type { Pin } from '../replica/pin.js'
import { ANY_TIME, KeyState } from '../schema/key-state.js'
import { isWhole, storedOf } from '../schema/readings.js'
import { readsOp } from '../schema/values.js'

function prunableOf(view: Pin, key: string, before: number, serverNow: number): StoredRecord[] {
  const { ledger } = view.replica
  const declaration = view.schema.declarationOf(key)
  const read = view.claims(key)
  const claims = read.filter(isWhole)
  // A manual fact falls back on an ancestor when a late write conflicts, so it needs its history.
  if (!declaration || (declaration.rule.winner && declaration.rule.conflict)) return []
  const { rule } = declaration
  const state = new KeyState(declaration, read, ANY_TIME)
  const heads = new Set([state.heads, ...(state.members?.values() ?? [])].flat())
  // Where claims add up, a retraction does nothing once those that it cancelled are gone.
  const isSpent = (claim: StoredRecord) =>
    !heads.has(claim) || (!rule.winner && !rule.rewrite && claim.op === 'retract')

  // A claim stays if losing it could let another count: one that it replaces, or one that repeats it.
  const present = new Set(claims.map(({ id }) => id))
  const repeated = new Set(claims.filter((claim) => state.firstTry(claim)).map((claim) => claim.fields.once))
  const dependents = new Map<string, StoredRecord[]>()
  const staying = new Set<StoredRecord>()
  for (const claim of claims) {
    const targets = claim.replaces.flatMap((id) => [id, ...state.resolve(id)])
    for (const id of targets) pushTo(dependents, id, claim)
    if (repeated.has(claim.fields.once)) pushTo(dependents, `once ${claim.fields.once}`, claim)
    const awaitsTarget = targets.some((id) => !present.has(id) && (!ledger.has(id) || ledger.get(id)))
    // An erasure that has not arrived could kill the claim that replaced this one.
    const awaitsMarker = claim.fields.saw?.some((id) => !ledger.has(id))
    if (
      awaitsTarget ||
      awaitsMarker ||
      writtenAt(storedOf(claim), view.asOf, serverNow) >= before ||
      !readsOp(rule, claim.op) ||
      !isSpent(claim)
    )
      staying.add(claim)
  }
  for (const claim of staying) {
    for (const name of [claim.id, `once ${claim.fields.once}`]) {
      for (const dependent of dependents.get(name) ?? []) staying.add(dependent)
      dependents.delete(name)
    }
  }
  return claims.filter((claim) => !staying.has(claim)).map(storedOf)
}

/** The claims recorded before a time that can go without changing any value, at any time, whatever arrives later. */
export function prunableClaims(view: Pin, before: number, serverNow = view.asOf): StoredRecord[] {
  return [...view.keys()].flatMap((key) => prunableOf(view, key, before, serverNow))
}
