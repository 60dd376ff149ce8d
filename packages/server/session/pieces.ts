import {
  type Commit,
  chunkCommits,
  elide,
  encodeDated,
  encodeUpdate,
  getOrAdd,
  isDeletion,
  type Ledger,
  type Range,
  rangesOf,
  tombstonesAt,
  type Vector,
} from '../../core/index.js'
import { encodeMessage, wireLimits } from '../../protocol/index.js'
import type { Broadcast } from '../room/broadcast.js'
import type { Lazy } from './send-queue.js'

/** A stock y-websocket provider knows none of our own messages. A partial reader takes history on demand. */
export type Reader = 'stock' | 'whole' | 'partial'

type Last = { type: 'reply' } | { type: 'update' } | { type: 'changes'; seq: number }

const isDeleting = ({ records }: Commit) => records.some(isDeletion)

/** Writers that erase or prune go last. A device then has the copies of what survives before it loses the originals. */
function deletersLast(commits: readonly Commit[]): readonly Commit[] {
  const deleters = new Set(commits.filter(isDeleting).map(({ writer }) => writer))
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

export const updatesOf = (pieces: readonly Commit[]): Lazy[] =>
  pieces.length ? piecesOf(pieces, { type: 'update' }) : []

/**
 * What a holder of `vector` lacks. A stock provider cannot derive deletes, so it is told them. Nor can a partial reader
 * tell which of its elided clocks an erasure has reached, so it is sent the tombstones.
 */
export function answerTo(ledger: Ledger, vector: Vector, reader: Reader): Lazy[] {
  const commits = ledger.since(vector)
  if (reader !== 'partial')
    return piecesOf(commits, { type: 'reply' }, reader === 'stock' ? ledger.deleted(vector) : undefined)
  const buried = commits.some(isDeleting) ? ledger.deleted(vector).map(tombstonesAt) : []
  return piecesOf([...commits.map((commit) => elide(commit)), ...buried], { type: 'reply' })
}

/** Encoded once for all members that are sent the same. News is never elided. */
export function newsOf(broadcast: Broadcast, member: object, seq: number, reader: Reader): Lazy[] {
  const commits = broadcast.newsFor(member)
  const make = () => {
    if (reader === 'stock') return piecesOf(commits, { type: 'update' }, broadcast.deletes())
    const buried = reader === 'partial' ? rangesOf(broadcast.removed).map(tombstonesAt) : []
    return [...piecesOf(commits, { type: 'changes', seq }), ...updatesOf(buried)]
  }
  if (commits !== broadcast.commits)
    return commits.length || (reader !== 'whole' && broadcast.removed.length) ? make() : []
  return getOrAdd(broadcast.encodings, reader, () => make().map(once))
}

const EMPTY_UPDATE = encodeMessage({ type: 'update', update: encodeUpdate([]) })

/** A stock provider drops a connection that has sent it no message for 30 s. */
export const HEARTBEAT: Lazy = () => EMPTY_UPDATE
