import type { IncomingMessage } from 'node:http'
import type { Socket as TcpSocket } from 'node:net'
import type { Duplex } from 'node:stream'
import { CLOSE } from '../../protocol/index.js'
import { type WebSocket, WebSocketServer } from '../../protocol/ws.js'
import type { Hub } from '../hub.js'
import type { Caller, Socket, SocketListener } from '../session/socket.js'

const PROTOCOL = 'factweave'
const BEARER = 'bearer.'
/** A connection that is silent this long is pinged, and after as long again is dropped. */
const SILENCE_MS = 30_000
/** How long a closing handshake may take when the server stops. */
const FAREWELL_MS = 1_000
/** All that a connection may send before it is known to have a token. */
const FIRST_MESSAGE_BYTES = 1024 * 1024
/** What a close frame can hold. */
const REASON_LENGTH = 123

/** A token never comes from the URL, which proxies log. */
function tokenIn({ headers }: IncomingMessage): string | undefined {
  const offered = headers['sec-websocket-protocol']?.split(',').map((name) => name.trim())
  const inProtocol = offered?.find((name) => name.startsWith(BEARER))?.slice(BEARER.length)
  return inProtocol ?? /^Bearer +(.+)$/i.exec(headers.authorization ?? '')?.[1]
}

/** Adapts one `ws` connection to a session. */
class Connection implements Socket {
  readonly ws: WebSocket
  private readonly tcp: TcpSocket
  private isCorked = false
  private bytesRead = 0
  private wasPinged = false

  constructor(ws: WebSocket, tcp: TcpSocket) {
    this.ws = ws
    this.tcp = tcp
  }

  /** Without a backlog there will be no `drain`, so none is reported. */
  get bufferedAmount(): number {
    return this.tcp.writableNeedDrain ? this.tcp.writableLength : 0
  }

  /** All that one turn sends goes out in one system call. */
  send(message: Uint8Array): void {
    if (!this.isCorked) {
      this.isCorked = true
      this.tcp.cork()
      process.nextTick(Connection.uncork, this)
    }
    this.ws.send(message)
  }

  private static uncork(connection: Connection): void {
    connection.isCorked = false
    connection.tcp.uncork()
  }

  close(code: number, reason: string): void {
    this.ws.close(code, reason.replace(/[^ -~]/g, '?').slice(0, REASON_LENGTH))
    this.ws.resume()
  }

  pause(): void {
    this.ws.pause()
  }

  resume(): void {
    this.ws.resume()
  }

  /** Counts bytes and not messages, so that one large, slow upload shows life. */
  checkLife(): void {
    const { tcp, ws } = this
    const isSilent = tcp.bytesRead === this.bytesRead && !ws.isPaused && !tcp.writableLength
    this.bytesRead = tcp.bytesRead
    if (isSilent && this.wasPinged) ws.terminate()
    else if (isSilent) ws.ping()
    this.wasPinged = isSilent
  }

  serve(listener: SocketListener, limitsFirstMessage: boolean): void {
    const { ws, tcp } = this
    const watch = () => tcp.bytesRead > FIRST_MESSAGE_BYTES && ws.terminate()
    if (limitsFirstMessage) {
      tcp.on('data', watch)
      ws.once('message', () => tcp.off('data', watch))
    }
    ws.on('message', (data, isBinary) => {
      if (isBinary) return listener.receive(data as Buffer)
      listener.closed()
      this.close(CLOSE.malformed, 'Messages must be binary.')
    })
    // After a bad frame, ws closes the connection itself, with the standard code.
    ws.on('error', () => listener.closed())
    ws.on('close', () => listener.closed())
    tcp.on('drain', () => listener.drained())
  }
}

/** The WebSocket side of a hub. */
export class WebSockets {
  private readonly server: WebSocketServer
  private readonly connections = new Set<Connection>()
  private readonly timer: NodeJS.Timeout
  private readonly hub: Hub

  constructor(hub: Hub) {
    this.hub = hub
    this.server = new WebSocketServer({
      noServer: true,
      clientTracking: false,
      maxPayload: Math.min(hub.limits.messageBytes, 2 ** 31 - 1),
      handleProtocols: (offered) => (offered.has(PROTOCOL) ? PROTOCOL : ([...offered][0] ?? false)),
    })
    this.timer = setInterval(() => {
      for (const connection of this.connections) connection.checkLife()
    }, SILENCE_MS).unref()
  }

  upgrade(request: IncomingMessage, socket: Duplex, head: Buffer, credentials: Omit<Caller, 'token'>): void {
    this.server.handleUpgrade(request, socket, head, (ws) =>
      this.accept(new Connection(ws, socket as TcpSocket), { ...credentials, token: tokenIn(request) }),
    )
  }

  /** Apart from `upgrade`, so that no listener keeps the HTTP request alive. */
  private accept(connection: Connection, credentials: Caller): void {
    this.connections.add(connection)
    connection.ws.on('close', () => this.connections.delete(connection))
    connection.serve(this.hub.connect(connection, credentials), this.hub.hasAuth)
  }

  /** Call it after the hub has closed its sessions. */
  async close(): Promise<void> {
    clearInterval(this.timer)
    const sockets = Array.from(this.connections, ({ ws }) => ws)
    const timer = setTimeout(() => {
      for (const ws of sockets) ws.terminate()
    }, FAREWELL_MS)
    await Promise.all(sockets.map((ws) => new Promise((resolve) => ws.once('close', resolve))))
    clearTimeout(timer)
  }
}
