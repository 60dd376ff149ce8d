import {
  checkValue,
  type Declaration,
  type Draft,
  fail,
  isObject,
  type Pin,
  positionOf,
  quote,
  type StoredRecord,
} from '../../core/index.js'
import { checkTarget, type Derivation, matchesAny } from './derivation.js'
import { headsOf, type Input, keysMatching } from './inputs.js'
import { fingerprintOf, RUN, runBehind, stepOf } from './runs.js'

/** Stages what a call returned. The claims replace nothing, so whatever they hide is there again when they go. */
export function stageOutput(draft: Draft, derivation: Derivation, input: Input, output: unknown): void {
  const { fingerprint, run, about, saidAt } = input
  const refuse = (what: string) => fail('invalid_value', `The derivation ${quote(run.name)} returned ${what}.`)
  if (output !== undefined && !isObject(output)) refuse('something other than an object of keys and values')
  const step = stepOf(fingerprint)
  const evidence = run.messages.length ? { messages: run.messages } : undefined
  for (const [key, result] of Object.entries(output ?? {})) {
    if (result === undefined) continue
    if (!matchesAny(derivation.writes, key)) refuse(`${quote(key)}, which is not among its \`writes\``)
    const isSet = checkTarget(draft.schema, run.name, key) === 'set'
    if (isSet && !Array.isArray(result)) refuse(`no array for the set ${quote(key)}`)
    for (const given of isSet ? (result as unknown[]) : [result]) {
      const value = checkValue(draft.schema.declarationOf(key) as Declaration, key, given)
      const plan = { op: isSet ? 'add' : 'set', value, replaces: [] }
      draft.claim(key, plan, { about, saidAt, step, evidence, idempotencyKey: step })
    }
  }
  draft.record(RUN, run, { topic: fingerprint, about })
}

/** The derivation's claims whose sources have moved on, as far as this replica can be sure. */
export function outdatedClaims(
  view: Pin,
  name: string,
  { writes, version = 1 }: Derivation,
  inputs: readonly Input[],
): StoredRecord[] {
  const current = new Set(inputs.map((input) => input.fingerprint))
  const { ledger } = view.replica
  const isKnown = (id: string) => ledger.has(id) && !ledger.isElided(positionOf(id))
  return keysMatching(view, writes)
    .flatMap((key) => headsOf(view.state(key)))
    .filter((claim) => {
      if ((claim.op !== 'set' && claim.op !== 'add') || current.has(fingerprintOf(claim) ?? '')) return false
      const run = runBehind(view, claim)
      // A replica that is behind in records, time or version must leave alone what it cannot yet explain.
      return run?.name === name && run.version <= version && run.since <= view.asOf && run.read.every(isKnown)
    })
}

/**
 * A withdrawal is dated 0, so it beats no other writer's claim. It is about the sources that took the old ones'
 * place too: if those are erased, it goes with them, and the earlier fact stands again.
 */
export function stageWithdrawals(draft: Draft, claims: readonly StoredRecord[], inputs: readonly Input[]): void {
  const aboutKey = new Map(inputs.flatMap(({ run, about }) => run.keys.map((key) => [key, about] as const)))
  for (const claim of claims) {
    const { key, member, value, fields } = claim
    const op = member ? 'remove' : 'retract'
    const earlier = draft.heads(key, member).filter((head) => head.op === op && fingerprintOf(head))
    const successor = runBehind(draft.basis, claim)
      ?.keys.map((source) => aboutKey.get(source))
      .find(Boolean)
    const about = [...new Set([...(fields.about ?? []), ...(successor ?? [])])]
    const plan = { op, ...(member && { value, like: claim }), replaces: [claim, ...earlier].map(({ id }) => id) }
    draft.claim(key, plan, { about, saidAt: 0, confidence: 0, step: fields.step })
  }
}
