import { isObject, quote } from '../../core/index.js'
import { ENTITY, OBSERVATIONS, RELATIONS } from '../mcp/graph-keys.js'
import { timeOf } from './dates.js'
import type { JsonNode } from './json-node.js'
import { fieldsLeftOut, likenessOf, type Plan, plural, type Write } from './plan.js'

const LISTS = ['entities', 'relations']

/** Forks of the reference server name the type otherwise, or leave it out. Then the fields tell. */
function typeOf(node: JsonNode): unknown {
  const type = node.get('type', '_type').value
  const named = typeof type === 'string' ? likenessOf(type) : undefined
  if (named === 'entity' || named === 'relation') return named
  if (node.has('relationType')) return 'relation'
  return node.has('name') && node.has('entityType') ? 'entity' : named
}

const isEntry = (node: JsonNode) => ['entity', 'relation'].includes(String(typeOf(node)))

/** A graph may leave out a list that is empty. */
function isGraph(node: JsonNode): boolean {
  const lists = LISTS.map((field) => node.get(field).value)
  return (
    lists.every(Array.isArray) ||
    (lists.some(Array.isArray) && lists.every((list) => Array.isArray(list ?? [])) && !isEntry(node))
  )
}

/** The lines of memory.jsonl, the same as a list, or a reply of read_graph. */
function entriesOf(nodes: readonly JsonNode[]): JsonNode[] {
  return nodes.flatMap((node) => {
    if (isGraph(node)) return [...node.get('entities').items(), ...node.get('relations').items()]
    return Array.isArray(node.value) ? node.items() : node
  })
}

export function isMcpFile(nodes: readonly JsonNode[]): boolean {
  const entries = entriesOf(nodes)
  const isEmptyGraph =
    !entries.length &&
    nodes.every(({ value }) => isObject(value) && Object.keys(value).every((field) => LISTS.includes(field)))
  return isEmptyGraph || entries.some(isEntry)
}

const MOST_NAMED = 10

export function readMcpFile(nodes: readonly JsonNode[]): Plan {
  const entities = new Map<string, Write>()
  const items: Write[] = []
  const ends: [name: string, node: JsonNode][] = []
  const warnings = [fieldsLeftOut(nodes.filter(isGraph), LISTS)].filter((one) => one !== false)
  for (const node of entriesOf(nodes)) {
    const type = typeOf(node)
    if (type === 'relation') {
      const [from = '', to = '', relationType] = ['from', 'to', 'relationType'].map((field) => node.get(field).text())
      items.push({ what: 'relation', op: 'add', key: RELATIONS, value: { from, to, relationType }, node })
      ends.push([from, node], [to, node])
    } else if (type === 'entity') {
      const name = node.get('name').text()
      const value = node.get('entityType').text()
      const first = entities.get(name)
      if (!first) entities.set(name, { what: 'entity', op: 'set', key: ENTITY + name, value, node })
      else if (first.value !== value)
        warnings.push(`${quote(name)} has two types; ${quote(String(first.value))} is kept, and not ${quote(value)}.`)
      for (const item of node.get('observations').items()) {
        const text = (typeof item.value === 'object' ? item.get('text', 'content') : item).text()
        const saidAt = timeOf(item.get('timestamp', 'createdAt'))
        items.push({ what: 'observation', op: 'add', key: OBSERVATIONS + name, value: text, saidAt, node: item })
      }
    } else if (typeof type === 'string')
      warnings.push(`Line ${node.source.line} has the type ${quote(type)}, and was left out.`)
    else node.refuse('is neither an entity (name, entityType) nor a relation (from, to, relationType)')
  }
  return {
    items: [...entities.values(), ...items],
    warnings: [...warnings, ...doubts(entities, ends)],
    source: 'inferred',
  }
}

/** Names are exact in a graph, so a near miss is another entity. It is kept as it is, and pointed out. */
function doubts(entities: ReadonlyMap<string, Write>, ends: readonly (readonly [string, JsonNode])[]): string[] {
  const alike = new Map([...entities.keys()].reverse().map((name) => [likenessOf(name), name]))
  const twins = [...entities.keys()].filter((name) => alike.get(likenessOf(name)) !== name)
  const dangling = [...new Map(ends.filter(([name]) => !entities.has(name)))]
  const hint = (name: string) => {
    const other = alike.get(likenessOf(name))
    return other === undefined ? '' : `, only one spelled ${quote(other)}`
  }
  const unnamed = Math.max(0, twins.length - MOST_NAMED) + Math.max(0, dangling.length - MOST_NAMED)
  return [
    ...twins
      .slice(0, MOST_NAMED)
      .map(
        (name) =>
          `${quote(name)} and ${quote(alike.get(likenessOf(name)) ?? '')} are spelled alike, and are kept as two entities.`,
      ),
    ...dangling
      .slice(0, MOST_NAMED)
      .map(
        ([name, node]) =>
          `Line ${node.line()}: a relation points nowhere, as the file has no entity ${quote(name)}${hint(name)}. It is kept.`,
      ),
    ...(unnamed ? [`And so for ${plural(unnamed, 'more name')}.`] : []),
  ]
}
