import type { WriteEvent } from '../../core/index.js'
import type { ServerEvent } from '../events.js'

/** One answered request of the HTTP API. `route` is from a fixed list, so it can be a label. */
export interface RequestEvent {
  readonly type: 'request'
  readonly route: string
  readonly status: number
  readonly durationMs: number
  readonly space: string | undefined
  readonly actor: string | undefined
  readonly error: Error | undefined
}

/** What the change that took a space to `seq` did to its facts. */
export interface FactsEvent {
  readonly type: 'facts'
  readonly space: string
  readonly seq: number
  readonly counts: ReadonlyMap<WriteEvent, number>
  /** The ids of the commits that arrived with it. */
  commits(): string[]
}

export type MonitorEvent = ServerEvent | RequestEvent | FactsEvent
