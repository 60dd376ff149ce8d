import { Counter, collectDefaultMetrics, Gauge, Histogram, Registry } from 'prom-client'
import type { WriteEvent } from '../../core/index.js'
import type { Hub } from '../hub.js'
import type { MonitorEvent } from './monitor-events.js'

const SECONDS = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10]
const SESSIONS = [1, 2, 3, 4, 6, 8, 16, 64, 256]

export interface Metrics {
  record(event: MonitorEvent): void
  /** In Prometheus's text format. */
  text(): Promise<string>
}

/** No label holds a space, an actor or a key: that would leak them, and make a series for each. */
export function createMetrics(hub: Pick<Hub, 'stats'>, withProcess: boolean): Metrics {
  const registry = new Registry()
  if (withProcess) collectDefaultMetrics({ register: registry })
  const describe = (name: string, help: string, labelNames: string[] = []) => ({
    name: `factweave_${name}`,
    help,
    labelNames,
    registers: [registry],
  })
  const counter = (name: string, help: string, label?: string) =>
    new Counter(describe(`${name}_total`, help, label ? [label] : []))

  const connections = new Gauge(describe('connections', 'Open WebSocket connections.'))
  const loaded = new Gauge(describe('spaces_loaded', 'Spaces in memory.'))
  const spacesBySessions = new Gauge(
    describe('spaces_by_sessions', 'Spaces that have at most this many sessions open now, and at least one.', ['le']),
  )
  const concurrency = new Histogram({
    ...describe('concurrent_sessions', 'Sessions open in a space, counted each time that one begins.'),
    buckets: SESSIONS,
  })
  const commitSeconds = new Histogram({
    ...describe('commit_seconds', 'Time to check and store one batch of commits.'),
    buckets: SECONDS,
  })
  const requestSeconds = new Histogram({
    ...describe('http_request_seconds', 'Time to answer a request of the HTTP API.', ['route', 'status']),
    buckets: SECONDS,
  })
  const facts: Partial<Record<WriteEvent, Counter>> = {
    writes: counter('writes', 'Claims stored.'),
    staleReads: counter('stale_read_writes', 'Claims whose key had changed since the view that their writer read.'),
    conflicts: counter('conflicts', "Claims that met a different value, where neither writer had read the other's."),
    outranked: counter('outranked_writes', 'Claims that lost to a different value on arrival.'),
    vanished: counter('vanished_facts', 'Facts that disappeared with no retraction, expiry or erasure. Alert on any.'),
  }
  const commits = counter('commits', 'Commits stored.')
  const storedBytes = counter('stored_bytes', 'Bytes written to the store.')
  const refused = counter('refused_commits', 'Commits refused.', 'code')
  const leftOut = counter('left_out_commits', 'Commits that their sender may not upload.')
  const disconnections = counter('disconnections', 'Sessions ended.', 'reason')
  const denied = counter('denied_connections', 'Connections turned away.', 'reason')
  const deleted = counter('deleted_spaces', 'Deletions of a space.')
  const throttled = counter('throttles', 'Times that a connection went over its rate.')
  const errors = counter('errors', 'Failures of the store, a hook or a subscriber.', 'code')
  // A series that first appears at 1 shows no increase, so an alert would miss the first case.
  for (const code of ['forbidden', 'invalid_value', 'limit_exceeded', 'stale_read']) refused.inc({ code }, 0)
  for (const code of ['storage_failed', 'callback_failed']) errors.inc({ code }, 0)

  return {
    record(event) {
      switch (event.type) {
        case 'connected':
          return concurrency.observe(event.sessions)
        case 'disconnected':
          return disconnections.inc({ reason: event.reason ?? 'left' })
        case 'denied':
          return denied.inc({ reason: event.reason })
        case 'refused':
          return refused.inc({ code: event.code })
        case 'left_out':
          return leftOut.inc(event.commits)
        case 'deleted':
          return deleted.inc()
        case 'throttled':
          return throttled.inc()
        case 'error':
          return errors.inc({ code: event.error.code })
        case 'request':
          return requestSeconds.observe({ route: event.route, status: event.status }, event.durationMs / 1000)
        case 'facts':
          for (const [name, count] of event.counts) facts[name]?.inc(count)
          return
        case 'changed':
          if (!event.bytes) return
          commits.inc(event.admitted.length)
          storedBytes.inc(event.bytes)
          commitSeconds.observe(event.durationMs / 1000)
      }
    },

    text() {
      const stats = hub.stats()
      const sessions = [...stats.rooms.values()].filter((count) => count > 0)
      connections.set(stats.connections)
      loaded.set(stats.rooms.size)
      for (const le of SESSIONS) spacesBySessions.set({ le }, sessions.filter((count) => count <= le).length)
      spacesBySessions.set({ le: '+Inf' }, sessions.length)
      return registry.metrics()
    },
  }
}
