import { coverageOf } from '../conversation/summaries.js'
import { type Journal, readJournal, type Shown, type Tally, tally, tokensOf } from '../journal/journal.js'
import { hasLateResult } from '../journal/late-results.js'
import { FACT } from '../journal/layers.js'
import type { Line } from '../journal/pieces.js'
import { planSnapshot, planUpdate, type Update } from '../journal/plan.js'
import { PRICES } from '../render/tokens.js'
import type { RebaseCause } from '../types.js'
import { assemble } from './assemble.js'
import type { TurnInput } from './read-input.js'

/** Below this many obsolete tokens, a rebase saves too little to be worth the thinking that it drops. */
const LEAST_WORTH_REBASING = 4096

/** Send the last request again, add the changes to its end, or start over from a new snapshot. */
export type Decision =
  | { kind: 'repeat'; journal: Journal; shown: Shown }
  | { kind: 'extend'; journal: Journal; shown: Shown; changes: Line[] }
  | ({ kind: 'rebase'; cause: RebaseCause | undefined } & ReturnType<typeof planSnapshot>)

/** It reads the facts too, as that must come before any await, while the shared catalog is still at this view. */
export function decide(input: TurnInput): Decision {
  const { thread, sources, transcript } = input
  const rebase = (cause: RebaseCause | undefined, update?: Update): Decision => ({
    kind: 'rebase',
    cause,
    ...planSnapshot(sources, update?.fresh),
  })
  const journal = readJournal(thread.replica.ledger, transcript, thread.cipher)
  if (typeof journal !== 'object') return rebase(transcript.isRewritten ? 'history' : journal)

  const sums = tally(journal, sources.count)
  const { shown, used } = sums
  const update = planUpdate(sources, journal, sums)
  const forced = forcedCause(input, journal, sums)
  if (forced) return rebase(forced, update)
  if (journal.last.after === transcript.said.length && !update.isDemanded) return { kind: 'repeat', journal, shown }
  // A demand may exceed the budget. Where that would force the next rebase, it comes now, or a retry would differ.
  if (!update.fits || exceedsLoweredBudget(input, journal, used, update.lines)) return rebase('budget', update)
  if (isCostly(input, journal, sums)) return rebase('cost', update)
  return { kind: 'extend', journal, shown, changes: update.lines }
}

function forcedCause(input: TurnInput, journal: Journal, { used, shown }: Tally): RebaseCause | undefined {
  const { options, sources, transcript, overlays, fingerprint } = input
  const { base } = journal
  if (transcript.isRewritten) return 'history'
  if (base.tools !== fingerprint.tools) return 'tools'
  if (base.setup !== fingerprint.setup) return 'instructions'
  const isBarred = (id: string) => id.startsWith(FACT) && !sources.user.admits(id.slice(FACT.length))
  if (options.filter && [...shown.keys()].some(isBarred)) return 'instructions'
  if (coverageOf(overlays) > coverageOf(journal.overlays)) return 'compaction'
  if (hasLateResult(journal, transcript.messages)) return 'history'
  const canShowMore = base.partial && sources.budget > (base.budget ?? Number.POSITIVE_INFINITY)
  return exceedsLoweredBudget(input, journal, used) || canShowMore ? 'budget' : undefined
}

function exceedsLoweredBudget({ sources }: TurnInput, { base }: Journal, used: number, added: Line[] = []): boolean {
  const { budget, count } = sources
  return budget < (base.budget ?? Number.POSITIVE_INFINITY) && used + tokensOf(added, count) > budget
}

/**
 * Every request pays again for the obsolete lines, while a rebase pays once for a cache miss. So a rebase comes when
 * those lines have cost as much as the miss would, but never inside a tool loop.
 */
function isCostly({ setting, transcript, view }: TurnInput, journal: Journal, sums: Tally): boolean {
  const { obsolete, carried, shown } = sums
  const { said } = transcript
  if (obsolete < LEAST_WORTH_REBASING || said[said.length - 1]?.message.role !== 'user') return false
  const { total } = assemble(setting, transcript, journal, view, () => shown).tokens
  return carried * PRICES.cached > (total - obsolete) * (PRICES.fresh - PRICES.cached)
}
