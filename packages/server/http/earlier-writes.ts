import { type ClaimOptions, type Draft, earlierWrite } from '../../core/index.js'

interface Write extends ClaimOptions {
  readonly op: string
  readonly key: string
  readonly value?: unknown
}

/** Stages a write by a caller that knows the key as an earlier version of the app does. False if it is no such write. */
export function stageEarlier(draft: Draft, write: Write): boolean {
  const lineage = draft.basis.replica.lineageOf(write.key)
  const plan = lineage && earlierWrite(lineage, write)
  if (plan) draft.claim(lineage.key, { ...plan, force: write.op === 'resolve' }, write, lineage.today.declaration)
  return !!plan
}
