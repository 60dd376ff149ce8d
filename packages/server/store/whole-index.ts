import {
  bytesOf,
  type Commit,
  decodeUpdate,
  elide,
  encodeDated,
  findIn,
  groupCommits,
  joinRanges,
  Ledger,
  parseRuns,
  type Range,
  rangesOutside,
  seal,
  tombstonesAt,
  unseal,
} from '../../core/index.js'
import type { Log, SpaceLog } from './store.js'
import type { News, SpaceReader, StoreIndex } from './store-index.js'

interface Logs {
  read(space: string): Log
  replace(log: SpaceLog): void
  /** Runs the work once all earlier work has ended. */
  inTurn<T>(work: () => T | Promise<T>): Promise<T>
}

const sizeOf = (updates: readonly Uint8Array[]) => updates.reduce((sum, { length }) => sum + length, 0)

/** An index that reads the whole log for every call. */
export function wholeIndex(logs: Logs): StoreIndex {
  const ledgerOf = (space: string) => {
    const ledger = new Ledger(() => {})
    ledger.merge(logs.read(space).updates.map(unseal))
    return ledger
  }
  const follow = (space: string, afterSeq: number): News => {
    const log = logs.read(space)
    const news = { ...log, isCore: !afterSeq, bytes: sizeOf(log.updates) }
    if (afterSeq >= log.seq) return { ...news, updates: [] }
    const ledger = ledgerOf(space)
    if (!afterSeq) return { ...news, updates: [seal(encodeDated(ledger.since().map((commit) => elide(commit))))] }
    const dead = seal(encodeDated(ledger.deleted(ledger.vector()).map(tombstonesAt)))
    return { ...news, updates: [...log.updates.slice(afterSeq - log.seq), dead] }
  }
  const readerOf = (space: string, run: Logs['inTurn']): SpaceReader => ({
    find: (query) => run(() => findIn(ledgerOf(space), query)),
    read: (ranges, maxBytes = 2 ** 21) =>
      run(() => {
        const ledger = ledgerOf(space)
        const all = joinRanges(ranges).flatMap((range) => ledger.pieces(range))
        let bytes = 0
        const pieces = all.filter((piece) => {
          const fits = bytes < maxBytes
          bytes += bytesOf(piece)
          return fits
        })
        return { pieces, rest: joinRanges(all.slice(pieces.length).map(rangeOf)) }
      }),
  })
  return {
    follow: (space, afterSeq) => logs.inTurn(() => follow(space, afterSeq)),
    reader: (space) => readerOf(space, logs.inTurn),
    write: (space, afterSeq, decide) =>
      logs.inTurn(async () => {
        const news = follow(space, afterSeq)
        const effects = await decide(
          news,
          readerOf(space, async (work) => work()),
        )
        if (!effects) return news
        const { commits, dead = [], redated = [] } = effects
        const rewrite = (update: Uint8Array) => {
          const { ready, waiting } = groupCommits(parseRuns(decodeUpdate(unseal(update))), () => 0)
          for (const record of [...ready, ...waiting].flatMap(({ records }) => records)) {
            if (!rangesOutside([[record.writer, record.clock, 1]], dead.map(tombstonesAt)).length)
              record.gone = 'pruned'
            record.offset = redated.find(({ id }) => id === record.id)?.offset ?? record.offset
          }
          return seal(encodeDated([...ready, ...waiting]))
        }
        const stored = logs.read(space).updates
        const updates = [...(dead.length + redated.length ? stored.map(rewrite) : stored), seal(encodeDated(commits))]
        logs.replace({ space, seq: news.seq + 1, updates })
        return { seq: news.seq + 1, bytes: sizeOf(updates) }
      }),
  }
}

const rangeOf = ({ writer, clock, size }: Commit): Range => [writer, clock, size]
