import { awaitDemand, demandOf, fail, Pin, quote } from '../../core/index.js'
import { type Node, nodeOf } from '../conversation/nodes.js'
import { Question } from '../conversation/question.js'
import { hasFiles, withFiles } from '../files/read.js'
import { type Journal, readJournal, type Shown, tally } from '../journal/journal.js'
import { lastSeen } from '../journal/seen.js'
import { writeEntry } from '../journal/write-entry.js'
import { checkTools } from '../messages/check-message.js'
import { setFilter, toolsUnder } from '../render/filter.js'
import { counterOf } from '../render/tokens.js'
import { changesOf } from '../tail/changes.js'
import type { PrepareOptions, Turn } from '../types.js'
import { assemble, disarmedResult } from './assemble.js'
import { checkPrepareOptions } from './check-options.js'
import { compact } from './compact.js'
import { decide } from './decide.js'
import { readInput, type TurnInput } from './read-input.js'
import { runHooks } from './run-hooks.js'
import { type ThreadState, transcriptOf } from './thread-state.js'
import { hasLockedLayer, unlock } from './unlock.js'
import { whenLoaded } from './when-loaded.js'

const MOST_ATTEMPTS = 100

/** Waits for the writes demanded, then reads, decides, runs the app's hooks, writes the journal and assembles the turn. */
export async function prepare(thread: ThreadState, options: PrepareOptions = {}): Promise<Turn> {
  checkPrepareOptions(options)
  const { instructions = '', contextWindow, countTokens, messages, signal, timeoutMs } = options
  const count = counterOf(countTokens)
  const tools = toolsUnder(checkTools(options.tools), options.filter)
  const setting = { threadId: thread.id, instructions, tools, count, contextWindow, dates: !!options.dates }
  const demand = demandOf({ after: options.after })
  const { commits } = demand
  thread.replica.assertOpen()
  if (commits.length || signal?.aborted) await awaitDemand(thread.replica, demand, options)
  if (hasLockedLayer(thread)) await unlock(thread, options)
  const { branch, pending } = thread
  pending.assertLoopStands()
  if (contextWindow) thread.window = { contextWindow, countTokens }
  const stored = messages ? [] : branch.read().path.messages
  const question = stored.length ? new Question(branch.tree, stored) : undefined
  let { summarize } = options
  for (let attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
    const turn = await whenLoaded(thread, { messages, signal, timeoutMs }, () => {
      question?.assertStands()
      return tryTurn(readInput(thread, options, setting, commits))
    })
    if (!turn || (turn.messages.some(hasFiles) && !(await fillFiles(thread, turn, options)))) continue
    if (!summarize || (turn.pressure?.ratio ?? 0) <= 1) return turn
    if (!(await compact(thread, { summarize, messages, signal }))) return turn
    summarize = undefined
  }
  return fail('stale_read', `The thread ${quote(thread.id)} kept changing while its turn was being built. Try again.`)
}

/** Puts the content of its files into a turn that has not been given out. False if records went meanwhile. */
async function fillFiles({ layers, replica }: ThreadState, turn: Turn, options: PrepareOptions): Promise<boolean> {
  let hasLost = false
  const stops = layers.map((layer) =>
    layer.replica.ledger.subscribe(({ removed }) => {
      hasLost ||= removed.length > 0
    }),
  )
  try {
    Object.assign(turn, { messages: await withFiles(replica, turn.messages, options, disarmedResult) })
  } finally {
    for (const stop of stops) stop()
  }
  return !hasLost
}

/** Gives up if the thread changes, or records go, while the app's hooks run. */
async function tryTurn(input: TurnInput): Promise<Turn | undefined> {
  const { thread, options, setting, sources, view } = input
  const decision = decide(input)
  if (decision.kind === 'repeat') return repeat(input, decision.journal, decision.shown)

  const hasChanged = watchThread(thread)
  const entry = await runHooks(input, decision)
  if (!entry || hasChanged()) return undefined

  const record = writeEntry(thread, input.transcript, sources.layers, view, entry)

  // The turn is assembled from what was stored, as any other device would read it.
  const transcript = transcriptOf(thread, options.messages)
  const journal = readJournal(thread.replica.ledger, transcript, thread.cipher)
  if (typeof journal !== 'object' || journal.last.entry.record !== record) return undefined
  const shown = () => tally(journal, sources.count).shown
  return giveOut(input, journal, assemble(setting, transcript, journal, view, shown))
}

function watchThread({ branch, layers }: ThreadState): () => boolean {
  const read = () => {
    const { path, late } = branch.read()
    return [branch.tree.version, path.stops[path.stops.length - 1]?.node.record.id, late.length].join()
  }
  const before = read()
  const checks = layers.map(({ replica: { ledger, link } }) => {
    const cursor = ledger.cursor()
    // Other threads may be loaded and unloaded all the while.
    const counts = link.isPartial ? changesOf(ledger) : undefined
    const before = counts?.removals
    return () => (counts ? counts.removals !== before : cursor.isRevised)
  })
  return () => read() !== before || checks.some((hasLost) => hasLost())
}

/** The last turn again, with the view that it had if this replica holds that. */
function repeat(input: TurnInput, journal: Journal, shown: Shown): Turn {
  const { replica } = input.thread
  const { asOf, tombstones } = journal.last.entry
  const { vector, isHeld } = lastSeen(journal.seen, '', replica.ledger)
  const then = isHeld && new Pin(replica, { vector, asOf, knownAt: undefined, tombstones })
  if (then) setFilter(then, input.options.filter)
  const turn = assemble(input.setting, input.transcript, journal, then || input.view, () => shown)
  return giveOut(input, journal, turn)
}

/** A reordered turn keeps its snapshot, as it extends the other device's request and finds that in the cache. */
function giveOut({ thread: { branch, pending }, options }: TurnInput, { last }: Journal, turn: Turn): Turn {
  pending.prepared(new Question(branch.tree, turn.conversation, last.entry.record, !options.messages), turn.view)
  const isReordered = !options.messages && branch.expectAnswerTo(nodeOf(last.entry.record) as Node)
  return isReordered ? Object.assign(turn, { rebase: turn.rebase ?? 'history' }) : turn
}
