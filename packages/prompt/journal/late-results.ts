// A tool may finish after the user has spoken over it, and after the model was told that it was interrupted.

import { subjectsOfThread } from '../../core/index.js'
import type { Overlay } from '../conversation/summaries.js'
import { answersIn, callsOf, resultsOf } from '../conversation/tool-pairs.js'
import type { Message } from '../messages/message.js'
import { inertJson } from '../render/escape.js'
import type { Journal } from './journal.js'
import type { Line } from './pieces.js'

/** The results from `from` up to `to` whose calls come before `from`. Only if there may be one is all before it read. */
function lateResults(messages: readonly Message[], from: number, to: number) {
  const part = messages.slice(from, to)
  const near = answersIn(part)
  const apart = part.flatMap((message) =>
    resultsOf(message).flatMap((result) => (near.has(result) ? [] : { message, result })),
  )
  const far = apart.length ? answersIn(messages.slice(0, to)) : near
  return apart.flatMap((one) => {
    const callAt = far.get(one.result)
    return callAt === undefined ? [] : { ...one, callAt }
  })
}

/** Whether a result has come whose call an earlier request held without it. Only a rebase can put them together. */
export function hasLateResult({ turns }: Journal, messages: readonly Message[]): boolean {
  return turns.some(
    ({ after }, index) => lateResults(messages, after, turns[index + 1]?.after ?? messages.length).length,
  )
}

/** A result cannot be sent without its call. Where a summary stands in for that, the result is told in words. */
export function summarizedCallLines(
  threadId: string,
  messages: readonly Message[],
  overlays: readonly Overlay[],
): Line[] {
  const isCovered = (at: number) => overlays.some(({ from, to }) => from <= at && at < to)
  return overlays
    .flatMap(({ to }, index) => lateResults(messages, to, overlays[index + 1]?.from ?? messages.length))
    .filter(({ callAt }) => isCovered(callAt))
    .map(({ message, result, callAt }) => {
      const caller = messages[callAt] as Message
      const name = callsOf(caller).find(({ id }) => id === result.id)?.name
      const what = `An earlier call of ${inertJson(name)} has since ${result.isError ? 'failed' : 'finished'}`
      const ids = [caller.id ?? [], message.id ?? []].flat()
      const about = [...new Set([...subjectsOfThread(threadId).repeating(ids), ...(result.about ?? [])])]
      return { text: `<memory_notice>${what}: ${inertJson(result.output)}</memory_notice>`, about }
    })
}
