import type { Log, SpaceLog, Store } from './store.js'

interface Source extends Pick<Store, 'spaces' | 'revocations'> {
  read(space: string, afterSeq: number): Promise<Pick<Log, 'seq' | 'updates'>>
}

async function* logsOf(store: Source): AsyncIterable<SpaceLog> {
  for (const space of await store.spaces()) {
    const { seq, updates } = await store.read(space, 0)
    yield { space, seq, updates }
  }
}

/**
 * Replaces the spaces of `to` with those of `from`, under a new epoch: a backup, a restore, or a move to another
 * kind of store. Both may be in use. Each space is copied as of one moment.
 */
export async function copyStore(from: Source, to: Store): Promise<void> {
  for (const revocation of await from.revocations()) await to.revoke(revocation)
  await to.restore(logsOf(from))
}
