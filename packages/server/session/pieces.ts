import {
  type Commit,
  chunkCommits,
  encodeDated,
  encodeUpdate,
  getOrAdd,
  isDeletion,
  type Ledger,
  type Range,
  type Vector,
} from '../../core/index.js'
import { encodeMessage, wireLimits } from '../../protocol/index.js'
import type { Broadcast } from '../room/broadcast.js'
import type { Lazy } from './send-queue.js'

type Last = { type: 'reply' } | { type: 'update' } | { type: 'changes'; seq: number }

/** Writers that erase or prune go last. A device then has the copies of what survives before it loses the originals. */
function deletersLast(commits: readonly Commit[]): readonly Commit[] {
  const deleters = new Set(commits.filter(({ records }) => records.some(isDeletion)).map(({ writer }) => writer))
  const deletes = ({ writer }: Commit) => Number(deleters.has(writer))
  return deleters.size ? [...commits].sort((a, b) => deletes(a) - deletes(b)) : commits
}

/** Plain updates, and then a last message that says what is now complete. Only a stock provider gets `deletes`. */
function piecesOf(commits: readonly Commit[], last: Last, deletes?: readonly Range[]): Lazy[] {
  const chunks = commits.length > 1 ? chunkCommits(deletersLast(commits), wireLimits.chunkBytes) : [commits]
  const encode = (chunk: readonly Commit[], told: readonly Range[] = []) =>
    deletes ? encodeUpdate(chunk, told) : encodeDated(chunk)
  return chunks.map((chunk, index) =>
    index < chunks.length - 1
      ? () => encodeMessage({ type: 'update', update: encode(chunk) })
      : () => encodeMessage({ ...last, update: encode(chunk, deletes) }),
  )
}

function once(encode: Lazy): Lazy {
  let bytes: Uint8Array | undefined
  return () => {
    bytes ??= encode()
    return bytes
  }
}

/** What a holder of `vector` lacks. A stock provider cannot derive deletes, so it is told them. */
export function answerTo(ledger: Ledger, vector: Vector, isStock: boolean): Lazy[] {
  return piecesOf(ledger.since(vector), { type: 'reply' }, isStock ? ledger.deleted(vector) : undefined)
}

/** Encoded once for all members that are sent the same. */
export function newsOf(broadcast: Broadcast, member: object, seq: number, isStock: boolean): Lazy[] {
  const commits = broadcast.newsFor(member)
  const make = () =>
    isStock ? piecesOf(commits, { type: 'update' }, broadcast.deletes()) : piecesOf(commits, { type: 'changes', seq })
  if (commits !== broadcast.commits) return commits.length || (isStock && broadcast.removed.length) ? make() : []
  const kind = isStock ? 'stock' : 'own'
  return getOrAdd(broadcast.encodings, kind, () => make().map(once))
}

const EMPTY_UPDATE = encodeMessage({ type: 'update', update: encodeUpdate([]) })

/** A stock provider drops a connection that has sent it no message for 30 s. */
export const HEARTBEAT: Lazy = () => EMPTY_UPDATE
