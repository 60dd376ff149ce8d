import { type OpenOptions, openMemory as open } from './client/public.js'
import type { Memory, Schema } from './core/public.js'
import { WebSocket } from './protocol/ws.js'

export * from './index.js'

/** By default `ws` gives a dead peer 30 s to answer a close, and keeps the process alive meanwhile. */
class NodeSocket extends WebSocket {
  constructor(url: string) {
    super(url, { closeTimeout: 2000, perMessageDeflate: false } as WebSocket.ClientOptions)
  }
}

/** Opens a space on this device. Resolves once what the device holds is loaded, and never waits for the network. */
export function openMemory<S extends Schema>(options: OpenOptions<S>): Promise<Memory<S>> {
  return open({ ...options, WebSocket: options?.WebSocket ?? NodeSocket })
}
