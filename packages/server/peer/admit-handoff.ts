import {
  assertStanding,
  DEFAULT_WAIT_MS,
  decodeUpdate,
  type FactweaveError,
  fail,
  hasArrived,
  isContent,
  type Ledger,
  parseRuns,
  type StoredRecord,
  type SyncPoint,
  type WaitOptions,
  waitUntil,
} from '../../core/index.js'
import type { Handoff } from '../../protocol/index.js'
import { Rights } from '../admission/rights.js'
import type { Grant } from '../auth/grant.js'
import type { Clock } from '../clock.js'
import type { Member, Room } from '../room/room.js'
import { deletedError } from '../store/marks.js'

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

const PATIENCE_MS = 2000

/** The update's writes that an erasure took, and that nobody has written again. */
function discardedOf(ledger: Ledger, update: Uint8Array): StoredRecord[] {
  if (!ledger.records('erase').length) return []
  return parseRuns(decodeUpdate(update))
    .flatMap(({ records }) => records)
    .filter((record) => isContent(record) && ledger.isErased(record) && !ledger.find(record.id))
}

/** Admits the handoff's writes as an upload, then waits for any that did not fit in it to come over the socket. */
export function admitHandoff(
  room: Room,
  { after, update }: Handoff,
  grant: Grant | undefined,
  options: AdmitOptions,
  clock: Clock,
): Promise<Handed> {
  const { signal, timeoutMs = DEFAULT_WAIT_MS } = options
  let isAdmitted = false
  let isPatient = true
  let failure: FactweaveError | undefined

  const check = () => {
    if (failure) throw failure
    const { ledger } = room
    if (!isAdmitted || room.isAhead || !room.isLoaded || !after.every((id) => hasArrived(ledger, id))) return undefined
    for (const id of after) assertStanding(ledger, id)
    const dead = discardedOf(ledger, update)
    if (!dead.length) return { ...room.point, after }
    // A device that has yet to measure its clock does so as it connects, and may then write them again.
    if (isPatient && dead.every(({ offset, rank, type }) => offset.low === -Infinity && (rank || type === 'message')))
      return undefined
    return fail('erased', 'A write in the handoff was taken by an erasure that its device had not seen.')
  }
  const follow = (wake: () => void) => {
    const failed = (error: FactweaveError) => {
      failure = error
    }
    const reset: Member['reset'] = (reason) => {
      if (reason !== 'deleted') return room.poll()
      failed(deletedError())
      wake()
    }
    const member: Member = { readsLedger: true, changed() {}, settled: wake, reset }
    room.members.add(member)
    room.enqueue({
      upload: { update, rights: grant && new Rights(grant), leftOut: new Set() },
      done(outcome) {
        isAdmitted = true
        if (outcome && 'reason' in outcome && outcome.reason !== 'gap') failure = outcome.error
      },
      failed,
    })
    const cancel = clock.after(Math.min(PATIENCE_MS, timeoutMs / 2), () => {
      isPatient = false
      wake()
    })
    return () => {
      cancel()
      room.members.delete(member)
    }
  }
  return waitUntil("the handoff's writes", check, follow, { signal, timeoutMs })
}
