import {
  isId,
  isObject,
  isTexts,
  type KeyOf,
  type KeySpace,
  type Memory,
  type Pin,
  presentOf,
  type Schema,
  type StoredRecord,
  type View,
} from '../../core/index.js'

/** The record type that says a derivation has run on some input. Its topic is that input's fingerprint. */
export const RUN = 'derivation'
export const RUN_FORMAT = 1

const STEP = 'derived:'

/** It holds no derived value, so it can outlive the erasure of one, and keep that value from coming back. */
export interface Run {
  readonly format: typeof RUN_FORMAT
  readonly name: string
  readonly version: number
  readonly keys: readonly string[]
  readonly messages: readonly string[]
  /** The frontier of the records that it read. Only a replica that holds them can tell that the run is out of date. */
  readonly read: readonly string[]
  /** The last time at which a watched validity window opened or closed, or 0. */
  readonly since: number
  /** The derivations that its input came through. */
  readonly via: readonly string[]
}

export function runOf({ value }: StoredRecord): Run | undefined {
  const isRun =
    isObject(value) &&
    value.format === RUN_FORMAT &&
    typeof value.name === 'string' &&
    typeof value.version === 'number' &&
    typeof value.since === 'number' &&
    [value.keys, value.messages, value.via].every(isTexts) &&
    Array.isArray(value.read) &&
    value.read.every(isId)
  return isRun ? (value as unknown as Run) : undefined
}

/** With its keys by today's names, as another version of the app may have made it. */
const renamed = (space: KeySpace, run: Run): Run => ({ ...run, keys: run.keys.map((key) => space.nameOf(key)) })

export function runsOf(space: KeySpace, name: string): Run[] {
  return space.ledger.recordsOf(RUN).flatMap((record) => {
    const run = runOf(record)
    return run?.name === name ? [renamed(space, run)] : []
  })
}

/** The `step` of a run's claims, and of the claims that withdraw them. */
export const stepOf = (fingerprint: string): string => STEP + fingerprint

export function fingerprintOf({ fields: { step } }: StoredRecord): string | undefined {
  return typeof step === 'string' && step.startsWith(STEP) ? step.slice(STEP.length) : undefined
}

export function runBehind(view: Pin, claim: StoredRecord): Run | undefined {
  const fingerprint = fingerprintOf(claim)
  const run = fingerprint ? view.records(RUN, fingerprint).map(runOf).find(Boolean) : undefined
  return run && renamed(view.replica, run)
}

export interface Sources {
  readonly derivation: string
  /** The id of the derived claim. */
  readonly claim: string
  readonly keys: readonly string[]
  readonly messages: readonly string[]
}

/** What a key's present value was derived from: one entry for a fact, one for each derived member of a set. */
export function sourcesOf<S extends Schema>(source: Memory<S> | View<S>, key: KeyOf<S>): Sources[] {
  const view = presentOf(source)
  return (view.state(key)?.standing ?? []).flatMap((claim) => {
    const run = runBehind(view, claim)
    return run ? [{ derivation: run.name, claim: claim.id, keys: run.keys, messages: run.messages }] : []
  })
}
