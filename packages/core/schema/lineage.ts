// Every version of an app stores a key under its first name, so that they all meet in one list of claims, and an erasure
// by any of them takes the whole. A claim holds its value in each form that its writer could give it.

import { FactweaveError, quote } from '../base/errors.js'
import { isObject, type Json } from '../base/json.js'
import type { Fields } from '../format/record-format.js'
import { subjects } from '../format/subjects.js'
import type { Declaration, Forms, KeyVersion, Lineage } from './declaration.js'
import { checkValue, fitsClaim, fitsType, readsOp, readValue } from './values.js'

export const formsOf = ({ v, as }: Pick<Fields, 'v' | 'as'>): Forms => ({ ...(isObject(as) && as), 0: v })

/** The reverse. */
export const fieldsOf = ({ 0: v, ...as }: Forms) => ({ v, as: Object.keys(as).length ? as : undefined })

/** The subjects of a set's member, or a list's entry, in each of its forms. */
export const subjectsOfForms = (key: string, forms: Forms, scope: string | undefined): string[] =>
  Object.entries(forms).flatMap(([generation, form]) =>
    form === undefined ? [] : subjects.member(key, generation === '0' ? form : [generation, form], scope),
  )

/** The fields to store for a claim, given its key's first name and its value in each form. */
export function toStore(fields: Fields, k: string, forms: Forms): Fields {
  const { v, as } = fieldsOf(forms)
  const isMember = as && ['add', 'remove', 'append'].includes(fields.op as string)
  const about = isMember && new Set([...(fields.about ?? []), ...subjectsOfForms(k, as, fields.topic)])
  return { ...fields, k, v, as, about: about ? [...about] : fields.about }
}

/** Not a retraction, or a line of a text. */
export const holdsValue = (op = ''): boolean => op !== 'retract' && op !== 'line'

export class KeyLineage implements Lineage {
  readonly versions: readonly KeyVersion[]
  readonly spellings: readonly (string | undefined)[]
  readonly names: readonly [string, ...string[]]
  readonly key: string
  readonly today: KeyVersion

  constructor(versions: readonly KeyVersion[], spell: (version: KeyVersion) => string | undefined) {
    this.versions = versions
    this.spellings = versions.map(spell)
    this.names = [...new Set(this.spellings.flatMap((name) => name ?? []))] as [string]
    this.key = this.spellings[versions.length - 1] as string
    this.today = versions[versions.length - 1] as KeyVersion
  }

  forms(value: Json, from = this.versions.length - 1): Forms {
    const forms: Record<number, Json> = { [(this.versions[from] as KeyVersion).generation]: value }
    let form: Json | undefined = value
    for (const { declaration, generation, up, down } of this.versions.slice(0, from).reverse()) {
      if (down) form = this.down(declaration, () => down(form))
      if (form === undefined || (up && !down) || declaration.kind !== this.versions[from]?.declaration.kind) break
      forms[generation] = form
    }
    return forms
  }

  formsIfAny(value: Json): Forms {
    try {
      return this.forms(value)
    } catch {
      return { [this.today.generation]: value }
    }
  }

  read(fields: Parameters<Lineage['read']>[0]): Json | undefined {
    const forms = formsOf(fields)
    const tried = this.versions.map((version, index) => ({ ...version, index }))
    // A claim that names no generation is the first version's, or was written before the `was` was.
    const fitting = tried.filter(
      ({ index, declaration, generation }) =>
        declaration.rule.ops.includes(fields.op as string) &&
        (fields.as || index >= this.spellings.indexOf(fields.k)) &&
        fitsType(declaration, forms[fields.as ? generation : 0]),
    )
    // Of the versions that share a form, the last: an earlier one's fallback would stand in for a later one's value.
    const start = fitting.filter(({ generation }) => fields.as || generation === fitting[0]?.generation).pop()
    if (!start || !readsOp(this.today.declaration.rule, fields.op as string)) return undefined
    try {
      let values = [readValue(start.declaration, forms[fields.as ? start.generation : 0] as Json)]
      for (const { index, up, declaration } of tried.slice(start.index, -1)) {
        const next = (tried[index + 1] as KeyVersion).declaration
        const raised = up ? values.map((value) => up(value)) : values
        const [first] = raised
        const isMany =
          declaration.kind !== next.kind && Array.isArray(first) && first.every((one) => fitsType(next, one))
        values = (isMany ? first : raised).map((value) => (up ? checkValue(next, '', value) : readValue(next, value)))
      }
      return start.declaration.kind === this.today.declaration.kind ? values[0] : Object.freeze(values)
    } catch {
      // Whatever another version has stored, and whatever `up` makes of it, must not break every read.
      return undefined
    }
  }

  private down(declaration: Declaration, convert: () => unknown): Json | undefined {
    try {
      const form = convert()
      if (form === undefined) return form
      const value = checkValue(declaration, this.key, form)
      if (fitsClaim(declaration, { op: declaration.rule.ops[0] as string, value })) return value
      throw new Error(`A ${declaration.kind} cannot hold what it gave.`)
    } catch (cause) {
      const message = `The \`down\` of ${quote(this.key)} failed. ${cause instanceof Error ? cause.message : cause}`
      throw new FactweaveError('invalid_schema', message, { cause })
    }
  }
}
