import {
  type Cursor,
  compareSaid,
  getOrAdd,
  type KeyState,
  type Ledger,
  levelReplica,
  type Replica,
  type StoredRecord,
} from '../../core/index.js'
import { standingAmong } from '../../prompt/index.js'
import { type Entry, type Item, recordOf } from './entry.js'
import { keyItems, REMARK_TYPES, remarkItem } from './items.js'
import { Citations } from './remarks.js'
import { TermIndex } from './term-index.js'

/** Of a record, in characters. A longer one counts as several. */
const USUAL_LENGTH = 256
/** Keys and records indexed between two turns of the event loop. */
const SLICE = 200

interface IndexedKey {
  /** The ledger's list, which is another object after a removal, and how long it was. */
  readonly claims: readonly StoredRecord[]
  readonly count: number
  /** None for a set, whose entries are under `set`. */
  readonly entries: readonly Entry[]
  /** While the key keeps this state, only the members that new claims name can have changed. */
  readonly set?: { readonly state: KeyState; readonly members: Map<string, Entry> } | undefined
}

/**
 * Keeps a term index level with a replica. It asks the ledger what is new when it is read, so a write
 * costs nothing, and a subscriber that searches sees the write that woke it.
 */
export class MemoryIndex {
  readonly terms = new TermIndex()
  readonly citations = new Citations()
  private readonly replica: Replica
  private readonly keys = new Map<string, IndexedKey>()
  private readonly remarks = new Map<string, Entry>()
  /** Keys with validity windows, and the times between which their entries hold. */
  private readonly spans = new Map<string, NonNullable<KeyState['span']>>()
  private readonly staleKeys = new Set<string>()
  private readonly unread = new Set<StoredRecord>()
  private readonly cursor: Cursor
  private asOf: number

  constructor(replica: Replica) {
    this.replica = replica
    this.cursor = replica.ledger.cursor(true)
    this.asOf = replica.now()
  }

  /** Takes in up to `most` keys and records of the usual length, as of the caller's clock. True once nothing is left. */
  catchUp(now = this.asOf, most = Number.POSITIVE_INFINITY): boolean {
    this.findChanges(now)
    if (!this.staleKeys.size && !this.unread.size) return true
    const known = new Map<string, string>()
    let left = most
    for (const key of this.staleKeys) {
      if (left-- <= 0) return false
      this.readKey(key, known)
      this.staleKeys.delete(key)
    }
    for (const record of this.unread) {
      if (left-- <= 0) return false
      if (this.holds(record)) this.readRemark(record, known)
      left -= Math.floor(record.body.length / USUAL_LENGTH)
      this.unread.delete(record)
    }
    return true
  }

  /** The entry of the note or message whose hit has this id. */
  remark(id: string): Entry | undefined {
    return this.remarks.get(id)
  }

  /** An unloaded record has left the ledger without being gone, and no erasure would find it here. */
  private holds(record: StoredRecord): boolean {
    return this.replica.ledger.get(record.id) === record
  }

  private findChanges(now: number): void {
    const { replica } = this
    const arrived = this.cursor.advance()
    if (!arrived) this.compareAll()
    for (const key of replica.keysOf(arrived ?? [])) this.staleKeys.add(key)
    for (const record of arrived ?? [])
      if (!replica.scope && REMARK_TYPES.includes(record.type)) this.unread.add(record)
    if (now !== this.asOf)
      for (const [key, { from, to }] of this.spans) if (now < from || now >= to) this.staleKeys.add(key)
    this.asOf = now
  }

  /** At the start, and after records were removed, revived, loaded or unloaded. */
  private compareAll(): void {
    const { ledger, scope } = this.replica
    this.unread.clear()
    const held = new Set(this.replica.keys())
    for (const key of this.keys.keys()) if (!held.has(key)) this.staleKeys.add(key)
    for (const key of held) {
      const claims = this.replica.claims(key)
      const indexed = this.keys.get(key)
      if (indexed?.claims !== claims || indexed.count !== claims.length) this.staleKeys.add(key)
    }
    const standing = new Set<StoredRecord>()
    for (const [id, entry] of this.remarks) {
      if (!this.holds(recordOf(entry))) {
        this.terms.remove(entry)
        this.remarks.delete(id)
      } else standing.add(recordOf(entry))
    }
    for (const type of scope ? [] : REMARK_TYPES)
      for (const record of ledger.recordsOf(type)) if (!standing.has(record)) this.unread.add(record)
  }

  private readKey(key: string, known: Map<string, string>): void {
    const claims = this.replica.claims(key)
    const state = this.replica.state(key, this.asOf, claims)
    const indexed = this.keys.get(key)
    const set = this.readMembers(key, state?.declaration.kind === 'set' ? state : undefined, indexed, known)
    const items = state && !set ? keyItems(key, state, state.standing, this.replica.schema) : []
    const entries = this.replace(indexed?.entries, items, known)
    if (indexed?.claims === claims) this.citations.update([], claims.slice(indexed.count))
    else this.citations.update(indexed?.claims ?? [], claims)
    if (claims.length) this.keys.set(key, { claims, count: claims.length, entries, set })
    else this.keys.delete(key)
    if (state?.span) this.spans.set(key, { ...state.span })
    else this.spans.delete(key)
  }

  /** `state` is undefined for a key that is not a set, or is one no longer. */
  private readMembers(
    key: string,
    state: KeyState | undefined,
    indexed: IndexedKey | undefined,
    known: Map<string, string>,
  ): IndexedKey['set'] {
    if (!state && !indexed?.set) return undefined
    const members = indexed?.set?.members ?? new Map<string, Entry>()
    const isSame = state && indexed?.set?.state === state
    const changed = [
      ...(isSame ? new Set(state.claims.slice(indexed.count).map(({ member }) => member)) : members.keys()),
    ]
    const before = changed.flatMap((member) => members.get(member) ?? [])
    const standing = isSame
      ? standingAmong(
          state,
          changed.flatMap((member) => state.cell(member)),
        )
      : (state?.standing ?? [])
    const entries = this.replace(before, state ? keyItems(key, state, standing, this.replica.schema) : [], known)
    for (const member of changed) members.delete(member)
    for (const [index, { member }] of standing.entries()) members.set(member, entries[index] as Entry)
    return state && { state, members }
  }

  /** Indexes the items in place of the entries, and keeps those whose words are the same. */
  private replace(before: readonly Entry[] | undefined, items: readonly Item[], known: Map<string, string>): Entry[] {
    const old = before && new Map(before.map((entry) => [entry.item.found.id, entry]))
    const entries = items.map((item) => {
      const entry = old?.get(item.found.id)
      if (entry?.item.words !== item.words || entry.item.remark?.stream !== item.remark?.stream)
        return this.terms.add(item, known)
      old?.delete(item.found.id)
      entry.item = item
      return entry
    })
    for (const entry of old?.values() ?? []) this.terms.remove(entry, known)
    return entries
  }

  /** Of records that repeat one note or message, the most trusted counts, then the first said. */
  private readRemark(record: StoredRecord, known: Map<string, string>): void {
    const item = remarkItem(record)
    if (!item) return
    const rival = this.remarks.get(item.found.id)
    if (rival && (record.rank - recordOf(rival).rank || compareSaid(recordOf(rival), record)) <= 0) return
    if (rival) this.terms.remove(rival, known)
    this.remarks.set(item.found.id, this.terms.add(item, known))
  }
}

/** What is erased must not wait in an index for the next search. The ledger must not keep an unused index alive. */
function purgeOnRemoval(ledger: Ledger, held: { deref(): MemoryIndex | undefined }): void {
  const stop = ledger.subscribe(({ removed, unloaded }) => {
    const index = held.deref()
    if (!index) stop()
    else if (removed.length) index.catchUp()
    else if (unloaded.length) index.catchUp(undefined, 0)
  })
}

/** Older React Native engines have no `WeakRef`. */
const weakly = (index: MemoryIndex) => (typeof WeakRef === 'undefined' ? { deref: () => index } : new WeakRef(index))

const indexes = new WeakMap<Replica['stateCache'], MemoryIndex>()

/**
 * Made at the first use, and shared by the handles on one ledger, schema and scope, such as a server's requests.
 * A server's actors share one too, until one of them searches while it has writes that are not on disk.
 */
export function indexOf(given: Replica): MemoryIndex {
  const replica = indexes.has(given.stateCache) ? given : levelReplica(given)
  return getOrAdd(indexes, replica.stateCache, () => {
    const index = new MemoryIndex(replica)
    purgeOnRemoval(replica.ledger, weakly(index))
    return index
  })
}

/** Brings the index up to date, a slice at a time. */
export async function build(replica: Replica, signal: AbortSignal): Promise<void> {
  while (!signal.aborted && !indexOf(replica).catchUp(replica.now(), SLICE))
    await new Promise((resolve) => setTimeout(resolve))
}
