import type { ThreadMessage } from '../messages/message.js'
import { isSilent, isStep, liveResultsOf } from './marks.js'
import { compareNodes, type Node } from './nodes.js'
import { openCalls, resultsOf } from './tool-pairs.js'
import type { Tree } from './tree.js'

const messagesIn = (nodes: readonly Node[]): ThreadMessage[] => nodes.flatMap((node) => node.message ?? [])

/** The ids of a node and of the removed ancestors that it has taken the place of. */
function namesOf(tree: Tree, node: Node): string[] {
  return [node.record.id, ...node.up.filter((id) => !tree.nodes.has(id))]
}

/** Two devices may each have stored a message, as when both import it. What leaves one of them behind leaves both. */
function withTwins(tree: Tree, ids: readonly string[]): string[] {
  return ids.flatMap(
    (id) => tree.messages.get(tree.nodes.get(id)?.message?.id ?? '')?.map(({ record }) => record.id) ?? id,
  )
}

/** A tool call that is still running over there joins once it has its result. An abandoned one before it waits too. */
function withoutOpenCalls(run: readonly Node[]): Node[] {
  const messages = messagesIn(run)
  for (let open = openCalls(messages); open.calls.length; open = openCalls(messages)) messages.length = open.from
  return run.slice(0, messages.length)
}

/** Of two live replies to one question, which a device made offline, the other is a sibling unless the user went on from it. */
function isRival(tree: Tree, start: Node, run: readonly Node[], path: readonly Node[]): boolean {
  const [first] = run
  if (first?.message?.role !== 'assistant' || !isStep(first.marks)) return false
  if (run.some(({ message }) => message?.role === 'user')) return false
  const fork = path.indexOf(tree.parentOf(start) as Node)
  return path.slice(fork + 1).find(({ message }) => message)?.message?.role === 'assistant'
}

/** What follows a step, on any branch, before the model speaks again. The first is the earliest. */
export function belowStep(tree: Tree, step: Node): Node[] {
  const found = [...tree.childrenOf(step)]
  for (const node of found) if (node.message?.role !== 'assistant') found.push(...tree.childrenOf(node))
  return found.sort(compareNodes)
}

/** A device and the reply's holder may each answer a call of one step, at the same time. This finds one such result. */
function resultBeside(tree: Tree, step: Node, open: readonly { id: string }[]): Node[] {
  const isWanted = (node: Node) => liveResultsOf(node).some((id) => open.some((call) => call.id === id))
  return isStep(step.marks) ? belowStep(tree, step).filter(isWanted).slice(0, 1) : []
}

/** Whether the path has results of its own for the calls that this node, which is beside it, answers. */
function isAnsweredOn(tree: Tree, node: Node, path: readonly Node[]): boolean {
  const ids = liveResultsOf(node)
  let step: Node | undefined = ids.length ? node : undefined
  while (step && step.message?.role !== 'assistant') step = tree.parentOf(step)
  const at = step ? path.indexOf(step) : -1
  const given = at < 0 ? [] : messagesIn(path.slice(at)).flatMap(resultsOf)
  return at >= 0 && ids.every((id) => given.some((result) => result.id === id))
}

/**
 * Messages that another device wrote beside this path without knowing of it, each device's run kept
 * together. Branches made on purpose, by an edit or a regeneration, stay out.
 */
export function lateMessages(tree: Tree, path: readonly Node[], leaving: readonly string[]): Node[] {
  if (!tree.hasBranches) return []
  let late: Node[] = []
  // A cut vouches for what is before it, of which the tree may hold too little to tell.
  const { cutNode } = tree
  const floor = cutNode && path.includes(cutNode) ? cutNode.n : 0
  // A branch keeps its rivals out only while it could join, and a message that joins can end that. The rivals must
  // come now, or a retry would find them late and differ from its request.
  for (;;) {
    const more = besidePath(tree, path.concat(late), leaving).filter(({ n }) => n >= floor)
    if (!more.length) return late.length > 1 ? afterWhatTheyJoined(tree, path, late) : late
    late = late.concat(more)
  }
}

/** One run may have joined messages of another, and answered them. Those must come first, or they would be answered again. */
function afterWhatTheyJoined(tree: Tree, path: readonly Node[], late: readonly Node[]): Node[] {
  const visited = new Set(path)
  const order: Node[] = []
  function visit(node: Node): void {
    const above: Node[] = []
    for (let at: Node | undefined = node; at && !visited.has(at); at = tree.parentOf(at)) above.push(at)
    for (const one of above) visited.add(one)
    for (const one of above.reverse()) {
      tree.messageNodes(one.join).forEach(visit)
      order.push(one)
    }
  }
  late.forEach(visit)
  const isLate = new Set(late)
  return order.filter((node) => isLate.has(node))
}

function besidePath(tree: Tree, path: readonly Node[], leaving: readonly string[]): Node[] {
  const included = new Set<string>()
  const barred = new Set(leaving)
  const messages: ThreadMessage[] = []
  for (const node of path) {
    for (const id of namesOf(tree, node)) included.add(id)
    for (const id of node.instead) barred.add(id)
    if (node.message) messages.push(node.message)
  }
  const { calls, from } = openCalls(messages)
  if (calls.length) return resultBeside(tree, path.find(({ message }) => message === messages[from]) as Node, calls)
  const known = new Set(messages.map((message) => message.id))
  const isOff = (child: Node) => !included.has(child.record.id)

  const offshoots = (parent: Node | undefined) => {
    const children = tree.childrenOf(parent).filter(isOff)
    const welcome = children.filter((child) => !withTwins(tree, child.instead).some((id) => included.has(id)))
    for (const child of welcome) for (const id of child.instead) barred.add(id)
    return welcome
      .filter((child) => !withTwins(tree, namesOf(tree, child)).some((id) => barred.has(id)))
      .sort(compareNodes)
  }

  const late: Node[] = []
  const forks = [undefined, ...path].filter((node) => tree.childrenOf(node).some(isOff))
  for (const start of forks.flatMap(offshoots)) {
    const run: Node[] = []
    for (const stack = [start]; stack.length; ) {
      const node = stack.pop() as Node
      const isNew = node.message && !known.has(node.message.id) && !isSilent(node.marks)
      if (isNew && !isAnsweredOn(tree, node, path)) run.push(node)
      if (node.message) known.add(node.message.id)
      stack.push(...offshoots(node).reverse())
    }
    if (isRival(tree, start, run, path)) continue
    for (const node of withoutOpenCalls(run)) late.push(node)
  }
  return late
}
