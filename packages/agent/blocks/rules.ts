import { z } from 'zod'
import { type Declaration, type DeclarationOptions, fail, SOURCES, type Source, set } from '../../core/index.js'

export interface RulesOptions extends DeclarationOptions {
  /** The least trusted source that can add a rule. Default `stated`. */
  minSource?: Source | undefined
}

/** In UTF-16 code units. Every rule is in every request. */
const LONGEST_RULE = 2000

const minSources = new WeakMap<Declaration, Source>()

/** Undefined unless the declaration came from `rules`. */
export const minSourceOf = (declaration: Declaration | undefined): Source | undefined =>
  declaration && minSources.get(declaration)

/**
 * Learned rules for how to behave: a set of strings that an agent shows apart from the facts. The trust that
 * a rule needs is checked on reading, so it holds for whatever any device, tool or import has written.
 */
export function rules({
  minSource = 'stated',
  ...options
}: RulesOptions = {}): Declaration<'set', readonly string[], string> {
  const minRank = SOURCES.indexOf(minSource)
  if (minRank < 0) fail('invalid_schema', 'minSource must be "stated", "observed" or "inferred".')
  const base = set(z.string().min(1).max(LONGEST_RULE), options)
  const declaration: typeof base = {
    ...base,
    rule: { ...base.rule, standing: (state) => base.rule.standing(state).filter(({ rank }) => rank >= minRank) },
  }
  minSources.set(declaration, minSource)
  return declaration
}
