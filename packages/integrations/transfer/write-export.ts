import { encodeUpdate, fail, sameJson } from '../../core/index.js'
import { readExport } from './export-format.js'
import type { JsonNode } from './json-node.js'
import { plural } from './plan.js'
import type { Rehearsal } from './rehearsal.js'
import type { ImportOptions, Outcome } from './summary.js'

/** An export merges as a replica would: each record keeps its id, so its provenance, and is held once. */
export function writeExport(
  { ledger, target }: Rehearsal,
  nodes: readonly JsonNode[],
  options: ImportOptions,
): Outcome {
  const pieces = readExport(nodes)
  const records = [...pieces.keys()].flatMap((piece) => piece.records)
  const { commits, removed } = ledger.merge([encodeUpdate(pieces.keys())])
  for (const [{ writer, clock, records }, node] of pieces) {
    if (clock >= ledger.clockOf(writer)) node.refuse('follows a missing record, or is part of an incomplete commit')
    for (const { id, body } of records) {
      const held = ledger.store.get(id)?.body ?? body
      if (held !== body && !sameJson(JSON.parse(held), JSON.parse(body)))
        node.refuse('differs from another record with its id. Records never change: write a new value instead')
    }
  }
  const lost = removed.filter(({ id }) => target.ledger.store.get(id)).length
  if (lost && !options.allowErasure)
    fail(
      'invalid_argument',
      `The export orders the erasure of ${plural(lost, 'record')} that this memory holds. If it is the same person's, pass --allow-erasure.`,
    )
  const added = commits.flatMap((commit) => commit.records).filter(({ gone }) => !gone).length
  const dead = records.filter(({ id }) => !ledger.store.get(id)).length
  const warnings = [
    lost > 0 && `It erases ${plural(lost, 'record')} here.`,
    dead > 0 && `Left out, as erased or pruned here: ${plural(dead, 'record')}.`,
  ].filter((warning) => warning !== false)
  return { found: { records: records.length }, added, unchanged: records.length - added, warnings }
}
