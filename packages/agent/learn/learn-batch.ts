import { bounded, callWithin, FactweaveError, type Memory, replicaOf } from '../../core/index.js'
import { type Thread, type ThreadMessage, textOf } from '../../prompt/index.js'
import { apply } from './apply.js'
import { check, newsOn } from './check.js'
import { keysOf } from './keys.js'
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
        passed.push([proposed, check({ thread: thread.id, view, keys, related, messages }, proposedIn(proposed))]),
      )
  }

  // What this batch writes counts as read, unless anything else has come between.
  let basis = view
  const write = (commit: () => unknown) => {
    const isCurrent = basis.bound.size === replica.pin().bound.size
    commit()
    if (isCurrent) basis = replica.pin()
  }
  for (const [proposed, checked] of passed.sort((a, b) => a[1].saidAt - b[1].saidAt)) {
    const skip = (reason: string) => tally.dropped.push({ proposed, reason })
    const asked = newsOn(replica.pin(), checked)
    const isWaiting = tally.waiting.some(({ id }) => id === checked.id)
    const verdict =
      asked && !isWaiting && (review ? await callWithin('review', async () => review(asked), options) : true)
    const proposal = isWaiting ? undefined : newsOn(replica.pin(), checked)
    if (!proposal) skip('The memory has it already.')
    else if (!verdict) skip('It was vetoed.')
    else if (!thread.messages.some(({ id }) => id === proposal.message)) skip('Its message has gone.')
    else if (verdict === 'confirm')
      orDrop(proposed, () => write(() => propose(replica, basis, proposal) && tally.waiting.push(proposal)))
    else
      orDrop(proposed, () =>
        write(() =>
          apply(replica, basis, proposal, maxSource).outranked.length
            ? skip('Something that is later or more trusted stands against it.')
            : tally.applied.push(proposal),
        ),
      )
  }
  tally.messages += messages.length
}
