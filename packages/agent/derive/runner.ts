import {
  asError,
  bounded,
  type Draft,
  Emitter,
  FactweaveError,
  type Memory,
  nextEdge,
  type Pin,
  positionOf,
  quote,
  replicaOf,
  type Schema,
  type StoredRecord,
  type WaitOptions,
} from '../../core/index.js'
import { BackgroundRunner } from '../background.js'
import { type Derivation, inOrder, matchesAny, watchedBy } from './derivation.js'
import { type Input, inputsOf } from './inputs.js'
import { outdatedClaims, stageOutput, stageWithdrawals } from './outputs.js'
import { RUN } from './runs.js'
import { concerns, isSuperseded, isWorkOf } from './triggers.js'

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

/** Keeps derived facts current, from now until `stop`. Any number of replicas may run the same derivations. */
export function startDerivations<S extends Schema>(
  memory: Memory<S>,
  derivations: Readonly<Record<string, Derivation<NoInfer<S>>>>,
  options: DerivationsOptions = {},
): Derivations {
  const replica = replicaOf(memory)
  const { ledger } = replica
  const active = new Map(inOrder(replica.schema, derivations as unknown as Record<string, Derivation>))
  const errors = new Emitter<FactweaveError>(ledger.report)
  errors.subscribe(options.onError ?? ledger.report)
  const due = new Set(active.keys())
  /** When each input that failed may be tried again, by fingerprint. */
  const retryAt = new Map<string, number>()
  const writers = new Set<number>()

  const report = (name: string, cause: unknown) => {
    if (!runner.isStopped) errors.emit(asError(cause, 'callback_failed', `The derivation ${quote(name)} failed`))
  }
  const commit = (basedOn: Pin, write: (draft: Draft) => void) =>
    writers.add(positionOf(replica.commit(write, { source: 'inferred', basedOn }).id).writer)

  const derive = async (view: Pin, derivation: Derivation, input: Input) => {
    const { fingerprint, run } = input
    if (Date.now() < (retryAt.get(fingerprint) ?? 0) || ledger.records(RUN, fingerprint).length) return
    try {
      const call = async (signal: AbortSignal) => input.derive({ signal })
      const output = await bounded(`the derivation ${quote(run.name)}`, call, runner.limits)
      commit(view, (draft) => stageOutput(draft, derivation, input, output))
      retryAt.delete(fingerprint)
      runner.forget(fingerprint)
    } catch (cause) {
      retryAt.set(fingerprint, Date.now() + runner.backOff(fingerprint))
      report(run.name, cause)
    }
  }

  const update = async (name: string, derivation: Derivation) => {
    const view = replica.pin()
    const inputs = isSuperseded(replica, name, derivation) ? [] : inputsOf(view, name, derivation)
    for (const input of inputs) if (!runner.isStopped) await derive(view, derivation, input)
    if (runner.isStopped || !active.has(name)) return
    const now = replica.pin()
    const current = inputsOf(now, name, derivation)
    const outdated = outdatedClaims(now, name, derivation, current)
    if (outdated.length) commit(now, (draft) => stageWithdrawals(draft, outdated, current))

    let delay = nextEdge(view, (key) => matchesAny(watchedBy(derivation), key)) - now.asOf
    for (const { fingerprint } of inputs) {
      const at = !ledger.records(RUN, fingerprint).length && retryAt.get(fingerprint)
      if (at) delay = Math.min(delay, at - Date.now())
    }
    runner.schedule(name, Math.max(delay, 1), () => wake(name))
  }

  const wake = (name: string) => {
    due.add(name)
    void runner.run()
  }

  const runner: BackgroundRunner = new BackgroundRunner(replica, options, {
    next() {
      const next = [...active].find(([name]) => due.has(name))
      if (!next) return undefined
      due.delete(next[0])
      return update(...next).catch((cause) => report(next[0], cause))
    },
    applied({ commits, removed, revived, loaded }) {
      const asRead = (record: StoredRecord) => (replica.owns(record) ? replica.read(record) : record)
      const arrived = commits.concat(loaded).flatMap((commit) => commit.records)
      const records = [...removed, ...revived, ...arrived].map(asRead)
      const refused = removed.filter((record) => record.gone === 'refused' && writers.has(record.writer)).map(asRead)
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
    },
  })
  return { stop: runner.stop, idle: (wait) => runner.waitFor('the derivations', () => !runner.isRunning, wait) }
}
