import { type SpaceStorage, type StorageEvents, startTimer } from '../../core/index.js'
import { storageError } from '../rows.js'

/** A handle's calls, which may assume that nothing else runs meanwhile. */
export interface Calls extends Omit<SpaceStorage, 'close'> {
  /** Makes the next `read` start from the beginning. */
  rewind(): void
}

interface Handle {
  /** Handles of one name share a log. */
  readonly name: string
  readonly space: string
  readonly events: StorageEvents
  readonly timeoutMs: number | undefined
}

/** What the handles on one store share, in this JavaScript runtime. */
export class CallQueue {
  private last: Promise<unknown> = Promise.resolve()
  private readonly handles = new Set<Handle>()
  private readonly kind: string

  constructor(kind: string) {
    this.kind = kind
  }

  /** Makes a handle's calls wait their turn, settle in time, and hint to the other handles of the same `name`. */
  share(calls: Calls, handle: Handle): SpaceStorage {
    const { name, space, timeoutMs = 30_000 } = handle
    let failed = false
    const run = <T>(call: () => Promise<T>) => {
      this.handles.add(handle)
      const start = () => {
        // A read that timed out may have gone on to mark updates as read.
        if (failed) calls.rewind()
        failed = false
        return call()
      }
      return this.take(start, timeoutMs).catch((error) => {
        failed = true
        throw storageError(error, this.kind, space)
      })
    }
    const write = async (call: () => Promise<void>) => {
      await run(call)
      for (const other of this.handles) if (other !== handle && other.name === name) other.events.changed()
    }
    return {
      read: () => run(calls.read),
      append: (update) => write(() => calls.append(update)),
      compact: (merge) => write(() => calls.compact(merge)),
      note: (note, change) => run(() => calls.note(note, change)),
      clear: () => write(calls.clear),
      close: async () => void this.handles.delete(handle),
    }
  }

  /** A call that times out keeps its turn until the store answers, so that no later call overlaps it. */
  private take<T>(call: () => Promise<T>, timeoutMs: number): Promise<T> {
    return new Promise((resolve, reject) => {
      let expired = false
      const expire = () => {
        expired = true
        reject(new Error(`it did not answer in ${timeoutMs} ms`))
      }
      const cancel = startTimer(timeoutMs, expire)
      this.last = this.last
        .then(async () => expired || resolve(await call()))
        .catch(reject)
        .then(cancel)
    })
  }
}
