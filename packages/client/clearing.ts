import { closing, type Ledger } from '../core/index.js'
import type { Disk } from './disk/disk.js'
import type { OpenOptions } from './options.js'

interface Link {
  readonly options: OpenOptions
  readonly ledger: Ledger
  readonly disk: Disk | undefined
  disconnect(): void
  close(isDiscarding: boolean): Promise<void>
}

/** The links that were to clear their storage, and have yet to succeed. */
const owing = new WeakSet<Link>()

/** Empties a link that is closing. Only once all have heard that, so that nothing sends or stores the gaps that this leaves. */
export async function forget(link: Link, closed: Promise<void>): Promise<void> {
  link.disk?.stop()
  await undefined
  link.disconnect()
  link.ledger.forget()
  await closed
}

/** Closes the link, and deletes the space from memory and from the storage. */
export async function clear(link: Link): Promise<void> {
  const { space, storage } = link.options
  // Once this memory has been cleared, the storage may hold a later one's writes.
  if (link.ledger.isForgotten && !owing.has(link)) return
  owing.add(link)
  await forget(link, link.close(true))
  const handle = storage?.open(space, { changed() {}, damaged() {} })
  if (handle) await closing(handle, () => handle.clear())
  owing.delete(link)
}
