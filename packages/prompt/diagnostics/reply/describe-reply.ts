// Joins the requests of a reply's steps into one account, from the records that are held at this moment.

import { getOrAdd } from '../../../core/index.js'
import type { ThreadState } from '../../turn/thread-state.js'
import type { OnAbsent } from './claims.js'
import { describeFact, type Present } from './facts.js'
import { describeItem } from './items.js'
import { PastRequest } from './request.js'
import type { Step } from './steps.js'
import type { ReplyExplanation, ShownFact, ShownItem } from './types.js'

type Listed<T> = Map<string, (Omit<T, 'steps'> & { steps: string[] }) | undefined>

/** What several steps were shown alike is described once, as the first of them saw it. */
function list<T>(listed: Listed<T>, name: string, step: string, describe: () => Omit<T, 'steps'> | undefined): boolean {
  const one = getOrAdd(listed, name, () => {
    const described = describe()
    return described && { ...described, steps: [] }
  })
  one?.steps.push(step)
  return !!one
}

function stateOfJournal(steps: readonly Step[], requests: readonly PastRequest[]): ReplyExplanation['journal'] {
  if (steps.every(({ entries }) => entries === 'no_request')) return 'no_request'
  // A prune can leave an entry without any of its lines.
  if (requests.every(({ told, lost, erased }) => !told.size && lost.size > erased.length)) return 'gone'
  return requests.length < steps.length || requests.some(({ lost }) => lost.size) ? 'partial' : 'complete'
}

export function describeReply(thread: ThreadState, steps: readonly Step[], onAbsent: OnAbsent): ReplyExplanation {
  const { replica } = thread
  const layers = thread.layers.filter(({ isPrivate }) => !isPrivate)
  const asOf = replica.now()
  const views = new Map(layers.map((layer) => [layer, layer.replica.pin({ asOf })]))
  const present: Present = { space: replica.options.space, views, onAbsent }
  const facts: Listed<ShownFact> = new Map()
  const items: Listed<ShownItem> = new Map()
  const requests: PastRequest[] = []
  for (const { id: step, entries } of steps) {
    if (typeof entries === 'string') continue
    const request = new PastRequest(replica.ledger, layers, entries)
    requests.push(request)
    for (const { id, text } of request.summaries)
      list(items, id, step, () => ({ kind: 'summary' as const, id, text, messages: [], claims: [] }))
    for (const [id, told] of request.told) {
      const name = JSON.stringify([id, ...told.lines.map(({ text, role }) => [text, role])])
      if (!list(facts, name, step, () => describeFact(id, told, request, present)))
        list(items, name, step, () => describeItem(id, told, request, present))
    }
  }
  return {
    journal: stateOfJournal(steps, requests),
    steps: steps.map(({ id }) => id),
    facts: [...facts.values()].flatMap((fact) => fact ?? []),
    items: [...items.values()].flatMap((item) => item ?? []),
    erased: new Set(requests.flatMap(({ erased }) => erased)).size,
    hasPrivate: requests.some(({ hasPrivate }) => hasPrivate),
  }
}
