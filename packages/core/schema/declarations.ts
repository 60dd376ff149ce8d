import type { input, output, ZodType } from 'zod'
import { fail, quote } from '../base/errors.js'
import { checkSpelling } from '../base/spelling.js'
import type { Declaration, DeclarationOptions, Rule } from './declaration.js'
import { counterRule, extremeRule, factRules, listRule, setAfterFact, setRule } from './merge-rules.js'
import { stepsOf } from './was.js'

export function declare<Kind extends string, Value, Input>(
  kind: Kind,
  type: ZodType | undefined,
  rule: Rule,
  { priority, changes, description, was }: DeclarationOptions<unknown> = {},
): Declaration<Kind, Value, Input> {
  if (priority !== undefined && !Number.isFinite(priority)) fail('invalid_schema', 'priority must be a finite number.')
  if (changes && !['rarely', 'sometimes', 'often'].includes(changes)) {
    fail('invalid_schema', 'changes must be "rarely", "sometimes" or "often".')
  }
  return { kind, type, rule, priority, changes, description, ...(was && { was: was as Declaration['was'] }) }
}

function checkType(type: ZodType): ZodType {
  return typeof type?.safeParse === 'function' ? type : fail('invalid_schema', 'Give a zod type, such as z.string().')
}

export interface FactOptions<Value = never, Old extends Declaration = Declaration>
  extends DeclarationOptions<Value, Old> {
  /**
   * `source` (the default): the most trusted source wins, then what was said last. `latest`: what was
   * said last. `manual`: concurrent values pick no winner, and show in `conflicts` until resolved.
   */
  merge?: 'source' | 'latest' | 'manual' | undefined
}

/** One value. */
export function fact<T extends ZodType, Old extends Declaration = Declaration>(
  type: T,
  options: FactOptions<output<T>, Old> = {},
): Declaration<'fact', output<T> | undefined, input<T>> {
  checkSpelling(options, ['merge'])
  const { merge = 'source' } = options
  const rule = factRules[merge]
  if (!rule?.ops) fail('invalid_schema', `merge is ${quote(String(merge))}; give "source", "latest" or "manual".`)
  return declare('fact', checkType(type), rule, options)
}

/** Distinct members, each added or removed by the rule of `fact`. */
export function set<T extends ZodType, Old extends Declaration = Declaration>(
  type: T,
  options?: DeclarationOptions<output<T>, Old, output<T> | readonly output<T>[]>,
): Declaration<'set', readonly output<T>[], input<T>> {
  const asFact = stepsOf(options ?? {})
    .reverse()
    .find((step) => step?.as?.kind === 'fact')?.as
  return declare('set', checkType(type), asFact ? setAfterFact(asFact.rule) : setRule, options)
}

/** Entries in the order in which they were said. */
export function list<T extends ZodType, Old extends Declaration = Declaration>(
  type: T,
  options?: DeclarationOptions<output<T>, Old>,
): Declaration<'list', readonly output<T>[], input<T>> {
  return declare('list', checkType(type), listRule, options)
}

/** The sum of whole-number increments. */
export function counter<Old extends Declaration = Declaration>(
  options?: DeclarationOptions<number, Old>,
): Declaration<'counter', number, number> {
  return declare('counter', undefined, counterRule, options)
}

/** The highest number that was `set`. */
export function max<Old extends Declaration = Declaration>(
  options?: DeclarationOptions<number, Old>,
): Declaration<'max', number | undefined, number> {
  return declare('max', undefined, extremeRule('max'), options)
}

/** The lowest number that was `set`. */
export function min<Old extends Declaration = Declaration>(
  options?: DeclarationOptions<number, Old>,
): Declaration<'min', number | undefined, number> {
  return declare('min', undefined, extremeRule('min'), options)
}
