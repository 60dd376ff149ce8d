import type { Replica, WaitOptions } from '../../core/index.js'
import { Branch } from '../conversation/branch.js'
import { compareNodes } from '../conversation/nodes.js'
import { storedTranscript } from '../conversation/transcript.js'
import { Tree } from '../conversation/tree.js'
import { entryOf } from '../journal/entry.js'
import { fetchListings } from '../list/pages.js'
import { fetchUnder, journalIn } from './needs.js'
import { failOffline, Tail, unlessOffline } from './tail.js'

/** The journals that the next turn is likely to read: that of the stored messages, and the last of the app's own. */
function journalsOf(branch: Branch): string[] {
  const { tree } = branch
  const last = [...tree.anchored.values()].flat().sort(compareNodes).pop()
  const own = tree.pathTo(last).flatMap(({ record }) => entryOf(record) ?? [])
  return [...journalIn(storedTranscript(branch).entries), ...journalIn(own.map((entry) => ({ entry, after: 0 })))]
}

/** Fetches the last page of a thread, its info, and what a turn needs. False if no server was in reach for all of it. */
export async function fillTail(replica: Replica, branch: Branch, tail: Tail, options: WaitOptions): Promise<boolean> {
  const results = await Promise.all([
    unlessOffline(fetchListings(replica, [branch.tree.threadId], options)),
    tail.load(options).then((isOnline) => isOnline && unlessOffline(fetchUnder(replica, journalsOf(branch), options))),
  ])
  return results.every(Boolean)
}

/** Has the ledger hold what `loadThread` would fetch. Rejects with `not_loaded` if no server is in reach. */
export async function fetchTail(replica: Replica, threadId: string, options: WaitOptions = {}): Promise<void> {
  if (!replica.link.isPartial) return
  const branch = new Branch(new Tree(replica.ledger, threadId))
  if (!(await fillTail(replica, branch, new Tail(replica, branch), options))) failOffline(threadId, 'The thread')
}
