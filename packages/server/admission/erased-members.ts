import { type Commit, KeySpace, type Ledger, type Schema, type StoredRecord } from '../../core/index.js'

/** Claims that an earlier version of the app wrote before a member was erased, in a form that the marker does not name. */
export function erasedMembersIn(
  ledger: Ledger,
  schema: Schema | undefined,
  commits: readonly Commit[],
): StoredRecord[] {
  if (!schema?.lineageOf) return []
  const space = new KeySpace({ space: '', schema, ledger })
  return [...space.keysOf(commits.flatMap(({ records }) => records))]
    .flatMap((key) => space.erasedIn(key))
    .flatMap(({ stored }) => (stored.quote ? [stored, stored.quote] : stored))
}
