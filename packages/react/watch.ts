import { type Replica, replicaOf, type Unsubscribe } from '../core/index.js'

/** Timers stand still while a device sleeps, and know nothing of a clock that is set, so none is trusted for longer. */
const LONGEST_DELAY_MS = 60_000

/** When a validity window of a watched key next opens or closes. */
function nextEdge(replica: Replica, matches: (key: string) => boolean): number {
  const now = replica.now()
  let edge = Number.POSITIVE_INFINITY
  for (const key of replica.ledger.keysWithWindows(replica.scope)) {
    if (matches(key)) edge = Math.min(edge, replica.state(key, now)?.span?.to ?? edge)
  }
  return edge
}

/** For as long as this stays the same, so do the matching keys. */
export const stampOf = (replica: Replica, matches: (key: string) => boolean): string =>
  `${replica.ledger.cursor().stamp} ${nextEdge(replica, matches)}`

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
    const delay = nextEdge(replica, matches) - replica.now()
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
