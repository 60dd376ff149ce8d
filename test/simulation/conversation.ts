import { openThread } from 'factweave/prompt'
import { positionOf, replicaOf } from '../../packages/core/index.js'

const startsWith = (list: unknown[], start: unknown[]) => start.every((item, index) => list[index] === item)

/** A request's parts as text, less the breakpoints, which move on by design. */
const bytesOf = ({ system, messages }) => [
  JSON.stringify(system.map(({ text }) => text)),
  ...messages.map(({ role, content }) => JSON.stringify([role, content])),
]

const saidIn = ({ messages }) =>
  messages.flatMap(({ content }) => content.filter(({ memory }) => !memory)).map(({ text }) => text)

/** One turn of a shared thread. Its request must extend that of the turn before it, whichever device built that. */
export async function converse(world, { name, memory }) {
  const thread = openThread(memory, 'chat')
  thread.append({ role: 'user', content: world.unique('question') })
  const turn = await thread.prepare({ instructions: 'Be brief.' })
  const { receipt } = thread.append({ role: 'assistant', content: world.unique('reply') })
  const { ledger } = replicaOf(memory)

  const [bytes, said] = [bytesOf(turn), saidIn(turn)]
  // A message can arrive ahead of its turn's journal, and no device can repeat a request that it has not heard of.
  const hasArrived = ({ reply }) => ledger.clockOf(reply.writer) >= reply.clock
  const before = world.turns.findLast((earlier) => hasArrived(earlier) && startsWith(said, earlier.said))
  const isExtension = !!before && startsWith(bytes, before.bytes)
  if (before && !isExtension) {
    const hasCause = turn.rebase && world.writes.some(({ isErasure }) => isErasure)
    const isBehind = turn.rebase === 'missing_records' && !ledger.holds(before.vector)
    world.check(
      hasCause || isBehind,
      'prefix',
      `${name} did not extend ${before.name}'s request (rebase: ${turn.rebase})`,
    )
  }
  world.turns.push({
    name,
    bytes,
    said,
    reply: positionOf(receipt.id),
    vector: ledger.vector(),
    isHandedOver: isExtension && before.name !== name,
  })
}
