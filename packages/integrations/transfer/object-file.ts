// The one-blob record that most apps start with.
import { type Declaration, earlierWrite, fail, fitsType, isObject, quote, type Schema } from '../../core/index.js'
import { doubtsAbout } from './foreign-file.js'
import { type JsonNode, lineIn } from './json-node.js'
import { type JsonReader, walkJson } from './json-reader.js'
import type { Plan, Write } from './plan.js'

/** Refuses what `JSON.parse` would change without a word. */
function checkExact({ source }: JsonNode): void {
  const refuse = ({ line }: JsonReader, problem: string) =>
    fail('malformed', `Line ${lineIn(source, line)}: ${problem}.`)
  const names: (Set<string> | undefined)[] = []
  walkJson(source.text, {
    name(name, reader) {
      const seen = names[reader.path.length] ?? new Set()
      if (seen.has(name)) refuse(reader, `${quote(name)} is given twice. Keep one`)
      names[reader.path.length] = seen.add(name)
    },
    value(kind, reader, raw) {
      if (kind === 'container') {
        if (reader.path.length >= 100) refuse(reader, 'the value nests too deep')
        names[reader.path.length + 1] = undefined
      } else if (kind === 'plain' && raw.length >= 16 && /^-?\d+$/.test(raw) && String(Number(raw)) !== raw)
        refuse(reader, `${quote(raw)} has more digits than a number keeps. Put it in quotes`)
    },
  })
}

/** The names and patterns that the keys have, or had in an earlier version of the app. */
const namesIn = (schema: Schema) => Object.keys(schema.keys).flatMap((key) => schema.lineageOf?.(key)?.names ?? key)

/** By the last version that had this name. Where a fact has become a set under one name, only an array is the set. */
function declarationFor(schema: Schema, key: string, value: unknown): Declaration | undefined {
  const { versions = [], spellings = [] } = schema.lineageOf?.(key) ?? {}
  const named = versions.flatMap(({ declaration }, at) => (spellings[at] === key ? declaration : [])).reverse()
  const asFact = Array.isArray(value) ? undefined : named.find(({ kind }) => kind === 'fact')
  return asFact ?? named[0] ?? schema.declarationOf(key)
}

/** An earlier version of the app may have kept the record. */
function asToday(write: Write, schema: Schema): Write[] {
  const lineage = schema.lineageOf?.(write.key)
  if (!lineage) return [write]
  const { key, today } = lineage
  const { op, value } = earlierWrite(lineage, write) ?? write
  if (value === undefined) write.node?.refuse(`is a value for ${quote(key)} that its \`up\` cannot convert`)
  if (op !== 'set' || today.declaration.kind !== 'set' || !Array.isArray(value)) return [{ ...write, key, value }]
  return value.map((member) => ({ ...write, op: 'add', key, value: member }))
}

/** A field is a key. The schema says whether a list is a set, and whether an object is a value or a family of keys. */
function writesOf(key: string, node: JsonNode, schema: Schema, unset: string[]): Write[] {
  const { value } = node
  const names = isObject(value) ? namesIn(schema) : []
  if (!names.includes(key) && names.some((name) => name.startsWith(`${key}.`)))
    return node.names().flatMap((name) => writesOf(`${key}.${name}`, node.get(name), schema, unset))
  const declaration = declarationFor(schema, key, value)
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

/** With `isGuess`, nobody has said that the file is the app's own record. */
export function readObjectFile(nodes: readonly JsonNode[], schema: Schema, isGuess: boolean): Plan {
  const [file, extra] = nodes as [JsonNode, ...JsonNode[]]
  const unknown =
    'is in no known format. Expected a ChatGPT, Claude or factweave export, a Letta agent, an MCP graph, a Mem0 list or one JSON object'
  if (extra || !isObject(file.value)) return file.refuse(unknown)
  checkExact(file)
  const doubts = isGuess ? doubtsAbout(file, schema) : []
  const unset: string[] = []
  const items = file
    .names()
    .flatMap((key) => writesOf(key, file.get(key), schema, unset))
    .flatMap((write) => asToday(write, schema))
  return {
    items,
    warnings: [...doubts, ...unset.map((key) => `${quote(key)} is null, and was left out.`)],
    source: 'observed',
  }
}
