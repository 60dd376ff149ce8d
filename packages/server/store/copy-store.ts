import { fail } from '../../core/index.js'
import { livesIn, mayRestore } from './marks.js'
import type { Deletions, Log, Marks, SpaceLog, Store } from './store.js'

/** What `copyStore` reads from. Any store is one. */
export interface CopySource extends Pick<Store, 'spaces' | 'revocations'> {
  read(space: string, afterSeq: number): Promise<Pick<Log, 'seq' | 'updates' | 'life'>>
  readonly deletions?: Pick<Deletions, 'list'> | undefined
}

const NO_MARKS: Marks = { salts: [], marks: [] }

/** Has `to` delete what the marks say is deleted, and keep them. */
async function copyMarks(marks: Marks, to: Store): Promise<void> {
  const { deletions } = to
  if (!deletions) {
    if (marks.marks.length)
      fail('invalid_argument', 'Nothing was copied: the target has no `deletions`, so deleted spaces could come back.')
    return
  }
  if (marks.marks.length) {
    const [lifeThere, lifeHere] = [livesIn(marks), livesIn(await deletions.list())]
    const revoked = (await to.revocations()).flatMap(({ space }) => space ?? [])
    for (const space of new Set([...(await to.spaces()), ...revoked]))
      if (lifeThere(space) > lifeHere(space)) await deletions.delete(space, 0)
  }
  await deletions.add(marks)
}

/**
 * Replaces the spaces of `to` with those of `from`, under a new epoch: a backup, a restore, or a move to another
 * kind of store. Both may be in use. Each space is copied as of one moment. What either has deleted stays deleted.
 */
export async function copyStore(from: CopySource, to: Store): Promise<void> {
  // Before the logs, so that no log passes for part of a later life than its own.
  const marks = (await from.deletions?.list()) ?? NO_MARKS
  await copyMarks(marks, to)
  for (const revocation of await from.revocations()) await to.revoke(revocation)
  const [lifeThere, lifeHere] = [livesIn(marks), livesIn((await to.deletions?.list()) ?? NO_MARKS)]

  async function* logs(): AsyncIterable<SpaceLog> {
    for (const space of await from.spaces()) {
      if (from.deletions && !mayRestore({ life: lifeThere(space) }, lifeHere(space))) continue
      const { seq, updates, life = lifeThere(space) || undefined } = await from.read(space, 0)
      yield { space, seq, updates, life }
    }
  }
  await to.restore(logs())
}
