import type { Schema } from './declaration.js'

// The type-level twin of `declarationOf`: an exact key first, then the longest pattern.

type Patterns<S extends Schema> = keyof S['keys'] & string
type Expand<Pattern> = Pattern extends `${infer Prefix}*` ? `${Prefix}${string}` : Pattern

type MatchingPrefixes<Pattern, Key> = Pattern extends `${infer Prefix}*`
  ? Key extends `${Prefix}${string}`
    ? Prefix
    : never
  : never

type Longest<All extends string, One extends string = All> = One extends unknown
  ? [Extract<Exclude<All, One>, `${One}${string}`>] extends [never]
    ? One
    : never
  : never

type DeclarationOf<S extends Schema, Key> = Key extends keyof S['keys']
  ? S['keys'][Key]
  : S['keys'][`${Longest<MatchingPrefixes<Patterns<S>, Key>>}*` & keyof S['keys']]

/** The keys that a schema declares, or only those of some kinds. */
export type KeyOf<S extends Schema, Kind extends string = string> =
  string extends Patterns<S>
    ? string
    : { [P in Patterns<S>]: S['keys'][P]['kind'] extends Kind ? Expand<P> : never }[Patterns<S>]

/** What reading a key gives. */
export type ValueOf<S extends Schema, Key> = NonNullable<DeclarationOf<S, Key>['types']>['value']

/** What one write to a key takes. */
export type InputOf<S extends Schema, Key> = NonNullable<DeclarationOf<S, Key>['types']>['input']

export type EntryOf<S extends Schema> = {
  [P in Patterns<S>]: [key: Expand<P>, value: Exclude<NonNullable<S['keys'][P]['types']>['value'], undefined>]
}[Patterns<S>]
