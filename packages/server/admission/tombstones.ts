import { type Commit, idOf, type Ledger, type Range, type SystemValues } from '../../core/index.js'

/** Keeps each prune record far below the size of the largest record. */
const RANGES_PER_RECORD = 10_000

/** The hash that is its id proves whose it is. Any other writer may have been claimed by a peer that only read it. */
function namesItsActor(ledger: Ledger, writer: number): boolean {
  return (ledger.get(idOf(writer, 0))?.value as SystemValues['writer'] | undefined)?.actor !== undefined
}

/**
 * A sender that may not erase can still bring its own records as tombstones, having carried out an erasure that is
 * then refused. Other replicas may hold those records, so these prunes make all of them agree with the server.
 */
export function prunesFor(ledger: Ledger, accepted: readonly Commit[]): SystemValues['prune'][] {
  const ranges: [...Range][] = []
  for (const { writer, clock, size, records } of accepted) {
    if (records.length === size || !namesItsActor(ledger, writer)) continue
    let from = clock
    for (const end of [...records.map((record) => record.clock), clock + size]) {
      const last = ranges.at(-1)
      if (last?.[0] === writer && last[1] + last[2] === from) last[2] += end - from
      else if (end > from) ranges.push([writer, from, end - from])
      from = end + 1
    }
  }
  const prunes = []
  while (ranges.length) prunes.push({ ranges: ranges.splice(0, RANGES_PER_RECORD) })
  return prunes
}
