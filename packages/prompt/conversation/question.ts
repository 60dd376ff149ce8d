// A reply takes time to generate. If its question is erased meanwhile, storing it would bring the words back.

import { EraseOrder, fail, quote, type StoredRecord, subjects, subjectsOfThread } from '../../core/index.js'
import { type Message, questionIn, subjectsIn } from '../messages/message.js'
import { MESSAGE } from '../messages/record-types.js'
import { encodeMessage, nodeOf } from './nodes.js'
import { callsOf } from './tool-pairs.js'
import type { Tree } from './tree.js'

const textOf = (message: Message) => JSON.stringify(encodeMessage(message))

export const failErased = ({ threadId }: Tree): never =>
  fail(
    'erased',
    `The thread ${quote(threadId)}, or the message that this reply answers, was erased, so the reply is dropped.`,
  )

/** What a reply answers: the last user message, as the thread stood when it was asked. */
export class Question {
  readonly tree: Tree
  private readonly start: number
  private readonly message: Message | undefined
  private readonly request: StoredRecord | undefined
  private readonly isStored: boolean

  /** `request` is the journal entry, if a turn was prepared. Unless `isStored`, the app keeps the messages. */
  constructor(tree: Tree, messages: readonly Message[], request?: StoredRecord, isStored = true) {
    this.tree = tree
    this.start = tree.ledger.cursor().start
    this.message = messages[questionIn(messages)]
    this.isStored = isStored
    this.request = request
  }

  /** One that was said after the erasure is written again as a new record, so it is looked for by its id. */
  get isErased(): boolean {
    const { tree, message, request } = this
    const named = subjectsOfThread(tree.threadId).repeating(message?.id === undefined ? [] : [message.id])
    const markers = tree.ledger
      .erasuresAbout(message ? named.concat(subjectsIn(message)) : named)
      .filter(({ arrival }) => arrival >= this.start)
    if (!markers.length) return false
    if (message && this.isStored) {
      const held = tree.refresh().messages.get(message.id as string) ?? []
      return !held.some((node) => textOf(node.message as Message) === textOf(message))
    }
    // Where the app keeps the messages, only the request can show that an erasure is older.
    const order = new EraseOrder(tree.ledger, [], this.start)
    return markers.some((marker) => !request || marker.writer === request.writer || !order.isAfter(marker, request))
  }

  /** Whether the thread has gained a user message since. */
  get isFollowed(): boolean {
    const { ledger, threadId } = this.tree
    return ledger
      .records(MESSAGE, threadId)
      .some((one) => one.arrival >= this.start && nodeOf(one)?.message?.role === 'user')
  }

  assertStands(): void {
    if (this.isErased) failErased(this.tree)
  }
}

/** Each writer's last erasure of the thread or of its space. */
export const erasuresOf = ({ ledger, threadId }: Tree): StoredRecord[] =>
  ledger.erasuresAbout([subjects.thread(threadId)])

/** By the view of each turn that was given out. */
const questions = new WeakMap<object, Question>()

export const questionOf = (view: unknown): Question | undefined => questions.get(view as object)

/** The question that a handle has yet to finish answering, for replies that do not say which turn they answer. */
export class Pending {
  private open: { question: Question; isPrepared: boolean; isInLoop?: boolean; isTold?: boolean } | undefined

  prepared(question: Question, view: object): void {
    questions.set(view, question)
    this.open = { question, isPrepared: true }
  }

  /** A model may still be at work on a request, though the user has spoken since. */
  asked(question: Question): void {
    if (!this.open?.isPrepared || this.open.isTold) this.open = { question, isPrepared: false }
  }

  answered(message: Message): void {
    const { open } = this
    if (open && (message.role === 'tool' || callsOf(message).length)) open.isInLoop = true
    else this.open = undefined
  }

  /** Call before storing a reply. */
  assertStands(): void {
    const { open } = this
    if (!open?.question.isErased) return
    open.isTold = true
    failErased(open.question.tree)
  }

  /** Call before preparing a turn. The next step of a tool loop is part of the same reply. */
  assertLoopStands(): void {
    const { open } = this
    if (open?.isInLoop && !open.isTold && open.question.isErased && !open.question.isFollowed) this.assertStands()
  }
}
