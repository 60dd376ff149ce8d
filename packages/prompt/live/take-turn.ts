import { bounded, FactweaveError, fail, liveLimits, quote, type WaitOptions } from '../../core/index.js'
import type { Place } from '../conversation/branch.js'
import { backwards, frontOf, holds } from '../conversation/front.js'
import type { Node } from '../conversation/nodes.js'
import { callsOf } from '../conversation/tool-pairs.js'
import type { Tree } from '../conversation/tree.js'
import type { ToolCallPart, ToolResultPart } from '../messages/message.js'
import { PAGE } from '../tail/tail.js'
import type { ThreadState } from '../turn/thread-state.js'
import { type Claim, currentKeyOf, placeOf, stepIdOf } from './claim.js'
import { type OpenCall, openCallsAt, upFrom, waitsForUser } from './open-calls.js'
import { closingIdOf, type Owed, owedIn, turnNameOf } from './owed.js'
import { storeStep } from './steps.js'
import { shortId, switchboardOf } from './switchboard.js'
import { eventOf, keyOf, writeEvent } from './turn-event.js'

export interface Taken {
  readonly claim: Claim
  readonly turn: string
  /** Approved calls, which are now on record as running. */
  readonly approved: readonly ToolCallPart[]
}

export interface TakeOptions extends WaitOptions {
  readonly leaseMs: number
  readonly offline: boolean
  /** The lease's id, from a caller that tries again if it hears no answer. Each try gets the same turn. */
  readonly lease?: string | undefined
}

const UNKNOWN =
  'This call was started, and then interrupted. Its outcome is unknown: it may or may not have taken effect.'
const PASSED_OVER = 'The user went on without answering this call, so it was not run.'
const STOPPED = 'The user stopped the reply before this call began, so it was not run.'
const DENIED = 'The user denied this call, so it was not run.'
const GIVEN_UP = `The reply was interrupted ${liveLimits.tries} times.`
const WAIT_MS = 10_000
/** A claim travels with each step. Earlier messages than these count as history. */
const MOST_WAITING = 50

/** The steps that a holder adds before its first have numbers of their own. */
const [CLOSING_STEP, RUNNING_STEP] = [-2, -1]

/** False if no server is in reach. */
async function catchUp({ replica }: ThreadState, options: WaitOptions): Promise<boolean> {
  const { link } = replica
  const isAway = () => ['local', 'offline', 'disconnected'].includes(link.status.connection)
  if (!link.line) return false
  const sync = (signal: AbortSignal) =>
    Promise.race([
      link.sync({ signal }).then(() => true),
      replica.waitFor('the server', () => (isAway() && !link.line?.socket ? false : undefined), {
        signal,
        timeoutMs: Infinity,
      }),
    ])
  if (isAway() && !link.line.socket) return false
  return bounded('the server', sync, { signal: options.signal, timeoutMs: options.timeoutMs ?? WAIT_MS })
}

/** A user may have spoken over a step with open calls. The reply goes on from that step, and takes the message in. */
function interruptedStep(tree: Tree) {
  const { lastStep } = tree
  const calls = openCallsAt(tree, upFrom(tree, lastStep))
  if (!lastStep || !calls.length) return undefined
  const front = frontOf(tree)
  for (const node of backwards(front)) {
    if (node.message?.role === 'assistant' && node.n > lastStep.n) return undefined
    if (node.n <= lastStep.n) break
  }
  const question = [...upFrom(tree, lastStep)].find(({ message }) => message?.role === 'user')
  return question && holds(front, question) ? lastStep : undefined
}

async function placeFor(
  { branch, tail }: ThreadState,
  { again, calls }: Owed,
  wait: WaitOptions,
): Promise<Place | undefined> {
  const { tree } = branch
  if (!again) {
    const { head, late } = frontOf(tree)
    const step = calls.length ? undefined : interruptedStep(tree)
    return step ? { parent: step, join: [] } : { parent: head, join: late.map(({ record }) => record.id) }
  }
  const isHeld = () =>
    tree
      .refresh()
      .messages.get(again.replaces)
      ?.some((node) => node !== tree.top)
  for (let count = PAGE; tail && tree.top && !isHeld(); count *= 2) await tail.loadEarlier(count, wait)
  if (!isHeld()) return undefined
  branch.checkout(again.replaces)
  branch.stepBackBefore(branch.find(again.replaces))
  return branch.place
}

/** The keys of the user's messages among some nodes, which are given from the last backwards, until `ends` holds. */
function keysIn(nodes: Iterable<Node>, ends: (node: Node) => boolean): string[] {
  const keys: string[] = []
  for (const node of nodes) {
    if (node.message?.role === 'user') keys.push(keyOf(node))
    if (ends(node)) break
  }
  return keys
}

const isReply = ({ message }: Node) => message?.role === 'assistant' && !callsOf(message).length

function resultFor(open: OpenCall, isSpokenOver: boolean, wasStopped: boolean): ToolResultPart | undefined {
  const { call, decision, mayHaveRun } = open
  const result = { type: 'tool-result', id: call.id, isError: true } as const
  if (mayHaveRun) return { ...result, output: UNKNOWN }
  if (decision?.approved === false)
    return {
      ...result,
      output: decision.reason ? `${DENIED} They said: ${quote(decision.reason)}` : DENIED,
      denied: true,
    }
  if (wasStopped && decision) return { ...result, output: STOPPED }
  const isDropped = isSpokenOver && waitsForUser(open)
  return isDropped ? { ...result, output: PASSED_OVER, ...(open.needs === 'approval' && { denied: true }) } : undefined
}

const isAtStep = (tree: Tree, lease: string, step: number) =>
  tree.refresh().replies.get(lease)?.message?.id === stepIdOf(lease, step)

/** Whether a holder has stored a step of its own under the lease, and so has heard that it has it. */
const isInUse = (tree: Tree, lease: string) =>
  tree.refresh().replies.has(lease) && ![CLOSING_STEP, RUNNING_STEP].some((step) => isAtStep(tree, lease, step))

/** Closes the calls that nobody is going to run. Undefined if some still wait for the user. */
async function settleCalls(thread: ThreadState, claim: Claim, owed: Owed, isOnline: boolean, wait: WaitOptions) {
  const { tree } = thread.branch
  const open = openCallsAt(tree, upFrom(tree, placeOf(tree, claim).parent))
  // An earlier try has put these on record as running, and its caller never heard of them.
  if (isAtStep(tree, claim.lease, RUNNING_STEP)) return open.map(({ call }) => call)
  const key = currentKeyOf(tree, claim)
  const isSpokenOver = !owed.again && key !== keyOf(owed.question)
  const event = open.length ? eventOf(tree.ledger, tree.threadId) : undefined
  const wasStopped =
    event?.is === 'stopped' && keysIn(backwards(frontOf(tree)), (node) => keyOf(node) === key).includes(event.key)
  const content = open.flatMap((call) => resultFor(call, isSpokenOver, wasStopped) ?? [])
  const left = open.filter(({ call }) => !content.some(({ id }) => id === call.id))
  const approved = left.some(waitsForUser) ? undefined : left.map(({ call }) => call)
  const stored = content.length ? [storeStep(thread, claim, CLOSING_STEP, { role: 'tool', content })] : []
  if (approved?.length)
    stored.push(
      storeStep(thread, claim, RUNNING_STEP, { role: 'tool', content: [] }, { runs: approved.map(({ id }) => id) }),
    )
  if (isOnline) for (const { receipt } of stored) await receipt.synced(wait)
  return approved
}

/** Takes the lease on a thread's turn, and readies its branch for the next request. Undefined if there is nothing to do. */
export async function takeTurn(thread: ThreadState, options: TakeOptions): Promise<Taken | undefined> {
  const { id, replica, branch, tail } = thread
  const { tree } = branch
  const board = switchboardOf(replica)
  const wait = { signal: options.signal, timeoutMs: options.timeoutMs ?? WAIT_MS }
  const read = async () => {
    const isSynced = await catchUp(thread, wait)
    if (isSynced && tail?.isStale) await tail.fill(wait)
    const owed = owedIn(tree)
    return { isOnline: isSynced && board.isOnline, owed: owed?.state === 'due' ? owed : undefined }
  }
  replica.assertOpen()
  const first = await read()
  const { isOnline } = first
  if (!isOnline && replica.link.line && !options.offline)
    fail('connection_failed', 'No server that grants leases is in reach, and this reply may not be made offline.')
  const isAnswering = () => !!board.streams.get(id)?.isOwn
  if (!first.owed || isAnswering()) return undefined
  const name = { thread: id, lease: options.lease ?? shortId(replica) }
  if (isInUse(tree, name.lease)) return undefined
  const turn = turnNameOf(first.owed)
  const { tries } = isOnline ? await board.request({ op: 'take', ...name, turn, ms: options.leaseMs }) : { tries: 1 }
  if (!tries) return undefined
  const release = (isDone: boolean) => isOnline && board.request({ op: 'release', ...name, isDone }).catch(() => {})
  try {
    // All that the last holder stored is on disk by now, and it can store no more.
    const { owed } = isOnline ? await read() : first
    const taken = owed && !isAnswering() && (await claimTurn(thread, owed, { ...name, tries, isOnline }, wait))
    // While this waited for the server, the same memory may have begun a reply with no lease.
    if (isAnswering()) return void (await release(false))
    if (!taken) await release(true)
    return taken ? { ...taken, turn } : undefined
  } catch (error) {
    // A release revokes the lease, which the next try would then be refused.
    if (!options.lease) await release(false)
    throw error instanceof FactweaveError && error.code === 'refused'
      ? new FactweaveError('lease_lost', error.message)
      : error
  }
}

async function claimTurn(
  thread: ThreadState,
  owed: Owed,
  { lease, tries, isOnline }: { lease: string; tries: number; isOnline: boolean },
  wait: WaitOptions,
) {
  const { id, replica, branch } = thread
  const { tree } = branch
  const turn = keyOf(owed.question)
  const begun = { event: eventOf(tree.ledger, id)?.id, lead: tree.lead && keyOf(tree.lead) }
  const place = tries > liveLimits.tries ? undefined : await placeFor(thread, owed, wait)
  if (!place) {
    const end = tries > liveLimits.tries ? ({ is: 'failed', error: GIVEN_UP } as const) : ({ is: 'done' } as const)
    const receipt = writeEvent(thread, { key: turn, ...end })
    if (isOnline) await receipt.synced(wait)
    return undefined
  }
  const { parent, join, instead } = place
  const isAlone = (!isOnline && !!replica.link.line) || undefined
  const again = owed.serves && { again: owed.serves, knew: tree.lastSaid?.n }
  const waiting = owed.again ? [] : keysIn(backwards(frontOf(tree)), isReply).filter((key) => key !== turn)
  const also = waiting.length ? waiting.slice(0, MOST_WAITING) : undefined
  const placed = { lease, key: turn, also, at: parent?.record.id, join, instead, ...again, isAlone, ...begun }
  const keyed = owed.again ? { ...placed, turn, key: currentKeyOf(tree, placed) } : placed
  const claim = { ...keyed, isSecond: tree.messages.has(closingIdOf(owed.serves ?? turn)) || undefined }
  const approved = await settleCalls(thread, claim, owed, isOnline, wait)
  return approved && { claim, approved }
}
