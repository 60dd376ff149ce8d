import { callWithin } from '../../core/index.js'
import { LATE_NOTICE, PRESSURE_NOTICE, recallLines } from '../journal/aside.js'
import { checkSections, GUIDE, sectionChanges, sectionLine } from '../journal/blocks.js'
import { todayNotice } from '../journal/dates.js'
import { type Journal, type Shown, show } from '../journal/journal.js'
import { summarizedCallLines } from '../journal/late-results.js'
import type { Line } from '../journal/pieces.js'
import type { PlannedEntry } from '../journal/write-entry.js'
import type { Section } from '../types.js'
import { assemble, HIGH_PRESSURE, messageTokens } from './assemble.js'
import type { Decision } from './decide.js'
import type { TurnInput } from './read-input.js'
import { unlock } from './unlock.js'

type Extend = Extract<Decision, { kind: 'extend' }>
type Rebase = Extract<Decision, { kind: 'rebase' }>

/**
 * Calls the app's `sections` and `recall`, and makes the journal's next entry from the decision and what they give.
 * Undefined if a section turns out to be private, as the journal must then be read again with its key.
 */
export async function runHooks(input: TurnInput, decision: Extend | Rebase): Promise<PlannedEntry | undefined> {
  const { thread, options, sources, view, transcript, overlays } = input
  const context = { view, threadId: thread.id, messages: transcript.messages, signal: options.signal }
  const given = options.sections
  const sections =
    given &&
    checkSections(typeof given === 'function' ? await callWithin('sections', () => given(context), options) : given)
  if (!thread.cipher && sections?.some((section) => section.private)) return void (await unlock(thread, options))

  const entry = decision.kind === 'extend' ? extended(input, decision, sections) : rebased(input, decision, sections)
  const shown: Shown = decision.kind === 'extend' ? decision.shown : new Map()
  for (const lines of [...(entry.base?.blocks ?? []), entry.changes]) show(shown, lines)
  const recalled = options.recall ? await recallLines(options, context, sources, shown, overlays) : []
  const today = options.dates ? todayNotice(view.asOf, transcript.messages, shown) : []
  return { ...entry, aside: [...today, ...recalled, ...entry.aside] }
}

function extended(input: TurnInput, { journal, shown, changes }: Extend, sections?: readonly Section[]): PlannedEntry {
  return {
    base: undefined,
    changes: changes.concat(sections ? sectionChanges(sections, shown) : []),
    aside: [...lateNotice(input, journal), ...pressureNotice(input, journal, shown)],
    seen: journal.seen,
  }
}

function rebased(input: TurnInput, decision: Rebase, sections: readonly Section[] = []): PlannedEntry {
  const { thread, sources, transcript, overlays, fingerprint } = input
  const { blocks, notes, partial, cause } = decision
  const linesOf = (often: boolean) => sections.filter((one) => (one.changes === 'often') === often).map(sectionLine)
  const base = {
    blocks: [[GUIDE], blocks.shared, [...linesOf(false), ...blocks.user, ...linesOf(true)], blocks.thread],
    ...fingerprint,
    summaries: overlays.map(({ record }) => record.id),
    cause,
    budget: Number.isFinite(sources.budget) ? sources.budget : undefined,
    partial,
  }
  const aside = [...summarizedCallLines(thread.id, transcript.messages, overlays), ...lateNotice(input)]
  return { base, changes: notes, aside, seen: new Map() }
}

function lateNotice({ transcript: { said } }: TurnInput, journal?: Journal): Line[] {
  const last = said[said.length - 1]
  return last?.joined && last.message.role === 'assistant' && journal?.last.after !== said.length ? [LATE_NOTICE] : []
}

function pressureNotice({ setting, transcript, view }: TurnInput, journal: Journal, shown: Shown): Line[] {
  const { contextWindow, tools, count } = setting
  // Only a model with tools can save anything.
  if (!contextWindow || !tools.length || shown.has(PRESSURE_NOTICE.id as string)) return []
  const added = transcript.said.slice(journal.last.after).map(({ message }) => message)
  const tokens = assemble(setting, transcript, journal, view, () => shown).tokens.total + messageTokens(added, count)
  return tokens >= contextWindow * HIGH_PRESSURE ? [PRESSURE_NOTICE] : []
}
