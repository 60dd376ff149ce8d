import type { Json } from '../base/json.js'
import type { Forms, Lineage } from './declaration.js'
import { fieldsOf } from './lineage.js'
import { checkValue, fitsClaim } from './values.js'

/**
 * A write by someone who knows the key as an earlier version of the app does: by an old name, or with a value that only
 * an old type takes. Its `value` is today's, if it has one. Undefined if the write needs no conversion.
 */
export function earlierWrite(
  lineage: Lineage,
  write: { readonly op: string; readonly key: string; readonly value?: unknown },
): { op: string; value: Json | undefined; forms: Forms } | undefined {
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
  if (!declaration || isAsToday || (write.op === 'retract' && write.key === key)) return undefined
  const op = opIn(declaration.kind)
  const forms = op === 'retract' ? {} : lineage.forms(checkValue(declaration, write.key, given), index)
  return { op, forms, value: lineage.read({ k: lineage.names[0], op, ...fieldsOf(forms) }) }
}
