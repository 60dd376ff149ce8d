import type { Replica, StoredRecord } from '../../core/index.js'
import { MESSAGE } from '../../prompt/index.js'
import { type Derivation, matchesAny, watchedBy } from './derivation.js'
import { fingerprintOf, RUN, runOf, runsOf } from './runs.js'

// When a derivation has to run, and when it must not.

export function isSuperseded(replica: Replica, name: string, { version = 1 }: Derivation): boolean {
  return runsOf(replica, name).some((run) => run.version > version)
}

export function concerns(derivation: Derivation, record: StoredRecord): boolean {
  if (record.type === 'claim') return matchesAny([...watchedBy(derivation), ...derivation.writes], record.key)
  return record.type === 'refusal' || ('fromMessage' in derivation && record.type === MESSAGE)
}

export function isWorkOf(name: string, { writes }: Derivation, record: StoredRecord): boolean {
  return record.type === RUN ? runOf(record)?.name === name : !!fingerprintOf(record) && matchesAny(writes, record.key)
}
