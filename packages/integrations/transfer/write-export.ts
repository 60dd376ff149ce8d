import { type Commit, encodeUpdate, fail, type Ledger, quote, sameJson } from '../../core/index.js'
import { readExport } from './export-format.js'
import type { JsonNode } from './json-node.js'
import { plural } from './plan.js'
import type { Rehearsal } from './rehearsal.js'
import type { ImportOptions, Outcome } from './summary.js'

/**
 * A server would take the actor's own records and leave the others', so the file would arrive in part. A former server's
 * notes of who wrote what are dropped instead: the new one makes its own.
 */
function limitTo(actor: string, pieces: Map<Commit, JsonNode>, held: Ledger): void {
  const foreign = [...pieces].filter(
    ([{ writer, clock }, node]) => clock >= held.clockOf(writer) && (node.get('actor').value ?? actor) !== actor,
  )
  const isNote = ({ records }: Commit) => records.every(({ type }) => type === 'writer' || type === 'binding')
  const [, node] = foreign.find(([piece]) => !isNote(piece)) ?? []
  if (node)
    fail(
      'forbidden',
      `Line ${node.source.line} was written by ${quote(node.get('actor').text())}, and the token is for ${quote(actor)}. Nothing was imported: use a token that may relay and erase.`,
    )
  const writers = new Set(foreign.map(([{ writer }]) => writer))
  for (const piece of pieces.keys()) if (writers.has(piece.writer)) pieces.delete(piece)
}

/** An export merges as a replica would: each record keeps its id, so its provenance, and is held once. */
export function writeExport({ ledger, target }: Rehearsal, nodes: Iterable<JsonNode>, options: ImportOptions): Outcome {
  const pieces = readExport(nodes)
  if (options.onlyActor !== undefined) limitTo(options.onlyActor, pieces, ledger)
  const records = [...pieces.keys()].flatMap((piece) => piece.records)
  const { commits, removed } = ledger.merge([encodeUpdate(pieces.keys())])
  for (const [{ writer, clock, records }, node] of pieces) {
    if (clock >= ledger.clockOf(writer)) node.refuse('follows a missing record, or is part of an incomplete commit')
    for (const { id, body } of records) {
      const held = ledger.get(id)?.body ?? body
      if (held !== body && !sameJson(JSON.parse(held), JSON.parse(body)))
        node.refuse('differs from another record with its id. Records never change: write a new value instead')
    }
  }
  const lost = removed.filter(({ id }) => target.ledger.get(id)).length
  if (lost && !options.allowErasure)
    fail(
      'invalid_argument',
      `The export orders the erasure of ${plural(lost, 'record')} that this memory holds. If it is the same person's, pass --allow-erasure.`,
    )
  const added = commits.flatMap((commit) => commit.records).filter(({ gone }) => !gone).length
  const dead = records.filter(({ id }) => !ledger.get(id)).length
  const warnings = [
    lost > 0 && `It erases ${plural(lost, 'record')} here.`,
    dead > 0 && `Left out, as erased or pruned here: ${plural(dead, 'record')}.`,
  ].filter((warning) => warning !== false)
  return { found: { records: records.length }, added, unchanged: records.length - added, warnings }
}
