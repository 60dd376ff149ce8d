import type { StoredRecord } from '../format/record.js'
import type { Rule } from './declaration.js'

/** How many of the claims that it gave way to a claim names. All of them would make a backdated import quadratic. */
export const KEPT_LIMIT = 8

export type Split = { replaced: StoredRecord[]; kept: StoredRecord[] }

/** Whether a head that names an older one replaces it wherever the claim holds. */
export const shadows = (head: StoredRecord, old: StoredRecord, claim: StoredRecord) =>
  !head.fields.once &&
  old.rank <= head.rank &&
  head.validFrom <= Math.max(old.validFrom, claim.validFrom) &&
  Math.min(old.validTo, claim.validTo) <= head.validTo

/** Leaves out heads that another already replaces wherever the claim holds, or each new window would name all before it. */
function withoutShadowed(replaced: StoredRecord[], claim: StoredRecord): StoredRecord[] {
  const left = new Map(replaced.map((head) => [head.id, head]))
  for (const head of replaced) {
    for (const id of head.replaces) {
      const old = left.get(id)
      if (old && shadows(head, old, claim)) left.delete(id)
    }
  }
  return [...left.values()]
}

/** Of the heads that a claim's writer read: those that it replaces, and the latest of those that it leaves standing. */
export function splitHeads(claim: StoredRecord, heads: readonly StoredRecord[], rule: Rule, force = false): Split {
  const { said } = claim.fields
  const replaced: StoredRecord[] = []
  const kept: StoredRecord[] = []
  for (const head of heads) {
    if (head.validFrom >= claim.validTo || claim.validFrom >= head.validTo) continue
    const isEarlier = force || said === undefined || head.saidAt <= said || head.saidAt > claim.recordedAt
    if (isEarlier && (!rule.ranked || head.rank <= claim.rank)) replaced.push(head)
    else if (rule.winner || head.op !== 'retract') kept.push(head)
  }
  return {
    replaced: claim.hasWindow && rule.winner ? withoutShadowed(replaced, claim) : replaced,
    kept: kept.sort((a, b) => b.saidAt - a.saidAt).slice(0, KEPT_LIMIT),
  }
}
