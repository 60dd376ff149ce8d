import { CONSOLIDATED, canonicalJson, pushTo, type Replica, type StoredRecord, sameJson } from '../../core/index.js'
import { standingAmong } from '../../prompt/index.js'
import type { Findable, Hit } from './hit.js'

// A message or a note never changes, but the facts that came of it do.

/** The facts made of such a note speak for it, and unlike it they are kept up to date. */
export const isConsolidated = ({ ledger }: Replica, { kind, key }: Findable): boolean =>
  kind === 'note' && ledger.records(CONSOLIDATED, key).length > 0

/** What a model must be told beside a remark. Empty if all that was learned from it stands. */
export const cautionOf = ({ outdated }: Hit): string =>
  outdated ? ` (since changed or withdrawn: ${outdated.join(', ')})` : ''

/** The hit without the names of hidden keys. */
export function hitUnder({ outdated: all, ...hit }: Hit, admits: (key: string) => boolean): Hit {
  const outdated = all?.filter((key) => admits(key))
  return outdated?.length ? { ...hit, outdated } : hit
}

const citedBy = (claim: StoredRecord) =>
  claim.op === 'retract' || claim.op === 'remove' ? undefined : claim.fields.ev?.messages

/** The claims that were learned from each message and note, by its id. */
export class Citations {
  private readonly claims = new Map<string, Set<StoredRecord>>()

  /** Forgets what the claims `before` cite, and notes what `claims` do. */
  update(before: readonly StoredRecord[], claims: readonly StoredRecord[]): void {
    for (const claim of before)
      for (const id of citedBy(claim) ?? [])
        if (this.claims.get(id)?.delete(claim) && !this.claims.get(id)?.size) this.claims.delete(id)
    for (const claim of claims)
      for (const id of citedBy(claim) ?? [])
        this.claims.set(id, (this.claims.get(id) ?? new Set<StoredRecord>()).add(claim))
  }

  /** The keys that no longer hold a value which they took from this message or note, sorted. */
  outdated(replica: Replica, id: string, now: number): string[] {
    const citing = new Map<string, StoredRecord[]>()
    for (const claim of this.claims.get(id) ?? []) if (claim.validFrom <= now) pushTo(citing, claim.key, claim)
    const isOutdated = ([key, claims]: [string, StoredRecord[]]) => {
      const state = replica.state(key, now)
      if (!state) return false
      const whole = state.declaration.kind === 'set' ? undefined : state.standing
      return claims.some((claim) => {
        const standing = whole ?? standingAmong(state, state.cell(canonicalJson(claim.value ?? null)))
        return !standing.includes(claim) && !standing.some(({ value }) => sameJson(value, claim.value))
      })
    }
    return [...citing]
      .filter(isOutdated)
      .map(([key]) => key)
      .sort()
  }
}
