// Turns a conversation's tree into the messages to write, in the order in which to write them.
import { byteLength, hashText, limits, pushTo } from '../../../core/index.js'
import { TOKEN } from '../plan.js'
import { type Chat, type Entry, UnreadableChat } from './chat.js'
import type { Omissions } from './omissions.js'

export interface ChatMessage {
  /** The export's id for it. */
  readonly key: string
  readonly role: 'user' | 'assistant'
  readonly text: string
  readonly saidAt: number | undefined
  readonly parent: ChatMessage | undefined
  /** Of a first message: the export's id for a parent that it lacks, which another of its files may have. */
  readonly below: string | undefined
}

export interface FlatChat extends Pick<Chat, 'format' | 'title' | 'archived' | 'pinned'> {
  readonly thread: string
  /** Each comes after its parent. The last ends the branch that the user was on, so a thread opens there. */
  readonly messages: readonly ChatMessage[]
}

const MOST_MESSAGES = 100_000
/** Each names those before it. */
const MOST_SIBLINGS = 1000
/** At six bytes for an escaped character, it fits a record. */
const PIECE_LENGTH = 150_000
const ROOM = limits.recordBytes - 64 * 1024

/** An export can repeat an id in a copy of a conversation, and a long id must name one message in the whole space. */
export const messageIdOf = (thread: string, key: string): string => TOKEN + hashText(`${thread}\n${key}`).slice(0, 20)

function piecesOf(text: string): string[] {
  if (text.length <= PIECE_LENGTH || byteLength(JSON.stringify(text)) <= ROOM) return [text]
  const pieces: string[] = []
  for (let start = 0; start < text.length; ) {
    const isInPair = (text.codePointAt(start + PIECE_LENGTH - 1) ?? 0) > 0xffff
    const end = start + PIECE_LENGTH - Number(isInPair)
    pieces.push(text.slice(start, end))
    start = end
  }
  return pieces
}

function threadOf({ format, id, startedAt }: Chat, first: ChatMessage): string {
  const name = id && id.length <= 128 ? id : hashText(JSON.stringify([id, startedAt, first.key, first.text]))
  return `${format}:${name}`
}

/** The latest message at or under this one. */
function endUnder(start: ChatMessage, sorted: readonly ChatMessage[]): ChatMessage {
  const under = new Set([start])
  for (const message of sorted) if (message.parent && under.has(message.parent)) under.add(message)
  return [...under].pop() ?? start
}

/** Undefined if nothing was said in it. */
export function flatten(chat: Chat, omissions: Omissions): FlatChat | undefined {
  const entries = new Map(chat.entries.map((entry) => [entry.id, entry]))
  const children = new Map<Entry | undefined, Entry[]>()
  for (const entry of entries.values()) pushTo(children, entries.get(entry.parent ?? ''), entry)

  /** A clock can run backwards, so a message is placed no earlier than its parent. */
  const places = new Map<ChatMessage, number>()
  const widths = new Map<ChatMessage | undefined, number>()
  let current: ChatMessage | undefined
  let reached = 0
  const queue = (children.get(undefined) ?? []).map((entry) => ({
    entry,
    above: undefined as ChatMessage | undefined,
    below: entry.parent,
  }))
  for (const { entry, above, below } of queue) {
    const pieces = entry.said ? piecesOf(entry.said.text) : []
    const saidAt = entry.saidAt ?? above?.saidAt ?? chat.startedAt
    let parent = above
    for (const [index, text] of pieces.entries()) {
      // The last piece has the entry's own id, as that is what its children name.
      const key = index < pieces.length - 1 ? `${entry.id}\n${index}` : entry.id
      const message = { key, role: entry.said?.role ?? 'user', text, saidAt, parent, below: parent ? undefined : below }
      places.set(message, Math.max(saidAt ?? 0, (parent && places.get(parent)) ?? 0))
      widths.set(parent, (widths.get(parent) ?? 0) + 1)
      parent = message
    }
    if (pieces.length) reached++
    if (pieces.length > 1) omissions.add('cut', 'too long for one')
    if (entry.id === chat.current) current = parent
    for (const child of children.get(entry) ?? []) queue.push({ entry: child, above: parent, below })
  }
  if (places.size > MOST_MESSAGES) throw new UnreadableChat(`of over ${MOST_MESSAGES} messages`)
  if ([...widths.values()].some((width) => width > MOST_SIBLINGS))
    throw new UnreadableChat(`with over ${MOST_SIBLINGS} versions of one message`)
  omissions.add(
    'message',
    'with a repeated id or a circle of parents',
    chat.entries.filter(({ said }) => said).length - reached,
  )

  const sorted = [...places].sort((a, b) => a[1] - b[1]).map(([message]) => message)
  const [first] = sorted
  if (!first) return undefined
  const end = current && endUnder(current, sorted)
  const { format, title, archived, pinned } = chat
  const messages = end ? [...sorted.filter((message) => message !== end), end] : sorted
  return { format, title, archived, pinned, thread: threadOf(chat, first), messages }
}
