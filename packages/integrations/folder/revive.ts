import { endOf, hashText, KeyState, type Pin, type StoredRecord } from '../../core/index.js'

/** Deleting lines also retracts, but then the claim's value keeps their places. */
const isDeletion = ({ op, value }: StoredRecord) => op === 'retract' && value === undefined

/**
 * A deletion takes only the lines that it saw, so of a file edited meanwhile it leaves the edit alone. These are the
 * claims to write again, unchanged, for the whole edited file to stand. `token` makes two devices' repairs count once.
 */
export function tornFrom(view: Pin, key: string): { claims: StoredRecord[]; token: string } | undefined {
  const state = view.state(key)
  const deletions = state?.heads.filter(isDeletion)
  if (!state || !deletions?.length) return undefined
  const token = `revive:${hashText(
    deletions
      .map(({ id }) => id)
      .sort()
      .join(),
  )}`
  const all = view.claims(key)
  if (all.some(({ fields }) => fields.once === token)) return undefined

  const others = all.filter((claim) => !deletions.includes(claim))
  const taken = new Set(deletions.flatMap(({ replaces }) => replaces))
  const { standing } = state
  // A text that was written afresh, after the deletion, has an end of its own and replaces nothing from before.
  const wasAddedTo = standing.length > 0 && standing.every((claim) => endOf(claim) === undefined)
  const wasChanged = others.some((claim) => !isDeletion(claim) && claim.replaces.some((id) => taken.has(id)))
  if (!wasAddedTo && !wasChanged) return undefined
  const heads = new Set(state.heads)
  const whole = new KeyState(state.declaration, others, view.asOf)
  const claims = whole.heads.filter((claim) => !heads.has(claim) && !isDeletion(claim))
  return claims.length ? { claims, token } : undefined
}
