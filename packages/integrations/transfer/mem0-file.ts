import { canonicalJson, fail, quote } from '../../core/index.js'
import { endOf, timeOf } from './dates.js'
import type { JsonNode } from './json-node.js'
import { fieldsLeftOut, holdsAny, likenessOf, MEMORIES, type Plan, plural, type Write } from './plan.js'

const listIn = (node: JsonNode) => (Array.isArray(node.value) ? node : node.get('results', 'memories', 'data'))
const isEntry = (node: JsonNode) => typeof node.get('memory').value === 'string'
/** What Mem0's command line prints around its `data`. */
const isEnvelope = (node: JsonNode) => ['status', 'command', 'data'].every((field) => node.has(field))

/** A page of the list reply, a bare list, or a memory on each line, each perhaps in an envelope. */
function entriesOf(nodes: readonly JsonNode[]): JsonNode[] {
  return nodes
    .map((node) => (isEnvelope(node) ? node.get('data') : node))
    .flatMap((node) => (Array.isArray(listIn(node).value) ? listIn(node).items() : node))
}

export function isMem0File(nodes: readonly JsonNode[]): boolean {
  const [first] = nodes
  if (!first) return false
  const isOfCommand = isEnvelope(first) && ['list', 'search', 'get'].includes(String(first.get('command').value))
  if (isOfCommand && !holdsAny(first.get('data'))) return true
  // An app's own record may have a field named `memory`.
  if (nodes.length === 1 && isEntry(first)) return first.has('id') && first.has('hash')
  const { value } = first.get('results')
  return (Array.isArray(value) && !value.length && first.has('next')) || entriesOf(nodes).some(isEntry)
}

const PAGE_FIELDS = ['results', 'memories', 'relations', 'count', 'next', 'previous', 'total']
const ENVELOPE_FIELDS = ['status', 'command', 'data', 'duration_ms', 'scope', 'error']

/** A member is its text alone, so that equal ones coincide. What else an entry says is quoted as the claim's evidence. */
function detailsOf(node: JsonNode): string[] {
  const details = ['categories', 'metadata', 'agent_id', 'run_id', 'app_id']
    .map((field) => [field, node.get(field, field.replace('_id', 'Id'))] as const)
    .filter(([field, detail]) => holdsAny(detail) || (field.endsWith('_id') && detail.value))
    .map(([field, { value }]) => [field, value])
  return details.length ? [canonicalJson(Object.fromEntries(details))] : []
}

export function readMem0File(nodes: readonly JsonNode[], user: string | undefined): Plan {
  for (const status of nodes.filter(isEnvelope).map((node) => node.get('status')))
    if (status.value !== 'success') status.refuse(`is ${quote(String(status.value))}, so the command listed nothing`)
  const all = entriesOf(nodes)
  const userOf = (node: JsonNode) => String(node.get('user_id', 'userId').value ?? '').normalize()
  const users = [...new Set(all.map(userOf))].filter(Boolean)
  const named = users.slice(0, 5).map(quote).join(', ') || 'none'
  if (user === undefined && users.length > 1)
    fail('invalid_argument', `The file holds the memories of ${users.length} users (${named}). Choose one with --user.`)
  if (user !== undefined && !users.includes(user))
    fail('not_found', `The file has no memory of the user ${quote(user)}. Its users: ${named}.`)
  const entries = all.filter((node) => user === undefined || userOf(node) === user)

  const memories = new Map<string, Write>()
  const details = new Map<string, Set<string>>()
  for (const node of entries) {
    // A reply to `add` also lists what it deleted.
    if (node.get('event').value === 'DELETE') continue
    const value = node.get('memory').text().trim()
    const saidAt = timeOf(node.get('updated_at', 'updatedAt')) ?? timeOf(node.get('created_at', 'createdAt'))
    const validTo = endOf(node.get('expiration_date', 'expirationDate'))
    const likeness = likenessOf(value)
    for (const detail of detailsOf(node))
      details.set(likeness, (details.get(likeness) ?? new Set<string>()).add(detail))
    const twin = memories.get(likeness)
    if (value && (!twin || (saidAt ?? 0) > (twin.saidAt ?? 0)))
      memories.set(likeness, { what: 'fact', op: 'add', key: MEMORIES, value, saidAt, validTo, node })
  }
  const items = Array.from(memories, ([likeness, write]) => ({
    ...write,
    quote: [...(details.get(likeness) ?? [])].join('\n') || undefined,
  }))
  const ownerless = user === undefined ? 0 : all.filter((node) => !userOf(node)).length
  const warnings = [
    memories.size < entries.length &&
      `Left out as repeated, deleted or blank: ${plural(entries.length - memories.size, 'memory')}.`,
    ownerless > 0 && `Left out, as of no user: ${plural(ownerless, 'memory')}.`,
    fieldsLeftOut(
      nodes.filter((node) => !isEntry(node)),
      [...PAGE_FIELDS, ...ENVELOPE_FIELDS],
    ),
    nodes.some((node) => holdsAny(node.get('relations'))) && 'Left out: the relations of its graph.',
    !!nodes.at(-1)?.get('next').value && 'This is one page of a longer list. Import the other pages too.',
  ].filter((warning) => warning !== false)
  return { items, warnings, source: 'inferred' }
}
