import { nextEdge, type Replica, replicaOf, type Unsubscribe } from '../core/index.js'

/** Timers stand still while a device sleeps, and know nothing of a clock that is set, so none is trusted for longer. */
const LONGEST_DELAY_MS = 60_000

/** For as long as this stays the same, so do the matching keys. */
export const stampOf = (replica: Replica, matches: (key: string) => boolean): string =>
  `${replica.ledger.cursor().stamp} ${nextEdge(replica.pin(), matches)}`

/** Calls the listener when a matching key may have changed: by a write, an erasure, or time alone. */
export function watchKeys(
  memory: { readonly space: string },
  matches: (key: string) => boolean,
  listener: () => void,
): Unsubscribe {
  const replica = replicaOf(memory)
  let timer: ReturnType<typeof setTimeout> | undefined
  const arm = () => {
    clearTimeout(timer)
    const delay = nextEdge(replica.pin(), matches) - replica.now()
    if (Number.isFinite(delay)) timer = setTimeout(changed, Math.min(delay, LONGEST_DELAY_MS))
  }
  const changed = () => {
    arm()
    listener()
  }
  const stop = replica.ledger.subscribe((applied) => {
    // Erasing a message takes its quote from a claim, and names no key.
    if (applied.removed.length || applied.revived.length || replica.keysIn(applied).some(matches)) changed()
  })
  arm()
  return () => {
    stop()
    clearTimeout(timer)
  }
}
