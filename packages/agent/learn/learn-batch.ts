import { bounded, callWithin, FactweaveError, type Memory, type Receipt, replicaOf } from '../../core/index.js'
import { otherVersionsOf, stateOfHandle, type Thread, type ThreadMessage, textOf } from '../../prompt/index.js'
import { apply } from './apply.js'
import { check } from './check.js'
import { keysOf } from './keys.js'
import { newsOn } from './news.js'
import { propose } from './proposals.js'
import { relatedTo } from './related.js'
import { changesIn, proposedIn, requestFor } from './request.js'
import type { Learned, LearnOptions, Proposal } from './types.js'

const CALL_MS = 120_000
/** A reply that lists more has lost its way. */
const MOST_CHANGES = 200
/** What the memory says to one change. Any other error ends the batch, which is then read again next time. */
const REASONS = ['invalid_value', 'invalid_argument', 'wrong_kind', 'unknown_key', 'invariant_broken', 'limit_exceeded']

export type Tally = { -readonly [Name in keyof Learned]: Learned[Name] extends readonly (infer T)[] ? T[] : number }

async function ask(request: ReturnType<typeof requestFor>, { generate, signal, timeoutMs = CALL_MS }: LearnOptions) {
  const once = async () =>
    changesIn(await bounded('the model', (own) => generate(request, { signal: own }), { signal, timeoutMs }))
  return once().catch((error) => (error.code === 'malformed' ? once() : Promise.reject(error)))
}

/** One request to the model, about some of the user's messages. */
export async function learnBatch(
  memory: Memory,
  thread: Pick<Thread, 'id' | 'messages'>,
  messages: readonly ThreadMessage[],
  options: LearnOptions,
  tally: Tally,
): Promise<void> {
  const { review, instructions, maxSource = 'stated' } = options
  const replica = replicaOf(memory)
  const view = replica.pin()
  const keys = keysOf(replica, options.filter)
  const related = await relatedTo(memory, view, keys, messages, options)
  const all = thread.messages
  const before = (message: ThreadMessage) => {
    const last = all[all.indexOf(message) - 1]
    return last?.role === 'assistant' ? textOf(last) : ''
  }
  const changes = await ask(requestFor(keys, related, messages, before, instructions), options)

  const versionsOf = (message: ThreadMessage) => otherVersionsOf(stateOfHandle(thread), message)
  const batch = { thread: thread.id, view, keys, related, messages, versionsOf }
  const passed: [unknown, Proposal][] = []
  const orDrop = <T>(proposed: unknown, work: () => T): T | undefined => {
    try {
      return work()
    } catch (error) {
      if (!(error instanceof FactweaveError && REASONS.includes(error.code))) throw error
      return void tally.dropped.push({ proposed, reason: error.message })
    }
  }
  for (const [at, proposed] of changes.entries()) {
    if (at >= MOST_CHANGES) tally.dropped.push({ proposed, reason: `It is past the first ${MOST_CHANGES}.` })
    else
      orDrop(proposed, () =>
        passed.push([
          proposed,
          check(
            batch,
            proposedIn(proposed),
            passed.map(([, one]) => one),
          ),
        ]),
      )
  }

  // What this batch writes counts as read, unless anything else has come between.
  let basis = view
  const written: { proposed: unknown; proposal: Proposal; receipt: Receipt; list: Proposal[] }[] = []
  const skip = (proposed: unknown, reason: string) => tally.dropped.push({ proposed, reason })
  const newsOf = (checked: Proposal) => {
    if (written.some(({ proposal }) => proposal.id === checked.id)) return 'It was proposed twice.'
    return thread.messages.some(({ id }) => id === checked.message)
      ? newsOn(replica.pin(), checked)
      : 'Its message has gone.'
  }
  for (const [proposed, checked] of passed.sort((a, b) => a[1].saidAt - b[1].saidAt)) {
    const asked = newsOf(checked)
    const verdict =
      typeof asked === 'string' || !review || (await callWithin('review', async () => review(asked), options))
    const proposal = typeof asked === 'string' ? asked : verdict ? newsOf(checked) : 'It was vetoed.'
    const isCurrent = basis.bound.size === replica.pin().bound.size
    if (typeof proposal === 'string') skip(proposed, proposal)
    else
      orDrop(proposed, () => {
        const receipt =
          verdict === 'confirm' ? propose(replica, basis, proposal) : apply(replica, basis, proposal, maxSource)
        if (receipt.outranked.length) skip(proposed, 'Something that is later or more trusted stands against it.')
        else written.push({ proposed, proposal, receipt, list: verdict === 'confirm' ? tally.waiting : tally.applied })
      })
    if (isCurrent) basis = replica.pin()
  }
  if (written.length && replica.link.status.connection === 'connected')
    await replica.link.sync({ signal: options.signal })
  for (const { proposed, proposal, receipt, list } of written) {
    const refusal = replica.ledger.refusalOf(receipt.id)
    if (refusal) skip(proposed, `The server refused it. ${refusal.message}`)
    else list.push(proposal)
  }
  tally.messages += messages.length
}
