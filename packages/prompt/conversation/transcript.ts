import { fail, firstIdOf } from '../../core/index.js'
import { type Anchor, type Entry, entryOf } from '../journal/entry.js'
import { checkMessage } from '../messages/check-message.js'
import { digest } from '../messages/digest.js'
import { type Message, type Part, partsOf, partText } from '../messages/message.js'
import { cameThroughSdk } from '../messages/native.js'
import type { Branch } from './branch.js'
import type { Gap } from './cut.js'
import { inOrder, orderIn } from './key-order.js'
import { compareNodes, type Links, type Node, nodeOf } from './nodes.js'
import { lostBy, type Path, type Said } from './path.js'
import { spansOf } from './spans.js'
import type { Tree } from './tree.js'

/** A conversation and its journal, whoever stores the messages. Its lists may grow with the thread, save `messages`. */
export interface Transcript {
  readonly said: readonly Said[]
  /** Set where the thread is read from a cut on. Places in a transcript do not count what that leaves out. */
  readonly gap?: Gap | undefined
  /** Those of `said`, in a list that can be given to the app. */
  readonly messages: readonly Message[]
  /** Each entry, with the number of messages that now precede it. */
  readonly entries: readonly { readonly entry: Entry; readonly after: number }[]
  /** The ids of records that the path names, and that have been removed. */
  readonly lost: readonly string[]
  /** Whether the app's messages have parted from those that the journal was kept for. */
  readonly isRewritten: boolean
  /** For the next entry. */
  readonly anchor: Anchor | undefined
  links(): Links
  /** Call with the next entry, once it is staged. */
  expect?(node: Node): void
}

/** How many messages of the whole path come before a place that is past any gap. */
export const countAt = ({ gap }: Transcript, place: number): number => place + (gap?.size ?? 0)

const saidOf = ({ message, record }: Node): Said => ({
  message: message as Message,
  key: firstIdOf(record),
  joined: true,
})

/** The gap in a path that passes the tree's cut, and the messages that come before the gap and the path lacks. */
function gapIn({ cut, ledger }: Tree, path: Path): { gap: Gap; kept: Said[] } | undefined {
  const end = cut ? spansOf(path.said).placeOf(cut.node) + 1 : Number.POSITIVE_INFINITY
  if (!cut || end > path.said.length || end > cut.count) return undefined
  const keys = cut.kept.slice(0, cut.count - end)
  const kept = keys.flatMap((key) => ledger.find(key) ?? []).flatMap((record) => nodeOf(record) ?? [])
  if (kept.length < keys.length || !kept.every(({ message }) => message)) return undefined
  const gap = { cut, at: cut.kept.length, size: cut.count - end - kept.length, end: end + kept.length }
  return { gap, kept: kept.map(saidOf) }
}

export function storedTranscript(branch: Branch): Transcript {
  const { path, late } = branch.read()
  const { gap, kept = [] } = gapIn(branch.tree, path) ?? {}
  const joining = late.map(saidOf)
  const messagesOf = (said: readonly Said[]) => said.map(({ message }) => message)
  return {
    said: kept.length || joining.length ? kept.concat(path.said, joining) : path.said,
    gap,
    messages: messagesOf(kept).concat(path.messages, messagesOf(joining)),
    entries: kept.length
      ? path.entries.map(({ entry, after }) => ({ entry, after: after + kept.length }))
      : path.entries,
    lost: path.lost,
    isRewritten: false,
    anchor: undefined,
    links: () => branch.linksFor(),
    expect: (node) => branch.expect(node),
  }
}

/** What a model reads and any store keeps, so that one which drops message ids or metadata still finds its journal. */
function essenceOf(part: Part): string {
  if (part.type === 'text') return part.text
  // The first release took the AI SDK's files for opaque parts, and its journals must still be found.
  if (part.type === 'attachment') return cameThroughSdk(part) ? '' : part.url
  return part.type === 'tool-call' || part.type === 'tool-result' ? `\0${part.id} ${partText(part)}` : ''
}

/** The digest of the conversation before each message, and after the last. */
function digestsOf(messages: readonly Message[]): string[] {
  const digests = ['0']
  for (const [index, message] of messages.entries())
    digests.push(digest(`${digests[index]} ${message.role} ${partsOf(message).map(essenceOf).join('')}`))
  return digests
}

export function ownTranscript(tree: Tree, given: readonly Message[]): Transcript {
  if (!Array.isArray(given)) fail('invalid_argument', 'messages must be a list of { role, content }.')
  for (const [index, message] of given.entries()) checkMessage(message, `messages[${index}]`)
  const asGiven = digestsOf(given)
  const digestsFor = (other: readonly Message[]) =>
    other.every((one, at) => one === given[at]) ? asGiven : digestsOf(other)
  const sorted = digestsFor(given.map((message) => inOrder(message, {})))
  tree.refresh()
  let last: Node | undefined
  for (let index = given.length; index >= 0 && !last; index--)
    last = [asGiven, sorted]
      .flatMap((digests) => tree.anchored.get(digests[index] as string) ?? [])
      .sort(compareNodes)
      .pop()
  const path = tree.pathTo(last)
  const entries = path.flatMap((node) => {
    const entry = entryOf(node.record)
    if (!entry?.anchor) return []
    const { anchor, messages: after } = entry
    return anchor.digest === asGiven[after] || (anchor.sorted ?? anchor.digest) === sorted[after]
      ? { entry, after }
      : []
  })
  // Each message gets the order of keys that it had in the first request that held it.
  const messages: Message[] = []
  const restore = (end: number, order: Anchor['order']) => {
    for (const message of given.slice(messages.length, end)) messages.push(order ? inOrder(message, order) : message)
  }
  for (const { entry, after } of entries) restore(after, entry.anchor?.order)
  const order = orderIn(given.slice(messages.length))
  restore(given.length, order)
  const digests = digestsFor(messages)
  const said = messages.map((message, index): Said => ({ message, key: digests[index + 1] as string, joined: false }))
  const [whole, wholeSorted] = [digests[given.length] as string, sorted[given.length]]
  // Replies that no entry accounts for, where the journal once went further: they answered other requests.
  const matched = entries[entries.length - 1]?.after ?? -1
  const hasStrayReply = said.some(
    ({ message }, index) =>
      index > matched && message.role === 'assistant' && said[index - 1]?.message.role !== 'assistant',
  )
  const wentFurther = () =>
    [...tree.anchored.values()].some(([node]) => node && (entryOf(node.record)?.messages ?? 0) > matched)
  return {
    said,
    messages,
    entries,
    lost: path.flatMap((node) => lostBy(tree, node)),
    isRewritten: (hasStrayReply || !last) && wentFurther(),
    anchor: { digest: whole, sorted: wholeSorted === whole ? undefined : wholeSorted, order },
    links: () => ({ n: tree.time + 1, up: last ? [last.record.id] : [], join: [], instead: [] }),
  }
}
