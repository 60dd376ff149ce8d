import {
  canonical,
  compareIds,
  isName,
  isObject,
  linksIn,
  memoize,
  type Position,
  type StoredRecord,
} from '../../core/index.js'
import { fromStoredPart } from '../files/stored-file.js'
import { flawOf } from '../messages/check-message.js'
import type { Message, ThreadMessage } from '../messages/message.js'
import { MESSAGE } from '../messages/record-types.js'
import { isRefs, refTo } from '../messages/refs.js'
import { isSilent, type Marks, marksIn, silentMessages, utcOffsets } from './marks.js'

/** How a message or a journal entry hangs in its thread's tree. All ids are those of records. */
export interface Links {
  /** A Lamport time: greater than that of every node that its writer knew. */
  readonly n: number
  /** Its parent, then the next ancestors, so that the tree outlives the erasure of a parent. */
  readonly up: readonly string[]
  /** Messages from other branches that come just before it. */
  readonly join: readonly string[]
  /** Nodes that its branch left behind on purpose. Any other branch is merely late. */
  readonly instead: readonly string[]
}

export interface Node extends Links {
  readonly record: StoredRecord
  /** Undefined for a journal entry. */
  readonly message: ThreadMessage | undefined
  readonly marks: Marks
}

/** The order of nodes, the same on every replica and free of clocks. */
export const compareNodes = (a: Node, b: Node): number => a.n - b.n || compareIds(a.record, b.record)

export function encodeLinks({ n, up, join, instead }: Links, from: Position) {
  const refs = (ids: readonly string[]) => (ids.length ? ids.map((id) => refTo(id, from)) : undefined)
  return { n, up: refs(up), join: refs(join), instead: refs(instead) }
}

/** Room for a tool result that is stored as a file. */
const MOST_VALUES = 4_000_000

/** Parts go as JSON text, since a record's own JSON would sort the keys of a tool's arguments. */
export function encodeMessage({ id, role, content, extra }: Message) {
  if (typeof content === 'string' && extra === undefined) return { id, role, text: content }
  canonical({ content, extra }, 'The message', MOST_VALUES)
  return { id, role, json: JSON.stringify({ content, extra }) }
}

function decodeMessage(value: Record<string, unknown>, saidAt: number): ThreadMessage | undefined {
  let body: { content?: unknown; extra?: unknown } | null = { content: value.text }
  try {
    if (typeof value.json === 'string') body = JSON.parse(value.json, (_, node) => Object.freeze(node))
  } catch {
    return undefined
  }
  const extra = body?.extra === undefined ? {} : { extra: body.extra }
  const stored = body?.content
  const content = value.chunks && Array.isArray(stored) ? Object.freeze(stored.map(fromStoredPart)) : stored
  const message = {
    id: value.id,
    role: value.role,
    content,
    ...extra,
    saidAt,
    ...(value.stopped === true && { stopped: true }),
  }
  return isName(message.id) && !flawOf(message) ? (Object.freeze(message) as ThreadMessage) : undefined
}

const linksOf = (record: StoredRecord, current = (id: string) => id) => ({
  up: [...new Set(linksIn(record, 'up').map(current))],
  join: linksIn(record, 'join').map(current),
  instead: linksIn(record, 'instead').map(current),
})

function decode(record: StoredRecord): Node | undefined {
  const { value } = record
  if (!isObject(value)) return undefined
  const { n, up = [], join = [], instead = [] } = value as Record<string, unknown>
  // The bound leaves room to count on from any node that is accepted.
  if (typeof n !== 'number' || !(n >= 0 && n < 2 ** 48) || !isRefs(up) || !isRefs(join) || !isRefs(instead))
    return undefined
  const message = record.type === MESSAGE ? decodeMessage(value, record.saidAt) : undefined
  if (record.type === MESSAGE && !message) return undefined
  const marks = marksIn(value)
  if (message && isSilent(marks) && !message.content.length) silentMessages.add(message)
  if (message && marks.ask !== undefined) utcOffsets.set(message, marks.ask)
  return { record, message, marks, n, ...linksOf(record) }
}

/** Undefined for a record that this version does not understand. */
export const nodeOf = /* @__PURE__ */ memoize(decode)

/** Points a node's links at the records that now stand for those which it names. */
export function relink(node: Node, current: (id: string) => string): void {
  Object.assign(node, linksOf(node.record, current))
}

export function messageOf(record: StoredRecord): ThreadMessage | undefined {
  return record.type === MESSAGE ? nodeOf(record)?.message : undefined
}
