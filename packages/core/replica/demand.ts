import { fail, quote } from '../base/errors.js'
import { bounded, type WaitOptions } from '../base/wait.js'
import { positionOf } from '../format/ids.js'
import { assertStanding, hasArrived } from '../ledger/fate.js'
import { DEFAULT_WAIT_MS, type Replica } from './replica.js'
import type { Receipt, SyncPoint } from './types.js'

export interface DemandOptions extends WaitOptions {
  /** Receipts, or their ids, whose writes the text must show. */
  after?: string | Pick<Receipt, 'id'> | readonly (string | Pick<Receipt, 'id'>)[] | undefined
  /** A place in the server's log that this replica must have reached. Give what `synced()` gave to check its epoch too. */
  minSeq?: number | SyncPoint | undefined
}

/** What a pack or a turn has to show. */
export interface Demand {
  readonly commits: readonly string[]
  readonly seq: number
  readonly epoch: string | undefined
}

export function demandOf({ after, minSeq = 0 }: DemandOptions): Demand {
  const commits = [after ?? []].flat().map((one) => (typeof one === 'string' ? one : one?.id))
  for (const id of commits) positionOf(id)
  const { seq, epoch } = typeof minSeq === 'object' && minSeq ? minSeq : { seq: minSeq, epoch: undefined }
  if (!Number.isSafeInteger(seq) || seq < 0)
    fail('invalid_argument', `minSeq is ${quote(String(seq))}; give a whole number, 0 or more, or what synced() gave.`)
  return { commits, seq, epoch }
}

export function assertNotRefused({ ledger }: Replica, { commits }: Demand): void {
  for (const commit of commits) assertStanding(ledger, commit)
}

/** Resolves once the replica holds all that is demanded. A refused or discarded commit never counts as there. */
export async function awaitDemand(replica: Replica, demand: Demand, options: WaitOptions): Promise<void> {
  const { ledger, link } = replica
  const { commits, seq, epoch } = demand
  const isReached = () => {
    const { covered } = link.status
    return (covered?.seq ?? 0) >= seq && (epoch === undefined || covered?.epoch === epoch)
  }
  const isMet = () => {
    assertNotRefused(replica, demand)
    return (isReached() && commits.every((commit) => hasArrived(ledger, commit))) || undefined
  }
  replica.assertOpen()
  const isLocal = link.status.connection === 'local'
  if (isLocal && !isReached()) fail('no_server', 'minSeq needs a server, and this memory has none. Use after instead.')

  const missing = commits.filter((commit) => !hasArrived(ledger, commit)).slice(0, 3)
  const what = [...missing.map((commit) => `the write ${commit}`), ...(isReached() ? [] : [`seq ${seq}`])].join(' and ')
  const mustAsk = what !== '' && !isLocal
  const checkEpoch = (point: SyncPoint) => {
    if (epoch !== undefined && point.epoch !== epoch)
      fail(
        'stale_read',
        `minSeq is of the epoch ${quote(epoch)}, and the server's log is of another. Use after instead.`,
      )
    return isMet()
  }
  const wait = async (signal: AbortSignal) => {
    const waiting = replica.waitFor(what, isMet, { signal, timeoutMs: Number.POSITIVE_INFINITY })
    if (!mustAsk) return waiting
    // Asking finds what another server node committed, and tells a restored log from a replica that is behind.
    // If it fails, the writes may still come by a merge or from another tab.
    const asked = link.sync({ signal, timeoutMs: Number.POSITIVE_INFINITY }).then(
      (point) => checkEpoch(point) ?? waiting,
      () => waiting,
    )
    return Promise.race([waiting, asked])
  }
  await bounded(`${what || 'the memory'} (connection: ${link.status.connection})`, wait, {
    signal: options.signal,
    timeoutMs: options.timeoutMs ?? DEFAULT_WAIT_MS,
  })
}
