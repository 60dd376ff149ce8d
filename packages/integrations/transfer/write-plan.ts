import {
  canonicalJson,
  createMemory,
  defineSchema,
  FactweaveError,
  fail,
  getOrAdd,
  hashText,
  inferSchema,
  type Json,
  quote,
  type Replica,
  type Schema,
  type Source,
  sameJson,
} from '../../core/index.js'
import { openThread, type Thread } from '../../prompt/index.js'
import { FILE, spellingIn } from '../files.js'
import { layered } from '../host.js'
import type { Allowance } from './allowance.js'
import { countOf } from './decode.js'
import { importedKeys, type Plan, plural, pluralOf, type Said, someOf, TOKEN, type Write } from './plan.js'
import type { Rehearsal } from './rehearsal.js'
import { type ImportOptions, MOST_IMPORT_BYTES, type Outcome } from './summary.js'

const ITEMS_BETWEEN_PAUSES = 2000

/** Names an item by its content. As an idempotency key, it makes a second import add nothing, on any device. */
function tokenOf(item: Write | Said): string {
  const content =
    item.op === 'say'
      ? [item.thread, item.role, item.text, item.saidAt ?? item.occurrence, ...(item.repeat ? [item.repeat] : [])]
      : [item.key, canonicalJson(item.value), item.occurrence]
  return TOKEN + hashText(JSON.stringify(content))
}

/** Writes items, and notes the keys that the summary should name. */
class ItemWriter {
  readonly outranked = new Set<string>()
  readonly passed = new Set<string>()
  readonly replaced = new Set<string>()
  private readonly replica: Replica
  private readonly source: Source
  private readonly threads = new Map<string, Thread>()

  constructor(replica: Replica, source: Source) {
    this.replica = replica
    this.source = source
  }

  say({ thread: id, role, text, saidAt }: Said, token: string): void {
    const thread = getOrAdd(this.threads, id, () => openThread(createMemory(this.replica), id))
    thread.append({ id: token, role, content: text }, { saidAt, source: this.source })
  }

  write({ op, key, value, saidAt, validTo, quote }: Write, idempotencyKey: string): void {
    const { replica, source } = this
    const before = op === 'set' ? replica.pin().get(key) : undefined
    const cursor = replica.ledger.cursor()
    const { outranked } = replica.commit(
      (draft) => (op === 'increment' ? draft.increment(key, this.rise(key, value)) : draft[op](key, value)),
      { source, saidAt, validTo, idempotencyKey, evidence: quote ? { quote } : undefined },
    )
    if (outranked.length) this.outranked.add(key)
    else if (op === 'set' && !cursor.isBehind && !sameJson(before, value as Json)) this.passed.add(key)
    else if (before !== undefined && !sameJson(before, replica.pin().get(key))) this.replaced.add(key)
  }

  /** A later copy of a record holds the whole count again. */
  private rise(key: string, count: unknown): number {
    if (typeof count !== 'number') fail('invalid_value', `${quote(key)} is a counter, and takes a number.`)
    const earlier =
      this.replica
        .pin()
        .state(key)
        ?.standing.filter(({ fields }) => fields.once?.startsWith(TOKEN)) ?? []
    return earlier.reduce((rest, claim) => rest - Number(claim.value), count)
  }
}

function naming(keys: ReadonlySet<string>, what: string): string[] {
  const named = someOf([...keys].slice(0, 6).map(quote))
  return keys.size ? [`${what} ${plural(keys.size, 'key')}: ${named}.`] : []
}

/** Each line of a text is a record, and a block that agents share is written once for each, so a small file can make much. */
function checkSize({ items }: Plan, schema: Schema, allowance: Allowance): void {
  const { mostItems } = allowance
  let [records, characters] = [0, 0]
  for (const item of items) {
    records++
    if (item.op !== 'say' && typeof item.value === 'string') {
      const isText = schema.declarationOf(item.key)?.kind === 'text'
      const lines = isText ? countOf('\n', item.value, mostItems) : 0
      records += lines
      characters += item.value.length + item.key.length * (lines + 1)
    }
    if (records > mostItems) allowance.refuse(`${mostItems} items and lines of text`, item.node?.line())
    if (characters > MOST_IMPORT_BYTES)
      fail('limit_exceeded', `The file would write over ${MOST_IMPORT_BYTES} characters; split it.`)
  }
}

/** `ownKeys`: the file's keys are the app's, so its schema rules them. */
export async function writePlan(
  rehearsal: Rehearsal,
  plan: Plan,
  ownKeys: boolean,
  options: ImportOptions,
  allowance: Allowance,
): Promise<Outcome> {
  const { ledger, target } = rehearsal
  const schema = ownKeys ? layered(target.schema, inferSchema(ledger, target.scope)) : defineSchema(importedKeys)
  checkSize(plan, schema, allowance)
  const replica = rehearsal.replica(schema)
  const writer = new ItemWriter(replica, options.source ?? plan.source)
  const found: Record<string, number> = {}
  const seen = new Set<string>()
  const hidden = new Set<string>()
  let added = 0
  for (const [done, given] of plan.items.entries()) {
    const isFile = given.op !== 'say' && given.what === 'file'
    const item = isFile ? { ...given, key: FILE + spellingIn(replica.pin(), given.key.slice(FILE.length)) } : given
    if (done && done % ITEMS_BETWEEN_PAUSES === 0) {
      options.onProgress?.({ done, total: plan.items.length })
      await new Promise((resolve) => setTimeout(resolve))
      if (options.signal?.aborted) break
    }
    try {
      const token = tokenOf(item)
      if (seen.has(token)) continue
      seen.add(token)
      found[pluralOf(item.what)] = (found[pluralOf(item.what)] ?? 0) + 1
      const cursor = ledger.cursor()
      if (item.op === 'say') writer.say(item, token)
      else writer.write(item, token)
      if (cursor.isBehind) added++
    } catch (error) {
      if (!(error instanceof FactweaveError) || !item.node) throw error
      fail(error.code, `Line ${item.node.line()}: ${error.message}`)
    }
    // A schema with no keys is inferred from the claims, so it will read whatever a fresh key is given.
    if (item.op !== 'say' && (Object.keys(target.schema.keys).length || target.claims(item.key).length))
      if (target.schema.declarationOf(item.key)?.kind !== schema.declarationOf(item.key)?.kind) hidden.add(item.key)
  }
  const warnings = [
    ...plan.warnings,
    ...naming(writer.replaced, 'History keeps the value that was replaced on'),
    ...naming(writer.outranked, 'A more trusted or later value stands on'),
    ...naming(writer.passed, 'The value was imported before, and a change made since stands on'),
    ...naming(hidden, 'Stored, but not shown until the schema declares'),
  ]
  return { found, added, unchanged: seen.size - added, warnings }
}
