// Whether a grounded change is still to be made, by what the memory holds and what has happened since its message.

import {
  type Json,
  type Pin,
  pendingNotes,
  placesOf,
  type StoredRecord,
  sameJson,
  subjects,
  subjectsOfForms,
} from '../../core/index.js'
import { essenceOf, noteIdOf } from '../tools/free-form.js'
import type { Proposal } from './types.js'

const KNOWN = 'The memory has it already.'
const OUTDATED = 'Something that was said later stands against it.'
const ERASED = 'It may be what has been erased since it was said.'
/** An erased member cannot be compared by its meaning. So for this long, the erasure of any member holds back the key. */
const DOUBT_MS = 86_400_000

interface Held {
  readonly value: Json | undefined
  readonly rank: number
  readonly saidAt: number
  readonly validTo: number
}

export const isSame = (a: Json | undefined, b: Json | undefined): boolean =>
  typeof a === 'string' && typeof b === 'string' ? essenceOf(a) === essenceOf(b) : sameJson(a, b)

/** What the key holds, or with an empty key the notes. */
export function heldUnder(view: Pin, key: string): readonly Held[] {
  if (key) return view.state(key)?.standing ?? []
  return pendingNotes(view).map(({ text, source, saidAt }) => ({
    value: text,
    rank: Number(source !== 'inferred'),
    saidAt,
    validTo: Infinity,
  }))
}

/** An id is unique only within its thread. */
const cites = (claim: StoredRecord, thread: string, ids: readonly string[]) =>
  !!claim.fields.ev?.messages?.some((id) => ids.includes(id) && !placesOf(claim, id).some((one) => one !== thread))

/** Tells whether it is this very amount or entry, which a memory tool has stored during the turn. */
export const isCounted =
  ({ thread, message, value }: Proposal) =>
  (one: StoredRecord): boolean =>
    cites(one, thread, [message]) && isSame(one.value, value)

export const isFromOtherVersion =
  ({ thread, versions = [] }: Proposal) =>
  (one: StoredRecord): boolean =>
    cites(one, thread, versions)

function wasErased({ ledger, replica }: Pin, { key, value = null, saidAt }: Proposal): boolean {
  const since = (named: string[]) =>
    ledger
      .erasuresAbout(named)
      .map((marker) => marker.saidAt - saidAt)
      .filter((ms) => ms >= 0)
  if (!key) return since([subjects.message(noteIdOf(String(value)))]).length > 0
  const forms = replica.lineageOf(key)?.formsIfAny(value) ?? [value]
  return (
    since([...replica.subjectsOf('key', key), ...subjectsOfForms(replica.namesOf(key)[0], forms, '')]).length > 0 ||
    since(replica.subjectsOf('derived', key)).some((ms) => ms < DOUBT_MS)
  )
}

/** The change as it is to be made on this view, or the reason why it is not. */
export function newsOn(view: Pin, proposal: Proposal): Proposal | string {
  const { action, key, value, replaces, saidAt, validTo = Infinity } = proposal
  const held = heldUnder(view, key)
  const kind = key ? view.schema.declarationOf(key)?.kind : 'set'
  const old = action === 'retract' ? value : replaces
  if (old !== undefined && held.some((one) => isSame(one.value, old) && one.saidAt > saidAt)) return OUTDATED
  if (action === 'retract')
    return held.some((one) => value === undefined || isSame(one.value, value)) ? proposal : KNOWN
  if (wasErased(view, proposal)) return ERASED
  if (kind === 'counter' || kind === 'list') {
    const standing = view.state(key)?.standing ?? []
    const edited = standing.filter(isFromOtherVersion(proposal))
    if (edited.some((one) => one.saidAt > saidAt)) return OUTDATED
    // A counter's amount takes the place of what the message said before it was edited.
    if (kind === 'counter' && edited.length) return proposal
    return standing.some(isCounted(proposal)) || edited.some((one) => isSame(one.value, value)) ? KNOWN : proposal
  }
  const same = held.find((one) => isSame(one.value, value))
  if (!same) {
    const claims = (kind === 'set' && key && view.state(key)?.claims) || []
    return claims.some((one) => one.op === 'remove' && one.saidAt > saidAt && isSame(one.value, value))
      ? OUTDATED
      : proposal
  }
  // To say it again dates it, so that an older message which is read later cannot displace it.
  const isRenewed = !!key && (same.saidAt < saidAt || (same.saidAt === saidAt && validTo < same.validTo))
  const isMore = isRenewed || !same.rank || held.some((one) => old !== undefined && isSame(one.value, old))
  // In the spelling that it has, so that nothing is doubled.
  return isMore ? { ...proposal, value: same.value } : KNOWN
}
