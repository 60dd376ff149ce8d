import {
  type Commit,
  getOrAdd,
  outrunRetractions,
  type Random,
  reissue,
  rescue,
  type StoredRecord,
  Writer,
} from '../../core/index.js'
import type { Reach } from './reach.js'
import type { Steps } from './steps.js'

interface Change {
  readonly accepted: readonly Commit[]
  readonly removed: readonly StoredRecord[]
  readonly start: number
}

const onTrial = ({ actor }: StoredRecord) => new Writer({ actor }, () => 0)

/** Writes again, each under its own actor, the records that an upload's erasures, prunes and copies were not meant to undo. */
export function* rescueStored(reach: Reach, change: Change, random: Random): Steps<Commit[]> {
  const writers = new Map<string | undefined, Writer>()
  const inEarnest = ({ actor }: StoredRecord) => getOrAdd(writers, actor, () => new Writer({ actor }, random))
  let copies: Commit[] = []
  if (change.removed.length) {
    const rescued = yield* reach.decide((ledger, isTrial) =>
      rescue(ledger, change, { answersFor: () => true, writerFor: isTrial ? onTrial : inEarnest }),
    )
    copies = rescued.commits
  }
  const outrun = outrunRetractions(reach.ledger, change.accepted.concat(copies))
  if (!outrun.length) return copies
  return copies.concat(yield* reach.decide((ledger, isTrial) => reissue(ledger, outrun, isTrial ? onTrial : inEarnest)))
}
