import {
  type Draft,
  fail,
  type KeyOf,
  type Memory,
  quote,
  type Receipt,
  replicaOf,
  type Schema,
  type WriteOptions,
} from '../../core/index.js'
import { withLines, withReplacement } from './string-edits.js'

export interface InsertOptions extends WriteOptions {
  /** Counted from 1 in the view that was read; 0 is the top. Default: the last line. */
  afterLine?: number | undefined
}

function textIn(draft: Draft, key: string, ...given: unknown[]): string {
  const kind = draft.schema.declarationOf(key)?.kind
  if (!kind) fail('unknown_key', `The schema does not declare ${quote(String(key))}. Declare it as text().`)
  if (kind !== 'text') fail('wrong_kind', `${quote(key)} is a ${kind}; only a text() can be edited by line.`)
  if (given.some((value) => typeof value !== 'string')) fail('invalid_value', `Edit ${quote(key)} with strings.`)
  return (draft.get(key) as string | undefined) ?? ''
}

/** Whether the commit is a retry, which must succeed although its first try took the target away. */
const isRetry = (draft: Draft, key: string, token: string | undefined) =>
  token !== undefined && draft.basis.replica.claims(key).find((claim) => claim.fields.once === token)

/** Stages a replacement, if every line that it touches is still as the writer read it. */
export function replaceIn(draft: Draft, key: string, target: string, replacement: string): void {
  const read = textIn(draft, key, target, replacement)
  const staged = draft.staging.records.length
  const present = new Set(draft.present.state(key)?.heads.map((claim) => claim.id))
  const lines = new Set(draft.basis.state(key)?.standing.map((claim) => claim.id))
  draft.set(key, withReplacement(read, target, replacement, key))
  const replaced = draft.staging.records
    .slice(staged)
    .flatMap((claim) => (claim.op === 'retract' ? claim.replaces : []))
  const now = (draft.present.get(key) as string | undefined) ?? ''
  if (!now.includes(target) || replaced.some((id) => lines.has(id) && !present.has(id))) {
    fail('stale_read', `${quote(target)} in ${quote(key)} has changed since it was read. Read it again.`)
  }
}

/** Adds whole lines to a text. */
export function insertText<S extends Schema>(
  memory: Memory<S>,
  key: KeyOf<S, 'text'>,
  text: string,
  { afterLine, ...options }: InsertOptions = {},
): Receipt {
  return replicaOf(memory).commit(
    (draft) => draft.set(key, withLines(textIn(draft, key, text), text, afterLine)),
    options,
  )
}

/**
 * Replaces the one occurrence of `target`. Fails with `not_found` if there is none, and with `stale_read`
 * if its lines have changed since `basedOn`. Changes elsewhere in the text are kept.
 */
export function replaceText<S extends Schema>(
  memory: Memory<S>,
  key: KeyOf<S, 'text'>,
  target: string,
  replacement: string,
  options: WriteOptions = {},
): Receipt {
  return replicaOf(memory).commit((draft) => {
    const first = isRetry(draft, key, options.idempotencyKey)
    if (first) draft.staging.repeats = first.commit
    else replaceIn(draft, key, target, replacement)
  }, options)
}
