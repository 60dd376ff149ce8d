import { fail, quote } from '../base/errors.js'
import { isObject } from '../base/json.js'
import { checkName, frontierCovers, frontierOf, hashText, isId } from '../format/ids.js'
import type { Commit } from '../format/record.js'
import { subjects } from '../format/subjects.js'
import type { Ledger } from '../ledger/ledger.js'
import type { Draft } from './draft.js'

/** Where more have written to a key, its guard holds a digest of their last claims, and not a list. */
const WRITERS_PER_GUARD = 32

const digestOf = (frontier: string[]) => hashText(frontier.sort().join())

/** Checks `ifUnchanged` here. On a server peer, also stages a guard for each key, for the server to check under its lock. */
export function guardKeys(draft: Draft, keys: Iterable<string>, stage: boolean): void {
  const { basis } = draft
  const { scope } = basis.replica
  for (const key of keys) {
    if (!basis.schema.declarationOf(checkName(key, 'A key')))
      fail('unknown_key', `ifUnchanged names ${quote(key)}, which the schema does not declare.`)
    if (!basis.isCurrentFor(key))
      fail('stale_read', `${quote(key)} has changed since the view that was read. Read it again.`)
    if (!stage) continue
    for (const name of basis.replica.namesOf(key)) {
      const read = frontierOf(basis.ledger.claims(scope, name).filter((claim) => basis.sees(claim)))
      const seen = read.length > WRITERS_PER_GUARD ? digestOf(read) : read
      draft.record('guard', { scope, key: name, seen }, { about: [subjects.key(name, scope)] })
    }
  }
}

/** Whether no guarded key has a claim that the commit's writer had not read. Ask just before adding the commit. */
export function guardsHold(ledger: Ledger, commit: Commit): boolean {
  return commit.records.every((guard) => {
    const { type, value } = guard
    if (type !== 'guard' || guard.fields.wasIn) return true
    if (ledger.isErased(guard)) return false
    const { scope, key, seen }: Record<string, unknown> = isObject(value) ? value : {}
    if (typeof scope !== 'string' || typeof key !== 'string') return false
    if (typeof seen === 'string') return seen === digestOf(frontierOf(ledger.claims(scope, key)))
    if (!Array.isArray(seen) || !seen.every(isId)) return false
    // A read claim that was since refused was never true, so the write rests on nothing.
    if (seen.some((id) => !ledger.get(id))) return false
    return ledger.claims(scope, key).every((claim) => frontierCovers(seen, claim))
  })
}
