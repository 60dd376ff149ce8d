// The earlier versions of a key, from its `was`.

import { fail, quote } from '../base/errors.js'
import { isObject } from '../base/json.js'
import type { Declaration, DeclarationOptions, KeyVersion, Was } from './declaration.js'

/** Oldest first. The first may go on in the `was` of its own `as`. */
export function stepsOf({ was = [] }: DeclarationOptions<unknown>): Was[] {
  const steps: Was[] = [was].flat()
  return steps[0]?.as ? [...stepsOf(steps[0].as), ...steps] : steps
}

const CONVERSIONS = ['up', 'down']

function flawOf(step: Was, next: Declaration): string | undefined {
  if (!isObject(step as unknown)) return 'must be an object, such as { key: "city" }'
  const { key, as = next, up, down } = step
  const wrong = Object.entries(step).find(([name, value]) =>
    CONVERSIONS.includes(name) ? value && typeof value !== 'function' : name !== 'key' && name !== 'as',
  )
  if (wrong || !as?.rule || (key === undefined && !step.as))
    return 'takes a `key`, a declaration `as` or both, and the functions `up` and `down`'
  if (as.kind === next.kind) return (up || down) && as.rule.rewrite ? 'cannot convert a text' : undefined
  if (as.kind !== 'fact' || next.kind !== 'set') return `cannot turn a ${as.kind} into a ${next.kind}; use a new key`
  return down && 'takes no `down`, as one fact cannot show a set'
}

/** Oldest first, and today's last. */
export function versionsOf(key: string, declaration: Declaration): KeyVersion[] {
  const versions: KeyVersion[] = [{ name: key, declaration, generation: 0 }]
  for (const step of stepsOf(declaration).reverse()) {
    const next = versions[0] as KeyVersion
    const flaw = flawOf(step, next.declaration)
    if (flaw) fail('invalid_schema', `The \`was\` of ${quote(key)} ${flaw}.`)
    const { key: name = next.name, as = next.declaration, up, down } = step
    versions.unshift({ name, declaration: as, up, down, generation: 0 })
  }
  versions.forEach(({ declaration: { kind }, generation, up, down }, index) => {
    const next = versions[index + 1]
    if (next?.declaration.kind === kind) next.generation = generation + (up || down ? 1 : 0)
  })
  return versions
}
