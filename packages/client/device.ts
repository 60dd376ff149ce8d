import { type AnyMemory, assertOwner, fail, isBaseline, replicaOf } from '../core/index.js'
import { clear } from './clearing.js'
import { linkOf } from './device-link.js'

export interface ClearOptions {
  /** Clear even though that loses writes which the server has not acknowledged. */
  discardUnsent?: boolean | undefined
}

/** Takes in what other tabs and processes have saved, without waiting for the storage to say so. */
export async function reload(memory: AnyMemory): Promise<void> {
  const { disk } = linkOf(memory)
  await disk?.pass(true)
  if (disk?.failure) throw disk.failure
}

/**
 * For signing out: closes and empties the memory, here and in other tabs, and deletes the space from this device.
 * The server keeps its copy. Fails with `unsent_writes`, changing nothing, if that would lose a write.
 */
export async function clearDevice(memory: AnyMemory, { discardUnsent }: ClearOptions = {}): Promise<void> {
  const link = linkOf(memory)
  assertOwner(replicaOf(memory))
  const { ledger, server, bookmark, recovery } = link
  if (!discardUnsent) await reload(memory)
  if (!discardUnsent && !ledger.isForgotten) {
    const held = ledger
      .since(server?.outbox.vector ?? bookmark.vector)
      .filter(({ clock, records }) => clock > 0 && !records.some(isBaseline))
    const unsent = held.length + recovery.unsent
    if (unsent) {
      const advice = 'Await memory.sync() first, or pass { discardUnsent: true }.'
      fail('unsent_writes', `This device holds ${unsent} commit(s) that the server does not. ${advice}`)
    }
  }
  await clear(link)
}
