import { type Replica, replicaOf, type Unsubscribe } from '../core/index.js'

/** Timers overflow past this. */
const LONGEST_DELAY_MS = 2 ** 31 - 1

/** When a validity window of a watched key next opens or closes. */
function nextEdge(replica: Replica, matches: (key: string) => boolean): number {
  const now = replica.now()
  let edge = Number.POSITIVE_INFINITY
  for (const key of replica.ledger.index.keysWithWindows(replica.scope)) {
    if (matches(key)) edge = Math.min(edge, replica.state(key, now)?.span?.to ?? edge)
  }
  return edge - now
}

/** Calls the listener when a matching key may have changed: by a write, or by time alone. */
export function watchKeys(
  memory: { readonly space: string },
  matches: (key: string) => boolean,
  listener: () => void,
): Unsubscribe {
  const replica = replicaOf(memory)
  let timer: ReturnType<typeof setTimeout> | undefined
  const arm = () => {
    clearTimeout(timer)
    const delay = nextEdge(replica, matches)
    if (Number.isFinite(delay)) timer = setTimeout(changed, Math.min(delay, LONGEST_DELAY_MS))
  }
  const changed = () => {
    arm()
    listener()
  }
  const stop = replica.subscribe(({ keys }) => keys.some(matches) && changed())
  arm()
  return () => {
    stop()
    clearTimeout(timer)
  }
}
