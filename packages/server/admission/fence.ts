import { type Commit, leaseOf } from '../../core/index.js'
import type { SpaceReader } from '../store/store-index.js'
import type { Objection } from './objections.js'
import type { Steps } from './steps.js'

const LOST: Objection = { code: 'lease_lost', message: 'Another peer has taken over this reply.' }
const noFence = () => undefined

/**
 * Tells which of the commits hold a step of a reply that has been taken over. A lease that the store does not know
 * passes, as it is of a reply that was made offline, or that a restore has lost.
 */
export function* fenceOf(
  space: { readonly reader: SpaceReader | undefined; isRevoked(lease: string): boolean },
  commits: readonly Commit[],
): Steps<(commit: Commit) => Objection | undefined> {
  const leases: string[] = []
  for (const { records } of commits) {
    for (const record of records) {
      const lease = leaseOf(record)
      if (lease) leases.push(lease)
    }
  }
  if (!leases.length) return noFence
  let revoked = new Set<string | undefined>(leases.filter(space.isRevoked))
  if (space.reader)
    yield space.reader.revoked([...new Set(leases)]).then((found) => {
      revoked = new Set(found)
    })
  return ({ records }) => (records.some((record) => revoked.has(leaseOf(record))) ? LOST : undefined)
}
