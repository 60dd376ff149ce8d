import { type AnyMemory, FactweaveError, quote, replicaOf, type WriteEvent, watchWrites } from '../core/index.js'

/** Counts since `countWrites` was called, of local and arriving writes alike. They mean what the server's metrics mean. */
export type Counters = Readonly<Record<WriteEvent, number>> & {
  /** Sessions whose writes reached this replica in the last five minutes. Only the server sees those that just read. */
  readonly activeSessions: number
}

export interface WriteCounter {
  read(): Counters
  stop(): void
}

const ACTIVE_MS = 300_000

/** Starts counting. A fact that vanishes is also reported, through `onError` and the status. */
export function countWrites(memory: AnyMemory): WriteCounter {
  const replica = replicaOf(memory)
  const { ledger } = replica
  const counts = { writes: 0, staleReads: 0, conflicts: 0, outranked: 0, refused: 0, vanished: 0 }
  const lastSeen = new Map<string | number, number>()
  const count = (event: WriteEvent, key = '') => {
    counts[event]++
    if (event !== 'vanished') return
    const message = `${quote(key)} lost its value with no retraction, expiry or erasure. See explain() for its claims.`
    ledger.report(new FactweaveError('invariant_broken', message))
  }
  const stops = [
    watchWrites(ledger, count, replica.schema),
    ledger.subscribe(({ commits }) => {
      const now = replica.now()
      for (const { records } of commits) {
        const claim = records.find(({ type }) => type === 'claim')
        if (claim) lastSeen.set(claim.session ?? claim.writer, now)
      }
    }),
  ]
  return {
    read() {
      const since = replica.now() - ACTIVE_MS
      for (const [session, at] of lastSeen) if (at < since) lastSeen.delete(session)
      return { ...counts, activeSessions: lastSeen.size }
    },
    stop() {
      for (const stop of stops) stop()
    },
  }
}
