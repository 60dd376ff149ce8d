import type { Turn } from 'factweave/prompt'
import type { Companion } from '../shared/schema.js'

export const socketUrl = (path: string): string => `ws://${location.host}/${path}`

/** Each request that a model has answered in one space, on the server or on a device. */
export class Requests {
  /** Where a request's view can be opened again. */
  readonly memories = new Set<Companion>()
  private readonly listeners = new Set<(turn: Turn) => void>()
  private queue = Promise.resolve()

  subscribe(listener: (turn: Turn) => void): () => void {
    this.listeners.add(listener)
    return () => void this.listeners.delete(listener)
  }

  readonly tell = (turn: Turn): void => {
    for (const listener of this.listeners) listener(turn)
  }

  /** A view cannot cross a socket, so the server sends its version. */
  listenTo(socket: WebSocket): void {
    socket.addEventListener('message', ({ data }) => {
      const { version, ...turn } = JSON.parse(data)
      // With every device offline, the request is left out.
      const opening = Promise.any([...this.memories].map((memory) => memory.at(version))).catch(() => undefined)
      this.queue = this.queue.then(async () => {
        const view = await opening
        if (view) this.tell({ ...turn, view })
      })
    })
  }
}
