import type { Ledger } from '../../core/index.js'
import { MESSAGE_TYPES } from '../../protocol/index.js'
import { WebsocketProvider } from './y-websocket.js'

export interface TransportEvents {
  /** The transport sends its request for what the ledger lacks right after this returns, unless this returns false. */
  opened(): boolean
  received(bytes: Uint8Array): void
  /** A frame could not be read. */
  garbled(cause: unknown): void
  closed(code: number, reason: string): void
}

const { awareness: AWARENESS, queryAwareness: QUERY_AWARENESS, sync: SYNC } = MESSAGE_TYPES

/**
 * A y-websocket provider on the ledger's Y.Doc. It opens each socket, asks for what the document lacks, dispatches
 * what arrives, and keeps the awareness. When to connect and when to give up is for `Connection` to say:
 * it has one socket at a time, never reconnects by itself, and is silent after `close`.
 */
export class ProviderTransport {
  readonly provider: WebsocketProvider
  private events: TransportEvents | undefined
  private problem = ''
  private skipsRequest = false

  constructor(ledger: Ledger, url: string, space: string, socketClass: unknown = WebSocket) {
    const provider = new WebsocketProvider(url.replace(/^http/, 'ws'), encodeURIComponent(space), ledger.doc, {
      connect: false,
      disableBc: true,
      shouldReconnect: () => false,
      // After each close it sets a timer for a retry, even one that it will not make.
      maxBackoffTime: 0,
      WebSocketPolyfill: this.guard(socketClass as typeof WebSocket),
    })
    this.provider = provider
    stopTimers(provider)
    provider.awareness.setLocalState(null)

    // Its own handler for sync messages would apply unchecked bytes to the Y.Doc.
    for (const type of Object.values(MESSAGE_TYPES)) {
      if (type !== AWARENESS && type !== QUERY_AWARENESS)
        provider.messageHandlers[type] = (_, { arr }) => this.events?.received(arr)
    }
    provider.on('status', ({ status }) => {
      this.skipsRequest = status === 'connected' && this.events?.opened() === false
    })
    provider.on('connection-error', (event) => {
      this.problem = (event as ErrorEvent).message ?? ''
    })
    provider.on('closed', ({ code, reason }) => this.events?.closed(code, reason || this.problem))
  }

  open(events: TransportEvents): void {
    this.problem = ''
    this.events = events
    this.provider.connect()
  }

  send(bytes: Uint8Array): void {
    const { ws } = this.provider
    if (ws?.readyState === 1) ws.send(bytes as Uint8Array<ArrayBuffer>)
  }

  close(): void {
    this.events = undefined
    this.provider.disconnect()
  }

  /** The socket class that the provider is given: the platform's own, behind a check on what passes. */
  private guard(Socket: typeof WebSocket): typeof WebSocket {
    const transport = this
    class GuardedSocket {
      readonly OPEN = 1
      onopen?: (() => void) | null
      onerror?: (event: Event) => void
      onclose?: ((event: Partial<CloseEvent>) => void) | null
      onmessage?: ((event: { data: ArrayBuffer }) => void) | null
      private readonly socket: WebSocket
      private isReadingAwareness = false

      constructor(url: string, protocols: string[]) {
        this.socket = Object.assign(new Socket(url, protocols), {
          binaryType: 'arraybuffer',
          onopen: () => this.onopen?.(),
          onerror: (event: Event) => this.onerror?.(event),
          onclose: (event?: CloseEvent) => this.onclose?.({ code: event?.code ?? 1006, reason: event?.reason }),
          onmessage: ({ data }: MessageEvent) => this.read(typeof data === 'string' ? new ArrayBuffer(0) : data),
        })
      }

      get readyState(): number {
        return this.socket.readyState
      }

      send(bytes: Uint8Array<ArrayBuffer>): void {
        if (transport.skipsRequest && bytes[0] === SYNC) transport.skipsRequest = false
        // The provider repeats to the server each change of awareness that it hears from there.
        else if (!(this.isReadingAwareness && bytes[0] === AWARENESS)) this.socket.send(bytes)
      }

      close(): void {
        this.socket.close()
      }

      /** The provider would log a type from a later version as an error, and throw, uncaught, at a bad frame. */
      private read(data: ArrayBuffer): void {
        const [type] = new Uint8Array(data)
        if (type !== undefined && !transport.provider.messageHandlers[type]) return
        this.isReadingAwareness = type === AWARENESS
        try {
          this.onmessage?.({ data })
        } catch (cause) {
          transport.events?.garbled(cause)
        } finally {
          this.isReadingAwareness = false
        }
      }
    }
    return GuardedSocket as unknown as typeof WebSocket
  }
}

/**
 * The one place that reaches past the provider's options, so its version is pinned. Its two timers take 30 s without
 * a whole message for death, which a slow download would never survive, and they keep a process alive. `Connection`
 * judges silence on the platform's clock, and the server says who has left. The exit hook would say no more than the
 * closing socket does, and Node warns of a leak at the eleventh.
 */
function stopTimers(provider: WebsocketProvider): void {
  clearInterval(provider._checkInterval)
  clearInterval(provider.awareness._checkInterval)
  globalThis.process?.off?.('exit', provider._exitHandler)
}
