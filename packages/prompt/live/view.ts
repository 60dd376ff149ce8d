import type { Tree } from '../conversation/tree.js'
import { stateOfHandle, type ThreadState } from '../turn/thread-state.js'
import { currentKeyOf, interruptionOf, stepIdOf } from './claim.js'
import { isClosing, type Owed, owedIn, turnNameOf } from './owed.js'
import { DEFAULT_REASON } from './steps.js'
import type { Stream } from './stream.js'
import { switchboardOf } from './switchboard.js'
import { eventOf } from './turn-event.js'
import type { Live, LivePart } from './types.js'

/** Whether the records show that the stream is of a reply which is over. */
function isOver(tree: Tree, { claim, lease, isActive }: Stream): boolean {
  const own = tree.replies.get(lease)
  if (own && isClosing(own)) return true
  if (!claim) return !isActive
  const hasNewEvent = eventOf(tree.ledger, tree.threadId)?.id !== claim.event
  return (hasNewEvent && !isActive) || !!interruptionOf(tree, claim)
}

export function streamOf({ id, replica, branch: { tree } }: ThreadState, owed: Owed): Stream | undefined {
  const stream = switchboardOf(replica).streams.get(id)
  return stream && owed.state === 'due' && !isOver(tree, stream) ? stream : undefined
}

export function unstoredParts(tree: Tree, { lease, steps }: Stream): LivePart[] {
  const stored = tree.replies.get(lease)
    ? [...steps.keys()].filter((step) => tree.messages.has(stepIdOf(lease, step)))
    : []
  return [...steps].flatMap(([step, parts]) => (stored.some((other) => other >= step) ? [] : parts))
}

function describe(tree: Tree, owed: Owed, stream: Stream | undefined): Live | undefined {
  const { state, question, event } = owed
  if (state === 'dropped') return undefined
  const calls = owed.calls.flatMap(({ call, needs, decision }) =>
    needs ? { ...call, needs, ...(decision && { approved: decision.approved }) } : [],
  )
  const asked =
    stream?.claim && !owed.again ? tree.nodes.get(tree.currentId(currentKeyOf(tree, stream.claim))) : undefined
  const parts = stream ? unstoredParts(tree, stream) : []
  const isAnswering = stream && (stream.isActive || (stream.isDone && parts.length > 0))
  return Object.freeze({
    status: state !== 'due' ? state : isAnswering ? 'answering' : 'waiting',
    question: (asked ?? question).message?.id as string,
    ...(isAnswering && stream.by !== undefined && { by: stream.by }),
    parts,
    calls,
    ...(state === 'failed' && { error: event?.error ?? DEFAULT_REASON }),
  })
}

/** A handle's reading of its thread's turn. A token costs it no more than the parts that it adds to. */
export class LiveView {
  private records: { stamp: string; owed: Owed | undefined } | undefined
  private matched: { of: unknown; stream: Stream | undefined; stamp: string; shown: Stream | undefined } | undefined
  private shown:
    | { of: unknown; stream: Stream | undefined; version: number | undefined; live: Live | undefined }
    | undefined
  private readonly thread: ThreadState

  constructor(thread: ThreadState) {
    this.thread = thread
  }

  get owed(): Owed | undefined {
    const { replica, branch } = this.thread
    const { hasAsks, version, ledger, threadId } = branch.tree.refresh()
    if (!hasAsks) return undefined
    // A server's own handles answer and do not watch, unless they are asked for `live`.
    if (!replica.options.guarded) switchboardOf(replica).watch()
    const stamp = `${version} ${eventOf(ledger, threadId)?.id} ${ledger.records('erase').length}`
    if (this.records?.stamp !== stamp) this.records = { stamp, owed: owedIn(branch.tree) }
    return this.records.owed
  }

  get live(): Live | undefined {
    const { owed, thread } = this
    if (!owed) return undefined
    const board = switchboardOf(thread.replica)
    board.watch()
    const latest = board.streams.get(thread.id)
    const stamp = `${latest?.isActive} ${!!latest?.claim}`
    if (this.matched?.of !== owed || this.matched.stream !== latest || this.matched.stamp !== stamp)
      this.matched = { of: owed, stream: latest, stamp, shown: streamOf(thread, owed) }
    const stream = this.matched.shown
    if (this.shown?.of !== owed || this.shown.stream !== stream || this.shown.version !== stream?.version)
      this.shown = { of: owed, stream, version: stream?.version, live: describe(thread.branch.tree, owed, stream) }
    return this.shown.live
  }
}

/** Names the turn that somebody should answer now, if there is one. */
export function dueTurnOf(thread: object): string | undefined {
  const owed = owedIn(stateOfHandle(thread).branch.tree)
  return owed?.state === 'due' ? turnNameOf(owed) : undefined
}
