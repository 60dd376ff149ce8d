import { type Claim, describeClaim, type Explanation, KeyState, pinOf, sameJson, type View } from '../../core/index.js'

/** The claim that gave the key its value just before the winner's commit, passing over those that only said the same. */
export function replacedBy(view: View, winner: Claim): Claim | undefined {
  const claims = pinOf(view).claims(winner.key)
  const declaration = view.schema.declarationOf(winner.key)
  const seen = new Set<string>()
  for (let { commit } = winner; declaration && !seen.has(commit); ) {
    seen.add(commit)
    // A write replaces every claim that it read, also a guess that had lost and was never shown.
    const read = new Set(claims.flatMap((claim) => (claim.commit === commit ? claim.replaces : [])))
    const heads = claims.filter(({ id }) => read.has(id))
    const [before] = new KeyState(declaration, heads, winner.recordedAt).standing
    if (!before || !sameJson(before.value, winner.value)) return before && describeClaim(before)
    commit = before.commit
  }
  return undefined
}

const NEVER_COMPETED = ['replaced', 'outside_window', 'duplicate', 'not_understood']

/** The latest claim that still competes with the winner, and loses. */
export const beatenBy = ({ winner, beaten }: Explanation): Claim | undefined =>
  beaten.find(({ claim, reason }) => !NEVER_COMPETED.includes(reason) && !sameJson(claim.value, winner?.value))?.claim
