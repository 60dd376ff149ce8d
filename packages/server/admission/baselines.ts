import { BASELINE, type Fields, type Ledger, spellClocks } from '../../core/index.js'
import { SERVER_ACTOR } from '../auth/grant.js'

/** Up to this many writers a space has no baseline, so version 0.1 can read its versions. */
const WRITERS_BEFORE_FIRST = 256
/** From then on, a vector lists at most about this many writers beyond its baseline. */
const WRITERS_BETWEEN = 64
/** Keeps the first baselines of a large space within the size of a record. */
const WRITERS_PER_RECORD = 20_000

export function isBaselineDue(ledger: Ledger): boolean {
  const { baseline, moved } = ledger.latestBaseline()
  return moved > (baseline ? WRITERS_BETWEEN : WRITERS_BEFORE_FIRST)
}

/** It is a binding of a writer that nobody has, as no release erases, prunes or elides a binding, or lets a client write one. */
export function nextBaseline(ledger: Ledger): Omit<Fields, 'f' | 'at'> {
  const { baseline, vector } = ledger.abridge(ledger.vectorAt())
  const clocks = spellClocks(new Map([...vector].slice(0, WRITERS_PER_RECORD)))
  const v = { writer: 0, actor: SERVER_ACTOR, ...(baseline && { after: baseline }), clocks }
  return { t: 'binding', topic: BASELINE, v }
}
