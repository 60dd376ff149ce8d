import type { WaitOptions } from '../../core/index.js'
import type { Host } from '../host.js'
import { MemoryServices } from '../store/memory-services.js'
import type { Services } from '../store/services.js'
import type { Hint } from '../store/store.js'
import { indexOf } from '../store/store-index.js'

/** How long a server that stops waits for the handlers that it has told to. */
const CLOSE_MS = 5000

interface Running {
  readonly signal: AbortSignal
  wake(): void
  close(options?: WaitOptions): Promise<void>
}

/** The feeds that run on one node. */
export class Feeds {
  readonly services: Services
  /** Set for an app's own store, which cannot note its writes itself. */
  private readonly standIn: MemoryServices | undefined
  private readonly running = new Set<Running>()

  constructor({ store }: Host) {
    const own = indexOf(store)?.services
    this.standIn = own ? undefined : new MemoryServices(() => store.spaces())
    this.services = own ?? (this.standIn as Services)
  }

  add<Feed extends Running>(feed: Feed): Feed {
    for (const other of this.running) if (other.signal.aborted) this.running.delete(other)
    this.running.add(feed)
    return feed
  }

  hint(hint: Hint): void {
    if (hint.type === 'revocations') return
    if (hint.type === 'space' && hint.seq < 0) this.standIn?.forget(hint.space)
    else if (hint.type === 'space') this.standIn?.changed(hint.space)
    // If this fails, so do the reads of whoever handles a space, and those are reported.
    else this.standIn?.changedAll().catch(() => {})
    for (const feed of this.running) feed.wake()
  }

  async close(): Promise<void> {
    await Promise.allSettled(Array.from(this.running, (feed) => feed.close({ timeoutMs: CLOSE_MS })))
  }
}
