// The one-blob record that most apps start with.
import { visit } from 'jsonc-parser'
import { fail, fitsType, isObject, quote, type Schema } from '../../core/index.js'
import { lineAt } from './decode.js'
import type { JsonNode } from './json-node.js'
import type { Plan, Write } from './plan.js'

/** Refuses what `JSON.parse` would change without a word. */
function checkExact({ source: { text, line } }: JsonNode): void {
  const names: Set<string>[] = []
  const refuse = (offset: number, problem: string) =>
    fail('malformed', `Line ${line + lineAt(text, offset) - 1}: ${problem}.`)
  let depth = 0
  const enter = (offset: number) => void (++depth > 100 && refuse(offset, 'the value nests too deep'))
  visit(text, {
    onArrayBegin: enter,
    onArrayEnd: () => void depth--,
    onObjectBegin(offset) {
      enter(offset)
      names[depth] = new Set()
    },
    onObjectEnd: () => void depth--,
    onObjectProperty(name, offset) {
      if (names[depth]?.has(name)) refuse(offset, `${quote(name)} is given twice. Keep one`)
      names[depth]?.add(name)
    },
    onLiteralValue(value, offset, length) {
      const digits = text.slice(offset, offset + length)
      if (typeof value === 'number' && /^-?\d{16,}$/.test(digits) && String(value) !== digits)
        refuse(offset, `${quote(digits)} has more digits than a number keeps. Put it in quotes`)
    },
  })
}

/** A field is a key. The schema says whether a list is a set, and whether an object is a value or a family of keys. */
function writesOf(key: string, node: JsonNode, schema: Schema, unset: string[]): Write[] {
  const { value } = node
  const isFamily =
    !Object.hasOwn(schema.keys, key) && Object.keys(schema.keys).some((name) => name.startsWith(`${key}.`))
  if (isObject(value) && isFamily)
    return Object.keys(value).flatMap((name) => writesOf(`${key}.${name}`, node.get(name), schema, unset))
  const declaration = schema.declarationOf(key)
  const kind = declaration?.kind ?? 'fact'
  if (value === null && declaration && !(kind === 'fact' && fitsType(declaration, null))) {
    unset.push(key)
    return []
  }
  if (kind !== 'set' && kind !== 'list')
    return [{ what: 'fact', op: kind === 'counter' ? 'increment' : 'set', key, value, node }]
  const counts = new Map<string, number>()
  return node.items().map((item) => {
    const json = JSON.stringify(item.value)
    const occurrence = kind === 'list' ? (counts.get(json) ?? 0) : 0
    counts.set(json, occurrence + 1)
    return { what: 'fact', op: kind === 'set' ? 'add' : 'append', key, value: item.value, occurrence, node: item }
  })
}

export function readObjectFile(nodes: readonly JsonNode[], schema: Schema): Plan {
  const [file, extra] = nodes as [JsonNode, ...JsonNode[]]
  const unknown =
    'is in no known format. Expected a Letta agent, an MCP graph, a Mem0 list, an export or one JSON object'
  if (extra || !isObject(file.value)) return file.refuse(unknown)
  checkExact(file)
  const unset: string[] = []
  const items = Object.keys(file.value).flatMap((key) => writesOf(key, file.get(key), schema, unset))
  return { items, warnings: unset.map((key) => `${quote(key)} is null, and was left out.`), source: 'observed' }
}
