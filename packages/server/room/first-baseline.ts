import { encodeUpdate } from '../../core/index.js'
import type { Room } from './room.js'

/** A store that cannot be written is not tried again by every read. */
const RETRY_MS = 60_000

const attempts = new WeakMap<Room, { failedAt?: number; done: Promise<void> }>()

/**
 * Any write brings the baselines that are due. Where only version 0.1 has written, a read has to ask for them, with an
 * empty upload. It never rejects: without them, the read only gives a long version.
 */
export async function ensureBaselines(room: Room, now: number): Promise<void> {
  const last = attempts.get(room)
  if (last && now - (last.failedAt ?? now) < RETRY_MS) return last.done
  const attempt: { failedAt?: number; done: Promise<void> } = {
    done: new Promise((resolve) => {
      const done = () => resolve(void attempts.delete(room))
      const failed = () => {
        attempt.failedAt = now
        resolve()
      }
      room.enqueue({ upload: { update: encodeUpdate([]), rights: undefined, leftOut: new Set() }, done, failed })
    }),
  }
  attempts.set(room, attempt)
  return attempt.done
}
