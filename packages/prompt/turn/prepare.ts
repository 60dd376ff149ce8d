import { awaitDemand, callWithin, demandOf, fail, quote, Snapshot } from '../../core/index.js'
import { type Node, nodeOf } from '../conversation/nodes.js'
import { Question } from '../conversation/question.js'
import { bestOverlays, coverageOf, type Overlay } from '../conversation/summaries.js'
import { openCalls } from '../conversation/tool-pairs.js'
import type { Transcript } from '../conversation/transcript.js'
import { LATE_NOTICE, PRESSURE_NOTICE, recallLines } from '../journal/aside.js'
import { checkSections, GUIDE, sectionChanges, sectionLine } from '../journal/blocks.js'
import type { Reading } from '../journal/changes.js'
import { type Journal, readJournal, type Shown, show, type Tally, tally, tokensOf } from '../journal/journal.js'
import { hasLateResult, summarizedCallLines } from '../journal/late-results.js'
import { FACT } from '../journal/layers.js'
import type { Line } from '../journal/pieces.js'
import { planSnapshot, planUpdate, type Sources } from '../journal/plan.js'
import { type PlannedEntry, writeEntry } from '../journal/write-entry.js'
import { checkTools } from '../messages/check-message.js'
import { digest } from '../messages/digest.js'
import { setFilter, toolsUnder } from '../render/filter.js'
import { checkBudget, counterOf } from '../render/tokens.js'
import type { PrepareOptions, RebaseCause, Section, SectionContext, Turn } from '../types.js'
import { assemble, HIGH_PRESSURE, messageTokens, type Setting } from './assemble.js'
import { checkPrepareOptions } from './check-options.js'
import { compact } from './compact.js'
import { keysWrittenBy } from './demands.js'
import { catchUpOnErasures, type ThreadState, transcriptOf } from './thread-state.js'

/** Prices against plain input, by which a rebase is weighed. */
const READ_PRICE = 0.1
const WRITE_PRICE = 1.25
/** Below this many obsolete tokens, a rebase saves too little to be worth the thinking that it drops. */
const LEAST_WORTH_REBASING = 4096
const MOST_ATTEMPTS = 100

/** One try at a turn, from one pin. It gives up if the thread changes, or records go, while the app's hooks run. */
class Attempt {
  private readonly thread: ThreadState
  private readonly options: PrepareOptions
  private readonly setting: Setting
  private readonly sources: Sources
  private readonly transcript: Transcript
  private readonly context: SectionContext
  private readonly overlays: readonly Overlay[]
  private readonly fingerprint: { setup: string; tools: string | undefined }

  constructor(thread: ThreadState, options: PrepareOptions, setting: Setting, commits: readonly string[]) {
    this.thread = thread
    this.options = options
    this.setting = setting
    catchUpOnErasures(thread)
    const asOf = thread.replica.now()
    const readings = thread.layers.map((layer) => {
      const admits = (layer.scope === 'user' && options.filter) || (() => true)
      const written = [...keysWrittenBy(layer.replica, layer.space ? [] : commits)]
      return {
        layer,
        view: layer.replica.pin({ asOf }),
        admits,
        demanded: new Set(written.filter((key) => admits(key))),
      }
    })
    const user = readings.find(({ layer }) => layer.scope === 'user') as Reading
    setFilter(user.view, options.filter)
    this.sources = { readings, user, commits, budget: checkBudget(options.tokenBudget), count: setting.count }
    this.transcript = transcriptOf(thread, options.messages)
    const { messages } = this.transcript
    this.context = { view: user.view, threadId: thread.id, messages, signal: options.signal }
    this.overlays = bestOverlays(thread.replica.ledger, thread.id, this.transcript.said)
    const shared = thread.layers.flatMap(({ scope, prefix }) => (scope === 'shared' ? prefix : []))
    this.fingerprint = {
      setup: digest([setting.instructions, ...shared].join('\0')),
      tools: setting.tools.length ? digest(JSON.stringify(setting.tools)) : undefined,
    }
  }

  async run(): Promise<Turn | undefined> {
    const { thread, options, sources, transcript } = this
    const [open] = openCalls(this.context.messages).calls
    if (open)
      fail('invalid_argument', `The tool call ${quote(open.id)} has no result yet. Add its result, then prepare.`)
    const found = readJournal(thread.replica.ledger, transcript)
    const journal = typeof found === 'object' ? found : undefined
    const sums = journal && tally(journal, sources.count)
    const update = journal && sums && planUpdate(sources, journal, sums)
    let cause = transcript.isRewritten
      ? 'history'
      : journal && sums
        ? this.forcedCause(journal, sums)
        : (found as RebaseCause)
    if (journal && sums && update && !cause) {
      if (journal.last.after === transcript.said.length && !update.isDemanded) return this.repeat(journal, sums.shown)
      // A demand may exceed the budget. Where that would force the next rebase, it comes now, or a retry would differ.
      const fits = update.fits && !this.exceedsLoweredBudget(journal, sums.used, update.lines)
      cause = !fits ? 'budget' : this.isCostly(journal, sums) ? 'cost' : undefined
    }
    const continued =
      journal && sums && update && !cause ? { journal, shown: sums.shown, lines: update.lines } : undefined
    // Facts are read before any await, while the shared catalog is still at this view.
    const snapshot = continued ? undefined : planSnapshot(sources, update?.fresh)
    const state = this.state()
    const cursors = this.thread.layers.map(({ replica }) => replica.ledger.cursor())

    const sections = options.sections && (await this.sections(options.sections))
    const shown: Shown = continued?.shown ?? new Map()
    const changes = continued
      ? continued.lines.concat(sections ? sectionChanges(sections, shown) : [])
      : (snapshot?.notes ?? [])
    const base = snapshot && this.baseOf(snapshot, sections ?? [], cause)
    const finished = base ? summarizedCallLines(thread.id, this.context.messages, this.overlays) : []
    const notices = finished.concat(this.notices(continued?.journal, shown))
    for (const lines of [...(base?.blocks ?? []), changes]) show(shown, lines)
    const recalled = options.recall ? await recallLines(options, this.context, sources, shown, this.overlays) : []
    if (state !== this.state() || cursors.some(({ isRevised }) => isRevised)) return undefined
    return this.write({ base, changes, aside: [...recalled, ...notices], seen: continued?.journal.seen ?? new Map() })
  }

  private state(): string {
    const { branch } = this.thread
    const { path, late } = branch.read()
    const head = path.stops[path.stops.length - 1]?.node.record.id
    return [branch.tree.version, head, late.length].join()
  }

  private forcedCause(journal: Journal, { used, shown }: Tally): RebaseCause | undefined {
    const { base, overlays } = journal
    const { budget, user } = this.sources
    const before = base.budget ?? Number.POSITIVE_INFINITY
    if (base.tools !== this.fingerprint.tools) return 'tools'
    if (base.setup !== this.fingerprint.setup) return 'instructions'
    const isBarred = (id: string) => id.startsWith(FACT) && !user.admits(id.slice(FACT.length))
    if (this.options.filter && [...shown.keys()].some(isBarred)) return 'instructions'
    if (coverageOf(this.overlays) > coverageOf(overlays)) return 'compaction'
    if (hasLateResult(journal, this.context.messages)) return 'history'
    return this.exceedsLoweredBudget(journal, used) || (budget > before && base.partial) ? 'budget' : undefined
  }

  private exceedsLoweredBudget({ base }: Journal, used: number, added: readonly Line[] = []): boolean {
    const { budget, count } = this.sources
    return budget < (base.budget ?? Number.POSITIVE_INFINITY) && used + tokensOf(added, count) > budget
  }

  /** Rent or buy: rebase once obsolete lines have cost as much to carry as a miss would. Never inside a tool loop. */
  private isCostly(journal: Journal, { obsolete, carried, shown }: Tally): boolean {
    const { said } = this.transcript
    if (obsolete < LEAST_WORTH_REBASING || said[said.length - 1]?.message.role !== 'user') return false
    return carried * READ_PRICE > (this.turnAt(journal, shown).tokens.total - obsolete) * (WRITE_PRICE - READ_PRICE)
  }

  private async sections(given: NonNullable<PrepareOptions['sections']>): Promise<readonly Section[]> {
    return checkSections(
      typeof given === 'function' ? await callWithin('sections', () => given(this.context), this.options) : given,
    )
  }

  private baseOf(
    { blocks, partial }: ReturnType<typeof planSnapshot>,
    sections: readonly Section[],
    cause: RebaseCause | undefined,
  ): NonNullable<PlannedEntry['base']> {
    const linesOf = (often: boolean) => sections.filter((one) => (one.changes === 'often') === often).map(sectionLine)
    const { budget } = this.sources
    return {
      blocks: [[GUIDE], blocks.shared, [...linesOf(false), ...blocks.user, ...linesOf(true)], blocks.thread],
      ...this.fingerprint,
      summaries: this.overlays.map(({ record }) => record.id),
      cause,
      budget: Number.isFinite(budget) ? budget : undefined,
      partial,
    }
  }

  private notices(journal: Journal | undefined, shown: Shown): Line[] {
    const { contextWindow, tools, count } = this.setting
    const { said } = this.transcript
    const last = said[said.length - 1]
    const notices =
      last?.joined && last.message.role === 'assistant' && journal?.last.after !== said.length ? [LATE_NOTICE] : []
    // Only a model with tools can save anything.
    if (!journal || !contextWindow || !tools.length || shown.has(PRESSURE_NOTICE.id as string)) return notices
    const added = said.slice(journal.last.after).map(({ message }) => message)
    const tokens = this.turnAt(journal, shown).tokens.total + messageTokens(added, count)
    return tokens >= contextWindow * HIGH_PRESSURE ? [...notices, PRESSURE_NOTICE] : notices
  }

  private write(planned: PlannedEntry): Turn | undefined {
    const { thread, sources, options } = this
    const record = writeEntry(thread, this.transcript, sources.readings, sources.user.view, planned)
    // The turn is read back from what was stored, as any other device would read it.
    const transcript = transcriptOf(thread, options.messages)
    const journal = readJournal(thread.replica.ledger, transcript)
    if (typeof journal !== 'object' || journal.last.entry.record !== record) return undefined
    const shown = () => tally(journal, sources.count).shown
    return this.giveOut(journal, assemble(this.setting, transcript, journal, sources.user.view, shown))
  }

  private repeat(journal: Journal, shown: Shown): Turn {
    const { replica } = this.thread
    const { asOf, tombstones } = journal.last.entry
    const vector = journal.seen.get('') ?? new Map<number, number>()
    const then = replica.ledger.holds(vector) && new Snapshot(replica, { vector, asOf, knownAt: undefined, tombstones })
    if (then) setFilter(then, this.options.filter)
    return this.giveOut(journal, this.turnAt(journal, shown, then || undefined))
  }

  /** A reordered turn keeps its snapshot, as it extends the other device's request and finds that in the cache. */
  private giveOut({ last }: Journal, turn: Turn): Turn {
    const { branch, pending } = this.thread
    const stored = this.options.messages ? [] : turn.conversation
    pending.prepared(new Question(branch.tree, stored, last.entry.record), turn.view)
    const isReordered = !this.options.messages && branch.expectAnswerTo(nodeOf(last.entry.record) as Node)
    return isReordered ? Object.assign(turn, { rebase: turn.rebase ?? 'history' }) : turn
  }

  private turnAt(journal: Journal, shown: Shown, view = this.sources.user.view): Turn {
    return assemble(this.setting, this.transcript, journal, view, () => shown)
  }
}

export async function prepare(thread: ThreadState, options: PrepareOptions = {}): Promise<Turn> {
  checkPrepareOptions(options)
  const { instructions = '', contextWindow, countTokens, messages, signal } = options
  const count = counterOf(countTokens)
  const tools = toolsUnder(checkTools(options.tools), options.filter)
  const setting = { threadId: thread.id, instructions, tools, count, contextWindow }
  const demand = demandOf({ after: options.after })
  const { commits } = demand
  thread.replica.assertOpen()
  if (commits.length || signal?.aborted) await awaitDemand(thread.replica, demand, options)
  const { branch, pending } = thread
  pending.assertLoopStands()
  if (contextWindow) thread.window = { contextWindow, countTokens }
  const stored = messages ? [] : branch.read().path.messages
  const question = stored.length ? new Question(branch.tree, stored) : undefined
  let { summarize } = options
  for (let attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
    question?.assertStands()
    const turn = await new Attempt(thread, options, setting, commits).run()
    if (!turn) continue
    if (!summarize || (turn.pressure?.ratio ?? 0) <= 1) return turn
    if (!(await compact(thread, { summarize, messages, signal }))) return turn
    summarize = undefined
  }
  return fail('stale_read', `The thread ${quote(thread.id)} kept changing while its turn was being built. Try again.`)
}
