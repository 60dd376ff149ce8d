import { fail, quote } from '../base/errors.js'
import { neededFirst } from '../base/groups.js'
import { compareText, type Json, sameJson } from '../base/json.js'
import { checkName } from '../format/ids.js'
import { compareRecorded, type StoredRecord } from '../format/record.js'
import { replicaOf } from '../replica/memory.js'
import { type Pin, pinOf } from '../replica/pin.js'
import type { Memory, View } from '../replica/types.js'
import type { Schema } from '../schema/declaration.js'
import { describeClaim } from '../schema/explain.js'
import type { KeyOf } from '../schema/key-types.js'
import type { Claim } from '../schema/reader.js'
import { isWhole } from '../schema/readings.js'

/** The view itself, or the present of a memory. */
export function presentOf(source: { readonly space: string } | { readonly version: string }): Pin {
  return source && 'space' in source ? replicaOf(source).pin() : pinOf(source)
}

/** In the order of writing: by the writers' clocks, except that no claim precedes one that it replaces. */
export function inWritingOrder(claims: readonly StoredRecord[]): StoredRecord[] {
  const byId = new Map(claims.map((claim) => [claim.id, claim]))
  return neededFirst([...claims].sort(compareRecorded), ({ replaces }) => replaces.flatMap((id) => byId.get(id) ?? []))
}

/** Every claim on a key that has not been erased or pruned, oldest first. */
export function history<S extends Schema>(source: Memory<S> | View<S>, key: KeyOf<S>): Claim[] {
  const view = presentOf(source)
  if (!view.schema.declarationOf(checkName(key, 'A key')))
    fail('unknown_key', `The schema does not declare ${quote(key)}.`)
  return inWritingOrder(view.claims(key).filter(isWhole)).map(describeClaim)
}

export interface Difference {
  readonly key: string
  /** Undefined where the key has no value. */
  readonly before: Json | undefined
  readonly after: Json | undefined
}

/** Keys that can differ between two views. Between two pins of one replica, that costs only what was written. */
function keysBetween(a: Pin, b: Pin): Iterable<string> {
  const { ledger, scope } = a.replica
  const sizes = [a, b].map(({ bound }) => (bound.knownAt === undefined ? bound.size : undefined))
  const [first, second] = sizes
  if (a.replica !== b.replica || first === undefined || second === undefined) return [...a.keys(), ...b.keys()]
  const written = a.replica.keysOf(ledger.arrivedSince(Math.min(first, second)))
  return [...written, ...Array.from(ledger.keysWithWindows(scope), (name) => a.replica.nameOf(name))]
}

/** The keys whose values differ between two views, sorted. */
export function diff<S extends Schema>(from: View<S>, to: View<S> | Memory<S>): Difference[] {
  const [a, b] = [pinOf(from), presentOf(to)]
  return [...new Set(keysBetween(a, b))]
    .map((key) => ({ key, before: a.state(key)?.value, after: b.state(key)?.value }))
    .filter(({ before, after }) => !sameJson(before, after))
    .sort((x, y) => compareText(x.key, y.key))
}
