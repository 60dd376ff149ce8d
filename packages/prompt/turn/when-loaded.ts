import { bucketOf, fetchFound, getOrAdd, QUERY_LIMIT, type WaitOptions } from '../../core/index.js'
import { erasedElsewhere } from '../journal/layers.js'
import type { Message } from '../messages/message.js'
import { SUMMARY } from '../messages/record-types.js'
import { elidedUnder, fetchUnder, journalIn, needsEarlier } from '../tail/needs.js'
import { failOffline, type Tail, unlessOffline } from '../tail/tail.js'
import { catchUpOnErasures, type ThreadState, transcriptOf } from './thread-state.js'

export interface Demand extends WaitOptions {
  readonly messages?: readonly Message[] | undefined
  /** Whether the tail that the handle now has is of no use. */
  needsWhole?(): boolean
  /** Ids to fetch too, with all that they name, if a server is in reach. */
  wants?(): string[]
}

const MOST_LOADS = 10

/** Calls `run` at a moment when all that a turn reads is held: at once, if nothing is ever elided for this handle. */
export function whenLoaded<T>(thread: ThreadState, demand: Demand, run: () => Promise<T>): Promise<T> {
  return thread.tail ? loadThenRun(thread, thread.tail, demand, run) : run()
}

async function loadThenRun<T>(thread: ThreadState, tail: Tail, demand: Demand, run: () => Promise<T>): Promise<T> {
  const { id, replica, branch } = thread
  const { tree } = branch
  const { messages, signal, timeoutMs } = demand
  const options = { signal, timeoutMs }
  replica.link.used?.(id)
  let isOnline = true
  let hasExtras = false
  let isLost = false
  for (let loads = 0; loads < MOST_LOADS; loads++) {
    catchUpOnErasures(thread)
    // Any entry, however old, may be the one that the app's own messages go on from.
    const isWhole = !!messages || !!demand.needsWhole?.()
    const hasLoose = !!messages && [...tree.refresh().outside.values()].some((node) => tree.isAnchored(node))
    const isShort = isWhole ? !!(tree.top || tree.cut) || hasLoose : needsEarlier(branch)
    if (isShort && !isOnline) break
    if (isShort || (isOnline && loads < 2 && tail.isStale)) {
      isOnline = await tail.load(options, isWhole)
      continue
    }
    const journal: string[] = replica.ledger.elided && !isLost ? journalIn(transcriptOf(thread, messages).entries) : []
    const wanted = hasExtras || !isOnline || !replica.ledger.elided ? [] : (demand.wants?.() ?? [])
    const buckets = hasExtras || !isOnline ? [] : bucketsErasedElsewhere(thread)
    if (!buckets.length && !elidedUnder(replica.ledger, journal.concat(wanted)).length) return run()
    hasExtras = true
    const [isFound] = await Promise.all([
      fetchUnder(replica, journal, options),
      unlessOffline(fetchUnder(replica, wanted, options)),
      buckets.length &&
        unlessOffline(fetchFound(replica, { of: 'subjects', buckets, count: QUERY_LIMIT }, options)).then(
          (isDone) => isDone || asked.delete(thread),
        ),
    ])
    isLost ||= !isFound
  }
  return failOffline(id, 'What this needs of the thread')
}

/** For each handle, the subjects that it has asked after, each with the number of markers that its space had then. */
const asked = new WeakMap<ThreadState, Set<string>>()

/** A summary goes with a line that a shared memory has erased, and only the line's piece can tell that it must. */
function bucketsErasedElsewhere(thread: ThreadState): number[] {
  const { id, layers, replica } = thread
  if (!replica.ledger.elided) return []
  const known = getOrAdd(asked, thread, () => new Set<string>())
  const subjects = layers.flatMap((layer) => {
    const markers = layer.replica.ledger.records('erase').length
    const isNew = (subject: string) => !known.has(`${markers} ${subject}`) && known.add(`${markers} ${subject}`)
    return erasedElsewhere(layer, replica.ledger.records(SUMMARY, id)).filter(isNew)
  })
  return subjects.slice(0, QUERY_LIMIT).map(bucketOf)
}
