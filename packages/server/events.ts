import type { Commit, FactweaveError, Ledger, StoredRecord } from '../core/index.js'
import type { CloseReason } from '../protocol/index.js'

interface Who {
  readonly space: string
  readonly actor: string | undefined
}

/** What a server does, for metrics and logs. Only `ledger`, `commits` and `removed` hold user content. */
export type ServerEvent =
  /** A connection was let in. `sessions` is how many the space now has on this node. */
  | (Who & { readonly type: 'connected'; readonly session: string | undefined; readonly sessions: number })
  /** Follows each `connected`. There is no reason if the client left. */
  | (Who & { readonly type: 'disconnected'; readonly reason: CloseReason | undefined; readonly sessions: number })
  /** A connection was closed before it was let in. */
  | { readonly type: 'denied'; readonly space: string; readonly reason: CloseReason }
  /** The space was read into a new ledger, which stands until `unloaded`. */
  | { readonly type: 'loaded'; readonly space: string; readonly ledger: Ledger; readonly bytes: number }
  | { readonly type: 'unloaded'; readonly space: string }
  /** The ledger moved on to `seq`. Read it during the call only, while it holds just what is on disk. */
  | {
      readonly type: 'changed'
      readonly space: string
      readonly seq: number
      readonly ledger: Ledger
      /** The ledger's `size` before the change. */
      readonly start: number
      /** All that arrived, from any node. */
      readonly commits: readonly Commit[]
      /** Those of `commits` that this node stored. Count these, so that no commit counts on two nodes. */
      readonly admitted: readonly Commit[]
      readonly removed: readonly StoredRecord[]
      /** The size of the entry that this node stored, or 0. */
      readonly bytes: number
      readonly durationMs: number
    }
  | (Who & { readonly type: 'refused'; readonly commit: string; readonly code: string })
  /** Commits that were neither stored nor refused, as they are not this sender's to upload, or not yet. */
  | (Who & { readonly type: 'left_out'; readonly commits: number })
  /** The server began to read a connection more slowly. */
  | (Who & { readonly type: 'throttled' })
  /** This node deleted or reopened a space. Its name is left out, so that no log keeps it. */
  | { readonly type: 'deleted' | 'reopened'; readonly space: undefined }
  /** The store, a hook or a subscriber failed. The server goes on. */
  | { readonly type: 'error'; readonly space: string | undefined; readonly error: FactweaveError }

export type Observer = (event: ServerEvent) => void
