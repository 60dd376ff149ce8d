import {
  firstIdOf,
  frontierOf,
  hashText,
  type Json,
  type KeyState,
  type Pin,
  type Position,
  positionOf,
  type StoredRecord,
  type SystemValues,
  subjects,
  subjectsOfThread,
} from '../../core/index.js'
import { MESSAGE, messageOf, textOf } from '../../prompt/index.js'
import { type Derivation, type DerivationContext, matchesAny } from './derivation.js'
import { RUN_FORMAT, type Run, runBehind, runsOf } from './runs.js'

/** Keeps a run over a counter that very many have added to within the size of a record. Its fingerprint covers them all. */
const WRITERS_PER_RUN = 10_000

/** What one call of a derivation reads. */
export interface Input {
  /** The same on every replica that holds the same sources. */
  readonly fingerprint: string
  readonly run: Run
  readonly about: readonly string[]
  readonly saidAt: number
  derive(context: DerivationContext): unknown
}

type FactDerivation = Extract<Derivation, { keys: unknown }>
type Undone = { run: Run; refusal: StoredRecord }

export const headsOf = (state: KeyState | undefined): StoredRecord[] =>
  state ? [state.heads, ...(state.members?.values() ?? [])].flat() : []

export function keysMatching(view: Pin, patterns: readonly string[]): string[] {
  const candidates = patterns.some((pattern) => pattern.endsWith('*')) ? view.keys() : new Set(patterns)
  return [...candidates].filter((key) => matchesAny(patterns, key)).sort()
}

/** A refusal takes sources back to an earlier state. Its facts were withdrawn, so it needs a new fingerprint. */
function undoneRuns({ replica }: Pin, name: string): Undone[] {
  const refusals = replica.ledger.recordsOf('refusal')
  const runs = refusals.length ? runsOf(replica, name) : []
  return refusals.flatMap((refusal) => {
    const [refused, first, length] = (refusal.value as SystemValues['refusal']).range
    const isRefused = ({ writer, clock }: Position) => writer === refused && clock >= first && clock < first + length
    return runs.filter((run) => run.read.map(positionOf).some(isRefused)).map((run) => ({ run, refusal }))
  })
}

function factInput(view: Pin, name: string, derivation: FactDerivation, keys: string[], undone: Undone[]): Input[] {
  const entries: [string, Json][] = []
  const read: StoredRecord[] = []
  const via = new Set<string>()
  let saidAt = 0
  let since = 0
  for (const key of keys) {
    const state = view.state(key)
    if (!state) continue
    const standing = new Set(state.standing)
    let isOwnEcho = false
    for (const claim of headsOf(state)) {
      const run = runBehind(view, claim)
      const chain = run ? [...run.via, run.name] : []
      // Derivations declared apart, or on other devices, can form a ring that no one declaration shows.
      if (chain.includes(name)) isOwnEcho ||= standing.has(claim)
      else {
        read.push(claim)
        for (const link of chain) via.add(link)
        if (standing.has(claim)) saidAt = Math.max(saidAt, claim.saidAt)
      }
    }
    since = Math.max(since, state.span?.from ?? 0)
    if (state.value !== undefined && !isOwnEcho) entries.push([key, state.value])
  }
  if (!entries.length) return []
  const { version = 1 } = derivation
  const sources = [...new Set(read.map((claim) => claim.key))]
  read.push(
    ...new Set(undone.filter(({ run }) => run.keys.some((key) => keys.includes(key))).map(({ refusal }) => refusal)),
  )
  return [
    {
      fingerprint: hashText(JSON.stringify([name, version, since, read.map(firstIdOf).sort()])),
      run: {
        ...{ format: RUN_FORMAT, name, version, since },
        ...{ keys: sources, messages: [], read: frontierOf(read).slice(-WRITERS_PER_RUN), via: [...via].sort() },
      },
      about: sources.map((key) => subjects.derived(key, view.replica.scope)),
      saidAt,
      derive: (context) => derivation.fromFacts(entries, context),
    },
  ]
}

/** Every call that the view asks of a derivation, made yet or not. */
export function inputsOf(view: Pin, name: string, derivation: Derivation): Input[] {
  if ('keys' in derivation) {
    const keys = keysMatching(view, derivation.keys)
    const groups = derivation.each ? keys.map((key) => [key]) : [keys]
    const undone = undoneRuns(view, name)
    return groups.flatMap((group) => factInput(view, name, derivation, group, undone))
  }
  const { version = 1 } = derivation
  const tag = hashText(JSON.stringify([name, version]))
  return view.replica.ledger.recordsOf(MESSAGE).flatMap((record): Input[] => {
    const message = messageOf(record)
    const text = message?.role === 'user' && textOf(message)
    if (!message || !text) return []
    const { id, saidAt } = message
    return [
      {
        fingerprint: `${tag}.${firstIdOf(record)}`,
        run: { format: RUN_FORMAT, name, version, since: 0, keys: [], messages: [id], read: [record.id], via: [] },
        about: subjectsOfThread(record.topic).repeating([id]),
        saidAt,
        derive: (context) => derivation.fromMessage({ id, thread: record.topic, text, saidAt }, context),
      },
    ]
  })
}
