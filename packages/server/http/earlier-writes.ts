import { type ClaimOptions, checkValue, type Draft, fitsClaim, type Json, RECORD_FORMAT } from '../../core/index.js'

interface Write extends ClaimOptions {
  readonly op: string
  readonly key: string
  readonly value?: unknown
}

/**
 * Stages a write by a caller that knows the key as an earlier version of the app does: by an old name, or with a value
 * that only an old type takes. False if it is no such write.
 */
export function stageEarlier(draft: Draft, write: Write): boolean {
  const lineage = draft.basis.replica.lineageOf(write.key)
  if (!lineage) return false
  const { versions, spellings, key, today } = lineage
  const opIn = (kind: string) => {
    if (write.op === 'resolve') return write.value === undefined ? 'retract' : 'set'
    return write.op === 'set' && (kind === 'max' || kind === 'min') ? kind : write.op
  }
  const given = (write.op === 'increment' ? (write.value ?? 1) : write.value) as Json | undefined
  const fitting = versions.map(({ declaration }, at) => {
    const op = opIn(declaration.kind)
    return (
      spellings[at] === write.key && declaration.rule.ops.includes(op) && fitsClaim(declaration, { op, value: given })
    )
  })
  const index = fitting.lastIndexOf(true)
  const since = versions.slice(index)
  const isAsToday = since.every(({ up, declaration }) => !up && declaration.kind === today.declaration.kind)
  const declaration = versions[index]?.declaration
  if (!declaration || isAsToday || (write.op === 'retract' && write.key === key)) return false
  const op = opIn(declaration.kind)
  const forms = op === 'retract' ? {} : lineage.forms(checkValue(declaration, write.key, given), index)
  const value = lineage.read(lineage.toStore({ f: RECORD_FORMAT, t: 'claim', op }, forms))
  draft.claim(key, { op, value, forms, force: write.op === 'resolve' }, write, today.declaration)
  return true
}
