import { fail } from '../../core/index.js'
import type { Hub } from '../hub.js'
import { type Logger, logEvent } from './logs.js'
import type { MonitorEvent } from './monitor-events.js'
import { watchFacts } from './watch-facts.js'

export interface MetricsOptions {
  /** The bearer token that `/metrics` demands. Without one, only a server with auth off shows its metrics. */
  token?: string | undefined
  /** Adds the process's own metrics: memory, CPU and event loop. Default false. */
  process?: boolean | undefined
}

export interface MonitorOptions {
  metrics?: boolean | MetricsOptions | undefined
  logger?: Logger | undefined
}

export interface Monitor {
  record(event: MonitorEvent): void
  readonly metrics: { readonly token: string | undefined; text(): Promise<string> } | undefined
}

/** Turns a hub's events into metrics and logs. Start it before the first space loads. */
export async function startMonitor(hub: Hub, { metrics: wanted, logger }: MonitorOptions): Promise<Monitor> {
  const { token, process = false } = typeof wanted === 'object' ? wanted : {}
  if (token === '') fail('invalid_argument', 'The metrics token is empty. Give one, or leave it out.')
  const metrics = wanted ? (await import('./prometheus.js')).createMetrics(hub, process) : undefined
  const record = (event: MonitorEvent) => {
    metrics?.record(event)
    if (logger) logEvent(logger, event)
  }
  hub.observe(record)
  hub.observe(watchFacts((space) => hub.schemaOf(space), record))
  return { record, metrics: metrics && { token, text: metrics.text } }
}
