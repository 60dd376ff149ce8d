import { fitsClaim, formsOf, type Schema, type StoredRecord } from '../../core/index.js'

/**
 * Whether a claim fits the key in some version of the app. A key, an operation or a form of the value that the schema
 * does not know may come from a later version, and passes.
 */
export function fitsSchema({ type, topic, key, op, fields }: StoredRecord, schema: Schema): boolean {
  if (type !== 'claim' || topic) return true
  const declaration = schema.declarationOf(key)
  const versions = schema.lineageOf?.(key)?.versions ?? (declaration ? [{ declaration, generation: 0 }] : [])
  const writing = versions.filter(({ declaration }) => declaration.rule.ops.includes(op))
  const forms = formsOf(fields)
  const fits = (some: typeof writing, value: StoredRecord['value']) =>
    !some.length || some.some(({ declaration }) => fitsClaim(declaration, { op, value }))
  if (!fields.as) return fits(writing, fields.v)
  return writing.every(({ generation }) => {
    const same = writing.filter((other) => other.generation === generation)
    return forms[generation] === undefined || fits(same, forms[generation])
  })
}
