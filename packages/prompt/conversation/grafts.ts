import { type Replica, subjectsOfThread, type WriteOptions } from '../../core/index.js'
import type { Message } from '../messages/message.js'
import { MESSAGE } from '../messages/record-types.js'
import { nextPosition } from '../messages/refs.js'
import { encodeLinks, encodeMessage } from './nodes.js'
import { NAMED_ANCESTORS, Tree } from './tree.js'

export interface GraftOptions extends Pick<WriteOptions, 'saidAt' | 'source'> {
  /** The id of the message that it follows. If the thread lacks that, it is a first message. */
  after: string | undefined
  /** Whether another message in its place, by its id, is a version of it. Any other is shown as well. */
  isRival(id: string): boolean
}

/** Adds text messages to a thread at places that are given, as for a tree that grew elsewhere. None asks for a reply. */
export class Grafts {
  private readonly replica: Replica
  private readonly tree: Tree

  constructor(replica: Replica, thread: string) {
    this.replica = replica
    this.tree = new Tree(replica.ledger, thread).refresh()
  }

  get isEmpty(): boolean {
    return !this.tree.messages.size
  }

  has(id: string): boolean {
    return this.tree.messages.has(id)
  }

  add(message: Message & { id: string; content: string }, { after, isRival, ...options }: GraftOptions): void {
    const { tree } = this
    const { threadId: topic } = tree
    const [parent] = tree.messages.get(after ?? '') ?? []
    const up: string[] = []
    for (let at = parent; at && up.length < NAMED_ANCESTORS; at = tree.parentOf(at)) up.push(at.record.id)
    const rivals = tree.childrenOf(parent).filter((other) => other.message && isRival(other.message.id))
    const instead = rivals.length ? rivals.map(({ record }) => record.id) : (parent?.instead ?? [])
    const links = { n: tree.time + 1, up, join: [], instead }
    const about = subjectsOfThread(topic).repeating([message.id])
    this.replica.commit(
      (draft) =>
        draft.record(
          MESSAGE,
          { ...encodeMessage(message), ...encodeLinks(links, nextPosition(draft)) },
          { topic, about },
        ),
      { ...options, evidence: { messages: [message.id] } },
    )
    tree.refresh()
  }
}
