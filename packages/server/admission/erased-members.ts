import {
  type Commit,
  Draft,
  KeySpace,
  type Ledger,
  Pin,
  type Random,
  replaceFact,
  type Schema,
  Staging,
  type StoredRecord,
  Writer,
} from '../../core/index.js'

interface Space {
  readonly ledger: Ledger
  readonly schema: Schema | undefined
  readonly now: number
  readonly random: Random
}

/** A claim that an earlier version of the app wrote before a member was erased, in a form that the marker does not name. */
export interface LateClaim {
  readonly records: readonly StoredRecord[]
  /** What else it said, under its own actor. Add these before the records go. */
  readonly rest: Commit[]
}

export function* lateClaimsIn({ ledger, schema, now, random }: Space, commits: readonly Commit[]): Iterable<LateClaim> {
  if (!schema?.lineageOf) return
  const space = new KeySpace({ space: '', schema, ledger })
  for (const key of space.keysOf(commits.flatMap(({ records }) => records))) {
    for (const { stored } of [...space.erasedIn(key)]) {
      const view = new Pin(space, { size: ledger.cursor().start, tombstones: 0, asOf: now, knownAt: undefined })
      const writer = new Writer({ actor: stored.actor }, random)
      const staging = new Staging(writer, view, now)
      replaceFact(new Draft(view, staging, {}), key, [stored])
      const rest = staging.records.length ? writer.finish(staging.records) : []
      yield { records: stored.quote ? [stored, stored.quote] : [stored], rest }
    }
  }
}
