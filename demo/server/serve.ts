import { once } from 'node:events'
import { createServer as createHttpServer, type Server as HttpServer, type IncomingMessage } from 'node:http'
import type { AddressInfo } from 'node:net'
import { pipeline } from 'node:stream/promises'
import { answerStory } from './api.js'
import { openBackend } from './backend.js'
import type { Settings } from './settings.js'
import type { Site } from './site.js'

const HOST = '127.0.0.1'
const DEFAULT_PORT = 4173
const HEADERS = {
  'cache-control': 'no-cache',
  'content-security-policy': "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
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
export async function serve(settings: Settings, site: Site): Promise<{ url: string; stop(): Promise<void> }> {
  const backend = await openBackend(settings)

  const http = createHttpServer(async (request, response) => {
    const [path = ''] = (request.url ?? '').split('?')
    const start = (status: number, type: string) => response.writeHead(status, { ...HEADERS, 'content-type': type })
    if (!isOurs(request)) return start(403, 'text/plain').end('The demo answers only its own page, on this machine.')
    if (request.method !== 'POST') {
      const file = site.get(path)
      return file ? start(200, file.type).end(file.contents) : start(404, 'text/plain').end('There is no such page.')
    }
    const [status, body] = await answerStory(path, request, backend.stageOf)
    if (!(body instanceof ReadableStream)) return start(status, 'application/json').end(JSON.stringify(body))
    // The story that reads this stream hangs up on it.
    await pipeline(body as AsyncIterable<string>, start(status, 'text/plain; charset=utf-8')).catch(() => {})
  })
  http.on('upgrade', async (request, socket, head) => {
    socket.on('error', () => socket.destroy())
    const isTaken = isOurs(request) && (await backend.upgrade(request, socket, head).catch(backend.onError))
    if (!isTaken) socket.destroy()
  })

  const stop = async () => {
    http.close()
    await backend.close()
    http.closeAllConnections()
  }
  await listen(http, settings.port).catch(async (error) => {
    await stop()
    throw error
  })
  return { url: `http://${HOST}:${(http.address() as AddressInfo).port}`, stop }
}
