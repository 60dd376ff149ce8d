import { pushTo } from '../base/groups.js'
import { sameJson } from '../base/json.js'
import type { Unsubscribe } from '../base/wait.js'
import type { StoredRecord } from '../format/record.js'
import { withdraws } from '../format/subjects.js'
import type { Applied, Ledger } from '../ledger/ledger.js'
import { KeySpace } from '../replica/key-space.js'
import type { Schema } from '../schema/declaration.js'
import { inferSchema } from '../schema/infer-schema.js'
import { ANY_TIME, KeyState } from '../schema/key-state.js'
import { storedOf } from '../schema/readings.js'
import { StateCache } from '../schema/state-cache.js'

/**
 * - `writes`: a claim arrived.
 * - `staleReads`: its key had changed since the view that its writer read.
 * - `conflicts`: it met a different value, and neither writer had read the other's.
 * - `outranked`: it lost to a different value on arrival.
 * - `refused`: the server refused a commit.
 * - `vanished`: a key lost its value with no retraction, expiry, erasure, refusal or open conflict.
 */
export type WriteEvent = 'writes' | 'staleReads' | 'conflicts' | 'outranked' | 'refused' | 'vanished'

type Claims = readonly StoredRecord[]

/** Claims that arrive together on a key share this many comparisons, each with the heads nearest to it in arrival. */
const COMPARISONS = 10_000
const LEAST_REACH = 32

const differ = (a: StoredRecord, b: StoredRecord) => a.op !== b.op || !sameJson(a.value, b.value)
const hasRead = (a: StoredRecord, b: StoredRecord) => a.replaces.includes(b.id) || !!a.fields.kept?.includes(b.id)
const overlap = (a: StoredRecord, b: StoredRecord) => a.validFrom < b.validTo && b.validFrom < a.validTo

function hasVanished(state: KeyState, removed: Claims, start: number): boolean {
  const { declaration, claims } = state
  if (state.standing.length || declaration.rule.conflict?.(state)) return false
  if (removed.some((claim) => claim.gone !== 'pruned')) return false
  if (claims.some((claim) => claim.arrival >= start && withdraws(claim))) return false
  const before = [...claims, ...removed].filter((claim) => claim.arrival < start)
  const winner = declaration.rule.winner?.(state.heads, state)
  return !(winner && withdraws(winner)) && new KeyState(declaration, before, ANY_TIME).standing.length > 0
}

/**
 * Tells what happens to the app's keys from now on, in the same terms on a client and a server.
 * With no schema, every fact is taken to have the default merge.
 */
export function watchWrites(
  ledger: Ledger,
  count: (event: WriteEvent, key?: string, record?: StoredRecord) => void,
  schema: Schema = inferSchema(ledger),
): Unsubscribe {
  const states = new StateCache(schema)
  const space = new KeySpace({ space: '', schema, ledger })

  function inspect(key: string, touched: Claims, start: number): void {
    const claims = space.claims(key)
    const removed = touched.filter((claim) => claim.gone).map((claim) => space.read(claim))
    const declaration = (claims.length > 1 || removed.length > 0) && schema.declarationOf(key)
    if (!declaration) return
    const state = states.timeless({ declaration, claims })
    const { rule } = declaration
    const arrived = new Set(rule.winner ? touched : [])
    const reach = Math.max(LEAST_REACH, Math.floor(COMPARISONS / arrived.size))
    for (const member of new Set(Array.from(arrived, (claim) => space.read(claim).member))) {
      const heads = state.cell(member)
      for (const [index, claim] of heads.entries()) {
        if (heads.length < 2 || !arrived.has(storedOf(claim))) continue
        const isRival = (head: StoredRecord) =>
          head.arrival < claim.arrival && overlap(head, claim) && differ(head, claim)
        const near = heads.slice(Math.max(0, index - reach), index + reach)
        if (near.some((head) => isRival(head) && !hasRead(claim, head) && !hasRead(head, claim)))
          count('conflicts', key, claim)
        const winner = state.winner(member)
        if (winner && isRival(winner) && (!rule.conflict || heads.includes(winner))) count('outranked', key, claim)
      }
    }
    // Adding to a set, list or counter cannot empty it, and reading one costs its whole size.
    if ((removed.length || declaration.kind === 'fact') && hasVanished(state, removed, start)) count('vanished', key)
  }

  return ledger.subscribe(({ commits, removed, start }: Applied) => {
    const touched = new Map<string, StoredRecord[]>()
    for (const { records } of commits) {
      for (const record of records) {
        if (record.type === 'refusal') count('refused', undefined, record)
        if (record.type !== 'claim' || record.topic || record.gone) continue
        const key = space.nameOf(record.key)
        count('writes', key, record)
        if (record.fields.stale) count('staleReads', key, record)
        pushTo(touched, key, record)
      }
    }
    for (const record of removed) if (space.owns(record)) pushTo(touched, space.nameOf(record.key), record)
    for (const [key, claims] of touched) inspect(key, claims, start)
  })
}
