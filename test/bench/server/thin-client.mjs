import { once } from 'node:events'
import { setTimeout as delay } from 'node:timers/promises'
import * as encoding from 'lib0/encoding'
import { WebSocket } from 'ws'
import { encodeUpdate, Ledger, Writer } from '../../../dist/core/index.js'
import { encodeMessage } from '../../../dist/protocol/index.js'

/** Writes that each writer has on their way at once. */
const WINDOW = 4
const REQUEST = encodeMessage({ type: 'request', vector: new Map() })
const HOCUSPOCUS_EMPTY_TOKEN = Uint8Array.of(2, 0, 0)

/** What a writer's values start with, so that a reader can count them without decoding. */
const markOf = (writer) => `<writer ${writer}>`

/** Claims are plain Yjs updates, so every server is sent the same bytes. */
function updatesOf(writerName, count) {
  const [ledger, writer] = [new Ledger(console.error), new Writer({ actor: 'bench' })]
  return Array.from({ length: count }, (_, index) => {
    const claim = { t: 'claim', k: `key.${index % 50}`, op: 'set', v: `${markOf(writerName)} ${index}`, src: 2 }
    const { commits } = ledger.add(writer.write(ledger, Date.now(), [claim]))
    return encodeMessage({ type: 'update', update: encodeUpdate(commits) })
  })
}

/** A socket that has joined a space, with `count` messages encoded beforehand. It keeps no document. */
async function thinClient({ name, port, token }, space, writerName, count) {
  const prefix =
    name === 'Hocuspocus' ? encoding.encode((encoder) => encoding.writeVarString(encoder, space)) : undefined
  const frame = (message) => (prefix ? Buffer.concat([prefix, message]) : message)
  const messages = updatesOf(writerName, count).map(frame)
  const socket = new WebSocket(`ws://127.0.0.1:${port}/${space}`)
  const answered = name.startsWith('relay') ? undefined : once(socket, 'message')
  await once(socket, 'open')
  const greeting = {
    factweave: [encodeMessage({ type: 'hello', hello: { protocol: 1, document: 'main', token } }), REQUEST],
    Hocuspocus: [HOCUSPOCUS_EMPTY_TOKEN, REQUEST],
    'y-websocket': [REQUEST],
  }
  for (const message of greeting[name] ?? []) socket.send(frame(message))
  await answered
  socket.on('close', (code, reason) => {
    throw new Error(`${name} closed a connection: ${code} ${reason}`)
  })
  let sent = 0
  return {
    writeNext: () => sent < count && socket.send(messages[sent++]),
    /** Calls back for each of that writer's claims that arrives. */
    onClaimOf(writer, callback) {
      const mark = Buffer.from(markOf(writer))
      socket.on('message', (data) => {
        for (let at = data.indexOf(mark); at >= 0; at = data.indexOf(mark, at + 1)) callback()
      })
    },
    close: () => socket.removeAllListeners('close').terminate(),
  }
}

/** Fills spaces with writers, each watched by the next of its space. With several nodes, neighbours are on different ones. */
export async function joinAll(nodes, { prefix = 's', spaces, writers, writes }, seen) {
  const clients = []
  for (let space = 0; space < spaces; space++) {
    const join = (_, writer) => thinClient(nodes[(space + writer) % nodes.length], `${prefix}${space}`, writer, writes)
    const ring = await Promise.all(Array.from({ length: writers }, join))
    for (const [writer, client] of ring.entries()) ring[(writer + 1) % writers].onClaimOf(writer, () => seen(client))
    clients.push(...ring)
  }
  await delay(200)
  return clients
}

/** A write is done when a second client sees it. Ours is on disk by then. */
export async function writeAll(nodes, load) {
  const total = load.spaces * load.writers * load.writes
  let left = total
  let finish
  const clients = await joinAll(nodes, load, (client) => (--left ? client.writeNext() : finish()))
  const usage = () => Promise.all(nodes.map((node) => node.usage()))
  const cpuOf = (usages) => usages.reduce((sum, { cpuMicros }) => sum + cpuMicros, 0)
  const [before, began] = [await usage(), performance.now()]
  await new Promise((resolve) => {
    finish = resolve
    for (let turn = 0; turn < WINDOW; turn++) for (const client of clients) client.writeNext()
  })
  const perSecond = (1000 * total) / (performance.now() - began)
  const after = await usage()
  for (const client of clients) client.close()
  return { perSecond, cpuMicros: (cpuOf(after) - cpuOf(before)) / total, megabytes: after[0].rss / 1e6 }
}
