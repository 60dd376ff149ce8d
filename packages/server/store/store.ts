import type { Unsubscribe } from '../../core/index.js'

/** The end of a space's log. A space that was never written has `seq` 0. */
export interface Log {
  /** The same for the whole store, until a restore. */
  readonly epoch: string
  /** When a restore began this epoch, in epoch milliseconds. Undefined if none did. */
  readonly restoredAt: number | undefined
  /** As in `Standing`. Undefined if the space was never deleted. */
  readonly life?: number | undefined
  /** The `seq` of the space's last entry. */
  readonly seq: number
  /**
   * The entries after the `seq` that was asked for, oldest first. The last has `seq`, and none is left out. The server
   * joins small entries of a built-in store under the last of their numbers, so there may be fewer than `seq` suggests.
   */
  readonly updates: readonly Uint8Array[]
}

export interface Entry {
  /** Opaque to the store. It carries its own version and checksum. */
  readonly update: Uint8Array
  /** It holds the whole space: delete every earlier entry, in the same transaction. */
  readonly compacts?: boolean | undefined
  /** The deleted entries held erased content: clear it from the store's files too, as far as the store can. */
  readonly erases?: boolean | undefined
}

export interface SpaceLog extends Pick<Log, 'seq' | 'updates' | 'life'> {
  readonly space: string
}

/** Ends the tokens that were issued up to `at` and match every other field given. */
export interface Revocation {
  readonly tokenId?: string | undefined
  readonly actor?: string | undefined
  readonly space?: string | undefined
  readonly at: number
}

/** All that a store keeps of a space that was deleted. */
export interface Mark {
  /** Of the space's name, under one of the store's salts. */
  readonly hash: string
  /** Counts the space's deletions and reopenings, so it is odd while the space is deleted. */
  readonly life: number
  /** Tokens that were issued up to this time do not open the space. */
  readonly at: number
}

/** A store makes one salt, and gains those of the stores that are copied into it. */
export interface Marks {
  readonly salts: readonly string[]
  readonly marks: readonly Mark[]
}

/** Where one space stands. If it was never deleted, `life` and `at` are 0. */
export type Standing = Omit<Mark, 'hash'> & Pick<Marks, 'salts'>

/** How a built-in store deletes spaces. */
export interface Deletions {
  /** There is always a salt. */
  find(space: string): Promise<Standing>
  /**
   * In one transaction, under the space's lock: marks it, and removes its log, its index, its places in feeds and the
   * revocations that name it. From then on a write rejects with `deleted`. Then it calls `marked`, and clears the store's
   * files as far as it can. To delete again finishes whatever was left.
   */
  delete(space: string, at: number, marked?: () => void): Promise<void>
  /** False if the space is not deleted. */
  reopen(space: string): Promise<boolean>
  list(): Promise<Marks>
  /** Takes in another store's. Of two marks for one space, the later life counts. */
  add(marks: Marks): Promise<void>
}

/** `anything` is for when hints may have been missed, or the store cannot tell what changed. A deletion has `seq` -1. */
export type Hint =
  | { readonly type: 'space'; readonly space: string; readonly seq: number }
  | { readonly type: 'revocations' }
  | { readonly type: 'anything' }

/** Carries presence between the processes that share a store. It keeps nothing, and never waits for a write. */
export interface Channel {
  /** To every other process, in order. A message may be lost, but nobody else may read, change or forge one. */
  send(message: string): void
  listen(listener: (message: string) => void): Unsubscribe
}

/**
 * A log for each space, which any number of processes may share. A store connects and migrates at its
 * first use. Every method may reject, and must work again once the cause has passed.
 */
export interface Store {
  /** One consistent read, which sees every write that resolved before the call, in any process. */
  read(space: string, afterSeq: number): Promise<Log>
  /**
   * Takes the space's lock, reads as `read` does, and calls `decide` at most once. If that returns an entry,
   * stores it as `log.seq + 1`. Resolves only when it is on disk. If `decide` throws, stores nothing and
   * rejects. After any other rejection the entry is stored whole or not at all. A restore waits for the lock.
   */
  write(space: string, afterSeq: number, decide: (log: Log) => Entry | undefined): Promise<void>
  /** Tells of what other processes changed. A hint may be late, lost or needless: it is only a reason to read. */
  watch(listener: (hint: Hint) => void): Unsubscribe
  /** Without it, peers see only those who are present on their own node. */
  readonly channel?: Channel | undefined
  /**
   * Without it, no space can be deleted. A store that wraps a built-in one may pass this on, if it keeps the spaces' names
   * and holds no copy of its own. It is not enumerable, so spreading a store leaves it out.
   */
  readonly deletions?: Deletions | undefined
  /** Every space that has an entry. */
  spaces(): Promise<string[]>
  /** Replaces every space and starts a new epoch, all or nothing. Revocations and deletions stay. */
  restore(spaces: AsyncIterable<SpaceLog> | Iterable<SpaceLog>): Promise<void>
  /** Storing the same revocation again changes nothing. */
  revoke(revocation: Revocation): Promise<void>
  /** It is called every few seconds. A list is never altered, and may be given again for as long as it is true. */
  revocations(): Promise<readonly Revocation[]>
  /** Waits for writes in progress. Closing twice is harmless; any other later call rejects. */
  close(): Promise<void>
}
