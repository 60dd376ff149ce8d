import { audit } from 'factweave'
import { useSyncExternalStore } from 'react'
import { factText } from '../shared/reply.js'
import type { Device } from './device.js'

/** The agent's last write that has reached either device. */
function lastWrite(devices: readonly Device[]): string | undefined {
  const [claim] = devices
    .flatMap(({ memory }) => audit(memory, { actor: 'agent', limit: 10 }).entries)
    .flatMap(({ claims }) => claims)
    .sort((a, b) => b.recordedAt - a.recordedAt)
  return claim && `${claim.key}: ${factText(claim.value)}`
}

export function AgentCard({ devices }: { devices: readonly [Device, Device] }) {
  const written = useSyncExternalStore(
    (listener) => {
      const stops = devices.map(({ memory }) => memory.subscribe(listener))
      return () => {
        for (const stop of stops) stop()
      }
    },
    () => lastWrite(devices),
  )
  return (
    <section className="card agent" aria-label="Server agent">
      <h2>
        Server agent <span className="quiet">rule-based</span>
      </h2>
      <p className="quiet" aria-live="polite">
        {written ? (
          <>
            Last wrote <b>{written}</b>
          </>
        ) : (
          'It reads along and guesses. Try “What’s the weather in Oslo?”'
        )}
      </p>
    </section>
  )
}
