import { type AuditPage, audit, type Claim, type Explanation, fail, type Memory, pinOf } from '../core/index.js'
import { render } from '../prompt/public.js'
import { inert, notify, printData, table } from './output.js'
import { readSpaces, type SourceFlags } from './read-spaces.js'
import { isDeviceFolder, type Readable, readingPastDamage } from './stores.js'

export interface InspectFlags extends SourceFlags {
  key?: string
  history?: boolean
  limit: number
  cursor?: string
  prompt?: boolean
  tokenBudget?: number
  json?: boolean
}

const timeOf = (millis: number) => new Date(millis).toISOString()
const shown = (value: unknown) => JSON.stringify(value) ?? ''
const tableOr = (empty: string, heading: string[], rows: string[][]) =>
  rows.length ? table([heading, ...rows]) : empty

function describeKey({ value, standing, beaten }: Explanation): string {
  const row = (claim: Claim, status: string) => [
    timeOf(claim.saidAt),
    status,
    claim.source,
    claim.actor ?? '',
    claim.op,
    shown(claim.value),
  ]
  const rows = [
    ...standing.map((claim) => row(claim, 'stands')),
    ...beaten.map(({ claim, reason }) => row(claim, `lost: ${reason}`)),
  ]
  return `${inert(shown(value)) || 'No value.'}\n\n${tableOr('No claims.', ['said', 'status', 'source', 'actor', 'op', 'value'], rows)}`
}

function describeHistory({ entries, next }: AuditPage): string {
  const rows = entries.flatMap(({ recordedAt, commit, actor = '', claims, others }) =>
    [
      ...claims.map(
        ({ source, op, key, value, read }) =>
          `${op} ${key} ${shown(value)} (${source}${read.stale ? ', stale read' : ''})`,
      ),
      ...Object.entries(others).map(([type, count]) => `${count} × ${type}`),
    ].map((change) => [timeOf(recordedAt), commit, actor, change]),
  )
  const more = next ? `\nFor older commits, add --cursor ${next}` : ''
  return tableOr('No commits.', ['recorded', 'commit', 'actor', 'change'], rows) + more
}

function showFacts(memory: Memory, options: InspectFlags): void {
  const view = pinOf(memory.pin())
  const facts = view.entries().map(([key, value]) => {
    const standing = view.state(key)?.standing ?? []
    const [sources, actors] = [standing.map((claim) => claim.source), standing.flatMap((claim) => claim.actor ?? [])]
    return {
      key,
      kind: view.schema.declarationOf(key)?.kind ?? '',
      value,
      sources: [...new Set(sources)],
      actors: [...new Set(actors)],
    }
  })
  printData(options, { facts, conflicts: view.conflicts(), ...memory.status.covered }, ({ conflicts }) => {
    const rows = facts.map(({ key, kind, sources, actors, value }) => [
      key,
      kind,
      sources.join(),
      actors.join(),
      shown(value),
    ])
    const open = conflicts.map(({ key }) => `\n${inert(key)} has an open conflict.`)
    return tableOr('No facts.', ['key', 'kind', 'source', 'actor', 'value'], rows) + open.join('')
  })
}

function show(memory: Memory, options: InspectFlags): void {
  const { key, limit, cursor, tokenBudget } = options
  if (options.history) printData(options, audit(memory, { key, limit, cursor }), describeHistory)
  else if (key !== undefined) printData(options, memory.explain(key), describeKey)
  else if (!options.prompt) showFacts(memory, options)
  else {
    if (!options.schema) notify("Without --schema, the order and the budget's choices may differ from the app's.")
    const { text, tokens, omitted } = render(memory.pin(), { tokenBudget })
    printData(options, { text, tokens, omitted }, () => text)
  }
}

async function showSpaces(store: Readable, options: InspectFlags): Promise<void> {
  const spaces = (await store.spaces()).sort()
  printData(options, { spaces }, () => spaces.map(inert).join('\n') || 'No spaces.')
}

export async function inspect(options: InspectFlags): Promise<void> {
  if (options.space === undefined && options.url === undefined && !isDeviceFolder(options)) {
    if (options.key !== undefined || options.history || options.prompt)
      fail('invalid_argument', 'Name the space with --space.')
    const list = (store: Readable) => showSpaces(store, options)
    return readingPastDamage(options, list, list)
  }
  const history = options.history && options.key === undefined ? 'all' : 'on-demand'
  await readSpaces(options, history, (memory) => show(memory, options))
}
