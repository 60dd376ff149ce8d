// An erasure takes a write's idempotency key with the write, so only the time of the first try can tell its retry.

import type { IncomingMessage } from 'node:http'
import { fail, type Memory, replicaOf, type StoredRecord } from '../../core/index.js'
import type { Call } from './route.js'

/** A span and not a time, so the caller's clock need not be right. */
export const ELAPSED_HEADER = 'Factweave-Elapsed-Ms'

export function firstTryOf({ headers }: IncomingMessage, now: number): number | undefined {
  const elapsed = headers[ELAPSED_HEADER.toLowerCase()]
  if (elapsed === undefined) return undefined
  if (!/^\d{1,15}$/.test(String(elapsed)))
    fail('invalid_argument', `${ELAPSED_HEADER} must be the whole milliseconds since the first try was sent.`)
  return now - Number(elapsed)
}

const byServerClock = ({ recordedAt, offset }: StoredRecord) =>
  recordedAt + (Number.isFinite(offset.high) ? offset.high : 0)

export async function wasDeletedSince({
  hub,
  space,
  firstTriedAt,
}: Pick<Call, 'hub' | 'space' | 'firstTriedAt'>): Promise<boolean> {
  if (firstTriedAt === undefined) return false
  const { life, at } = await hub.lives.standing(space)
  return life > 0 && at > firstTriedAt
}

/** Fails a retry that would store something under a subject that has been erased since its first try. */
export function assertNotErasedSince({ firstTriedAt }: Call, memory: Memory, subjects: readonly string[]): void {
  if (firstTriedAt === undefined) return
  const markers = replicaOf(memory).ledger.erasuresAbout(subjects)
  if (markers.some((marker) => byServerClock(marker) > firstTriedAt))
    fail('erased', 'What this request writes has been erased since its first try, so it is not stored again.')
}
