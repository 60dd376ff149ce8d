import { positionOf } from '../../packages/core/index.js'
import { act, follow, ledgerOf, timesShown, write } from './acts.js'
import { ifInReach, threadOn } from './partial.js'

const startsWith = (list: unknown[], start: unknown[]) => start.every((item, index) => list[index] === item)

/** A request's parts as text, less the breakpoints, which move on by design. */
const bytesOf = ({ system, messages }) => [
  JSON.stringify(system.map(({ text }) => text)),
  ...messages.map(({ role, content }) => JSON.stringify([role, content])),
]

const saidIn = ({ messages }) =>
  messages.flatMap(({ content }) => content.filter(({ memory }) => !memory)).map((part) => JSON.stringify(part))

/** The threads number their messages alike, as apps do, so that every id is in both. */
function messageIn(world, thread, kind: string) {
  const earlier = world.writes.filter((one) => one.thread === thread.id)
  const ids = new Set(thread.messages.map(({ id }) => id))
  const resumes = new Set(earlier.filter(({ message }) => ids.has(message)))
  return { thread: thread.id, message: `m${earlier.length}`, mark: world.unique(kind), resumes }
}

/** The user asks, and sometimes says a fact in the same breath, which quotes the message. */
function ask(world, tab, thread, words = '') {
  const question = messageIn(world, thread, 'question')
  const message = { role: 'user', id: question.message, content: `${question.mark} ${words}` }
  if (world.random.chance(0.6)) return write(world, tab, () => thread.append(message).receipt, question)
  const entry = { mark: world.unique('entry'), key: `diary.${world.random.int(2)}` }
  const facts = (tx) => tx.append(entry.key, entry.mark, { evidence: { quote: question.mark } })
  const asked = write(world, tab, () => thread.append(message, { facts }).receipt, question, entry)
  world.writes.at(-1).quotes = asked
  return asked
}

function answer(world, tab, thread, question) {
  const reply = { ...messageIn(world, thread, 'reply'), answers: question }
  const message = { role: 'assistant', id: reply.message, content: reply.mark }
  return write(world, tab, () => thread.append(message).receipt, reply)
}

const contextOf = ({ api, memory }) => ({ ...api.createAgent(memory).context, instructions: 'Be brief.' })

/** A request must extend that of the turn before it, whichever device built that. */
function checkPrefix(world, tab, { thread, id }, turn) {
  const ledger = ledgerOf(tab)
  const [bytes, said] = [bytesOf(turn), saidIn(turn)]
  // A message can arrive ahead of its turn's journal, and no device can repeat a request that it has not heard of.
  const isOutOfReach = (position) =>
    tab.isPartial && tab.memory.status.connection !== 'connected' && ledger.isElided(position)
  const hasArrived = ({ writer, vector }) =>
    ledger.clockOf(writer) >= vector.get(writer) && !isOutOfReach({ writer, clock: vector.get(writer) - 1 })
  const before = world.turns.findLast((one) => one.thread === thread && hasArrived(one) && startsWith(said, one.said))
  const isExtension = !!before && startsWith(bytes, before.bytes)
  if (before && !isExtension) {
    const hasCause =
      turn.rebase && (world.erasures.length || world.prunes.length || world.summaries || world.wasHistoryLost)
    // With the whole journal gone, there is no earlier request to name a cause against.
    const startsOver =
      world.prunes.length || world.erasures.some(({ target }) => ['space', `thread ${thread}`].includes(target))
    const isBehind = turn.rebase === 'missing_records' && !ledger.holds(before.vector)
    world.check(
      hasCause || startsOver || isBehind || world.wasThreadRefused || tab.api !== before.api,
      'prefix',
      `${tab.name} did not extend ${before.name}'s request (rebase: ${turn.rebase})`,
    )
  }
  const { name, api } = tab
  const isHandedOver = isExtension && before.name !== name
  world.turns.push({
    name,
    api,
    thread,
    bytes,
    said,
    writer: positionOf(id).writer,
    vector: ledger.vector(),
    isHandedOver,
  })
}

async function prepare(world, tab, thread, question) {
  const turn = await ifInReach(world, thread.prepare({ ...contextOf(tab), timeoutMs: Number.POSITIVE_INFINITY }))
  if (turn) checkPrefix(world, tab, question, turn)
  return turn
}

/** One turn of a shared thread. Sometimes the model is slow, and other things happen before its reply. */
export async function converse(world, tab) {
  const { api, memory } = tab
  const thread = await threadOn(world, tab)
  if (!thread) return
  const question = ask(world, tab, thread)
  if (!(await prepare(world, tab, thread, question))) return
  const reply = async () => tab.memory === memory && answer(world, tab, thread, question)
  if (api.isRelease || world.random.chance(0.7)) await reply()
  else world.time.after(world.random.int(5000), () => world.background(reply))
}

/** The user says the same twice, the model makes the same call under the same id, and the app runs each call twice. */
export async function callTool(world, tab) {
  const { api, memory } = tab
  const calls = world.writes.filter(({ weight }) => weight).length
  if (api.isRelease || tab.actor === 'agent' || calls > 15) return
  const thread = await threadOn(world, tab)
  if (!thread) return
  const agent = api.createAgent(memory)
  const laps = act(world, tab, { key: 'laps', weight: 8 ** calls, times: 2 })
  world.writes.push(laps)
  const input = { key: 'laps', value: String(laps.weight), quote: `I swam ${laps.weight} laps` }
  const call = { type: 'tool-call', id: 'remember:0', name: 'remember', input }
  for (let round = 0; round < 2; round++) {
    const question = ask(world, tab, thread, input.quote)
    const turn = await prepare(world, tab, thread, question)
    if (!turn) {
      laps.times = round
      return
    }
    thread.append({ role: 'assistant', content: [call] })
    await agent.run(call, turn)
    thread.append({ role: 'tool', content: [await agent.run(call, turn)] })
    answer(world, tab, thread, question)
  }
  world.check(timesShown(tab, laps) === 2, 'once', `${tab.name} ran two calls, and not two counted`)
  // A tool hands out no receipt, and a writer's commits are saved and sent in order.
  follow(world, tab, memory.increment('laps', 0), laps)
}

/** The summary repeats every word, so it must go with any of them. */
export async function compact(world, tab) {
  const summarize = (messages) => JSON.stringify(messages.map(({ content }) => content))
  const thread = await threadOn(world, tab)
  if (thread && (await ifInReach(world, thread.compact({ summarize, keep: 1 })))) world.summaries++
}
