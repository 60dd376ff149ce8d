import { once } from 'node:events'
import { connect, createServer } from 'node:net'
import { onTestFinished } from 'vitest'

const NOTIFICATION = 'A'.charCodeAt(0)
const COMPLETE = 'C'.charCodeAt(0)

/** Stands between the nodes and the test's own cluster, and loses chosen messages of PostgreSQL's protocol. */
export async function startDatabaseProxy(databaseUrl: string) {
  const url = new URL(databaseUrl)
  const port = Number(url.port)
  const proxy = { url: '', dropsNotifications: false, dropped: 0, commitAnswersToLose: 0, isSilent: false }
  const sockets = new Set()
  const server = createServer({ noDelay: true }, (node) => {
    const database = connect({ port, host: '127.0.0.1', noDelay: true })
    for (const [socket, other] of [
      [node, database],
      [database, node],
    ]) {
      sockets.add(socket)
      socket.on('error', () => {}).on('close', () => other.destroy())
    }
    node.pipe(database)
    let buffer = Buffer.alloc(0)
    database.on('data', (chunk) => {
      if (proxy.isSilent) return
      buffer = Buffer.concat([buffer, chunk])
      const kept = []
      while (buffer.length >= 5 && buffer.length > buffer.readInt32BE(1)) {
        const message = buffer.subarray(0, buffer.readInt32BE(1) + 1)
        buffer = buffer.subarray(message.length)
        if (proxy.commitAnswersToLose && message[0] === COMPLETE && message.includes('COMMIT')) {
          proxy.commitAnswersToLose--
          return node.destroy()
        }
        if (proxy.dropsNotifications && message[0] === NOTIFICATION) proxy.dropped++
        else kept.push(message)
      }
      node.write(Buffer.concat(kept))
    })
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  onTestFinished(() => {
    for (const socket of sockets) socket.destroy()
    server.close()
  })
  url.port = server.address().port
  return Object.assign(proxy, { url: url.href })
}
