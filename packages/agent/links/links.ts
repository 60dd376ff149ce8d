import type { AnyMemory } from '../../core/index.js'
import {
  type ClaimOptions,
  checkName,
  type Draft,
  fail,
  type Json,
  quote,
  type Receipt,
  type Replica,
  replicaOf,
  type Source,
  type WriteOptions,
} from '../../core/index.js'
import { checkCount } from '../search/index.js'
import {
  checkEnd,
  type Edge,
  edgeOf,
  type LinkEnd,
  linkStoreOf,
  setOf,
  storedEnd,
  subjectsOfEnd,
  todaysEnd,
  valueAt,
} from './link-store.js'

export interface Link extends Edge {
  /** The end that following the link leads to, and what it holds now. */
  readonly other: LinkEnd
  readonly value: Json
  /** 1 for a link of the starting end itself. */
  readonly depth: number
  readonly source: Source
  /** On a `similar` link, how alike the ends were. */
  readonly confidence: number
}

export interface FollowOptions {
  relation?: string | undefined
  /** Default `both`. */
  direction?: 'out' | 'in' | 'both' | undefined
  /** How many links in a row to follow. Default 1. */
  depth?: number | undefined
}

export type LinkOptions = Omit<WriteOptions, 'ifUnchanged'>

/** The one relation that has no direction. */
export const SIMILAR = 'similar'

export function mustExist(replica: Replica, end: LinkEnd): Json {
  const value = valueAt(replica, end)
  if (value !== undefined) return value
  const what = typeof end === 'string' ? `The key ${quote(end)} has no value` : `There is no note ${quote(end.note)}`
  return fail('not_found', `${what}, so it cannot be linked. Write it first.`)
}

/** `draft` is a commit of the link store. */
export function stageLink(replica: Replica, draft: Draft, op: 'add' | 'remove', edge: Edge, options?: ClaimOptions) {
  const ends = [edge.from, edge.to].map((end) => storedEnd(replica, checkEnd(end))) as [LinkEnd, LinkEnd]
  const sets = ends.map(setOf) as [string, string]
  if (sets[0] === sets[1]) fail('invalid_argument', 'A link needs two different ends.')
  const relation = checkName(edge.relation, 'A relation')
  const [from, to] = relation === SIMILAR && sets[0] > sets[1] ? ends.reverse() : ends
  if (op === 'add') for (const end of [edge.from, edge.to]) mustExist(replica, end)
  const about = ends.flatMap((end) => subjectsOfEnd(replica, end))
  for (const key of sets) draft[op](key, { from, relation, to }, { ...options, about })
}

function write(memory: AnyMemory, op: 'add' | 'remove', edge: Edge, options?: LinkOptions): Receipt {
  const replica = replicaOf(memory)
  const receipt = linkStoreOf(replica).commit((draft) => stageLink(replica, draft, op, edge), options)
  const keys = [edge.from, edge.to].map((end) => (typeof end === 'string' ? end : end.note)).sort()
  return { ...receipt, outranked: receipt.outranked.length ? keys : [] }
}

/** Records that `from` has a relation to `to`, and changes neither. Erasing either end erases the link. */
export function link(memory: AnyMemory, from: LinkEnd, relation: string, to: LinkEnd, options?: LinkOptions): Receipt {
  return write(memory, 'add', { from, relation, to }, options)
}

/** Withdraws a link. As with any retraction, a stated one holds against a later guess. */
export function unlink(
  memory: AnyMemory,
  from: LinkEnd,
  relation: string,
  to: LinkEnd,
  options?: LinkOptions,
): Receipt {
  return write(memory, 'remove', { from, relation, to }, options)
}

/** Follows links from an end, nearest first, each once. A link is hidden while one of its ends has no value. */
export function linksOf(memory: AnyMemory, start: LinkEnd, options: FollowOptions = {}): Link[] {
  const replica = replicaOf(memory)
  const { relation, direction = 'both', depth: deepest = 1 } = options
  if (!['out', 'in', 'both'].includes(direction)) fail('invalid_argument', 'direction must be "out", "in" or "both".')
  checkCount(deepest, 'depth')
  if (valueAt(replica, checkEnd(start)) === undefined) return []
  const view = linkStoreOf(replica).pin()
  const links = new Map<string, Link>()
  // A map visits what is added while it is being walked, which makes this breadth first.
  const reached = new Map([[setOf(storedEnd(replica, start)), 1]])
  for (const [set, depth] of reached) {
    if (depth > deepest) break
    for (const { value: member, member: identity, source, confidence } of view.state(set)?.standing ?? []) {
      const edge = edgeOf(member)
      if (!edge || links.has(identity) || (relation !== undefined && edge.relation !== relation)) continue
      const isOut = setOf(edge.from) === set
      if (edge.relation !== SIMILAR && direction === (isOut ? 'in' : 'out')) continue
      const [from, to] = [todaysEnd(replica, edge.from), todaysEnd(replica, edge.to)]
      const other = isOut ? to : from
      const value = valueAt(replica, other)
      if (value === undefined) continue
      links.set(identity, { ...edge, from, to, other, value, depth, source, confidence })
      const next = setOf(isOut ? edge.to : edge.from)
      if (!reached.has(next)) reached.set(next, depth + 1)
    }
  }
  return [...links.values()]
}
