import {
  asError,
  CONSOLIDATED,
  Emitter,
  type FactweaveError,
  fail,
  type Memory,
  NOTE,
  type Note,
  pendingNotes,
  pendingRecord,
  replicaOf,
  type Schema,
  SOURCES,
  type Source,
  type WaitOptions,
  waitUntil,
} from '../../core/index.js'

import { type Consolidate, consolidateNote } from './consolidate-note.js'

export interface ConsolidatorOptions {
  /** The source of the facts: `inferred` by default, and never above the note's own. */
  source?: Source | undefined
  /** How long one call may take. Default 2 minutes. */
  timeoutMs?: number | undefined
  /** The wait after a note's first failure. It doubles each time, up to 5 minutes. Default 1 s. */
  retryMs?: number | undefined
  /** Default: the memory's `onError`. */
  onError?: ((error: FactweaveError, note: Note) => void) | undefined
}

export interface Consolidator {
  /** Resolves when no note is left. */
  idle(options?: WaitOptions): Promise<void>
  /** Abandons the call in progress. Its note stays. Closing the memory does the same. */
  stop(): void
}

const LONGEST_RETRY_MS = 5 * 60_000

/** Ends at the deadline or the abort, also where the app's function ignores its signal. */
async function withDeadline(controller: AbortController, timeoutMs: number, work: () => Promise<void>): Promise<void> {
  const aborted = new Promise<false>((resolve) => controller.signal.addEventListener('abort', () => resolve(false)))
  const timer = setTimeout(() => controller.abort(), timeoutMs)
  try {
    if ((await Promise.race([work(), aborted])) === false)
      fail('timeout', `The consolidator gave no answer in ${timeoutMs} ms.`)
  } finally {
    clearTimeout(timer)
  }
}

/** Turns notes into facts as they arrive, oldest first, in one commit for each note. */
export function startConsolidator<S extends Schema>(
  memory: Memory<S>,
  consolidate: Consolidate<S>,
  options: ConsolidatorOptions = {},
): Consolidator {
  const replica = replicaOf(memory)
  const { ledger, link } = replica
  const { source = 'inferred', timeoutMs = 120_000, retryMs = 1000, onError = ledger.report } = options
  if (typeof consolidate !== 'function') fail('invalid_argument', 'startConsolidator takes an async function.')
  if (!SOURCES.includes(source)) fail('invalid_argument', 'source must be "stated", "observed" or "inferred".')
  if (!(timeoutMs > 0 && timeoutMs < 2 ** 31 && retryMs > 0))
    fail('invalid_argument', 'timeoutMs and retryMs must be positive and finite.')
  replica.assertOpen()
  const progress = new Emitter<void>(ledger.report)
  const errors = new Emitter<[FactweaveError, Note]>(ledger.report)
  errors.subscribe(([error, note]) => onError(error, note))
  const tries = new Map<string, number>()
  /** A note rests after every try, so that neither a failure nor a server's refusal makes a tight loop. */
  const resting = new Map<string, ReturnType<typeof setTimeout>>()
  let call: AbortController | undefined
  let running = false
  let stopped = false

  const rest = (id: string) => {
    const count = tries.get(id) ?? 0
    tries.set(id, count + 1)
    const delay = Math.min(retryMs * 2 ** count, LONGEST_RETRY_MS) * (0.75 + replica.writer.random() / 4)
    const rise = () => {
      resting.delete(id)
      if (pendingRecord(ledger, id)) void run()
      else tries.delete(id)
    }
    resting.set(id, setTimeout(rise, delay))
  }

  const attempt = async (note: Note) => {
    const controller = new AbortController()
    call = controller
    try {
      const work = () =>
        consolidateNote(replica, note, consolidate as unknown as Consolidate, source, controller.signal)
      await withDeadline(controller, timeoutMs, work)
    } catch (cause) {
      if (!stopped) errors.emit([asError(cause, 'callback_failed', 'The consolidator threw'), note])
    }
    if (!stopped) rest(note.id)
  }

  const run = async () => {
    if (running) return
    running = true
    // Not inside the write that made the note.
    await undefined
    const due = () => (stopped ? [] : pendingNotes(replica.pin()).filter(({ id }) => !resting.has(id)))
    for (let batch = due(); batch.length; batch = due()) {
      for (const note of batch) if (!stopped && pendingRecord(ledger, note.id)) await attempt(note)
    }
    running = false
    progress.emit()
  }

  const stop = () => {
    stopped = true
    for (const unsubscribe of subscriptions) unsubscribe()
    for (const timer of resting.values()) clearTimeout(timer)
    call?.abort()
    progress.emit()
  }

  const subscriptions = [
    ledger.subscribe(({ commits, removed }) => {
      const isRelevant = ({ type }: { type: string }) => type === NOTE || type === CONSOLIDATED
      if (removed.some(isRelevant) || commits.some(({ records }) => records.some(isRelevant))) void run()
    }),
    link.onStatus(({ connection }) => connection === 'closed' && stop()),
  ]
  void run()

  const isIdle = () =>
    !pendingNotes(replica.pin()).length ||
    (stopped ? fail('closed', 'The consolidator stopped with notes left.') : undefined)
  return {
    stop,
    async idle(wait) {
      await waitUntil('the notes to be consolidated', isIdle, (wake) => progress.subscribe(wake), wait)
    },
  }
}
