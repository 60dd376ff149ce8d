import {
  formsOf,
  hashText,
  KeySpace,
  type Ledger,
  type Schema,
  type StoredRecord,
  type SystemValues,
  subjects,
  subjectsOfForms,
} from '../../core/index.js'
import type { Rights } from './rights.js'

/** The members of a key that is not as it was, in each form that an eraser on this schema would name. */
function* convertedMembers(space: KeySpace, key: string): Iterable<string> {
  const lineage = space.lineageOf(key)
  if (!lineage) return
  for (const { op, value } of space.claims(lineage.key)) {
    if (value === undefined || (op !== 'add' && op !== 'remove' && op !== 'append')) continue
    for (const name of lineage.names) yield* subjectsOfForms(name, lineage.formsIfAny(value), '')
  }
}

/** The subjects that the server can name, and that lie within the grant's keys. */
function* subjectsWithin(ledger: Ledger, rights: Rights, schema: Schema | undefined): Iterable<string> {
  for (const scope of new Set(['', ...ledger.scopeNames()])) {
    if (scope && rights.coversScope(scope)) yield subjects.scope(scope)
    const named = scope ? [] : (rights.grant.writeKeys ?? [])
    const space = schema && !scope ? new KeySpace({ space: '', schema, ledger }) : undefined
    for (const key of new Set([...named, ...ledger.keys(scope).keys()])) {
      if (!rights.coversKey(key, scope, schema)) continue
      for (const name of space?.namesOf(key) ?? [key]) yield* [subjects.key(name, scope), subjects.derived(name, scope)]
      for (const { op, fields } of ledger.claims(scope, key)) {
        if (op === 'add' || op === 'remove' || op === 'append') yield* subjectsOfForms(key, formsOf(fields), scope)
      }
      if (space) yield* convertedMembers(space, key)
    }
  }
}

// A marker also kills records that have yet to arrive, so what it would remove today proves nothing.
// Each of its tags must be shown to stand for a subject of the grant's own.
function objectionToErase(
  ledger: Ledger,
  marker: SystemValues['erase'],
  rights: Rights,
  schema: Schema | undefined,
): string | undefined {
  if (!rights.maxSourceIsStated) return 'Erasing removes statements too, so it needs a grant whose source is "stated".'
  const unproven = new Set(marker.tags.map(([, tag]) => tag))
  for (const subject of subjectsWithin(ledger, rights, schema)) {
    if (!unproven.size) break
    unproven.delete(hashText(marker.salt + subject))
  }
  if (marker.all || marker.rest?.cited || unproven.size)
    return 'A limited grant may erase only stored keys that it may write.'
  return undefined
}

function objectionToPrune(
  ledger: Ledger,
  { ranges }: SystemValues['prune'],
  rights: Rights,
  schema: Schema | undefined,
  isExamined: boolean,
): string | undefined {
  // Overlapping ranges could make this check cost many times the size of the space.
  const isHeld =
    ranges.every(([writer, clock, length]) => clock + length <= ledger.clockOf(writer)) &&
    ranges.reduce((sum, range) => sum + range[2], 0) <= ledger.cursor().start
  const isOwn = (record: StoredRecord) => record.type === 'guard' || !rights.objectionTo(record, schema)
  const isKnown = isHeld && (isExamined || !ledger.elidedIn(ranges).length)
  if (isKnown && ranges.every((range) => ledger.within(range).every(isOwn))) return undefined
  return 'A limited grant may prune only stored records that it could have written.'
}

/** Why the grant may not write this erase or prune record. */
export function objectionToDeletion(
  ledger: Ledger,
  record: StoredRecord,
  rights: Rights,
  schema: Schema | undefined,
  isExamined = false,
): string | undefined {
  if (!rights.grant.erase) return 'The grant lacks the right "erase".'
  if (rights.isUnlimited) return undefined
  return record.type === 'erase'
    ? objectionToErase(ledger, record.value as SystemValues['erase'], rights, schema)
    : objectionToPrune(ledger, record.value as SystemValues['prune'], rights, schema, isExamined)
}
