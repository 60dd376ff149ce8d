import { checkFields } from '../base/arguments.js'
import { type FactweaveError, fail } from '../base/errors.js'
import type { WaitOptions } from '../base/wait.js'
import { idOf, positionOf } from '../format/ids.js'
import type { Range } from '../format/record-format.js'
import type { Ledger } from '../ledger/ledger.js'
import { fetchRanges } from '../replica/fetch.js'
import { replicaOf } from '../replica/memory.js'
import type { Replica } from '../replica/replica.js'
import type { AnyMemory } from '../replica/types.js'

/** Whether it lacks history that no sync will bring. */
export const isUnloaded = ({ link, ledger }: Replica): boolean => !!link.isOnDemand && ledger.elided > 0

/** Whether the server may have history that it lacks. One that has never heard from its server has nothing elided yet. */
export const mayLackHistory = ({ link, ledger }: Replica): boolean =>
  ledger.elided > 0 || (!!link.isPartial && !link.status.covered)

/** A device that has never synced holds nothing, which must not pass for an empty space. Out of reach, it goes on as it is. */
export async function awaitFirstSync(replica: Replica, options: WaitOptions): Promise<void> {
  const { link } = replica
  const isDone = () => link.isPartial || !!link.status.covered || !/^connect/.test(link.status.connection) || undefined
  await replica.waitFor('the first sync', isDone, options).catch((error: FactweaveError) => {
    if (error.code !== 'timeout') throw error
  })
}

/** For a synchronous call whose answer could depend on history. `advice` names the call to use instead. */
export function assertLoaded(replica: Replica, advice: string): void {
  if (isUnloaded(replica)) fail('not_loaded', `This memory loads its history on demand, and lacks some. ${advice}`)
}

/**
 * Fetches all the history that the memory lacks. Offline, it resolves only if it has all as of its last sync. Use it before
 * the next `await`, as a disk budget may unload it again. `timeoutMs` is for each answer of the server.
 */
export async function loadHistory(memory: AnyMemory, options: WaitOptions = {}): Promise<void> {
  const replica = replicaOf(memory)
  checkFields(options, ['signal', 'timeoutMs'], "loadHistory()'s options")
  replica.assertOpen()
  // A device that has just opened learns what it lacks only from its server.
  if (replica.link.isPartial)
    await replica.link.ask({}, options).catch((error: FactweaveError) => {
      if (error.code !== 'not_loaded' || mayLackHistory(replica)) throw error
    })
  // A reconnect on the way may elide what is new.
  while (replica.ledger.elided) await fetchRanges(replica, replica.ledger.elidedIn(), options)
}

/** The clock that tells the commit's size, if that is elided, or else the whole commit. */
function nextOf(ledger: Ledger, commit: string): Range[] {
  const { writer, clock } = positionOf(commit)
  for (let next = clock; next < ledger.clockOf(writer); next++) {
    if (ledger.isElided({ writer, clock: next })) return [[writer, next, 1]]
    const record = ledger.get(idOf(writer, next))
    if (record) return record.commit === commit ? [[writer, clock, record.fields.c?.[1] ?? 1]] : []
  }
  return []
}

/** Has the ledger hold all that is left of these commits. */
export async function fetchCommits(replica: Replica, commits: readonly string[], options?: WaitOptions): Promise<void> {
  const { ledger } = replica
  while (ledger.elided) {
    const lacking = ledger.elidedIn(commits.flatMap((commit) => nextOf(ledger, commit)))
    if (!lacking.length) return
    await fetchRanges(replica, lacking, options)
  }
}
