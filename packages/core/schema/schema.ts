import { fail, quote } from '../base/errors.js'
import { isObject } from '../base/json.js'
import { checkSpelling } from '../base/spelling.js'
import { checkName } from '../format/ids.js'
import type { Declaration, Declarations, KeyVersion, Lineage, Schema } from './declaration.js'
import { KeyLineage } from './lineage.js'
import type { Reader } from './reader.js'
import { changesValues } from './values.js'
import { versionsOf } from './was.js'

/** Returns true when the state is sound; otherwise false, or what is wrong. */
export type Invariant<S extends Schema = Schema> = (state: Reader<S>) => boolean | string

/** A declared key or pattern, or an earlier name of one. */
interface Named {
  readonly name: string
  readonly key: string
  readonly declaration: Declaration
  /** Unset where claims read as they are stored. */
  readonly versions: readonly KeyVersion[] | undefined
}

export function defineSchema<const D extends Declarations>(
  keys: D,
  options: { invariants?: Record<string, Invariant<Schema<D>>> } = {},
): Schema<D> {
  if (!isObject(keys)) fail('invalid_schema', 'defineSchema takes an object of keys and their declarations.')
  checkSpelling(options, ['invariants'])
  const names = new Map<string, Named>()
  for (const [key, declaration] of Object.entries<Declaration>(keys)) {
    if (!declaration?.rule) fail('invalid_schema', `Declare ${quote(key)} with a merge rule, such as fact(z.string()).`)
    const versions = versionsOf(key, declaration)
    const isAsStored = versions.length === 1 && !(declaration.type && changesValues(declaration.type))
    for (const { name } of versions) {
      if (checkName(name, 'A key').slice(0, -1).includes('*'))
        fail('invalid_schema', `In ${quote(name)}, * may stand only at the end.`)
      if (name.endsWith('*') !== key.endsWith('*') || (names.get(name)?.key ?? key) !== key) {
        const rule = 'A name belongs to one key for good, and a pattern was always a pattern.'
        fail('invalid_schema', `${quote(key)} cannot have the name ${quote(name)}. ${rule}`)
      }
      names.set(name, { name, key, declaration, versions: isAsStored ? undefined : versions })
    }
  }
  for (const [name, check] of Object.entries(options.invariants ?? {})) {
    if (typeof check !== 'function' || check.constructor.name === 'AsyncFunction')
      fail('invalid_schema', `The invariant ${quote(name)} must be a synchronous function.`)
  }
  const patterns = [...names.values()]
    .filter(({ name }) => name.endsWith('*'))
    .map((named) => ({ prefix: named.name.slice(0, -1), named }))
    .sort((a, b) => b.prefix.length - a.prefix.length)
  const exact = new Map([...names].filter(([name]) => !name.endsWith('*')))
  const find = (key: string) => exact.get(key) ?? patterns.find(({ prefix }) => key.startsWith(prefix))?.named

  function lineageOf(key: string): Lineage | undefined {
    const named = find(key)
    if (!named?.versions) return undefined
    const rest = key.slice(named.name.length - 1)
    const spell = (name: string) => (name.endsWith('*') ? name.slice(0, -1) + rest : name)
    // Under a pattern, one key's name may be a longer pattern's, or an exact key's.
    const isOwn = (name: string) => find(spell(name))?.name === name
    if (!isOwn(named.key)) return undefined
    return new KeyLineage(named.versions, ({ name }) => (isOwn(name) ? spell(name) : undefined))
  }

  return {
    keys,
    declarationOf(key) {
      const named = find(key)
      return named?.name === named?.key ? named?.declaration : undefined
    },
    lineageOf: [...names.values()].some(({ versions }) => versions) ? lineageOf : undefined,
    invariants: Object.entries(options.invariants ?? {}) as unknown as Schema['invariants'],
  }
}
