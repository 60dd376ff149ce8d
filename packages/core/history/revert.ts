import { checkFields } from '../base/arguments.js'
import { fail, quote } from '../base/errors.js'
import { sameJson } from '../base/json.js'
import { checkName, positionOf } from '../format/ids.js'
import type { StoredRecord } from '../format/record.js'
import type { Draft } from '../replica/draft.js'
import { replicaOf } from '../replica/memory.js'
import type { Pin } from '../replica/pin.js'
import type { RecordOptions } from '../replica/provenance.js'
import type { Memory, Receipt, WriteOptions } from '../replica/types.js'
import type { Declaration, Schema } from '../schema/declaration.js'
import { ANY_TIME, KeyState } from '../schema/key-state.js'
import type { KeyOf } from '../schema/key-types.js'
import { inWritingOrder } from './history.js'

export type RevertTarget<S extends Schema = Schema> =
  /** Undoes the last commit that changed the key, on that key only. */
  | { key: KeyOf<S> }
  /** Undoes what still stands of a commit, named by its receipt's id. */
  | { commit: string; key?: KeyOf<S> }
  /** Brings every key, or one, back to its value at a version. */
  | { version: string; key?: KeyOf<S> }

export type RevertOptions = Pick<WriteOptions, 'source' | 'session' | 'step' | 'evidence' | 'basedOn' | 'ifUnchanged'>

type Claims = readonly StoredRecord[]

const bounded = (time: number) => (Number.isFinite(time) ? time : undefined)
const cellsOf = (state: KeyState) => [state.heads, ...(state.members?.values() ?? [])]

/** A restored value is erased with whatever the original would be erased with. */
const lineageOf = ({ fields }: StoredRecord): RecordOptions => ({
  about: fields.about,
  restores: true,
  evidence: fields.ev?.messages && { messages: fields.ev.messages },
})

/** Where claims compete: for each stretch of time and each cell, writes what won in `target`. */
function restoreWinners(draft: Draft, key: string, declaration: Declaration, current: Claims, target: Claims): void {
  const edges = new Set([...current, ...target].flatMap((claim) => [claim.validFrom, claim.validTo]))
  const times = [...edges.add(Number.NEGATIVE_INFINITY).add(Number.POSITIVE_INFINITY)].sort((a, b) => a - b)
  times.slice(1).forEach((end, index) => {
    const start = times[index] as number
    const window = { validFrom: bounded(start), validTo: bounded(end) }
    const standing = (claims: Claims) =>
      new Map(new KeyState(declaration, claims, start).standing.map((claim) => [claim.member, claim]))
    const [now, then] = [standing(current), standing(target)]
    for (const [member, claim] of then) {
      const { op, value } = claim
      if (!sameJson(now.get(member)?.value, value))
        draft.claim(key, { op, value, like: claim, force: true }, { ...lineageOf(claim), ...window })
    }
    for (const [member, { value }] of now) {
      if (!then.has(member))
        draft.claim(key, member ? { op: 'remove', value, force: true } : { op: 'retract', force: true }, window)
    }
  })
}

/** The id of the claim that this one is a restored copy of, or else its own. */
const originOf = (claim: StoredRecord) => /^revert:([^:]+):\d+$/.exec(claim.fields.once ?? '')?.[1] ?? claim.id

/** Where claims add up: cancels those that `target` lacks, and repeats those that were cancelled since. */
function restoreSum(draft: Draft, key: string, declaration: Declaration, current: Claims, target: Claims): void {
  const parts = (claims: Claims) => {
    const { heads } = new KeyState(declaration, claims, ANY_TIME)
    return new Map(heads.filter(({ op }) => op !== 'retract').map((claim) => [originOf(claim), claim]))
  }
  const [now, then] = [parts(current), parts(target)]
  const extra = [...now].filter(([origin]) => !then.has(origin))
  if (extra.length) draft.claim(key, { op: 'retract', replaces: extra.map(([, claim]) => claim.id) })
  const tokens = new Set(current.map((claim) => claim.fields.once))
  for (const [origin, claim] of then) {
    if (now.has(origin)) continue
    // Two devices that restore the same claim pick the same key, so it counts once.
    let round = 1
    while (tokens.has(`revert:${origin}:${round}`)) round++
    const { op, value, saidAt, fields } = claim
    const options = { saidAt, validFrom: fields.from, validTo: fields.to, idempotencyKey: `revert:${origin}:${round}` }
    draft.claim(key, { op, value, like: claim }, { ...lineageOf(claim), ...options })
  }
}

function restore(draft: Draft, key: string, target: Claims): void {
  const declaration = draft.schema.declarationOf(key)
  const current = draft.basis.claims(key)
  if (!declaration || (current.length === target.length && current.every((claim, index) => claim === target[index])))
    return
  if (declaration.rule.winner) restoreWinners(draft, key, declaration, current, target)
  else if (!declaration.rule.rewrite) restoreSum(draft, key, declaration, current, target)
  else {
    const { value } = new KeyState(declaration, target, draft.basis.asOf)
    if (value === undefined && draft.basis.get(key) !== undefined) draft.retract(key, undefined, true)
    else if (value !== undefined) draft.set(key, value, { restores: true })
  }
}

/** The key's claims without those of the commit. A claim that was since replaced stays, to keep down what it replaced. */
function without(view: Pin, key: string, commit: string): Claims {
  const claims = view.claims(key)
  const state = view.timeless(key)
  const heads = new Set(state && cellsOf(state).flat())
  // Commits with one idempotency key are one write.
  const tokens = new Set(claims.flatMap(({ commit: own, fields }) => (own === commit && fields.once) || []))
  const isUndone = (claim: StoredRecord) => claim.commit === commit || tokens.has(claim.fields.once ?? '')
  const standing = new Set(claims.filter((claim) => isUndone(claim) && heads.has(claim)))
  return claims.filter((claim) => !standing.has(claim) && !(standing.size && isUndone(claim) && state?.firstTry(claim)))
}

function keysOfCommit(view: Pin, commit: string): Set<string> {
  const { ledger } = view.replica
  const { writer, clock } = positionOf(commit)
  if (!ledger.has(commit)) fail('missing_records', `This replica does not have the commit ${commit}. Sync first.`)
  const records = ledger.within([writer, clock, Number.POSITIVE_INFINITY]).filter((record) => record.commit === commit)
  const keys = view.replica.keysOf(records.filter((record) => view.replica.owns(record)))
  return keys.size ? keys : fail('not_found', `The commit ${commit} holds no claims. An erasure cannot be reverted.`)
}

/** Refuses to turn "the old value is gone" into "there was no value". */
function assertIntact(view: Pin, key: string, undone: Claims): void {
  const { ledger } = view.replica
  if (undone.some((claim) => claim.supersedes.some((id) => !ledger.find(id)))) {
    fail(
      'missing_records',
      `The earlier value of ${quote(key)} is pruned, erased or not yet here, so it cannot be restored.`,
    )
  }
}

function restoreChecked(draft: Draft, key: string, target: Claims): void {
  const kept = new Set(target)
  assertIntact(
    draft.basis,
    key,
    draft.basis.claims(key).filter((claim) => !kept.has(claim)),
  )
  restore(draft, key, target)
}

function undoLast(draft: Draft, key: string): void {
  const { basis, staging } = draft
  const commits = new Set(
    inWritingOrder(basis.claims(key))
      .reverse()
      .map((claim) => claim.commit),
  )
  if (!commits.size) fail('not_found', `Nothing was written to ${quote(key)}.`)
  let target = basis.claims(key)
  // Commits that changed nothing, such as an outranked guess, are passed over.
  for (const commit of commits) {
    target = target.filter((claim) => claim.commit !== commit)
    restoreChecked(draft, key, target)
    if (staging.records.length || staging.repeats) return
  }
}

/** Goes back by writing new claims, in one commit. History keeps both the change and its undoing. */
export function revert<S extends Schema>(memory: Memory<S>, target: RevertTarget<S>, options?: RevertOptions): Receipt {
  const replica = replicaOf(memory)
  const { key, commit, version }: { key?: string; commit?: string; version?: string } = checkFields(
    target,
    ['key', 'version' in Object(target) ? 'version' : 'commit'],
    "revert()'s target",
  )
  if (key !== undefined && !replica.schema.declarationOf(checkName(key, 'A key')))
    fail('unknown_key', `The schema does not declare ${quote(key)}.`)
  return replica.commit((draft) => {
    const { basis } = draft
    if (version !== undefined) {
      const past = replica.reopen(version)
      for (const name of key === undefined ? [...basis.keys()] : [key]) restoreChecked(draft, name, past.claims(name))
    } else if (commit !== undefined) {
      for (const name of keysOfCommit(basis, commit))
        if ((key ?? name) === name) restoreChecked(draft, name, without(basis, name, commit))
    } else if (key !== undefined) undoLast(draft, key)
    else fail('invalid_argument', 'Say what to revert: { key }, { commit } or { version }.')
  }, options)
}
