import {
  CONSOLIDATED,
  callWithin,
  Emitter,
  type FactweaveError,
  fail,
  LONGEST_TIMER_MS,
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
} from '../../core/index.js'
import { BackgroundRunner } from '../background.js'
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

/** Turns notes into facts as they arrive, oldest first, in one commit for each note. */
export function startConsolidator<S extends Schema>(
  memory: Memory<S>,
  consolidate: Consolidate<S>,
  options: ConsolidatorOptions = {},
): Consolidator {
  const replica = replicaOf(memory)
  const { ledger } = replica
  const { source = 'inferred', timeoutMs = 0, onError = ledger.report } = options
  if (typeof consolidate !== 'function') fail('invalid_argument', 'startConsolidator takes an async function.')
  if (!SOURCES.includes(source)) fail('invalid_argument', 'source must be "stated", "observed" or "inferred".')
  if (timeoutMs > LONGEST_TIMER_MS) fail('invalid_argument', 'timeoutMs must be finite.')
  const errors = new Emitter<[FactweaveError, Note]>(ledger.report)
  errors.subscribe(([error, note]) => onError(error, note))
  let call: AbortController | undefined

  const attempt = async (note: Note) => {
    call = new AbortController()
    const { signal } = call
    try {
      const work = () => consolidateNote(replica, note, consolidate as unknown as Consolidate, source, signal)
      await callWithin('the consolidator', work, runner.limits)
    } catch (error) {
      call.abort()
      if (!runner.isStopped) errors.emit([error as FactweaveError, note])
    }
    // A note rests after every try, so that neither a failure nor a server's refusal makes a tight loop.
    const delay = runner.backOff(note.id) * (0.75 + replica.writer.random() / 4)
    runner.schedule(note.id, delay, () => (pendingRecord(ledger, note.id) ? runner.run() : runner.forget(note.id)))
  }

  const attemptAll = async (notes: Note[]) => {
    for (const note of notes) if (!runner.isStopped && pendingRecord(ledger, note.id)) await attempt(note)
  }

  const runner: BackgroundRunner = new BackgroundRunner(replica, options, {
    next() {
      const due = pendingNotes(replica.pin()).filter(({ id }) => !runner.isScheduled(id))
      return due.length ? attemptAll(due) : undefined
    },
    applied({ commits, removed }) {
      const isRelevant = ({ type }: { type: string }) => type === NOTE || type === CONSOLIDATED
      if (removed.some(isRelevant) || commits.some(({ records }) => records.some(isRelevant))) void runner.run()
    },
  })
  runner.limits.signal.addEventListener('abort', () => call?.abort())

  const isIdle = () =>
    !pendingNotes(replica.pin()).length ||
    (runner.isStopped && fail('closed', 'The consolidator stopped with notes left.'))
  return { stop: runner.stop, idle: (wait) => runner.waitFor('the notes to be consolidated', isIdle, wait) }
}
