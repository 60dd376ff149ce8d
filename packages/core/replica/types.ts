import type { FactweaveError } from '../base/errors.js'
import type { Time } from '../base/time.js'
import type { Unsubscribe, WaitOptions } from '../base/wait.js'
import type { Evidence, Source } from '../format/record-format.js'
import type { Schema } from '../schema/declaration.js'
import type { InputOf, KeyOf } from '../schema/key-types.js'
import type { Inspector, Reader } from '../schema/reader.js'

/** An immutable read. */
export interface View<S extends Schema = Schema> extends Inspector<S> {
  /** Reopens this view, through `at`, on any replica. */
  readonly version: string
  /** The time against which validity windows are read. */
  readonly asOf: number
  /** How many of the space's records were erased, pruned or refused from under this view. */
  readonly lostRecords: number
}

export interface PinOptions {
  /** What was true at this time. Default: `knownAt`, or else now. */
  asOf?: Time | undefined
  /** What was believed at this time: claims recorded later are left out. */
  knownAt?: Time | undefined
}

export interface ClaimOptions {
  source?: Source | undefined
  /** From 0 to 1. Default 1. */
  confidence?: number | undefined
  /** When it was said, if that is not now. */
  saidAt?: Time | undefined
  session?: string | undefined
  step?: string | number | undefined
  /** `thread` says where the messages are. Give it if this replica may lack them, or other threads use their ids. */
  evidence?: (Evidence & { readonly thread?: string | undefined }) | undefined
  /** Claims on one key with the same idempotency key count once. */
  idempotencyKey?: string | undefined
  validFrom?: Time | undefined
  /** Exclusive. */
  validTo?: Time | undefined
}

export interface WriteOptions extends ClaimOptions {
  /** The view, or its version, that the writer read. Default: the current one. */
  basedOn?: { readonly version: string } | string | undefined
  /** Fails with `stale_read` if the written keys, or the keys listed, have changed since `basedOn`. */
  ifUnchanged?: boolean | readonly string[] | undefined
}

export interface Writes<S extends Schema, Options, Result> {
  set<K extends KeyOf<S, 'fact' | 'max' | 'min' | 'text'>>(key: K, value: InputOf<S, K>, options?: Options): Result
  /** Withdraws a fact, or as much of any other key as the writer has read. History stays; see `erase`. */
  retract(key: KeyOf<S>, options?: Options): Result
  add<K extends KeyOf<S, 'set'>>(key: K, member: InputOf<S, K>, options?: Options): Result
  remove<K extends KeyOf<S, 'set'>>(key: K, member: InputOf<S, K>, options?: Options): Result
  increment(key: KeyOf<S, 'counter'>, by?: number, options?: Options): Result
  append<K extends KeyOf<S, 'list'>>(key: K, entry: InputOf<S, K>, options?: Options): Result
  /** Settles a conflict: replaces the claims that were read, whenever they were said. `undefined` retracts. */
  resolve<K extends KeyOf<S, 'fact' | 'text'>>(key: K, value: InputOf<S, K> | undefined, options?: Options): Result
}

/** Its reads see the `basedOn` view, and the writes so far. */
export interface Transaction<S extends Schema = Schema> extends Writes<S, ClaimOptions, void>, Reader<S> {
  readonly schema: S
}

/** Names one commit. */
export interface Receipt {
  readonly id: string
  /** Keys on which the write was kept, but lost to another claim or to an erasure that it had not read. */
  readonly outranked: readonly string[]
  /** Resolves once the commit is on this device's disk. */
  saved(options?: WaitOptions): Promise<void>
  /** Resolves once the commit is on the server's disk. Rejects with `refused` if the server refuses it. */
  synced(options?: WaitOptions): Promise<SyncPoint>
}

/** A place in the server's log. `seq` compares only within one `epoch`. */
export interface SyncPoint {
  readonly seq: number
  readonly epoch: string
}

export interface Change {
  /** Keys that gained or lost a claim, sorted. Their values may be unchanged. */
  readonly keys: readonly string[]
  /** Whether the write was made here. */
  readonly local: boolean
}

export interface Status {
  /** `offline` retries by itself; `disconnected` waits for `connect()`; `local` has no server. */
  readonly connection: 'local' | 'connecting' | 'connected' | 'offline' | 'disconnected' | 'closed'
  /** Commits that are not yet on this device's disk. */
  readonly unsaved: number
  /** Commits that the server has not yet acknowledged. */
  readonly unsent: number
  readonly lastError: FactweaveError | undefined
  /** This replica holds all that the server had committed up to here. */
  readonly covered: SyncPoint | undefined
  /** When, by this replica's clock, the server last confirmed that. */
  readonly coveredAt: number | undefined
}

export interface Memory<S extends Schema = Schema> extends Inspector<S>, Writes<S, WriteOptions, Receipt> {
  readonly space: string
  /** Runs `write` at once, and applies all that it wrote or nothing. */
  commit(write: (tx: Transaction<S>) => void, options?: WriteOptions): Receipt
  /** Deletes every claim on a key, or on one member, and whatever repeats them, on every replica. */
  erase<K extends KeyOf<S>>(
    key: K,
    options?: { member?: InputOf<S, K> } & Pick<ClaimOptions, 'source' | 'session' | 'step'>,
  ): Receipt
  subscribe(listener: (change: Change) => void): Unsubscribe

  pin(options?: PinOptions): View<S>
  /** Waits, 10 s by default, for the version's records. */
  at(version: string, options?: WaitOptions): Promise<View<S>>
  /** All records, or those that a version lacks, for another replica's `merge`. */
  changes(since?: string): Uint8Array
  merge(changes: Uint8Array): void

  /** The same object until something in it changes. */
  readonly status: Status
  onStatus(listener: (status: Status) => void): Unsubscribe
  /** Resolves when the server has all of this replica's commits, and this replica all that the server had. */
  sync(options?: WaitOptions): Promise<SyncPoint>
  connect(): void
  disconnect(): void
  /** Saves what is unsaved, then lets go of the storage and the connection. */
  close(): Promise<void>
}

/** A memory of any schema, for functions that need none of its keys' types. */
export type AnyMemory = Pick<Memory, 'space' | 'status' | 'sync' | 'subscribe'>
