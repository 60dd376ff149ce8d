import { fail, quote } from '../../core/index.js'
import type { Tables } from './tables.js'

/** Raise it when what is indexed changes, a text's terms included, and each space is indexed afresh at its next use. */
export const INDEX_FORMAT = 3

/** How far a space's index has got. */
export interface State {
  readonly format: number
  /** Queries find the records of the entries up to this `seq`. */
  posted: number
  /** The entries up to this `seq` are in the core and have spans. The few after it are the tail. */
  folded: number
  tailEntries: number
  tailBytes: number
  /** The size of the entries that are posted. */
  bytes: number
  /** The core's last segment, if that has room for more. */
  openSegment?: number | undefined
  /** A follower that is behind this `seq` may not know of all the history that has died. */
  revised: number
  /** While a long entry is cut up: it and the entries up to `until` move to the end. `pieces` of the next have moved. */
  move?: { readonly until: number; pieces: number } | undefined
}

/** One space in one transaction, as it stands now. */
export interface Space {
  readonly tables: Tables
  readonly state: State
  /** The log's last. */
  seq: number
  /** Its index has an earlier format, and must be cleared. */
  isOutdated: boolean
}

export function spaceIn(tables: Tables): Space {
  const { seq, state: text } = tables.head
  const saved: State | undefined = text === undefined ? undefined : JSON.parse(text)
  if (saved?.format === INDEX_FORMAT) return { tables, state: saved, seq, isOutdated: false }
  if (saved && saved.format > INDEX_FORMAT)
    fail('unsupported_version', `The index of ${quote(tables.space)} is from a later factweave. Upgrade to open it.`)
  const state = { format: INDEX_FORMAT, posted: 0, folded: 0, tailEntries: 0, tailBytes: 0, bytes: 0, revised: seq }
  return { tables, state, seq, isOutdated: !!saved }
}

export const save = ({ tables, state, seq }: Space): Promise<void> => tables.save(JSON.stringify(state), seq)

export function append(space: Space, updates: readonly Uint8Array[]): Promise<void> {
  space.seq += updates.length
  return space.tables.append(space.seq, updates)
}

/** Counts entries into the tail, as their records are posted. */
export function countPosted({ state }: Space, lastSeq: number, updates: readonly Uint8Array[]): void {
  const bytes = updates.reduce((sum, { length }) => sum + length, 0)
  state.posted = lastSeq
  state.tailEntries += updates.length
  state.tailBytes += bytes
  state.bytes += bytes
}

export const tailOf = async ({ tables, state }: Space) =>
  state.tailEntries ? tables.log.between(state.folded, state.posted) : []
