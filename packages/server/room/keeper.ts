import {
  type Commit,
  encodeDated,
  fail,
  joinRanges,
  type Ledger,
  type Range,
  rangesOf,
  type StoredRecord,
  seal,
} from '../../core/index.js'
import { runSteps, type Steps } from '../admission/steps.js'
import type { Log, Store } from '../store/store.js'
import { indexOf, type News, type SpaceReader, type StoreIndex } from '../store/store-index.js'

/** A log is compacted once it has this many entries, or one for every `BYTES_PER_ENTRY` if that is more. */
const LEAST_ENTRIES = 500
const BYTES_PER_ENTRY = 1_000

/** How far a ledger has followed the store. */
export interface Progress {
  readonly seq: number
  /** The size of the space's log, and how many entries it has if compacting it is up to the room. */
  readonly bytes: number
  readonly entries: number
}

export const START: Progress = { seq: 0, bytes: 0, entries: 0 }

/** What the store holds beyond some progress, and the progress with it. */
export type Tail = Log & Progress

/** What a batch has admitted. */
export interface Change {
  readonly ledger: Ledger
  readonly commits: readonly Commit[]
  /** Of what was stored before. */
  readonly removed: readonly StoredRecord[]
  readonly buried: readonly Range[]
  readonly redated: readonly StoredRecord[]
}

type Decide = (tail: Tail, reader: SpaceReader | undefined) => Steps<Change | undefined>

/** One space in a store, as its room uses it. */
export interface Keeper {
  /** Without it, the room must hold the whole space. */
  readonly reader: SpaceReader | undefined
  follow(from: Progress): Promise<Tail>
  /** Runs `decide` under the space's lock. Resolves, if that made a change, to the progress and the bytes written. */
  write(from: Progress, decide: Decide): Promise<[Progress, number] | undefined>
}

/** An earlier prune may have left the erased content in free space, so every marker asks for it to be cleared. */
const erases = ({ commits }: Change) => commits.some(({ records }) => records.some(({ type }) => type === 'erase'))

function logKeeper(store: Store, space: string): Keeper {
  const tailOf = (log: Log, from: Progress): Tail => {
    const wasCompacted = log.updates.length < log.seq - from.seq
    const { bytes, entries } = wasCompacted ? START : from
    const added = log.updates.reduce((sum, update) => sum + update.length, 0)
    const { epoch, restoredAt, life, seq, updates } = log
    return { epoch, restoredAt, life, seq, updates, bytes: bytes + added, entries: entries + updates.length }
  }
  return {
    reader: undefined,
    follow: async (from) => tailOf(await store.read(space, from.seq), from),
    async write(from, decide) {
      let written: [Progress, number] | undefined
      await store.write(space, from.seq, (log) => {
        const tail = tailOf(log, from)
        const change = runSteps(decide(tail, undefined))
        if (change instanceof Promise) fail('storage_failed', 'A store without an index cannot wait under its lock.')
        if (!change) return undefined
        const isLong = tail.entries >= Math.max(LEAST_ENTRIES, tail.bytes / BYTES_PER_ENTRY)
        const compacts = erases(change) || change.removed.length + change.redated.length > 0 || isLong
        const update = seal(compacts ? change.ledger.encodeAll() : encodeDated(change.commits))
        const { bytes, entries } = compacts ? START : tail
        written = [{ seq: tail.seq + 1, bytes: bytes + update.length, entries: entries + 1 }, update.length]
        return { update, compacts, erases: erases(change) }
      })
      return written
    },
  }
}

function indexKeeper(index: StoreIndex, space: string): Keeper {
  const tailOf = (news: News): Tail => ({ ...news, entries: 0 })
  return {
    reader: index.reader(space),
    follow: async (from) => tailOf(await index.follow(space, from.seq)),
    async write(from, decide) {
      let length: number | undefined
      const effectsOf = (change: Change | undefined) => {
        if (!change) return undefined
        const { commits, removed, buried, redated } = change
        length = 0
        for (const { records } of commits) for (const { body } of records) length += body.length
        return { commits, dead: joinRanges(buried.concat(rangesOf(removed))), redated, erases: erases(change) }
      }
      const { seq, bytes } = await index.write(space, from.seq, (news, reader) => {
        const change = runSteps(decide(tailOf(news), reader))
        return change instanceof Promise ? change.then(effectsOf) : effectsOf(change)
      })
      return length === undefined ? undefined : [{ seq, bytes, entries: 0 }, length]
    },
  }
}

export function keeperOf(store: Store, space: string): Keeper {
  const index = indexOf(store)
  return index ? indexKeeper(index, space) : logKeeper(store, space)
}
