// Serves the page and a stock y-websocket server. Nothing here knows of factweave.
import { once } from 'node:events'
import { readFileSync } from 'node:fs'
import { createServer, type IncomingMessage } from 'node:http'
import type { AddressInfo } from 'node:net'
import { fileURLToPath } from 'node:url'
import { setupWSConnection } from '@y/websocket-server/utils'
import { build } from 'esbuild'
import { WebSocketServer } from 'ws'

const here = (name: string) => fileURLToPath(new URL(name, import.meta.url))

const { outputFiles } = await build({
  entryPoints: [here('page.ts')],
  // Without the repository's tsconfig and its paths, `factweave` resolves as in any app: to the built package.
  tsconfigRaw: {},
  bundle: true,
  format: 'esm',
  write: false,
})

const server = createServer(({ url }, response) => {
  if (url === '/page.js') response.setHeader('content-type', 'text/javascript').end(outputFiles[0]?.contents)
  else response.setHeader('content-type', 'text/html; charset=utf-8').end(readFileSync(here('index.html')))
})
await once(server.listen(Number(process.env.PORT ?? 4174), '127.0.0.1'), 'listening')
const address = `http://127.0.0.1:${(server.address() as AddressInfo).port}`

// There is no sign-in, so only this page may connect.
const verifyClient = ({ req }: { req: IncomingMessage }) => req.headers.origin === address
new WebSocketServer({ server, verifyClient }).on('connection', (socket, request) => setupWSConnection(socket, request))

console.log(`\n  The Yjs example is at ${address}\n  Ctrl+C stops it.\n`)
