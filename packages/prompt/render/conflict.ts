import { fitsType, type KeyState, type StoredRecord } from '../../core/index.js'
import { inertJson } from './escape.js'

export const IN_CONFLICT = '(in conflict; the user must choose)'

/** A manual fact whose writers disagree. */
export interface Dispute {
  readonly rivals: readonly StoredRecord[]
  /** What a model is told in the place of a value, escaped. It explains itself, so the reading guide need not. */
  readonly text: string
}

/** Undefined unless the key is a fact in conflict. A text's rival lines are all in its value already. */
export function disputeOf(state: KeyState | undefined): Dispute | undefined {
  const rivals = state?.declaration.kind === 'fact' ? state.declaration.rule.conflict?.(state) : undefined
  if (!state || !rivals) return undefined
  const choices = rivals.map(({ op, value }) => {
    if (op === 'retract') return 'no value'
    return fitsType(state.declaration, value) ? inertJson(value) : 'a value that this app cannot read'
  })
  const before = state.value === undefined ? '' : `; before that ${inertJson(state.value)}`
  return { rivals, text: `${IN_CONFLICT} ${[...new Set(choices)].join(' or ')}${before}` }
}

/** Whether a prompt has anything to say of the key. */
export const hasContent = (state: KeyState | undefined): boolean => state?.value !== undefined || !!disputeOf(state)
