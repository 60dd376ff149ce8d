import {
  type Commit,
  getOrAdd,
  type Ledger,
  outrunRetractions,
  type Random,
  reissue,
  rescue,
  type StoredRecord,
  Writer,
} from '../../core/index.js'

interface Change {
  readonly accepted: readonly Commit[]
  readonly removed: readonly StoredRecord[]
  readonly start: number
}

/** Writes again, each under its own actor, the records that an upload's erasures, prunes and copies were not meant to undo. */
export function rescueStored(ledger: Ledger, change: Change, random: Random): Commit[] {
  const writers = new Map<string | undefined, Writer>()
  const writerFor = ({ actor }: StoredRecord) => {
    return getOrAdd(writers, actor, () => new Writer({ actor }, random))
  }
  const copies = change.removed.length ? rescue(ledger, change, { answersFor: () => true, writerFor }).commits : []
  const outrun = outrunRetractions(ledger, change.accepted.concat(copies))
  return outrun.length ? copies.concat(reissue(ledger, outrun, writerFor)) : copies
}
