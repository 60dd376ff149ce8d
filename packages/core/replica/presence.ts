import type { Json } from '../base/json.js'

/** Another device or agent that is in the space now. */
export interface PresentPeer<State = Json> {
  /** The same for as long as that peer keeps its memory open, also across reconnections. */
  readonly id: string
  /** `agent` for a memory from `server.open`, and `device` for whatever connects over a socket. */
  readonly kind: 'device' | 'agent'
  /** The server takes it from the grant. Only where auth is off does a peer name itself. */
  readonly actor: string | undefined
  /** What the peer gave as `session`. Nobody checks it. */
  readonly session: string | undefined
  /** Undefined if it has set none, or one that does not fit the type. */
  readonly state: State | undefined
}

/** Shows a memory to the others until it closes, and calls `show` with them. Returns what sets its state. */
export type Attend = (show: (peers: readonly PresentPeer[]) => void) => (state: Json | undefined) => void
