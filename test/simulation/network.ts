import { decodeMessage } from '../../packages/protocol/index.js'

/** One direction of a socket: in order, late, and silent once the socket is dead. */
function pipe({ time, random }, isDead: () => boolean, bytesPerMs: number) {
  let last = 0
  return (deliver: () => void, bytes = 0) => {
    const delay = random.chance(0.05) ? random.int(1500) : random.int(40)
    last = Math.round(Math.max(last, time.now() + delay) + bytes / bytesPerMs)
    time.after(last - time.now(), () => isDead() || deliver())
  }
}

/** The path between one device and the servers. `pickNode` gives a server that is up, if any is. */
export function route(world, pickNode: () => { hub; sockets: Set<unknown> } | undefined) {
  const open = new Set<Socket>()
  const path = {
    isPartitioned: false,
    bytesPerMs: Number.POSITIVE_INFINITY,
    dials: 0,
    /** Ends every socket. If `silently`, neither side is told. */
    cut(silently = false) {
      for (const socket of open) socket.cut(silently)
    },
    WebSocket: undefined,
  }

  class Socket {
    OPEN = 1
    readyState = 0
    isDead = false
    up = pipe(world, () => this.isDead, path.bytesPerMs)
    down = pipe(world, () => this.isDead, path.bytesPerMs)

    constructor(url: string) {
      path.dials++
      open.add(this)
      if (!path.isPartitioned) this.up(() => this.accept(decodeURIComponent(url.split('/').at(-1))))
    }

    accept(space: string) {
      this.node = pickNode()
      if (!this.node) return this.cut(false)
      this.node.sockets.add(this)
      this.down(() => {
        this.readyState = 1
        this.onopen?.()
      })
      const send = (bytes: Uint8Array) => {
        const copy = Uint8Array.from(bytes)
        const deliver = () => this.down(() => this.onmessage?.({ data: copy.buffer }), copy.length)
        deliver()
        if (world.random.chance(0.1) && decodeMessage(copy).type === 'changes') deliver()
      }
      this.server = this.node.hub.connect(
        { send, close: (code, reason) => this.down(() => this.end(code, reason)) },
        { space },
      )
    }

    send(bytes: Uint8Array) {
      this.up(() => this.server?.receive(bytes), bytes.length)
    }

    close() {
      this.readyState = 2
      this.up(() => this.end(1000))
    }

    cut(silently: boolean) {
      this.isDead = true
      if (!silently) this.end(1006)
    }

    end(code: number, reason = '') {
      this.isDead = true
      this.readyState = 3
      open.delete(this)
      this.node?.sockets.delete(this)
      this.server?.closed()
      this.onclose?.({ code, reason })
    }
  }
  path.WebSocket = Socket
  return path
}
