import { CONSOLIDATED, type Replica, type StoredRecord, sameJson } from '../../core/index.js'
import type { Findable, Hit } from './hit.js'

// A message or a note never changes, but the facts that came of it do.

/** The facts made of such a note speak for it, and unlike it they are kept up to date. */
export const isConsolidated = ({ ledger }: Replica, { kind, key }: Findable): boolean =>
  kind === 'note' && ledger.index.records(CONSOLIDATED, key).length > 0

/** What a model must be told beside a remark. Empty if all that was learned from it stands. */
export const cautionOf = ({ outdated }: Hit): string =>
  outdated ? ` (since changed or withdrawn: ${outdated.join(', ')})` : ''

const citedBy = (claim: StoredRecord) =>
  claim.op === 'retract' || claim.op === 'remove' ? undefined : claim.fields.ev?.messages

/** The keys that were learned from each message and note, by its id. */
export class Citations {
  private readonly keys = new Map<string, Set<string>>()

  /** Forgets what the claims `before` cite, and notes what `claims` do. */
  update(key: string, before: readonly StoredRecord[], claims: readonly StoredRecord[]): void {
    for (const claim of before)
      for (const id of citedBy(claim) ?? [])
        if (this.keys.get(id)?.delete(key) && !this.keys.get(id)?.size) this.keys.delete(id)
    for (const claim of claims)
      for (const id of citedBy(claim) ?? []) this.keys.set(id, (this.keys.get(id) ?? new Set<string>()).add(key))
  }

  /** The keys that no longer hold a value which they took from this message or note, sorted. */
  outdated(replica: Replica, id: string, now: number): string[] {
    const isOutdated = (key: string) => {
      const state = replica.state(key, now)
      const standing = state?.standing ?? []
      return state?.claims.some(
        (claim) =>
          citedBy(claim)?.includes(id) &&
          claim.validFrom <= now &&
          !standing.includes(claim) &&
          !standing.some(({ value }) => sameJson(value, claim.value)),
      )
    }
    return [...(this.keys.get(id) ?? [])].filter(isOutdated).sort()
  }
}
