import { belowStep } from '../conversation/late-messages.js'
import { type Decision, liveResultsOf } from '../conversation/marks.js'
import type { Node } from '../conversation/nodes.js'
import { callsOf, resultsOf } from '../conversation/tool-pairs.js'
import type { Tree } from '../conversation/tree.js'
import type { ToolCallPart } from '../messages/message.js'

/** A call of the last step that has no result yet. */
export interface OpenCall {
  readonly call: ToolCallPart
  /** Unset for one that its holder runs unasked. */
  readonly needs: 'approval' | 'input' | undefined
  readonly decision: Decision | undefined
  readonly mayHaveRun: boolean
}

export const waitsForUser = ({ needs, decision }: OpenCall): boolean => !!needs && !decision

/** The open calls at the end of a branch, whose nodes are given from the last backwards. */
export function openCallsAt(tree: Tree, nodes: Iterable<Node>): OpenCall[] {
  const answered = new Set<string>()
  for (const node of nodes) {
    const { message, marks } = node
    if (message?.role === 'user') break
    if (message?.role === 'tool') for (const { id } of resultsOf(message)) answered.add(id)
    if (message?.role !== 'assistant') continue
    // Devices may decide or answer at the same time, and so on different branches. The first word counts.
    const below = callsOf(message).length ? belowStep(tree, node) : []
    for (const id of below.flatMap(liveResultsOf)) answered.add(id)
    const calls = callsOf(message).filter(({ id }) => !answered.has(id))
    const silent = below.filter((one) => one.message?.role === 'tool').map((one) => one.marks)
    return calls.map((call) => {
      const needs = (['approval', 'input'] as const).find((kind) => marks[kind]?.includes(call.id))
      const decision =
        needs === 'approval' ? silent.find(({ decides }) => decides?.call === call.id)?.decides : undefined
      return { call, needs, decision, mayHaveRun: !needs || silent.some(({ runs }) => runs?.includes(call.id)) }
    })
  }
  return []
}

export function* upFrom(tree: Tree, node: Node | undefined): Generator<Node> {
  for (let at = node; at; at = tree.parentOf(at)) yield at
}
