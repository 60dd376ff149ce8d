import { fail, quote } from '../base/errors.js'
import { type Json, sameJson } from '../base/json.js'
import { rangesToPrune } from '../format/commits.js'
import { checkName } from '../format/ids.js'
import type { StoredRecord } from '../format/record.js'
import { subjects, subjectsOf } from '../format/subjects.js'
import { KeyState } from '../schema/key-state.js'
import { subjectsOfForms } from '../schema/lineage.js'
import { isWhole, membersOf, storedOf } from '../schema/readings.js'
import { memberFrom } from '../schema/values.js'
import type { Draft } from './draft.js'
import type { KeySpace } from './key-space.js'

/** The subjects for a marker, and the records that must go by id as no subject singles them out. */
export interface KeyErasure {
  readonly subjects: readonly string[]
  readonly strays: readonly StoredRecord[]
  /** Stages what makes up for the strays, where they held more than what is erased. */
  readonly mend?: ((draft: Draft) => void) | undefined
}

/** What to erase for a key under any of its names, or for one of its members. The key need not be declared any more. */
export function erasureOfKey(space: KeySpace, given: string, member?: unknown): KeyErasure {
  const key = space.nameOf(checkName(given, 'A key'))
  const { schema, scope } = space
  const declaration = schema.declarationOf(key)
  const claims = space.claims(key)
  if (!declaration && !claims.length) {
    fail('unknown_key', `The schema does not declare ${quote(key)}, and nothing is stored under it.`)
  }
  const derived = space.subjectsOf('derived', key)
  if (member === undefined) return { subjects: [...space.subjectsOf('key', key), ...derived], strays: [] }
  if (declaration?.kind !== 'set' && declaration?.kind !== 'list') {
    fail('wrong_kind', `${quote(key)} is not a set or a list, so it has no member to erase.`)
  }
  const value = memberFrom(declaration, key, member, (one) => claims.some((claim) => sameJson(claim.value, one)))
  const lineage = space.lineageOf(key)
  if (!lineage) return { subjects: [subjects.member(key, value, scope), ...derived], strays: [] }

  const holds = (claim: StoredRecord) =>
    [...membersOf(claim, lineage), claim.op === 'remove' ? claim.value : undefined].some((one) => sameJson(one, value))
  const whole = [...claims.filter(isWhole), ...space.erasedIn(key)]
  const held = whole.filter(holds).map(storedOf)
  // An earlier version may not tell this member from another, which must stay.
  const shared = new Set(whole.flatMap((claim) => (holds(claim) ? [] : subjectsOf(storedOf(claim)))))
  const forms = lineage.names.flatMap((name) => subjectsOfForms(name, lineage.formsIfAny(value), scope))
  const stored = held.flatMap(({ op, key: name, value: v }) => (op === 'set' ? [] : subjectsOfForms(name, [v], scope)))
  const named = new Set([...forms, ...stored].filter((subject) => !shared.has(subject)))
  const strays = held.filter((claim) => !subjectsOf(claim).some((subject) => named.has(subject)))
  return {
    subjects: [...named, ...derived],
    strays: strays.flatMap((claim) => (claim.quote ? [claim, claim.quote] : claim)),
    mend: (draft) => replaceFact(draft, key, strays, value),
  }
}

/** A set was a fact, whose winner goes. Its other members stay, and what it had replaced does not come back. */
export function replaceFact(draft: Draft, key: string, strays: readonly StoredRecord[], erased?: Json): void {
  const { declaration, claims } = draft.basis.state(key) ?? {}
  if (!declaration || !claims || !strays.some(({ op }) => op === 'set')) return
  // With validity windows, each stretch of time has its own winner.
  const times = new Set([-Infinity, ...claims.flatMap(({ validFrom, fields }) => [validFrom, fields.to ?? validFrom])])
  const states = [...times].map((time) => new KeyState(declaration, claims, time))
  for (const fact of new Set(states.map((state) => state.winner('')))) {
    if (!fact || !strays.includes(storedOf(fact))) continue
    const { source, confidence, saidAt, fields } = fact
    const evidence = fields.ev?.messages && { messages: fields.ev.messages }
    const options = { source, confidence, saidAt, validFrom: fields.from, validTo: fields.to, about: fields.about }
    const within = states.filter(({ asOf }) => fact.validFrom <= asOf && asOf < fact.validTo)
    const winners = new Set(within.map((state) => state.winner('')))
    const replaces = claims.flatMap((claim) => (claim.member || (claim !== fact && winners.has(claim)) ? [] : claim.id))
    draft.claim(key, { op: 'retract', replaces }, options, declaration)
    for (const { id, value } of within.find((state) => state.winner('') === fact)?.standing ?? []) {
      if (id === fact.id && !sameJson(value, erased))
        draft.claim(key, { op: 'add', value }, { ...options, evidence, idempotencyKey: `erased:${id}` })
    }
  }
}

export function stagePrune(draft: Draft, records: readonly StoredRecord[], erases?: true): void {
  for (const ranges of rangesToPrune(records)) draft.record('prune', { ranges, erases })
}
