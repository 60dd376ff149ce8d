import {
  checkName,
  type EntryOf,
  fail,
  type InputOf,
  isObject,
  type KeyOf,
  quote,
  type Schema,
} from '../../core/index.js'

/** A fact's value, or all of a set's derived members, by key. A key that is left out loses what was derived for it. */
export type DerivedFacts<S extends Schema = Schema> = {
  readonly [K in KeyOf<S, 'fact' | 'set'>]?: InputOf<S, K> | readonly InputOf<S, K>[] | undefined
}

export interface WatchedMessage {
  readonly id: string
  readonly thread: string
  readonly text: string
  readonly saidAt: number
}

export interface DerivationContext {
  readonly signal: AbortSignal
}

type Derive<S extends Schema, Input> = (
  input: Input,
  context: DerivationContext,
) => DerivedFacts<S> | undefined | Promise<DerivedFacts<S> | undefined>

/** Keys are exact, or end in `*`. The function sees only what it watches, so its recorded sources are complete. */
export type Derivation<S extends Schema = Schema> = {
  /** The facts and sets that it may write. */
  readonly writes: readonly string[]
  /** Raise it when the function changes: all is derived again, and devices with a lower one stand down. Default 1. */
  readonly version?: number | undefined
} & (
  | {
      readonly keys: readonly string[]
      /** Call once for each watched key, not once for all of them. */
      readonly each?: boolean | undefined
      readonly fromFacts: Derive<S, readonly EntryOf<S>[]>
    }
  | { readonly fromMessage: Derive<S, WatchedMessage> }
)

export const matchesAny = (patterns: readonly string[], key: string): boolean =>
  patterns.some((pattern) => (pattern.endsWith('*') ? key.startsWith(pattern.slice(0, -1)) : key === pattern))

export const watchedBy = (derivation: Derivation): readonly string[] => ('keys' in derivation ? derivation.keys : [])

const overlap = (a: readonly string[], b: readonly string[]) =>
  a.some((pattern) => matchesAny(b, pattern.replace(/\*$/, ''))) ||
  b.some((pattern) => matchesAny(a, pattern.replace(/\*$/, '')))

/** A guess must lose to a statement, which under `merge: 'latest'` it would not. */
export function checkTarget(schema: Schema, name: string, key: string): 'fact' | 'set' {
  const declaration = schema.declarationOf(key)
  if (!declaration) fail('unknown_key', `The derivation ${quote(name)} writes ${quote(key)}, which is not declared.`)
  const { kind, rule } = declaration
  if (rule.ranked && (kind === 'fact' || kind === 'set')) return kind
  return fail(
    'wrong_kind',
    `The derivation ${quote(name)} could override the user on ${quote(key)}. Write a set, or a fact that merges by source.`,
  )
}

function checkShape(schema: Schema, name: string, derivation: Derivation): void {
  const refuse = (need: string) => fail('invalid_argument', `The derivation ${quote(name)} needs ${need}.`)
  const isPatterns = (list: unknown) =>
    Array.isArray(list) && list.length > 0 && list.every((key) => typeof key === 'string' && /^[^*]*\*?$/.test(key))
  if (!isObject(derivation) || !isPatterns(derivation.writes)) refuse('`writes`, a list of keys or patterns')
  const { version = 1 } = derivation
  if (!Number.isSafeInteger(version)) refuse('a whole number as its `version`')
  const isWhole =
    'keys' in derivation
      ? isPatterns(derivation.keys) && typeof derivation.fromFacts === 'function'
      : typeof derivation.fromMessage === 'function'
  if (!isWhole) refuse('`keys` and a `fromFacts` function, or a `fromMessage` function')
  const isDeclared = (pattern: string) => overlap([pattern], Object.keys(schema.keys))
  const unknown = [...watchedBy(derivation), ...derivation.writes].find((pattern) => !isDeclared(pattern))
  if (unknown !== undefined) {
    fail('unknown_key', `The derivation ${quote(name)} names ${quote(unknown)}, which is not declared.`)
  }
  for (const key of derivation.writes) if (schema.declarationOf(key)) checkTarget(schema, name, key)
}

/** Checks the derivations, and puts each after those that feed it. */
export function inOrder(schema: Schema, derivations: Readonly<Record<string, Derivation>>): [string, Derivation][] {
  if (!isObject(derivations)) fail('invalid_argument', 'Give the derivations as an object, by name.')
  const all = Object.entries(derivations)
  for (const [name, derivation] of all) checkShape(schema, checkName(name, "A derivation's name"), derivation)
  const ordered = new Map<string, Derivation>()
  const visit = (name: string, derivation: Derivation, path: string[]) => {
    if (path.includes(name)) {
      const loop = [...path.slice(path.indexOf(name)), name].map(quote).join(' watches ')
      fail('invalid_argument', `Derivations may not loop, but ${loop}.`)
    }
    if (ordered.has(name)) return
    for (const [other, feeder] of all) {
      if (overlap(feeder.writes, watchedBy(derivation))) visit(other, feeder, [...path, name])
    }
    ordered.set(name, derivation)
  }
  for (const [name, derivation] of all) visit(name, derivation, [])
  return [...ordered]
}
