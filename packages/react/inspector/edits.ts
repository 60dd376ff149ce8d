import { type Declaration, fail, type Memory, parseJson } from '../../core/index.js'

/** A person at the panel is stating things, whatever the handle's default. */
export const BY_HAND = { source: 'stated' } as const

/** Typed text is a string where the key takes one, and otherwise JSON. */
function parse(text: string, { type, kind }: Declaration, current: unknown): unknown {
  const wasString = current === undefined || typeof current === 'string' || kind !== 'fact'
  if (kind === 'text' || (wasString && type?.safeParse(text).success)) return text
  return parseJson(text, text)
}

/** Writes what was typed: a new member of a set or list, a counter's new total, or else the new value. */
export function applyEdit(memory: Memory, key: string, text: string, basedOn: { version: string }): void {
  const declaration = memory.schema.declarationOf(key) as Declaration
  const options = { ...BY_HAND, basedOn }
  memory.commit((tx) => {
    const value = parse(text, declaration, tx.get(key))
    if (declaration.kind === 'set') tx.add(key, value)
    else if (declaration.kind === 'list') tx.append(key, value)
    else if (declaration.kind !== 'counter') tx.set(key, value)
    else if (Number.isSafeInteger(value)) tx.increment(key, Number(value) - Number(tx.get(key)))
    else fail('invalid_value', 'A counter takes a whole number.')
  }, options)
}
