import type { Random, Schema, Writer } from '../core/index.js'
import type { Clock } from './clock.js'
import type { Observer } from './events.js'
import type { Limits } from './limits.js'
import type { Leases } from './live/leases.js'
import type { Streams } from './live/streams.js'
import type { Topics } from './live/topics.js'
import type { Lives } from './lives.js'
import type { Services } from './store/services.js'
import type { Store } from './store/store.js'

/** What the parts of one server share. */
export interface Host {
  readonly store: Store
  readonly clock: Clock
  readonly limits: Limits
  readonly random: Random
  readonly minAppVersion: number
  /** By `clock`. */
  readonly startedAt: number
  readonly emit: Observer
  readonly topics: Topics
  readonly leases: Leases
  readonly lives: Lives
  readonly streams: Streams
  readonly services: Services
  /** Lets go of what this node holds of a deleted space beside its room. */
  forget(space: string): void
  schemaOf(space: string): Schema | undefined
  /** The same writer each time, also after the space was unloaded: each new id costs every replica for ever. */
  writerOf(space: string, actor: string): Writer
}
