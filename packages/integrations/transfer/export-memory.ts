import { type AnyMemory, fail, hasStandIns, inferSchema, quote, Replica, replicaOf } from '../../core/index.js'
import { layered } from '../host.js'
import { exportLines } from './export-format.js'
import { exportMarkdown } from './export-markdown.js'

export interface ExportOptions {
  /** `jsonl`, the default, holds every record and imports back. `markdown` is for reading. */
  format?: 'jsonl' | 'markdown' | undefined
  /** Lists records that a bound Y.Doc has lost as deleted. Without it, `jsonl` then throws `missing_records`. */
  allowMissing?: boolean | undefined
}

/** The whole space, with keys that the schema does not declare. */
export function exportMemory(memory: AnyMemory, { format = 'jsonl', allowMissing }: ExportOptions = {}): string {
  const { options, ledger, schema, scope } = replicaOf(memory)
  if (ledger.elided)
    fail('not_loaded', 'An export needs history that is not on this device. `await loadHistory(memory)` first.')
  if (format === 'jsonl' && !allowMissing && hasStandIns(ledger))
    fail('missing_records', 'The doc has lost records. Bind a peer that has them, or give them up with allowMissing.')
  if (format === 'jsonl') return `${exportLines(memory.space, ledger).join('\n')}\n`
  if (format !== 'markdown') fail('invalid_argument', `format is ${quote(String(format))}; give "jsonl" or "markdown".`)
  return exportMarkdown(
    memory.space,
    new Replica({ ...options, schema: layered(schema, inferSchema(ledger, scope)) }).pin(),
  )
}
