// What a turn needs beyond what is held. Each answer errs towards fetching more.

import {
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
import { bestOverlays, coverageOf, overlaysOf, placeOf, spansGap } from '../conversation/summaries.js'
import { countOf, summaryValueOf } from '../conversation/summary-value.js'
import { answersIn, resultsOf } from '../conversation/tool-pairs.js'
import { storedTranscript, type Transcript } from '../conversation/transcript.js'
import type { Tree } from '../conversation/tree.js'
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

/** One round trip for each level of pieces. */
export async function fetchUnder(replica: Replica, roots: readonly string[], options: WaitOptions): Promise<void> {
  const asked = new Set<string>()
  for (;;) {
    // What the disk budget unloads again is left to the caller.
    const ids = elidedUnder(replica.ledger, roots).filter((id) => !asked.has(id) && asked.add(id))
    if (!ids.length) return
    await fetchRecords(replica, ids, options)
  }
}

/** The entries from which the next request is read. */
export const journalIn = (entries: Transcript['entries']): string[] =>
  entries.slice(Math.max(0, lastBaseIn(entries))).map(({ entry }) => entry.record.id)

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
