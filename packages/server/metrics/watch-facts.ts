import {
  idOf,
  type Schema,
  type StoredRecord,
  type Unsubscribe,
  type WriteEvent,
  watchWrites,
} from '../../core/index.js'
import type { Observer } from '../events.js'
import type { FactsEvent } from './monitor-events.js'

interface Watch {
  readonly stop: Unsubscribe
  /** Held back until the change is on disk. */
  readonly pending: { event: WriteEvent; claim: StoredRecord | undefined }[]
}

/**
 * Runs the client's own counting over each loaded space. A claim counts only on the node that stored it, so that
 * nodes add up. A vanished fact counts wherever it is seen, as the fault may be that node's own.
 */
export function watchFacts(
  schemaOf: (space: string) => Schema | undefined,
  tell: (event: FactsEvent) => void,
): Observer {
  const watches = new Map<string, Watch>()
  return (event) => {
    if (event.type === 'loaded' || event.type === 'unloaded') {
      watches.get(event.space)?.stop()
      watches.delete(event.space)
    }
    if (event.type === 'loaded') {
      const pending: Watch['pending'] = []
      const note = (event: WriteEvent, _key?: string, claim?: StoredRecord) => void pending.push({ event, claim })
      watches.set(event.space, { pending, stop: watchWrites(event.ledger, note, schemaOf(event.space)) })
    }
    if (event.type !== 'changed') return
    const { space, seq, admitted, commits } = event
    const pending = watches.get(space)?.pending.splice(0) ?? []
    if (!pending.length) return
    const own = new Set(admitted.map(({ writer, clock }) => idOf(writer, clock)))
    const counts = new Map<WriteEvent, number>()
    for (const { event, claim } of pending) {
      if (event === 'vanished' || (claim && own.has(claim.commit))) counts.set(event, (counts.get(event) ?? 0) + 1)
    }
    tell({ type: 'facts', space, seq, counts, commits: () => commits.map(({ writer, clock }) => idOf(writer, clock)) })
  }
}
