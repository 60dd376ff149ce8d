// The writes behind what was shown: where each came from, and what has become of it.

import {
  canonicalJson,
  type Ledger,
  noteOf,
  type Pin,
  placesOf,
  recordsCitedAs,
  type StoredRecord,
} from '../../../core/index.js'
import { messageOf } from '../../conversation/nodes.js'
import { textOf } from '../../messages/message.js'
import { disputeOf, hasContent } from '../../render/conflict.js'
import type { CitedMessage, FactStatus, ShownClaim } from './types.js'

/** Told of each cited message that is not held, so that it can be fetched. */
export type OnAbsent = (ledger: Ledger, id: string) => void

/** An id is unique only within its thread. Where nothing tells which of several is meant, none is named. */
export function cite(
  ledger: Ledger,
  { id, threads, commit }: { id: string; threads: readonly string[]; commit?: string },
  onAbsent: OnAbsent,
): CitedMessage {
  const held = recordsCitedAs(ledger, id).filter(({ topic }) => !threads.length || threads.includes(topic))
  const own = held.find((record) => record.commit === commit)
  if (!own && !(threads.length && held.length)) onAbsent(ledger, id)
  const record = own ?? (new Set(held.map(({ topic }) => topic)).size === 1 ? held[0] : undefined)
  if (!record) return { id, thread: threads.length === 1 ? threads[0] : undefined, text: undefined }
  const message = messageOf(record)
  return message
    ? { id, thread: record.topic, text: textOf(message) }
    : { id, thread: undefined, text: noteOf(record)?.text }
}

/** The claims that give a key its value in a view, or the rivals of a conflict. */
export function claimsBehind(view: Pin, key: string): readonly StoredRecord[] {
  const state = view.state(key)
  return disputeOf(state)?.rivals ?? state?.standing ?? []
}

/** Why these claims of a key, which stood in the earlier view, no longer give its value. */
export function whyEnded(key: string, claims: readonly StoredRecord[], then: Pin, now: Pin): FactStatus {
  const state = now.state(key)
  const isNew = (claim: StoredRecord) => !then.sees(claim)
  const heads = [state?.heads ?? [], ...(state?.members?.values() ?? [])].flat()
  const hasLapsed = claims.some(({ validTo }) => validTo <= now.asOf)
  if (hasContent(state)) {
    const isWhole = claims.every(({ validTo }) => validTo <= now.asOf)
    return hasLapsed && isWhole && !claimsBehind(now, key).some(isNew) ? 'expired' : 'changed'
  }
  const isWithdrawal = ({ op }: StoredRecord) => op === 'retract' || op === 'remove'
  if (hasLapsed && !heads.some((claim) => isWithdrawal(claim) && isNew(claim))) return 'expired'
  // A value that this app's type rejects is hidden here but not taken back, and a prune may leave no trace of either.
  return heads.some(isWithdrawal) ? 'retracted' : 'unknown'
}

export function describeClaims(
  key: string,
  claims: readonly StoredRecord[],
  { then, now, onAbsent }: { then: Pin; now: Pin; onAbsent: OnAbsent },
): ShownClaim[] {
  const kind = now.schema.declarationOf(key)?.kind
  // To say a value again corrects nothing, but one increment or entry does not stand for another.
  const nameOf = (claim: StoredRecord) =>
    kind === 'counter' || kind === 'list' ? claim.id : canonicalJson(claim.value ?? null)
  const standing = new Set(claimsBehind(now, key).map(nameOf))
  const statusOf = (claim: StoredRecord): FactStatus => {
    if (standing.has(nameOf(claim))) return 'current'
    if (kind !== 'set' && kind !== 'list' && kind !== 'counter') return whyEnded(key, [claim], then, now)
    return claim.validTo <= now.asOf ? 'expired' : 'retracted'
  }
  return claims.map((claim) => {
    const { id, value, source, saidAt, evidence, commit } = claim
    const messages = (evidence?.messages ?? []).map((cited) =>
      cite(now.ledger, { id: cited, threads: placesOf(claim, cited), commit }, onAbsent),
    )
    return { id, key, value, source, saidAt, quote: evidence?.quote, messages, status: statusOf(claim) }
  })
}
