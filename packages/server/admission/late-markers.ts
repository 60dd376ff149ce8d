import { type Applied, type Commit, type Ledger, type Random, rescue, Writer } from '../../core/index.js'

/** Writes again, each under its own actor, the records that an upload's erasures and prunes were not meant to take. */
export function rescueStored(ledger: Ledger, change: Pick<Applied, 'removed' | 'start'>, random: Random): Commit[] {
  if (!change.removed.length) return []
  const writers = new Map<string | undefined, Writer>()
  return rescue(ledger, change, {
    answersFor: () => true,
    writerFor({ actor }) {
      const writer = writers.get(actor) ?? new Writer({ actor }, random)
      writers.set(actor, writer)
      return writer
    },
  }).commits
}
