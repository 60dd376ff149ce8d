import type { FactweaveError } from '../../core/index.js'
import type { Admitted, Rejected, Upload } from '../admission/admit.js'
import type { Broadcast } from './broadcast.js'

/** One who follows a room. It is called only when the ledger holds just what is on disk. */
export interface Member {
  /** It reads the ledger outside its tasks, so the room must stay loaded. */
  readonly readsLedger?: boolean
  changed(broadcast: Broadcast): void
  /** Ends each batch, after its tasks. */
  settled(): void
  /** The ledger was thrown away. What the member was sent still holds, unless the store was restored. */
  reset(reason: ResetReason): void
}

/** After `deleted`, the room has no members and fails every task. */
export type ResetReason = 'restored' | 'unavailable' | 'deleted'

/** Tasks end in order, each after the room has caught up with all that the store held when it was queued. */
export interface Task {
  readonly upload?: Upload | undefined
  /** Is not sent its own commits. */
  readonly sender?: Member
  /** It does not read the ledger, so a room that dozes need not wake for it. */
  readonly isLight?: boolean
  done(outcome: Admitted | Rejected | undefined): void
  failed(error: FactweaveError): void
}

/** A batch takes no more uploads past this size, so that other spaces get their turn. */
const BATCH_BYTES = 256 * 1024

/** Takes the tasks of one batch from the front of the queue. */
export function takeBatch(queue: Task[]): Task[] {
  let count = 0
  for (let bytes = 0; count < queue.length && bytes < BATCH_BYTES; ) bytes += queue[count++]?.upload?.update.length ?? 0
  return queue.splice(0, count)
}
