// A token's way to a second device, and what a streamed reply stores: npm run bench -- live [--quick] [--json]
import { once } from 'node:events'
import { setTimeout as delay } from 'node:timers/promises'
import { parseArgs } from 'node:util'
import { WebSocket } from 'ws'
import { defineSchema, openMemory } from '../../../dist/index.node.js'
import { loadThread, startReply } from '../../../dist/prompt/public.js'
import { comparison, medians, percentile, printComparisons } from '../figures.mjs'
import { withServers } from './processes.mjs'

const { values: flags } = parseArgs({ options: { quick: { type: 'boolean' }, json: { type: 'boolean' } } })
const [STREAMS, TOKENS, TOKEN_MS, TOKEN] = [500, flags.quick ? 75 : 250, 40, ' word']
const schema = defineSchema({})

async function chatOn({ port, token }, space) {
  const memory = await openMemory({ schema, space, url: `ws://127.0.0.1:${port}`, auth: token, source: 'stated' })
  await memory.sync()
  return { memory, thread: await loadThread(memory, 'chat') }
}

/** Each opens one stream, and tells `seen` how many tokens its second client has. */
const open = {
  async factweave(node, space, seen) {
    const [user, worker] = [await chatOn(node, space), await chatOn(node, space)]
    user.thread.subscribe(() => seen((user.thread.live?.parts[0]?.text.length ?? 0) / TOKEN.length))
    await user.thread.ask('Tell me a story.').receipt.synced()
    const reply = await startReply(worker.thread, { offline: false })
    const close = () => reply.finish().then(() => Promise.all([user.memory.close(), worker.memory.close()]))
    return { write: () => reply.write(TOKEN), close }
  },
  async relay({ port }, space, seen) {
    const sockets = [0, 1].map(() => new WebSocket(`ws://127.0.0.1:${port}/${space}`))
    await Promise.all(sockets.map((socket) => once(socket, 'open')))
    let count = 0
    sockets[1].on('message', () => seen(++count))
    return { write: () => sockets[0].send(TOKEN), close: () => sockets.map((socket) => socket.terminate()) }
  },
}

/** A token's delay counts from when it was due, so a sender that falls behind hides nothing. */
async function stream([node]) {
  const delays = []
  const streams = []
  let began
  const dueAt = (index, token) => began + (token + index / STREAMS) * TOKEN_MS
  for (let index = 0; index < STREAMS; index++) {
    let shown = 0
    const seen = (count) => {
      for (; shown < count; shown++) delays.push(performance.now() - dueAt(index, shown))
    }
    streams.push(await open[node.name](node, `s${index}`, seen))
  }
  began = performance.now()
  for (let sent = 0; delays.length < STREAMS * TOKENS; await delay(1)) {
    const due = Math.min(STREAMS * TOKENS, ((performance.now() - began) / TOKEN_MS) * STREAMS)
    for (; sent < due; sent++) streams[sent % STREAMS].write()
  }
  await Promise.all(streams.map(({ close }) => close()))
  return { p50: percentile(delays, 0.5), p99: percentile(delays, 0.99) }
}

/** What a reply of 900 characters adds to the space. */
async function stored([node]) {
  async function bytesOf(space, answer) {
    const { memory, thread } = await chatOn(node, space)
    await thread.ask('Tell me a story.').receipt.synced()
    const before = memory.changes().length
    await answer(thread)
    const bytes = memory.changes().length - before
    await memory.close()
    return { bytes }
  }
  async function streamed(thread) {
    const reply = await startReply(thread)
    for (let count = 0; count < 180; count++) reply.write(TOKEN)
    await reply.finish()
  }
  const whole = (thread) => thread.append({ role: 'assistant', content: TOKEN.repeat(180) }).receipt.synced()
  return { factweave: await bytesOf('a', streamed), 'appended whole': await bytesOf('b', whole) }
}

const times = await medians(['factweave', 'relay'], flags.quick ? 1 : 3, (name) => withServers(name, stream))
printComparisons([
  comparison(`a token's delay at ${STREAMS} streams, p50, ms`, times, 'p50', 'relay'),
  comparison('the same, p99', times, 'p99', 'relay'),
  comparison('bytes that a streamed reply stores', await withServers('factweave', stored), 'bytes', 'appended whole'),
])
