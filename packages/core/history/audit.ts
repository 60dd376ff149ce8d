import { fail, quote } from '../base/errors.js'
import { getOrAdd } from '../base/groups.js'
import { isId, type Position, positionOf } from '../format/ids.js'
import { countTypes, type StoredRecord } from '../format/record.js'
import type { Cursor } from '../ledger/cursor.js'
import type { Ledger } from '../ledger/ledger.js'
import { replicaOf } from '../replica/memory.js'
import type { Memory } from '../replica/types.js'
import type { Schema } from '../schema/declaration.js'
import { describeClaim } from '../schema/explain.js'
import type { Claim } from '../schema/reader.js'
import { isWhole } from '../schema/readings.js'
import { assertLoaded } from './load-history.js'

/** One commit. */
export interface AuditEntry {
  /** The id of its receipt. */
  readonly commit: string
  readonly actor: string | undefined
  readonly session: string | undefined
  readonly recordedAt: number
  /** Each with its step, its evidence and what its writer had read. */
  readonly claims: readonly Claim[]
  /** How many other records it holds, by type: `erase`, `prune`, `refusal`, `message`, `note` and so on. */
  readonly others: Readonly<Record<string, number>>
}

export interface AuditOptions {
  /** Commits in a page: 1 to 1,000, and 100 by default. */
  limit?: number | undefined
  /** The `next` of the page before. It is valid on any replica. */
  cursor?: string | undefined
  key?: string | undefined
  actor?: string | undefined
}

export interface AuditPage {
  readonly entries: readonly AuditEntry[]
  /** Undefined on the last page. */
  readonly next: string | undefined
}

interface Place extends Position {
  readonly at: number
}

interface Logged extends Place {
  readonly records: StoredRecord[]
}

const MAX_PAGE = 1000
const BOOKKEEPING = ['writer', 'binding', 'guard', 'quote']
const compare = (a: Place, b: Place) => a.at - b.at || a.writer - b.writer || a.clock - b.clock

function commitsOf(records: readonly StoredRecord[]): Logged[] {
  const commits = new Map<string, Logged>()
  for (const record of records) {
    if (BOOKKEEPING.includes(record.type)) continue
    const commit = getOrAdd(commits, record.commit, () => ({
      at: record.recordedAt,
      ...positionOf(record.commit),
      records: [],
    }))
    commit.records.push(record)
  }
  return [...commits.values()]
}

const logs = new WeakMap<Ledger, { cursor: Cursor; commits: Logged[] }>()

/** Oldest first. Kept between calls, so that paging does not sort the space again. */
function logOf(ledger: Ledger): Logged[] {
  const log = getOrAdd(logs, ledger, () => ({ cursor: ledger.cursor(true), commits: [] }))
  if (!log.cursor.isBehind) return log.commits
  const arrived = log.cursor.advance()
  log.commits = arrived ? log.commits.concat(commitsOf(arrived)) : commitsOf(ledger.arrivedSince(0))
  return log.commits.sort(compare)
}

function parseCursor(cursor: string): Place {
  const [at, id] = String(cursor).split('~')
  if (!isId(id) || !/^-?\d+$/.test(at ?? ''))
    fail('invalid_argument', `${quote(String(cursor))} is not the \`next\` of an audit page.`)
  return { at: Number(at), ...positionOf(id) }
}

/** Who changed what and when, newest first. Erased and pruned claims are not in it; their markers are. */
export function audit<S extends Schema>(memory: Memory<S>, options: AuditOptions = {}): AuditPage {
  const replica = replicaOf(memory)
  if (options.key === undefined) assertLoaded(replica, 'Give audit() a key, or `await loadHistory(memory)` first.')
  const { limit = 100, cursor, key, actor } = options
  if (!Number.isInteger(limit) || limit < 1 || limit > MAX_PAGE)
    fail('invalid_argument', `limit must be from 1 to ${MAX_PAGE}.`)
  const before = cursor === undefined ? undefined : parseCursor(cursor)
  const log = key === undefined ? logOf(replica.ledger) : commitsOf(replica.claims(key).filter(isWhole)).sort(compare)
  const entries: AuditEntry[] = []
  for (let index = log.length - 1; index >= 0; index--) {
    const commit = log[index] as Logged
    if (before && compare(commit, before) >= 0) continue
    const first = commit.records[0] as StoredRecord
    if (actor !== undefined && first.actor !== actor) continue
    const last = entries[limit - 1]
    if (last) return { entries, next: `${last.recordedAt}~${last.commit}` }
    const claims = commit.records
      .filter((record) => replica.owns(record))
      .map((claim) => describeClaim(replica.read(claim)))
    const others = countTypes(commit.records.filter((record) => !replica.owns(record)))
    const { session, recordedAt } = first
    entries.push({
      commit: first.commit,
      actor: first.actor,
      session,
      recordedAt,
      claims,
      others,
    })
  }
  return { entries, next: undefined }
}
