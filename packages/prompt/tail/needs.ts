// What a turn needs beyond what is held. Each answer errs towards fetching more.

import {
  FactweaveError,
  fetchRecords,
  isId,
  type Ledger,
  namedBy,
  positionOf,
  type Replica,
  type WaitOptions,
} from '../../core/index.js'
import type { Branch } from '../conversation/branch.js'
import type { Gap } from '../conversation/cut.js'
import { compareNodes } from '../conversation/nodes.js'
import { bestOverlays, coverageOf, overlaysOf, placeOf, spansGap } from '../conversation/summaries.js'
import { countOf, summaryValueOf } from '../conversation/summary-value.js'
import { answersIn, resultsOf } from '../conversation/tool-pairs.js'
import { storedTranscript, type Transcript } from '../conversation/transcript.js'
import type { Tree } from '../conversation/tree.js'
import { entryOf } from '../journal/entry.js'
import { lastBaseIn } from '../journal/journal.js'
import { SUMMARY } from '../messages/record-types.js'

/** The elided records among these, and among all that those which are held name. */
export function elidedUnder(ledger: Ledger, roots: readonly string[]): string[] {
  if (!ledger.elided) return []
  const ids = new Set(roots)
  const elided: string[] = []
  for (const id of ids) {
    const record = ledger.get(id)
    if (record) for (const named of namedBy(record)) ids.add(named)
    else if (ledger.isElided(positionOf(id))) elided.push(id)
  }
  return elided
}

/** False if a restore of the server has lost some. They then count as records that have yet to arrive. */
export const fetchUnlessLost = (replica: Replica, ids: readonly string[], options: WaitOptions): Promise<boolean> =>
  fetchRecords(replica, ids, options).then(
    () => true,
    (error) => (error instanceof FactweaveError && error.code === 'missing_records' ? false : Promise.reject(error)),
  )

/** Takes a round trip for each level of pieces. False if some are lost. */
export async function fetchUnder(replica: Replica, roots: readonly string[], options: WaitOptions): Promise<boolean> {
  const asked = new Set<string>()
  for (let isWhole = true; ; ) {
    // What the disk budget unloads again is left to the caller.
    const ids = elidedUnder(replica.ledger, roots).filter((id) => !asked.has(id) && asked.add(id))
    if (!ids.length) return isWhole
    isWhole = (await fetchUnlessLost(replica, ids, options)) && isWhole
  }
}

/** The entries from which the next request is read. */
export const journalIn = (entries: Transcript['entries']): string[] =>
  entries.slice(Math.max(0, lastBaseIn(entries))).map(({ entry }) => entry.record.id)

/** The journals that the next turn is likely to read: that of the stored messages, and the last of the app's own. */
export function journalsOf(branch: Branch): string[] {
  const { tree } = branch
  const last = [...tree.anchored.values()].flat().sort(compareNodes).pop()
  const own = tree.pathTo(last).flatMap(({ record }) => entryOf(record) ?? [])
  return [...journalIn(storedTranscript(branch).entries), ...journalIn(own.map((entry) => ({ entry, after: 0 })))]
}

/** The summaries that the last snapshot was taken with. */
export const summariesIn = ({ entries }: Transcript): readonly string[] =>
  entries[lastBaseIn(entries)]?.entry.base?.summaries ?? []

/** Whether a turn on this branch could come out otherwise if the tree held more of what is before it. */
export function needsEarlier(branch: Branch): boolean {
  const { tree } = branch
  if (branch.isUnloaded) return true
  if (!tree.top && !tree.cut) return false
  const transcript = storedTranscript(branch)
  return !transcript.gap || !isBridged(tree, transcript, transcript.gap)
}

function isBridged(tree: Tree, transcript: Transcript, gap: Gap): boolean {
  const { ledger, threadId } = tree
  const { entries, messages } = transcript
  const best = bestOverlays(ledger, threadId, transcript)
  const bridge = best.find((overlay) => spansGap(overlay, gap))
  // The summaries that were not fetched are known only to be narrower than the cut's.
  if (!bridge || countOf(bridge.record) < gap.cut.covered) return false
  const mayWin = ledger.records(SUMMARY, threadId).some((record) => {
    const first = summaryValueOf(record)?.first
    if (!isId(first) || countOf(record) < countOf(bridge.record) || placeOf(record, transcript)) return false
    return gap.cut.kept.includes(first) || !tree.nodes.has(tree.currentId(first))
  })
  if (mayWin) return false

  // The call of a result that has none in the tail may be before it.
  const tail = messages.slice(gap.end)
  const answers = answersIn(tail)
  if (tail.some((message) => resultsOf(message).some((result) => !answers.has(result)))) return false

  const start = entries[lastBaseIn(entries)]
  if (!start) return !tree.top || !!gap.cut.bare
  const summaries = summariesIn(transcript).flatMap((id) => ledger.get(id) ?? [])
  // A journal whose snapshot is older than the bridge is only read, to be rebased.
  if (coverageOf(summaries.map((record) => ({ record }))) < coverageOf(best)) return true
  return overlaysOf(summaries, transcript, start.after).some((overlay) => spansGap(overlay, gap))
}
