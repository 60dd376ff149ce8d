import {
  asError,
  bounded,
  type Draft,
  Emitter,
  FactweaveError,
  fail,
  type Memory,
  positionOf,
  quote,
  replicaOf,
  type Schema,
  type Snapshot,
  type WaitOptions,
  waitUntil,
} from '../../core/index.js'
import { type Derivation, inOrder } from './derivation.js'
import { type Input, inputsOf } from './inputs.js'
import { outdatedClaims, stageOutput, stageWithdrawals } from './outputs.js'
import { RUN } from './runs.js'
import { concerns, isSuperseded, isWorkOf, nextEdge } from './triggers.js'

export interface DerivationsOptions {
  /** How long one call may take. Default 2 minutes. */
  timeoutMs?: number | undefined
  /** The wait after a call's first failure. It doubles each time, up to 5 minutes. Default 1 s. */
  retryMs?: number | undefined
  /** Default: the memory's `onError`. */
  onError?: ((error: FactweaveError) => void) | undefined
}

export interface Derivations {
  /** Resolves when all that has arrived is derived, or has failed and waits for its retry. */
  idle(options?: WaitOptions): Promise<void>
  /** Abandons the call in progress. Closing the memory does the same. */
  stop(): void
}

const LONGEST_RETRY_MS = 5 * 60_000
const LONGEST_TIMER_MS = 2 ** 31 - 1

/** Keeps derived facts current, from now until `stop`. Any number of replicas may run the same derivations. */
export function startDerivations<S extends Schema>(
  memory: Memory<S>,
  derivations: Readonly<Record<string, Derivation<NoInfer<S>>>>,
  options: DerivationsOptions = {},
): Derivations {
  const replica = replicaOf(memory)
  const { ledger, link } = replica
  const { timeoutMs = 120_000, retryMs = 1000, onError = ledger.report } = options
  if (!(timeoutMs > 0 && retryMs > 0)) fail('invalid_argument', 'timeoutMs and retryMs must be positive.')
  const active = new Map(inOrder(replica.schema, derivations as unknown as Record<string, Derivation>))
  replica.assertOpen()
  const errors = new Emitter<FactweaveError>(ledger.report)
  errors.subscribe(onError)
  const progress = new Emitter<void>(ledger.report)
  const stopping = new AbortController()
  const { signal } = stopping
  const due = new Set(active.keys())
  const timers = new Map<string, ReturnType<typeof setTimeout>>()
  /** By fingerprint. */
  const failures = new Map<string, { count: number; retryAt: number }>()
  const writers = new Set<number>()
  let isRunning = false

  const report = (name: string, cause: unknown) => {
    if (!signal.aborted) errors.emit(asError(cause, 'callback_failed', `The derivation ${quote(name)} failed`))
  }
  const commit = (basedOn: Snapshot, write: (draft: Draft) => void) =>
    writers.add(positionOf(replica.commit(write, { source: 'inferred', basedOn }).id).writer)

  const derive = async (view: Snapshot, derivation: Derivation, input: Input) => {
    const { fingerprint, run } = input
    const { count = 0, retryAt = 0 } = failures.get(fingerprint) ?? {}
    if (Date.now() < retryAt || ledger.records(RUN, fingerprint).length) return
    try {
      const call = async (signal: AbortSignal) => input.derive({ signal })
      const output = await bounded(`the derivation ${quote(run.name)}`, call, { signal, timeoutMs })
      commit(view, (draft) => stageOutput(draft, derivation, input, output))
      failures.delete(fingerprint)
    } catch (cause) {
      const delay = Math.min(retryMs * 2 ** count, LONGEST_RETRY_MS)
      failures.set(fingerprint, { count: count + 1, retryAt: Date.now() + delay })
      report(run.name, cause)
    }
  }

  const update = async (name: string, derivation: Derivation) => {
    const view = replica.pin()
    const inputs = isSuperseded(replica, name, derivation) ? [] : inputsOf(view, name, derivation)
    for (const input of inputs) if (!signal.aborted) await derive(view, derivation, input)
    if (signal.aborted || !active.has(name)) return
    const now = replica.pin()
    const current = inputsOf(now, name, derivation)
    const outdated = outdatedClaims(now, name, derivation, current)
    if (outdated.length) commit(now, (draft) => stageWithdrawals(draft, outdated, current))

    let delay = nextEdge(view, derivation) - now.asOf
    for (const { fingerprint } of inputs) {
      const failure = !ledger.records(RUN, fingerprint).length && failures.get(fingerprint)
      if (failure) delay = Math.min(delay, failure.retryAt - Date.now())
    }
    clearTimeout(timers.get(name))
    if (delay === Number.POSITIVE_INFINITY || signal.aborted) return
    timers.set(name, setTimeout(wake, Math.min(Math.max(delay, 1), LONGEST_TIMER_MS), name))
  }

  const run = async () => {
    if (isRunning) return
    isRunning = true
    // Not inside the write that woke it.
    await undefined
    while (!signal.aborted) {
      const next = [...active].find(([name]) => due.has(name))
      if (!next) break
      due.delete(next[0])
      await update(...next).catch((cause) => report(next[0], cause))
    }
    isRunning = false
    progress.emit()
  }

  const wake = (name: string) => {
    due.add(name)
    void run()
  }

  const stop = () => {
    for (const unsubscribe of subscriptions) unsubscribe()
    for (const timer of timers.values()) clearTimeout(timer)
    stopping.abort()
  }

  const subscriptions = [
    ledger.subscribe(({ commits, removed, revived }) => {
      const records = [...removed, ...revived, ...commits.flatMap((arrived) => arrived.records)]
      const refused = removed.filter((record) => record.gone === 'refused' && writers.has(record.writer))
      for (const [name, derivation] of active) {
        if (refused.some((record) => isWorkOf(name, derivation, record))) {
          // Writing it again would only be refused again, without end.
          active.delete(name)
          report(
            name,
            new FactweaveError('refused', `The server refuses what ${quote(name)} derives, so it has stopped here.`),
          )
        } else if (records.some((record) => concerns(derivation, record))) wake(name)
      }
    }),
    link.onStatus(({ connection }) => connection === 'closed' && stop()),
  ]
  void run()

  return {
    stop,
    async idle(wait) {
      await waitUntil(
        'the derivations',
        () => !isRunning || undefined,
        (check) => progress.subscribe(check),
        wait,
      )
    },
  }
}
