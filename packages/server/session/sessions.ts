import { CLOSE, type CloseReason } from '../../protocol/index.js'
import type { Gate } from '../auth/gate.js'
import type { Host } from '../host.js'
import type { Room } from '../room/room.js'
import { checkSpace, type Rooms } from '../rooms.js'
import { type Lobby, Session } from './session.js'
import type { Caller, Socket, SocketListener } from './socket.js'

const DEAF: SocketListener = { receive() {}, drained() {}, closed() {} }

/** The open connections, within their limits. */
export class Sessions implements Lobby {
  readonly gate: Gate
  readonly open = new Set<Session>()
  /** Those that were let in. */
  private readonly bySpace = new Map<string, Set<Session>>()
  private isStopping = false
  private readonly host: Host
  private readonly rooms: Rooms

  constructor(host: Host, gate: Gate, rooms: Rooms) {
    this.host = host
    this.gate = gate
    this.rooms = rooms
  }

  countIn(space: string): number {
    return this.bySpace.get(space)?.size ?? 0
  }

  connect(socket: Socket, credentials: Caller): SocketListener {
    const deny = (reason: CloseReason, detail: string, space = credentials.space) => {
      this.host.emit({ type: 'denied', space, reason })
      socket.close(CLOSE[reason], detail)
      return DEAF
    }
    try {
      checkSpace(credentials.space)
    } catch {
      return deny('malformed', 'The path must end in the name of a space.', '')
    }
    if (this.isStopping) return deny('shuttingDown', 'The server is stopping.')
    if (this.open.size >= this.host.limits.connections) return deny('unavailable', 'The server is full.')
    const session = new Session(socket, credentials, this.host, this)
    this.open.add(session)
    return session
  }

  enter(session: Session, life: number): Room | undefined {
    const { space, actor, name } = session
    // Either the space was reopened a moment ago or the store has gone back. Only the store may have a device clear itself.
    if (this.rooms.lifeOf(space) > life) return void session.close('unavailable', 'The space has changed. Try again.')
    const room = this.rooms.room(space, life)
    if (this.countIn(space) >= this.host.limits.connectionsPerSpace) return undefined
    this.bySpace.set(space, (this.bySpace.get(space) ?? new Set<Session>()).add(session))
    this.host.emit({ type: 'connected', space, actor, session: name, sessions: this.countIn(space) })
    return room
  }

  leave(session: Session, reason: CloseReason | undefined): void {
    const { space, actor } = session
    const peers = this.bySpace.get(space)
    this.open.delete(session)
    if (peers?.delete(session)) {
      if (!peers.size) this.bySpace.delete(space)
      this.host.emit({ type: 'disconnected', space, actor, reason, sessions: peers.size })
    } else if (reason) this.host.emit({ type: 'denied', space, reason })
  }

  stopReading(): void {
    this.isStopping = true
    for (const session of this.open) session.stopReading()
  }
}
