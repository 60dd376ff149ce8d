// The JSON Lines export: a header, then each record under its own id, with its fields spelled out.
import {
  type Commit,
  fail,
  idOf,
  isId,
  isObject,
  type Ledger,
  limits,
  parseFields,
  positionOf,
  RECORD_FORMAT,
  SOURCES,
  StoredRecord,
  tombstonesAt,
} from '../../core/index.js'
import { timeOf } from './dates.js'
import { JsonNode } from './json-node.js'

const EXPORT_VERSION = 1

const NAMES = new Map(
  Object.entries({
    f: 'format',
    t: 'type',
    c: 'inCommit',
    k: 'key',
    v: 'value',
    at: 'recordedAt',
    said: 'saidAt',
    src: 'source',
    conf: 'confidence',
    ev: 'evidence',
    once: 'idempotencyKey',
    rep: 'replaces',
    from: 'validFrom',
    to: 'validTo',
  }),
)
const STORED_NAMES = new Map(Array.from(NAMES, ([stored, name]) => [name, stored]))
const TIMES = new Set(['at', 'said', 'readAt', 'from', 'to'])

function spellOut(body: string): Record<string, unknown> | undefined {
  const fields: Record<string, unknown> = JSON.parse(body)
  const clashes = (name: string) => STORED_NAMES.has(name) || ['id', 'actor', 'raw', 'deleted'].includes(name)
  if (fields.f !== RECORD_FORMAT || JSON.stringify(fields) !== body || Object.keys(fields).some(clashes))
    return undefined
  const spell = (name: string, value: unknown) =>
    TIMES.has(name) ? new Date(value as number).toISOString() : name === 'src' ? SOURCES[value as number] : value
  return Object.fromEntries(
    Object.entries(fields).map(([name, value]) => [NAMES.get(name) ?? name, spell(name, value)]),
  )
}

/** A record that would not come back byte for byte, such as one of a later format, goes as its raw text. */
const recordLine = ({ id, actor, body }: StoredRecord) =>
  JSON.stringify({ id, actor, ...(spellOut(body) ?? { raw: body }) })

/** The same records give the same lines on every replica. */
export function exportLines(space: string, ledger: Ledger): string[] {
  const lines: string[] = []
  for (const [writer, end] of [...ledger.vector()].sort((a, b) => a[0] - b[0])) {
    let next = 0
    const buryUpTo = (clock: number) =>
      clock > next && lines.push(JSON.stringify({ id: idOf(writer, next), deleted: clock - next }))
    for (const record of ledger.within([writer, 0, end])) {
      buryUpTo(record.clock)
      lines.push(recordLine(record))
      next = record.clock + 1
    }
    buryUpTo(end)
  }
  return [JSON.stringify({ factweave: 'export', version: EXPORT_VERSION, space, lines: lines.length }), ...lines]
}

export const isExport = (nodes: readonly JsonNode[]) => nodes.some((node) => node.get('factweave').value === 'export')

/** The exporter's own spelling is taken as it is: its years can have six digits or a sign. */
const millisOf = (node: JsonNode) => (/^[+-]\d{6}-/.test(String(node.value)) ? Date.parse(node.text()) : timeOf(node))

function bodyOf(node: JsonNode): string {
  if (node.has('raw')) return node.get('raw').innerJson()
  const names = Object.keys(node.value as object).filter((name) => name !== 'id' && name !== 'actor')
  const fields = names.map((name) => {
    const [stored, field] = [STORED_NAMES.get(name) ?? name, node.get(name)]
    if (stored === 'src') return [stored, (SOURCES as readonly unknown[]).indexOf(field.value)]
    return [stored, TIMES.has(stored) ? millisOf(field) : field.value]
  })
  return JSON.stringify(Object.fromEntries(fields))
}

function pieceOf(node: JsonNode): Commit {
  const id = node.get('id').value
  if (!isObject(node.value) || !isId(id)) return node.get('id').refuse('must be the id of a record')
  const { writer, clock } = positionOf(id)
  const size = node.has('deleted') ? node.get('deleted').value : 1
  if (
    !Number.isSafeInteger(writer) ||
    !writer ||
    typeof size !== 'number' ||
    !Number.isInteger(size) ||
    size < 1 ||
    clock + size > limits.clock
  )
    return node.refuse('has an id or a count out of range')
  if (node.has('deleted')) return tombstonesAt([writer, clock, size])
  const body = bodyOf(node)
  try {
    // The value is left out: a ledger reads it again from the body.
    const { f, t } = parseFields(body, id)
    return { writer, clock, size, records: [new StoredRecord(writer, clock, { f, t }, body)], elided: undefined }
  } catch (error) {
    return fail('malformed', `Line ${node.source.line}: ${(error as Error).message}`)
  }
}

/** Each line's record or stretch of tombstones, with a node that keeps only its line and its actor. */
export function readExport(nodes: Iterable<JsonNode>): Map<Commit, JsonNode> {
  const pieces = new Map<Commit, JsonNode>()
  let header: JsonNode | undefined
  for (const node of nodes) {
    if (header || !node.has('factweave')) {
      pieces.set(pieceOf(node), new JsonNode({ actor: node.get('actor').value }, node.source))
      continue
    }
    header = node
    const version = header.get('version')
    if (version.value !== EXPORT_VERSION)
      version.refuse(`is not ${EXPORT_VERSION}; upgrade factweave`, 'unsupported_version')
  }
  const lines = header?.get('lines') ?? fail('malformed', 'Line 1 is not the header of an export.')
  if (lines.value !== pieces.size)
    lines.refuse(`is ${lines.value}, but ${pieces.size} follow: the file was cut short or edited`)
  return pieces
}
