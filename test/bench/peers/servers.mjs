import { once } from 'node:events'
import { fsyncSync, openSync, writeSync } from 'node:fs'
import { createRequire } from 'node:module'
import { join } from 'node:path'
import { setTimeout as delay } from 'node:timers/promises'

async function serveSockets(onConnection) {
  const { WebSocketServer } = await import('ws')
  const server = new WebSocketServer({ port: 0, host: '127.0.0.1' }).on('connection', onConnection)
  await once(server, 'listening')
  return server.address().port
}

function relay(store) {
  const rooms = new Map()
  return serveSockets((socket, { url }) => {
    const room = rooms.get(url) ?? new Set()
    rooms.set(url, room.add(socket))
    socket.on('close', () => room.delete(socket))
    socket.on('message', (data) => {
      store(data)
      for (const other of room) if (other !== socket) other.send(data)
    })
  })
}

/** Each starts a server on loopback, with any data in `dir`, and gives its port. */
export const servers = {
  relay: () => relay(() => {}),
  'relay and fsync'(dir) {
    const log = openSync(join(dir, 'log'), 'a')
    return relay((data) => {
      writeSync(log, data)
      fsyncSync(log)
    })
  },
  'y-websocket': () => serveSockets(createRequire(import.meta.url)('@y/websocket-server/utils').setupWSConnection),
  async Hocuspocus(dir) {
    const { Server } = await import('@hocuspocus/server')
    const { SQLite } = await import('@hocuspocus/extension-sqlite')
    const extensions = [new SQLite({ database: join(dir, 'hocuspocus.db') })]
    const server = new Server({ quiet: true, stopOnSignals: false, extensions })
    // It makes its table in the background, and a client that comes first would hang.
    const [sqlite] = extensions
    const hasTable = () =>
      new Promise((resolve) => sqlite.db?.get('SELECT 1 FROM documents', (error) => resolve(!error)) ?? resolve(false))
    while (!(await hasTable())) await delay(5)
    // Its own listen() takes port 0 for none, and binds every address.
    await once(server.httpServer.listen(0, '127.0.0.1'), 'listening')
    return server.httpServer.address().port
  },
}
