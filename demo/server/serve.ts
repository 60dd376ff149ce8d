import { once } from 'node:events'
import { createServer as createHttpServer, type Server as HttpServer, type IncomingMessage } from 'node:http'
import type { AddressInfo } from 'node:net'
import { createServer } from 'factweave/server'
import { schema, spaceName } from '../shared/schema.js'
import { createReader } from './agent.js'
import { createApi } from './api.js'
import type { Settings } from './settings.js'
import { buildSite } from './site.js'

const HOST = '127.0.0.1'
const DEFAULT_PORT = 4173
const SYNC_PATH = '/sync'
const HEADERS = {
  'cache-control': 'no-cache',
  'content-security-policy': "default-src 'self'; frame-ancestors 'none'",
  'x-content-type-options': 'nosniff',
}

/** There is no sign-in, and the server may hold a model's key, so no other site's page may call it. */
function isOurs({ headers: { host = '', origin } }: IncomingMessage): boolean {
  return /^(127\.0\.0\.1|localhost)(:\d+)?$/.test(host) && (origin === undefined || origin === `http://${host}`)
}

async function listen(http: HttpServer, port: number | undefined): Promise<void> {
  try {
    await once(http.listen(port ?? DEFAULT_PORT, HOST), 'listening')
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'EADDRINUSE') throw error
    if (port !== undefined) throw new Error(`Port ${port} is in use. Set PORT to another, or leave it unset.`)
    await listen(http, 0)
  }
}

/** Serves the page, its API and factweave's sync from one port on loopback. */
export async function serve({ port, data, model }: Settings): Promise<{ url: string; stop(): Promise<void> }> {
  const site = await buildSite(model)
  const server = await createServer({ data, schema, auth: false, http: false, path: SYNC_PATH })
  const api = createApi(server, model)
  const reader = createReader(server)

  const http = createHttpServer(async (request, response) => {
    const [path = ''] = (request.url ?? '').split('?')
    const send = (status: number, type: string, body: string | Uint8Array) =>
      void response.writeHead(status, { ...HEADERS, 'content-type': type }).end(body)
    if (!isOurs(request)) return send(403, 'text/plain', 'The demo answers only its own page, on this machine.')
    if (request.method === 'POST') {
      const [status, body] = await api(path, request)
      return send(status, 'application/json', JSON.stringify(body))
    }
    const file = site.get(path)
    return file ? send(200, file.type, file.contents) : send(404, 'text/plain', 'There is no such page.')
  })
  http.on('upgrade', (request, socket, head) => {
    const space = spaceName.safeParse(request.url?.slice(SYNC_PATH.length + 1).split('?')[0]).data
    if (!space || !isOurs(request) || !server.handleUpgrade(request, socket, head)) return void socket.destroy()
    socket.once('close', reader.attend(space))
  })

  const stop = async () => {
    http.close()
    await server.close()
    http.closeAllConnections()
  }
  await listen(http, port).catch(async (error) => {
    await stop()
    throw error
  })
  return { url: `http://${HOST}:${(http.address() as AddressInfo).port}`, stop }
}
