import { type FactweaveError, fail, type SyncPoint, type WaitOptions, waitUntil } from '../../core/index.js'
import { decodeHandoff } from '../../protocol/index.js'
import { Rights } from '../admission/rights.js'
import type { Grant } from '../auth/grant.js'
import type { Member, Room } from '../room/room.js'

export interface AdmitOptions extends WaitOptions {
  space: string
  /** What `handoff(memory)` returned on the device. */
  handoff: string
  /** The device's token, or the grant that the app has already worked out for it. One is needed unless auth is off. */
  token?: string | undefined
  grant?: Grant | undefined
}

export interface Handed extends SyncPoint {
  /** The receipts that the handoff named, for `after`. */
  readonly after: readonly string[]
}

const DEFAULT_WAIT_MS = 10_000

/** Admits the handoff's writes as an upload, then waits for any that did not fit in it to come over the socket. */
export function admitHandoff(room: Room, grant: Grant | undefined, options: AdmitOptions): Promise<Handed> {
  const { after, update } = decodeHandoff(room.space, options.handoff)
  let isAdmitted = false
  let failure: FactweaveError | undefined

  const check = () => {
    if (failure) throw failure
    const { ledger } = room
    if (!isAdmitted || room.isAhead || !after.every((id) => ledger.has(id))) return undefined
    const refusal = after.map((id) => ledger.refusalOf(id)).find(Boolean)
    return refusal
      ? fail('refused', `A write in the handoff was refused. ${refusal.message}`)
      : { ...room.point, after }
  }
  const follow = (wake: () => void) => {
    const member: Member = { changed() {}, settled: wake, reset: () => room.poll() }
    room.members.add(member)
    room.enqueue({
      upload: { update, rights: grant && new Rights(grant), leftOut: new Set() },
      done(outcome) {
        isAdmitted = true
        if (outcome && 'reason' in outcome && outcome.reason !== 'gap') failure = outcome.error
      },
      failed(error) {
        failure = error
      },
    })
    return () => void room.members.delete(member)
  }
  const { signal, timeoutMs = DEFAULT_WAIT_MS } = options
  return waitUntil("the handoff's writes", check, follow, { signal, timeoutMs })
}
