import { checkName, fail, type Ledger } from '../core/index.js'
import type { Host } from './host.js'
import type { Peer } from './peer/peer.js'
import { Peers } from './peer/peers.js'
import { Room } from './room/room.js'
import { weightOf } from './room/room-ledger.js'
import { deletedError } from './store/marks.js'
import type { Hint } from './store/store.js'

/** A room in use reads the store at least this often, in case a hint was lost. */
const POLL_MS = 5_000
/** Once over the memory budget, it goes down to this share of it. */
const LOW_WATER = 0.9

interface Resident {
  readonly room: Room
  readonly peers: Peers
  usedAt: number
}

/** A name must reach every store unchanged, and be safe to print. */
export function checkSpace(space: unknown): string {
  const name = checkName(space, 'A space')
  if (/[\p{Cc}\p{Cs}]/u.test(name)) fail('invalid_argument', 'A space may hold no control character or lone surrogate.')
  return name
}

/** The memory that could be freed. That of a peer with an open handle is the app's to free. */
function spareIn({ room, peers }: Resident): number {
  let weight = weightOf(room.ledger)
  for (const ledger of peers.idleLedgers()) weight += weightOf(ledger)
  return weight
}

/** The spaces that are in memory, with their in-process peers. */
export class Rooms {
  private readonly residents = new Map<string, Resident>()
  private readonly host: Host

  constructor(host: Host) {
    this.host = host
  }

  all(): Room[] {
    return Array.from(this.residents.values(), ({ room }) => room)
  }

  peers(): Peer[] {
    return [...this.residents.values()].flatMap(({ peers }) => peers.all())
  }

  /** Join it or give it a task at once, or it may be unloaded. Throws `deleted` if that life is known to be over. */
  room(space: string, life?: number): Room {
    return this.resident(space, life).room
  }

  /** The life that its room serves, if it has a room that knows. */
  lifeOf(space: string): number {
    return this.residents.get(space)?.room.life ?? 0
  }

  peer(space: string, actor: string, life?: number): Peer {
    return this.resident(space, life).peers.of(actor)
  }

  /** Lets go of a deleted space, and turns its members away. */
  forget(space: string): void {
    const resident = this.residents.get(space)
    this.residents.delete(space)
    resident?.room.end()
    resident?.peers.stop()
  }

  /** Calls `read` once the room has caught up with the store. */
  withLedger<T>(space: string, read: (ledger: Ledger) => T): Promise<T> {
    const room = this.room(space)
    return new Promise((resolve, failed) => room.enqueue({ done: () => resolve(read(room.ledger)), failed }))
  }

  hint(hint: Hint): void {
    if (hint.type === 'space') {
      const room = this.residents.get(hint.space)?.room
      if (room && (hint.seq < 0 || (room.members.size && hint.seq !== room.point.seq))) room.poll()
    } else if (hint.type === 'anything') for (const room of this.all()) if (room.members.size) room.poll()
  }

  /** Called every few seconds. */
  tick(now: number): void {
    const { idleMs } = this.host.limits
    for (const [space, resident] of this.residents) {
      const { room, peers } = resident
      peers.tick(now)
      if (room.isBusy) continue
      if (room.members.size > peers.idleLedgers().length) {
        resident.usedAt = now
        if (now - room.confirmedAt >= POLL_MS) room.poll()
      } else if (peers.isEmpty && now - resident.usedAt >= idleMs) {
        room.unload()
        this.residents.delete(space)
      }
    }
    this.trim()
  }

  clear(): void {
    for (const { peers } of this.residents.values()) peers.stop()
    for (const room of this.all()) room.close()
    this.residents.clear()
  }

  /** Keeps the memory budget. The space that was used last stays, however large, or nothing could be served. */
  private readonly trim = (): void => {
    const { memoryBytes } = this.host.limits
    let total = 0
    for (const resident of this.residents.values()) total += spareIn(resident)
    if (total <= memoryBytes) return
    const loaded = [...this.residents.values()].filter(spareIn).sort((a, b) => a.room.usedAt - b.room.usedAt)
    for (const resident of loaded.slice(0, -1)) {
      const { room, peers } = resident
      if (total <= LOW_WATER * memoryBytes) return
      if (room.isBusy || room.isPinned) continue
      total -= spareIn(resident)
      peers.dropIdle()
      room.doze()
    }
  }

  private resident(space: string, life: number | undefined): Resident {
    const room = this.residents.get(space)?.room
    // One that has yet to hear its life may be about to hear of the deletion before this one.
    const known = this.lifeOf(space)
    if (room && life !== undefined && life !== known) {
      if (life < known) throw deletedError()
      this.forget(space)
    }
    let resident = this.residents.get(space)
    if (!resident) {
      const room = new Room(space, this.host, this.trim)
      resident = { room, peers: new Peers(room, this.host), usedAt: 0 }
    }
    resident.room.life ??= life
    resident.usedAt = this.host.clock.now()
    this.residents.set(space, resident)
    return resident
  }
}
