import { WebsocketProvider } from 'y-websocket'
import type { Ledger } from '../../core/index.js'

export interface TransportEvents {
  /** The transport sends its request for what the ledger lacks right after this returns. */
  opened(): void
  received(bytes: Uint8Array): void
  closed(code: number, reason: string): void
}

/** One socket at a time. It never reconnects by itself, and is silent after `close`. */
export interface Transport {
  open(events: TransportEvents): void
  send(bytes: Uint8Array): void
  close(): void
}

/** y-websocket's provider, with the parts that `Connection` does better switched off. */
export function providerTransport(ledger: Ledger, url: string, space: string, socketClass?: unknown): Transport {
  const provider = new WebsocketProvider(url.replace(/^http/, 'ws'), encodeURIComponent(space), ledger.doc, {
    connect: false,
    disableBc: true,
    maxBackoffTime: 0,
    WebSocketPolyfill: socketClass as typeof WebSocket,
  })
  // This stops its watchdog, its exit hook and its presence timer. It can still open sockets.
  provider.destroy()
  provider.awareness.destroy()
  // Its handlers would apply unchecked bytes to the Y.Doc.
  provider.messageHandlers = []
  let listener: TransportEvents | undefined
  provider.on('status', ({ status }) => status === 'connected' && listener?.opened())
  let problem = ''
  provider.on('connection-error', (event) => {
    problem = (event as ErrorEvent).message ?? ''
  })
  provider.on('connection-close', (event) => {
    const events = listener
    listener = undefined
    events?.closed(event?.code ?? 1006, event?.reason || problem)
  })
  return {
    open(events) {
      problem = ''
      try {
        provider.connect()
      } finally {
        provider.shouldConnect = false
      }
      listener = events
      // The provider's own reader throws, uncaught, on a text or empty frame.
      ;(provider.ws as WebSocket).onmessage = ({ data }) =>
        events.received(new Uint8Array(typeof data === 'string' ? [] : data))
    },
    send(bytes) {
      if (provider.ws?.readyState === 1) provider.ws.send(bytes as Uint8Array<ArrayBuffer>)
    },
    close() {
      // Without a listener, the close came from the provider, which is in the middle of it.
      if (!listener) return
      listener = undefined
      provider.disconnect()
    },
  }
}
