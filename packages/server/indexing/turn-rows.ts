// The rows that live turns keep in a space's index. Asks are derived from the log. Leases are not: where the index is
// made afresh they are gone, and their holders learn so when they next renew.

import { asksForReply, closesReply, linksIn, type StoredRecord } from '../../core/index.js'
import { after, hashOf, startingWith } from './keys.js'
import type { KeyRange, Row, Rows } from './tables.js'

export interface Lease {
  /** Hashes of its id, of its holder's actor and of its turn. */
  readonly id: string
  readonly by: string
  readonly turn: string
  readonly tries: number
  readonly ms: number
  readonly at: number
  readonly until: number
}

const askKey = (id: string) => `o${id}`
const leaseKey = (thread: string) => `L${hashOf(thread)}`
export const revokedKey = (idHash: string): string => `x${idHash}`
const only = (key: string): KeyRange => [key, after(key)]

/** A reply's last message names its question, so the usual ask goes with no write of its own. */
export async function postAsks(rows: Rows, records: readonly StoredRecord[]): Promise<void> {
  const asked = new Set(records.filter(asksForReply).map(({ id }) => id))
  const answered = records.filter(closesReply).flatMap((record) => linksIn(record, 'up'))
  if (asked.size) await rows.put(Array.from(asked, (id): Row => [askKey(id), '']))
  if (answered.length) await clearAsks(rows, answered)
}

export const clearAsks = (rows: Rows, ids: readonly string[]): Promise<void> => rows.delete(ids.map(askKey))

/** The ids of records that may want a reply. */
export async function readAsks(rows: Rows, limit: number): Promise<string[]> {
  return (await rows.scan([startingWith(askKey(''))], limit)).flat().map(([key]) => key.slice(1))
}

export async function readLeases(rows: Rows, threads: readonly string[]): Promise<(Lease | undefined)[]> {
  return (await rows.scan(threads.map(leaseKey).map(only), 1)).map(([row]) => row && JSON.parse(row[1]))
}

/** `revoked` is a lease under which nothing may be stored any more. */
export async function writeLease(rows: Rows, thread: string, lease: Lease | undefined, revoked?: Lease): Promise<void> {
  if (revoked) await rows.put([[revokedKey(revoked.id), '']])
  await (lease ? rows.put([[leaseKey(thread), JSON.stringify(lease)]]) : rows.delete([leaseKey(thread)]))
}

export async function revokedAmong(rows: Rows, leases: readonly string[]): Promise<string[]> {
  const found = await rows.scan(
    leases.map((id) => only(revokedKey(hashOf(id)))),
    1,
  )
  return leases.filter((_, index) => found[index]?.length)
}
