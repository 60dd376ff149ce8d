import type { Json } from '../base/json.js'
import { compareSaid, type StoredRecord } from '../format/record.js'
import { retryToken } from '../format/record-format.js'
import { withdraws } from '../format/subjects.js'
import type { KeyState } from './key-state.js'
import type { Claim, Explanation, LossReason } from './reader.js'
import { isWhole, storedOf } from './readings.js'
import { fitsClaim, readsOp } from './values.js'

/** A plain copy of a claim, for callers. */
export function describeClaim(record: StoredRecord): Claim {
  const {
    id,
    commit,
    key,
    op,
    value = storedOf(record).value,
    source,
    confidence,
    saidAt,
    recordedAt,
    actor,
    session,
    fields,
  } = record
  const replaces = record.supersedes
  const read = { claims: [...replaces, ...(fields.kept ?? [])], at: fields.readAt ?? recordedAt, stale: !!fields.stale }
  const claim: { -readonly [Name in keyof Claim]: Claim[Name] } = {
    id,
    commit,
    key,
    op,
    source,
    confidence,
    saidAt,
    recordedAt,
    replaces: [...replaces],
    read,
  }
  if (value !== undefined) claim.value = value
  if (actor) claim.actor = actor
  if (session) claim.session = session
  if (fields.step !== undefined) claim.step = fields.step
  if (fields.ev) claim.evidence = record.evidence
  if (fields.once && fields.once !== retryToken(fields.was?.[0])) claim.idempotencyKey = fields.once
  if (fields.from !== undefined) claim.validFrom = fields.from
  if (fields.to !== undefined) claim.validTo = fields.to
  return claim
}

function lossOf(claim: StoredRecord, state: KeyState, heads: Set<StoredRecord>, rivals: StoredRecord[]): LossReason {
  const { declaration, asOf } = state
  const { rule } = declaration
  if (!readsOp(rule, claim.op)) return 'not_understood'
  if (state.firstTry(claim)) return 'duplicate'
  if (asOf < claim.validFrom || asOf >= claim.validTo) return 'outside_window'
  // The fact that a set was has lost its last member.
  const isEmptied = rule.reads && claim === state.winner('') && fitsClaim(declaration, claim)
  if (!heads.has(claim) || isEmptied) return 'replaced'
  if (rivals.includes(claim)) return 'conflict'
  if (state.best(claim.member) === claim && !fitsClaim(declaration, claim)) return 'not_understood'
  const winner = rivals[0] ?? state.winner(claim.member)
  if (!winner || winner === claim)
    return claim.op === declaration.kind && fitsClaim(declaration, claim) ? 'not_extreme' : 'not_understood'
  if (rule.ranked && winner.rank !== claim.rank) return 'source'
  if (winner.saidAt !== claim.saidAt) return 'saidAt'
  return winner.confidence === claim.confidence ? 'id' : 'confidence'
}

export function explain(key: string, value: Json | undefined, state: KeyState | undefined): Explanation {
  if (!state) return { key, value, winner: undefined, standing: [], beaten: [] }
  const { rule, kind } = state.declaration
  const cells = [state.heads, ...(state.members?.values() ?? [])]
  // A retraction or a removal that holds is in force too, though it gives no value.
  const deciding = rule.winner
    ? ['', ...(state.members?.keys() ?? [])].flatMap((one) => state.winner(one) ?? [])
    : cells.flat()
  const inForce = new Set([...state.standing, ...deciding.filter(withdraws).sort(compareSaid)])
  const counted = new Set(Array.from(inForce, ({ id }) => id))
  const heads = new Set(cells.flat())
  const rivals = rule.conflict?.(state) ?? []
  const standing = [...inForce].map(describeClaim)
  const beaten = state.claims
    .filter((claim) => isWhole(claim) && !counted.has(claim.id))
    .sort((a, b) => compareSaid(b, a))
    .map((claim) => ({ claim: describeClaim(claim), reason: lossOf(claim, state, heads, rivals) }))
  return { key, value, winner: ['fact', 'max', 'min'].includes(kind) ? standing[0] : undefined, standing, beaten }
}
