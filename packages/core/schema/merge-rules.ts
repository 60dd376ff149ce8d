import { compareText, type Json, sameJson } from '../base/json.js'
import { compareIds, compareSaid, type StoredRecord } from '../format/record.js'
import type { Rule, RuleState } from './declaration.js'
import { KeyState } from './key-state.js'
import { storedOf } from './readings.js'
import { fitsType } from './values.js'

type Claims = readonly StoredRecord[]

const byTime = (a: StoredRecord, b: StoredRecord) =>
  a.saidAt - b.saidAt || a.confidence - b.confidence || compareIds(a, b)
const byRank = (a: StoredRecord, b: StoredRecord) => a.rank - b.rank || byTime(a, b)

function greatest(claims: Claims, compare: typeof byRank): StoredRecord | undefined {
  let best = claims[0]
  for (const claim of claims) if (compare(claim, best as StoredRecord) > 0) best = claim
  return best
}

const valuesOf = (claims: Claims): Json => Object.freeze(claims.map((claim) => claim.value as Json))
const firstValue = (claims: Claims) => claims[0]?.value as Json
const NO_VALUES = Object.freeze([])

/** A winner that this app's type rejects hides the key: showing what it replaced would be wrong. */
function shown(winner: StoredRecord | undefined, op: string, state: RuleState): StoredRecord[] {
  return winner?.op === op && fitsType(state.declaration, winner.value) ? [winner] : []
}

const soleFact: Rule['sole'] = ({ fields }, declaration) =>
  fields.op === 'set' && fitsType(declaration, fields.v) ? fields.v : undefined

function factRule(ranked: boolean, winner: NonNullable<Rule['winner']>): Rule {
  const standing = (state: RuleState) => shown(state.winner(''), 'set', state)
  return { ops: ['set', 'retract'], ranked, winner, standing, value: firstValue, sole: soleFact }
}

/** Heads of the top rank, less those that read another of them and gave way to it. */
function contenders(state: RuleState): Claims {
  const rank = greatest(state.heads, byRank)?.rank
  const top = state.heads.filter((claim) => claim.rank === rank)
  const ids = new Set(top.map((claim) => claim.id))
  const unyielding = top.filter(
    (claim) => !claim.fields.kept?.flatMap((id) => state.resolve(id)).some((id) => ids.has(id)),
  )
  return unyielding.length ? unyielding : top
}

const disagree = (claims: Claims) =>
  claims.some(({ op, value }) => op !== claims[0]?.op || !sameJson(value, claims[0].value))

/** The claims that every one of `claims` descends from. */
function commonAncestors(claims: Claims, state: RuleState): StoredRecord[] {
  const byId = new Map(state.claims.map((claim) => [claim.id, claim]))
  const lines = claims.map((claim) => {
    const line = new Set([claim])
    for (const descendant of line) {
      for (const id of descendant.replaces.flatMap((named) => state.resolve(named))) {
        const parent = byId.get(id)
        if (parent) line.add(parent)
      }
    }
    return line
  })
  return state.claims.filter((claim) => !claims.includes(claim) && lines.every((line) => line.has(claim)))
}

function agreedWinner(_heads: Claims, start: RuleState): StoredRecord | undefined {
  for (let state = start; ; ) {
    const rivals = contenders(state)
    if (!disagree(rivals)) return greatest(rivals, byRank)
    state = new KeyState(state.declaration, commonAncestors(rivals, state), state.asOf)
  }
}

const bySource = (heads: Claims) => greatest(heads, byRank)

export const factRules = {
  source: factRule(true, bySource),
  latest: factRule(false, (heads) => greatest(heads, byTime)),
  manual: {
    ...factRule(true, agreedWinner),
    conflict(state) {
      const rivals = contenders(state)
      return disagree(rivals) ? [...rivals].sort(compareSaid) : undefined
    },
  } satisfies Rule as Rule,
}

export const setRule: Rule = {
  ops: ['add', 'remove'],
  ranked: true,
  empty: NO_VALUES,
  winner: bySource,
  standing: (state) =>
    state
      .addedMembers()
      .sort(compareText)
      .flatMap((member) => shown(state.winner(member), 'add', state)),
  value: valuesOf,
}

/**
 * A set that was a fact. The fact's claims still compete among themselves, and each has a part that adds each of its
 * members. Only the parts of their winner count.
 */
export function setAfterFact({ ranked }: Rule): Rule {
  return {
    ...setRule,
    reads: ['add', 'remove', 'set', 'retract'],
    winner(heads, state) {
      if (!heads[0]?.member) return greatest(heads, ranked ? byRank : byTime)
      const fact = state.winner('')
      return bySource(heads.filter((head) => storedOf(head).op !== 'set' || head.id === fact?.id))
    },
  }
}

/** Summed in two halves, which is exact, so that the order of addition cannot matter. */
function exactSum(claims: Claims): number {
  const half = 2 ** 27
  let high = 0
  let low = 0
  for (const { value } of claims) {
    high += Math.trunc((value as number) / half)
    low += (value as number) % half
  }
  return high * half + low
}

const isIncrement = (claim: StoredRecord) => claim.op === 'increment' && Number.isSafeInteger(claim.value)

export const counterRule: Rule = {
  ops: ['increment', 'retract'],
  ranked: true,
  empty: 0,
  standing: (state) => state.heads.filter(isIncrement).sort(compareSaid),
  value: exactSum,
  extend(value, claim) {
    const sum = (value as number) + (isIncrement(claim) ? (claim.value as number) : 0)
    return Number.isSafeInteger(value) && Number.isSafeInteger(sum) ? sum : undefined
  },
  extendGuess: (hasGuess, claim) => hasGuess || (isIncrement(claim) && claim.source === 'inferred'),
}

export const listRule: Rule = {
  ops: ['append', 'retract'],
  ranked: true,
  empty: NO_VALUES,
  standing: (state) => state.heads.flatMap((claim) => shown(claim, 'append', state)).sort(compareSaid),
  value: valuesOf,
}

export function extremeRule(op: 'max' | 'min'): Rule {
  const sign = op === 'max' ? 1 : -1
  const isOffer = (claim: StoredRecord) => claim.op === op && typeof claim.value === 'number'
  const beyond = (a: Json | undefined, b: Json | undefined) => sign * ((a as number) - (b as number))
  return {
    ops: [op, 'retract'],
    ranked: true,
    standing(state) {
      const best = greatest(state.heads.filter(isOffer), (a, b) => beyond(a.value, b.value) || byRank(a, b))
      return best ? [best] : []
    },
    value: firstValue,
    extend: (value, claim) => (isOffer(claim) && beyond(claim.value, value) > 0 ? claim.value : value),
    extendGuess: (hasGuess, claim) => (hasGuess || claim.source === 'inferred' ? undefined : false),
  }
}
