import type { Turn } from 'factweave/prompt'
import type { WebSocket } from 'ws'

/** The page names a picture, and needs none of its bytes. */
const withoutFiles = (key: string, value: unknown) => (key === 'url' ? '' : value)

/** Passes each request to a model on to the pages that watch its space, for the prompt panel. It keeps none. */
export class Watchers {
  private readonly spaces = new Map<WebSocket, string>()

  add(socket: WebSocket, space: string): void {
    this.spaces.set(socket, space)
    socket.once('close', () => this.spaces.delete(socket)).on('error', () => socket.terminate())
  }

  readonly tell = (turn: Turn): void => {
    for (const [socket, space] of this.spaces)
      if (space === turn.space) socket.send(JSON.stringify({ ...turn, version: turn.view.version }, withoutFiles))
  }

  close(): void {
    for (const socket of this.spaces.keys()) socket.terminate()
  }
}
