import {
  type Commit,
  chunkCommits,
  elide,
  encodeDated,
  encodeUpdate,
  getOrAdd,
  isChunk,
  isDeletion,
  joinRanges,
  type Ledger,
  mayElide,
  type Range,
  tombstonesAt,
  type Vector,
} from '../../core/index.js'
import { encodeMessage, wireLimits } from '../../protocol/index.js'
import type { Broadcast } from '../room/broadcast.js'
import { Download } from './download.js'
import { type Lazy, Parcel } from './parcel.js'

/** A stock y-websocket provider knows none of our own messages. A partial reader takes history on demand. */
export type Reader = 'stock' | 'whole' | 'partial'

type Last = { type: 'reply' } | { type: 'update' } | { type: 'changes'; seq: number }
type Items = (Parcel | Download)[]

const isDeleting = ({ records }: Commit) => records.some(isDeletion)

/** Writers that erase or prune go last. A device then has the copies of what survives before it loses the originals. */
function deletersLast(commits: readonly Commit[]): (readonly Commit[])[] {
  const deleters = new Set(commits.filter(isDeleting).map(({ writer }) => writer))
  if (!deleters.size) return [commits]
  return [false, true].map((deletes) => commits.filter(({ writer }) => deleters.has(writer) === deletes))
}

/** Plain updates, and then a last message that says what is now complete. Only a stock provider gets `deletes`. */
function piecesOf(commits: readonly Commit[], last: Last, deletes?: readonly Range[]): Parcel[] {
  const chunks = commits.length > 1 ? chunkCommits(deletersLast(commits).flat(), wireLimits.chunkBytes) : [commits]
  const encode = (chunk: readonly Commit[], told: readonly Range[] = []) =>
    deletes ? encodeUpdate(chunk, told) : encodeDated(chunk)
  return chunks.map((chunk, index) =>
    index < chunks.length - 1
      ? new Parcel(() => encodeMessage({ type: 'update', update: encode(chunk) }), chunk)
      : new Parcel(() => encodeMessage({ ...last, update: encode(chunk, deletes) }), chunk),
  )
}

export const updatesOf = (pieces: readonly Commit[], deletes?: readonly Range[]): Parcel[] =>
  pieces.length ? piecesOf(pieces, { type: 'update' }, deletes) : []

/** As `piecesOf`, with nothing elided but by `trim`. If the room has not all the records, they come from the store. */
function inFull(
  commits: readonly Commit[],
  last: Last,
  deletes?: readonly Range[],
  trim = (commit: Commit) => commit,
): Items {
  if (!commits.some(({ elided }) => elided)) return piecesOf(commits.map(trim), last, deletes)
  const parts = deletersLast(commits).map((own) =>
    joinRanges(own.map(({ writer, clock, size }) => [writer, clock, size])),
  )
  return [new Download(parts, (slice) => updatesOf(slice.map(trim), deletes && [])), ...piecesOf([], last, deletes)]
}

/**
 * What a holder of `vector` lacks. A stock provider cannot derive deletes, so it is told them. Nor can a partial reader
 * tell which of its elided clocks an erasure has reached, so it is sent the tombstones.
 */
export function answerTo(ledger: Ledger, vector: Vector, reader: Reader): Items {
  const commits = ledger.since(vector)
  if (reader !== 'partial')
    return inFull(commits, { type: 'reply' }, reader === 'stock' ? ledger.deleted(vector) : undefined)
  const buried = commits.some(isDeleting) ? ledger.deleted(vector).map(tombstonesAt) : []
  return piecesOf([...commits.map((commit) => elide(commit)), ...buried], { type: 'reply' })
}

/** For the members that are sent the same bytes. */
const shared = new WeakMap<Broadcast, Map<Reader, Items>>()

const withoutFiles = (commit: Commit) => elide(commit, (record) => isChunk(record) && mayElide(record))

/** Of news, only files are ever elided. */
export function newsOf(broadcast: Broadcast, member: object, seq: number, reader: Reader): Items {
  const commits = broadcast.newsFor(member)
  const make = () => {
    if (reader === 'stock') return inFull(commits, { type: 'update' }, broadcast.deletes())
    const buried = reader === 'partial' ? broadcast.dead.map(tombstonesAt) : []
    const trim = reader === 'partial' ? withoutFiles : undefined
    return [...inFull(commits, { type: 'changes', seq }, undefined, trim), ...updatesOf(buried)]
  }
  if (commits !== broadcast.commits)
    return commits.length || (reader !== 'whole' && broadcast.dead.length) ? make() : []
  const known = getOrAdd(shared, broadcast, () => new Map())
  const items = known.get(reader) ?? make()
  if (!(items[0] instanceof Download)) known.set(reader, items)
  return items
}

const EMPTY_UPDATE = encodeMessage({ type: 'update', update: encodeUpdate([]) })

/** A stock provider drops a connection that has sent it no message for 30 s. */
export const HEARTBEAT: Lazy = () => EMPTY_UPDATE
