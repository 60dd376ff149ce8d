import type { Json } from '../base/json.js'
import type { Unsubscribe } from '../base/wait.js'

/** One batch of a reply's stream. The batches of one lease count from 0, and may arrive twice or out of order. */
export interface Frame {
  readonly n: number
  /** The server does not read it. */
  readonly body: Json
}

export interface LeaseName {
  readonly thread: string
  /** Chosen at random by its holder. */
  readonly lease: string
}

/** What a replica asks of its server about live turns. All but `stream` are answered. */
export type LiveRequest =
  | { readonly op: 'watch' }
  | { readonly op: 'secret' }
  /** `turn` names what is to be answered, so that the tries at it can be counted. */
  | (LeaseName & { readonly op: 'take'; readonly turn: string; readonly ms: number })
  | (LeaseName & { readonly op: 'renew' })
  /** Unless `isDone`, nothing more is stored under it, and the try counts. */
  | (LeaseName & { readonly op: 'release'; readonly isDone: boolean })
  | (LeaseName & { readonly op: 'stream'; readonly frame: Frame })

export interface LiveAnswer {
  /** After `take` or `renew`, if the lease is held: which try at its turn this is, from 1. */
  readonly tries?: number | undefined
  /** Base64. */
  readonly secret?: string | undefined
  readonly error?: { readonly code: string; readonly message: string } | undefined
}

/** What a watcher is told of one reply. */
export interface StreamNews extends LeaseName {
  readonly by?: string | undefined
  /** When the lease was granted. Of a thread's streams the latest counts. */
  readonly at: number
  readonly frames: readonly Frame[]
  readonly end?: 'done' | 'lost' | undefined
}

/** Carries what is never stored between a replica and its server. */
export interface Line {
  /** Another object for each connection. Undefined while no server that knows live turns is in reach. */
  readonly socket: object | undefined
  say(id: number, request: LiveRequest): void
  /** Its one user sets this. An answer has its request's id, and news has 0. */
  hear?: ((id: number, note: LiveAnswer | StreamNews) => void) | undefined
  /** A timer on the connection's clock. */
  after(ms: number, call: () => void, inBackground?: boolean): Unsubscribe
}

export const liveLimits = {
  /** Another peer can take over within this time of its holder's death. */
  leaseMs: 10_000,
  leastLeaseMs: 200,
  mostLeaseMs: 600_000,
  /** Holders that may die or give up on one turn before it is marked as failed. */
  tries: 3,
  /** A holder sends at most one frame in this time. */
  frameMs: 25,
} as const
