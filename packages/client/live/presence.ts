import type { input, output, ZodType } from 'zod'
import {
  type Attend,
  canonical,
  checkValue,
  compareText,
  type Declaration,
  Emitter,
  fact,
  fitsType,
  getOrAdd,
  type Json,
  type PresentPeer,
  type Replica,
  replicaOf,
  type SyncLink,
  sameJson,
  type Unsubscribe,
} from '../../core/index.js'
import { checkStateSize } from '../../protocol/index.js'
import { DeviceLink } from '../device-link.js'
import { devicePresence } from './device-presence.js'

/** Who else is in a space now. Its functions need no `this`. */
export interface Presence<State = Json, Input = State> {
  /** Everyone but this memory, in the order of their ids. The same array until it changes. Empty while offline. */
  readonly peers: readonly PresentPeer<State>[]
  /** Replaces what the others see as this memory's state. `undefined` clears it. */
  set(state: Input | undefined): void
  /** Calls the listener after each change of `peers`. */
  subscribe(listener: (peers: readonly PresentPeer<State>[]) => void): Unsubscribe
}

/** One memory's attendance, which every `presence()` of it shares. */
class Attendance {
  peers: readonly PresentPeer[] = []
  readonly changes: Emitter<void>
  private state: Json | undefined
  private readonly send: ReturnType<Attend> | undefined

  constructor(replica: Replica) {
    this.changes = new Emitter(replica.ledger.report)
    this.send = attendOf(replica)?.((peers) => this.show(peers))
  }

  set(state: Json | undefined): void {
    if (sameJson(state, this.state)) return
    this.send?.(state)
    this.state = state
  }

  private show(peers: readonly PresentPeer[]): void {
    const sorted = [...peers].sort((a, b) => compareText(a.id, b.id))
    if (JSON.stringify(sorted) === JSON.stringify(this.peers)) return
    this.peers = sorted
    this.changes.emit()
  }
}

/** Undefined for a memory that has no server, or no longer has one. */
function attendOf({ link, options, writer }: Replica): Attend | undefined {
  if (link.status.connection === 'closed') return undefined
  const connection = link instanceof DeviceLink ? link.server?.connection : undefined
  return connection ? devicePresence(connection.options, writer.author.actor) : options.attend
}

const attendances = new WeakMap<SyncLink, Attendance>()

/**
 * Shows this memory to the space's other devices and agents until it closes, and tells who they are. Nothing of it is
 * stored. `type` checks the state that this memory sets, and those that it reads.
 */
export function presence<T extends ZodType = ZodType<Json, Json>>(
  memory: { readonly space: string },
  type?: T,
): Presence<output<T>, input<T>>
export function presence(memory: { readonly space: string }, type?: ZodType): Presence<unknown> {
  const replica = replicaOf(memory)
  const declaration = (type === undefined ? {} : fact(type)) as Declaration
  const attendance = getOrAdd(attendances, replica.link, () => new Attendance(replica))

  const typed = ({ id, kind, actor, session, state }: PresentPeer): PresentPeer =>
    Object.freeze({ id, kind, actor, session, state: fitsType(declaration, state) ? canonical(state) : undefined })
  let last: { given: readonly PresentPeer[]; peers: readonly PresentPeer[] } | undefined
  const read = () => {
    const given = attendance.peers
    if (last?.given !== given) last = { given, peers: Object.freeze(given.map(typed)) }
    return last.peers
  }
  return {
    get peers() {
      return read()
    },
    set(state) {
      replica.assertOpen()
      const json = state === undefined ? undefined : checkValue(declaration, 'presence', state)
      checkStateSize(json)
      attendance.set(json)
    },
    subscribe: (listener) => attendance.changes.subscribe(() => listener(read())),
  }
}
