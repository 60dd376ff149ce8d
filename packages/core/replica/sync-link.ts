import type { Unsubscribe, WaitOptions } from '../base/wait.js'
import type { Vector } from '../format/ids.js'
import type { Ask, Found } from '../format/query.js'
import type { Line } from './line.js'
import type { Memory, SyncPoint } from './types.js'

export interface SyncOptions extends WaitOptions {
  /** Does not wait for the writes that a full space has no room for. */
  onlyWhatFits?: boolean
}

/** What joins a ledger to a disk and a server. It learns of commits by subscribing to the ledger. */
export interface SyncLink extends Pick<Memory, 'status' | 'onStatus' | 'connect' | 'disconnect'> {
  /** A cheaper way than `status` to tell that it is closed. Every write asks. */
  readonly isClosed?: boolean
  /** Absent without a server. */
  readonly line?: Line | undefined
  /** What the server is known to have. Absent where a sync leaves no write behind. */
  readonly stored?: Vector | undefined
  /** The server's time, where it has been measured. */
  readonly serverNow?: number | undefined
  /** Set where a deletion may have been lost, and only `merge` can bring back what it took. */
  readonly needsRevival?: boolean
  /** Whether the server may have history that the ledger lacks, and that a sync would not bring. */
  readonly isPartial?: boolean
  /** Whether it was opened with `history: 'on-demand'`. Any other link that is partial has yet to finish syncing. */
  readonly isOnDemand?: boolean
  /**
   * Resolves once the ledger has taken in what the server sent in answer. Undefined means that the ledger turned out to
   * hold the whole space. Rejects with `not_loaded` while no server is in reach. Use it through `fetch.ts`.
   */
  ask(ask: Ask, options?: WaitOptions): Promise<Found | undefined>
  /** Calls `refresh` after each catch-up that has elided something. `sync()` waits for it. */
  onStale?(refresh: () => Promise<void>): Unsubscribe
  /** Says that the thread is in use, so that it is among the last to be unloaded. */
  used?(thread: string): void
  /** Takes the id of any commit that the ledger has, whoever wrote it. */
  saved(commit: string, options?: WaitOptions): Promise<void>
  /** Takes the id of any commit that the ledger has. Rejects with `refused` if the ledger holds its refusal. */
  synced(commit: string, options?: WaitOptions): Promise<SyncPoint>
  sync(options?: SyncOptions): Promise<SyncPoint>
  /** Must set the connection to `closed`, and tell the status listeners, before it returns its promise. */
  close(): Promise<void>
}
