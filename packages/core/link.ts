import type { Status, SyncPoint } from './types.js'
import type { Unsubscribe, WaitOptions } from './wait.js'

/** What joins a ledger to a disk and a server. It learns of commits by subscribing to the ledger. */
export interface Link {
  /** The same object until something in it changes. */
  readonly status: Status
  /** A cheaper way than `status` to tell that it is closed. Every write asks. */
  readonly isClosed?: boolean
  onStatus(listener: (status: Status) => void): Unsubscribe
  /** Takes the id of any commit that the ledger has, whoever wrote it. */
  saved(commit: string, options?: WaitOptions): Promise<void>
  /** Takes the id of any commit that the ledger has. Rejects with `refused` if the ledger holds its refusal. */
  synced(commit: string, options?: WaitOptions): Promise<SyncPoint>
  sync(options?: WaitOptions): Promise<SyncPoint>
  connect(): void
  disconnect(): void
  /** Must set the connection to `closed`, and tell the status listeners, before it returns its promise. */
  close(): Promise<void>
}
