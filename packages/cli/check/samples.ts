import { type core, type ZodType, z } from 'zod'

type Type = core.$ZodType

/** Each leaf of a type takes those of these that it accepts. The first is the one that errors show. */
const USUAL: readonly unknown[] = [
  ...['text', '31', '', 'Two Words, ünï', 'x'.repeat(5000), 'TEXT', 'a@example.com', 'https://example.com/'],
  ...['2026-01-31', '2026-01-31T12:00:00Z', '12:00:00', '123e4567-e89b-42d3-a456-426614174000'],
  ...[1, 0, -1, 0.5, 1e12, -1e12, true, false, null, [], {}],
]
const DEEPEST = 8
const MOST = 500

/** Values at and next to the limits of a length or a number. */
function atLimits({ _zod: { def } }: Type): unknown[] {
  const limits = (def.checks ?? []).flatMap((check) => Object.values(check._zod.def))
  const near = limits.flatMap((limit) => (typeof limit === 'number' ? [limit, limit + 1, limit - 1] : []))
  if (def.type === 'number') return near
  const lengths = near.filter((length) => length >= 0 && length <= 100_000)
  return def.type === 'string' ? lengths.map((length) => 'x'.repeat(length)) : lengths
}

/** The first choice for every part, and then each other choice for one part at a time. */
function varied<Part>(parts: readonly (readonly Part[])[]): Part[][] {
  if (parts.some(({ length }) => !length)) return []
  const first = parts.map((choices) => choices[0] as Part)
  return [
    first,
    ...parts.flatMap((choices, index) =>
      choices.slice(1).map((choice) => first.map((part, at) => (at === index ? choice : part))),
    ),
  ]
}

function candidatesOf(type: Type, of: (inner: Type) => unknown[]): readonly unknown[] {
  const { def } = (type as core.$ZodTypes)._zod
  if ('innerType' in def) return [...of(def.innerType), null, undefined]
  switch (def.type) {
    case 'object': {
      const fields = Object.entries(def.shape).map(([name, field]) => of(field).map((value) => [name, value]))
      return varied(fields).map((entries) => Object.fromEntries(entries))
    }
    case 'array': {
      const items = of(def.element)
      const lengths = [...(atLimits(type) as number[]), 0, 200]
      return [...items.map((item) => [item]), ...lengths.map((length) => Array(length).fill(items[0]))]
    }
    case 'tuple':
      return varied(def.items.map(of))
    case 'record': {
      const [keys, values] = [of(def.keyType), of(def.valueType)]
      const full = values.map((value) => Object.fromEntries(keys.map((key) => [key, value])))
      return [...values.map((value) => ({ [String(keys[0])]: value })), ...full, {}]
    }
    case 'intersection':
      return varied([of(def.left), of(def.right)]).map((sides) => Object.assign({}, ...sides))
    case 'union':
      return def.options.flatMap(of)
    case 'pipe':
      return [...of(def.in), ...of(def.out)]
    case 'lazy':
      return of(def.getter())
    case 'enum':
      return Object.values(def.entries)
    case 'literal':
      return def.values
    default:
      return [...USUAL, ...atLimits(type)]
  }
}

/** Values that the type accepts, which between them take each of its branches and reach each of its limits. */
export function samplesOf(root: ZodType): unknown[] {
  const known = new Map<Type, unknown[]>()
  function of(type: Type, depth: number): unknown[] {
    const found = known.get(type) ?? (depth > DEEPEST ? [] : undefined)
    if (found) return found
    const accepts = (value: unknown) => {
      try {
        return z.safeParse(type, value).success
      } catch {
        return false
      }
    }
    const samples = [...new Set(candidatesOf(type, (inner) => of(inner, depth + 1)))].filter(accepts).slice(0, MOST)
    if (samples.length) known.set(type, samples)
    return samples
  }
  return of(root, 0).filter((value) => value !== undefined)
}
