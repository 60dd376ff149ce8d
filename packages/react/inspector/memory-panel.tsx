/** @jsxImportSource preact */
import { useState } from 'preact/hooks'
import { type Memory, pinOf, type StoredRecord, type View } from '../../core/index.js'
import type { Deliveries } from './deliveries.js'
import type { Undoable } from './edits.js'
import { FactRow } from './fact-row.js'
import { oneTapAtATime } from './one-tap.js'
import { Paged } from './paged.js'
import { authorText, counted, mentions, timeText } from './words.js'

const FIRST_ROWS = 100

function keysOf(view: View): string[] {
  const pin = pinOf(view)
  return [...pin.keys()].filter((key) => view.schema.declarationOf(key) && pin.claims(key).length)
}

/** One claim for each instant at which any was written, oldest first. */
function momentsOf(view: View): StoredRecord[] {
  const claims = keysOf(view).flatMap((key) => pinOf(view).claims(key))
  return [...new Map(claims.map((claim) => [claim.recordedAt, claim])).values()].sort(
    (a, b) => a.recordedAt - b.recordedAt,
  )
}

/** It goes with the write that it would undo, so it does not go on showing a value that has been erased. */
function UndoBar({ view, done: { key, commit, text, undo }, close }: { view: View; done: Undoable; close(): void }) {
  const [error, setError] = useState('')
  const claims = pinOf(view).claims(key)
  if (claims[claims.length - 1]?.commit !== commit) return null
  const takeBack = () => {
    try {
      undo()
      close()
    } catch (cause) {
      setError((cause as Error).message)
    }
  }
  return (
    <p class="undo" role="status">
      <span class={error && 'error'}>{error || text}</span>
      <button type="button" onClick={takeBack}>
        Undo
      </button>
    </p>
  )
}

export function MemoryPanel({ memory, deliveries }: { memory: Memory; deliveries: Deliveries }) {
  const [knownAt, setKnownAt] = useState<number>()
  const [filter, setFilter] = useState('')
  const [done, setDone] = useState<Undoable>()
  const [dropSecondTap] = useState(oneTapAtATime)
  const moments = momentsOf(memory.pin())
  const last = moments.length - 1
  const found = knownAt === undefined ? -1 : moments.findIndex(({ recordedAt }) => recordedAt >= knownAt)
  const past = found < last ? moments[found] : undefined
  const view = memory.pin({ knownAt: past?.recordedAt })
  const conflicts = new Map(view.conflicts().map(({ key, claims }) => [key, claims]))
  const keys = keysOf(view)
  const shownIn = (key: string) => [key, view.get(key), conflicts.get(key)?.map(({ value }) => value)].flat()
  const matching = keys.filter((key) => !filter || shownIn(key).some((one) => mentions(one, filter))).sort()
  const rows = [...matching.filter((key) => conflicts.has(key)), ...matching.filter((key) => !conflicts.has(key))]
  const when = past ? `${timeText(past.recordedAt)}, after a write ${authorText(past)}` : 'Now'

  return (
    <section class="panel" aria-label="Memory" tabIndex={-1} onClickCapture={dropSecondTap}>
      {(filter || keys.length > 0) && (
        <input
          type="search"
          class="filter"
          aria-label="Filter keys and values"
          placeholder={`Filter ${counted(keys.length, 'key')} by name or value`}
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
        <Paged items={rows} first={FIRST_ROWS}>
          {(name) => (
            <FactRow
              key={name}
              {...{ memory, view, name, filter }}
              rivals={conflicts.get(name)}
              deliveries={past ? undefined : deliveries}
              offerUndo={setDone}
            />
          )}
        </Paged>
        {filter && !rows.length && <p class="note">No key or value matches.</p>}
      </div>
      {done && !past && <UndoBar key={done.commit} view={view} done={done} close={() => setDone(undefined)} />}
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
