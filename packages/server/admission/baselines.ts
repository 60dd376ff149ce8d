import { BASELINE, type Fields, type Ledger, SERVER_ACTOR, spellClocks } from '../../core/index.js'

/** How many writers must have moved before a baseline is written. The simulation lowers them. */
export const baselineSpacing = {
  /** A smaller space has no baseline, so version 0.1 can read its versions. */
  first: 256,
  /** From then on, a vector lists at most about this many writers beyond its baseline. */
  later: 64,
}
/** Keeps the first baselines of a large space within the size of a record. */
const WRITERS_PER_RECORD = 20_000

export function isBaselineDue(ledger: Ledger): boolean {
  const { baseline, moved } = ledger.latestBaseline()
  return moved > (baseline ? baselineSpacing.later : baselineSpacing.first)
}

/** It is a binding of a writer that nobody has, as no release erases, prunes or elides a binding, or lets a client write one. */
export function nextBaseline(ledger: Ledger): Omit<Fields, 'f' | 'at'> {
  const { baseline, vector } = ledger.abridge(ledger.vectorAt())
  const clocks = spellClocks(new Map([...vector].slice(0, WRITERS_PER_RECORD)))
  const v = { writer: 0, actor: SERVER_ACTOR, ...(baseline && { after: baseline }), clocks }
  return { t: 'binding', topic: BASELINE, v }
}
