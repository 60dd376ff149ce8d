import { fail, positionOf, quote, type Replica, type WaitOptions } from '../core/index.js'
import type { PrepareOptions } from './types.js'

export function commitsOf(after: PrepareOptions['after']): string[] {
  const ids = [after ?? []].flat().map((one) => (typeof one === 'string' ? one : one?.id))
  for (const id of ids) positionOf(id)
  return ids
}

/** Waits until each commit has arrived. A refused one never counts as there. */
export async function waitForCommits(replica: Replica, commits: readonly string[], wait: WaitOptions): Promise<void> {
  const { ledger } = replica
  const check = () => {
    for (const id of commits) {
      const refusal = ledger.refusalOf(id)
      if (refusal) fail('refused', `The write ${quote(id)} was refused, so no turn can show it. ${refusal.message}`)
    }
    return commits.every((id) => ledger.has(id)) || undefined
  }
  await replica.waitFor('the writes named in `after`', check, wait)
}

/** The keys of the replica's scope that these commits wrote. */
export function keysWrittenBy({ ledger, scope }: Replica, commits: readonly string[]): Set<string> {
  const keys = new Set<string>()
  for (const id of commits) {
    const { writer, clock } = positionOf(id)
    // The first record may have been erased, so the commit's size is read from the first that is left.
    let end = ledger.clockOf(writer)
    for (let at = clock; at < end; at++) {
      const [record] = ledger.store.records([writer, at, 1])
      if (!record) continue
      if (record.commit !== id) break
      end = clock + (record.fields.c?.[1] ?? 1)
      if (record.type === 'claim' && record.topic === scope) keys.add(record.key)
    }
  }
  return keys
}
