/** @jsxImportSource preact */
import { useState } from 'preact/hooks'
import { type AuditEntry, auditHeld, type Memory, pinOf, replicaOf } from '../../core/index.js'
import type { Deliveries } from './deliveries.js'
import { FactRow } from './fact-row.js'
import { authorText, counted, timeText } from './words.js'

const MOST_ROWS = 100
const MOST_COMMITS = 1000
const ROWS_BEFORE_FILTER = 10

/** The last commit with claims at each instant, oldest first. */
function momentsOf(memory: Memory): AuditEntry[] {
  const commits = auditHeld(replicaOf(memory), { limit: MOST_COMMITS }).entries.filter(({ claims }) => claims.length)
  return commits.filter((commit, index) => commit.recordedAt !== commits[index - 1]?.recordedAt).reverse()
}

export function MemoryPanel({ memory, deliveries }: { memory: Memory; deliveries: Deliveries }) {
  const [knownAt, setKnownAt] = useState<number>()
  const [filter, setFilter] = useState('')
  const moments = momentsOf(memory)
  const last = moments.length - 1
  const found = knownAt === undefined ? -1 : moments.findIndex(({ recordedAt }) => recordedAt >= knownAt)
  const past = found < last ? moments[found] : undefined
  const view = memory.pin({ knownAt: past?.recordedAt })
  const pin = pinOf(view)
  const conflicts = new Map(view.conflicts().map(({ key, claims }) => [key, claims]))
  const keys = [...pin.keys()].filter((key) => view.schema.declarationOf(key) && pin.claims(key).length)
  const matching = keys.filter((key) => key.toLowerCase().includes(filter.toLowerCase())).sort()
  const rows = [...matching.filter((key) => conflicts.has(key)), ...matching.filter((key) => !conflicts.has(key))]
  const when = past ? `${timeText(past.recordedAt)}, after a write ${authorText(past)}` : 'Now'

  return (
    <section class="panel" aria-label="Memory" tabIndex={-1}>
      {(filter || keys.length > ROWS_BEFORE_FILTER) && (
        <input
          type="search"
          class="filter"
          aria-label="Filter keys"
          placeholder={`Filter ${counted(keys.length, 'key')}`}
          value={filter}
          onInput={({ currentTarget }) => setFilter(currentTarget.value)}
        />
      )}
      <div class="scroll">
        {!keys.length && (
          <div class="empty">
            <h3>Nothing is remembered yet</h3>
            <p>Tell the assistant something. Each fact shows here with who said it, where, and what it beat.</p>
          </div>
        )}
        <ul>
          {rows.slice(0, MOST_ROWS).map((name) => (
            <FactRow
              key={name}
              {...{ memory, view, name }}
              rivals={conflicts.get(name)}
              deliveries={past ? undefined : deliveries}
            />
          ))}
        </ul>
        {rows.length > MOST_ROWS && <p class="note">{rows.length - MOST_ROWS} more. Filter to find them.</p>}
        {filter && !rows.length && <p class="note">No key matches.</p>}
      </div>
      {last > 0 && (
        <div class={past ? 'history past' : 'history'}>
          <label for="history">History</label>
          <output for="history">{when}</output>
          <input
            id="history"
            type="range"
            min={0}
            max={last}
            value={past ? found : last}
            aria-valuetext={when}
            onInput={({ currentTarget: { valueAsNumber } }) =>
              setKnownAt(valueAsNumber < last ? moments[valueAsNumber]?.recordedAt : undefined)
            }
          />
        </div>
      )}
    </section>
  )
}
