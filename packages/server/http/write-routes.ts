import { z } from 'zod'
import { note, noteIdFor } from '../../agent/notes/note.js'
import {
  bucketOf,
  type Draft,
  type EraseTarget,
  type Evidence,
  fail,
  fetchFound,
  loadAndErase,
  type Memory,
  NOTE,
  QUERY_LIMIT,
  quote,
  type Receipt,
  replicaOf,
  type Schema,
  subjects,
  subjectsOf,
  type WaitOptions,
} from '../../core/index.js'
import { stageEarlier } from './earlier-writes.js'
import { writing } from './lend-memory.js'
import { assertNotErasedSince } from './retries.js'
import { defineRoute } from './route.js'
import { claimProvenance, idempotencyKey, json, name, noteProvenance, source, stored, timeoutMs } from './shapes.js'

const MAX_WRITES = 10_000

const common = { key: name, ...claimProvenance }
const value = json.refine((given) => given !== undefined, 'Give a value')
const write = z.discriminatedUnion('op', [
  z.strictObject({
    op: z.literal('set'),
    ...common,
    value,
    kind: z.enum(['fact', 'text', 'max', 'min']).optional().describe('For a new key on a server with no schema.'),
  }),
  z.strictObject({ op: z.enum(['add', 'remove', 'append']), ...common, value }),
  z.strictObject({ op: z.literal('increment'), ...common, value: z.int().optional().describe('Default 1.') }),
  z.strictObject({ op: z.literal('retract'), ...common }),
  z.strictObject({ op: z.literal('resolve'), ...common, value: json.optional().describe('Left out, it retracts.') }),
])
type Write = z.output<typeof write>

/** The operation that each key would be stored under, which gives a new key its kind. */
function storedOps(writes: readonly Write[]): Map<string, string> {
  const OPS = { fact: 'set', text: 'line', max: 'max', min: 'min' }
  const ops = new Map<string, string>()
  for (const one of writes) {
    if (one.op === 'retract' || one.op === 'resolve' || ops.has(one.key)) continue
    ops.set(one.key, one.op === 'set' ? OPS[one.kind ?? 'fact'] : one.op)
  }
  return ops
}

/** Or else a write meant for a maximum could lower a fact. */
function checkKind(schema: Schema, one: Write): void {
  if (one.op !== 'set' || !one.kind) return
  const kind = schema.declarationOf(one.key)?.kind ?? one.kind
  if (kind !== one.kind) fail('wrong_kind', `${quote(one.key)} is a ${kind}, not a ${one.kind}.`)
}

function apply(draft: Draft, one: Write): void {
  if (stageEarlier(draft, one)) return
  const key = draft.basis.replica.nameOf(one.key)
  if (one.op === 'retract') draft.retract(key, one)
  else if (one.op === 'increment') draft.increment(key, one.value, one)
  else draft[one.op](key, one.value, one)
}

/** A write that cites a message learns its thread, and whether it was erased, from the message itself. */
export async function fetchCited(
  memory: Memory,
  citers: readonly { evidence?: Evidence | undefined }[],
  wait: WaitOptions,
) {
  const cited = citers.flatMap(({ evidence }) => evidence?.messages ?? [])
  const buckets = [...new Set(cited.map(subjects.message).map(bucketOf))]
  while (buckets.length) {
    const query = { of: 'subjects', buckets: buckets.splice(0, QUERY_LIMIT), count: QUERY_LIMIT } as const
    await fetchFound(replicaOf(memory), query, wait)
  }
}

export async function onDisk(receipt: Receipt, options: WaitOptions) {
  const { seq, epoch } = await receipt.synced(options)
  return { receipt: receipt.id, seq, epoch }
}

export const writeRoute = defineRoute(
  {
    name: 'write',
    method: 'POST',
    summary: 'Store writes as one commit, all or nothing. A 200 means that it is on disk.',
    input: z.strictObject({
      writes: z
        .array(write)
        .min(1)
        .max(MAX_WRITES)
        .describe("Each takes the commit's provenance unless it has its own."),
      ...claimProvenance,
      basedOn: z.string().optional().describe('The `version` that the writer read. Default: the current one.'),
      ifUnchanged: z
        .union([z.boolean(), z.array(name)])
        .optional()
        .describe('Compare-and-swap: 409 if the written keys, or those listed, have changed since `basedOn`.'),
      timeoutMs,
    }),
    output: z.object({
      ...stored,
      outranked: z.array(z.string()).describe('Keys on which the write was kept, but lost to another claim.'),
    }),
  },
  async ({ writes, timeoutMs, ...options }, call) => {
    if (options.ifUnchanged && options.basedOn === undefined)
      fail('invalid_argument', 'ifUnchanged needs basedOn: the `version` that came with the facts that you read.')
    if (!options.source && writes.some((one) => !one.source))
      fail('missing_source', 'Give a source, for the commit or for each write: "stated", "observed" or "inferred".')
    return writing(call, { timeoutMs, ops: storedOps(writes) }, async (memory) => {
      const wait = { signal: call.signal, timeoutMs }
      await fetchCited(memory, [options, ...writes], wait)
      for (const one of writes) checkKind(replicaOf(memory).schema, one)
      const receipt = replicaOf(memory).commit((draft) => {
        for (const one of writes) apply(draft, one)
        for (const record of draft.staging.records) assertNotErasedSince(call, memory, subjectsOf(record))
      }, options)
      return { ...(await onDisk(receipt, wait)), outranked: receipt.outranked }
    })
  },
)

export const notesRoute = defineRoute(
  {
    name: 'notes',
    method: 'POST',
    summary: 'Remember raw text. Packs show it at once, until a consolidator has made facts of it.',
    input: z.strictObject({ text: z.string().meta({ pattern: '\\S' }), ...noteProvenance, source, timeoutMs }),
    output: z.object({ ...stored, noteId: z.string().describe('What `erase` takes as `message`.') }),
  },
  ({ text, timeoutMs, ...options }, call) =>
    writing(call, { timeoutMs }, async (memory) => {
      const wait = { signal: call.signal, timeoutMs }
      await fetchCited(memory, [options], wait)
      const key = options.idempotencyKey
      const isNew = () =>
        !replicaOf(memory)
          .ledger.records(NOTE)
          .some(({ fields }) => fields.once === key)
      if (key && call.firstTriedAt !== undefined && isNew())
        assertNotErasedSince(
          call,
          memory,
          [noteIdFor(key), ...(options.evidence?.messages ?? [])].map(subjects.message),
        )
      const receipt = note(memory, text, options)
      return { ...(await onDisk(receipt, wait)), noteId: receipt.noteId }
    }),
)

export const eraseRoute = defineRoute(
  {
    name: 'erase',
    method: 'POST',
    summary: 'Delete a key, a member, a message, a thread or the whole space for good, on every replica.',
    input: z
      .strictObject({
        key: name.optional(),
        member: json.optional().describe('With `key`: only this member of a set, or entry of a list.'),
        message: name.optional().describe('The id of a message or a note.'),
        thread: name.optional(),
        space: name.optional().describe("Everything. Repeat the space's name, as a check."),
        dryRun: z.boolean().optional().describe('Report what would go, and change nothing.'),
        citedMessages: z.boolean().optional().describe('With `key`: also the messages and notes that it cites.'),
        citingFacts: z.boolean().optional().describe('With `message` or `thread`: also the claims that cite it.'),
        idempotencyKey,
        timeoutMs,
      })
      .refine(({ key, member }) => member === undefined || key !== undefined, 'member needs a key'),
    output: z.object({
      ...z.object(stored).partial().shape,
      keys: z.array(z.string()).describe('Keys that lose claims.'),
      records: z.record(z.string(), z.int()).describe('How many records go, by type.'),
      urls: z
        .array(z.string())
        .optional()
        .describe('The URLs of the attachments that go, if any. Delete what they lead to.'),
      repeated: z.literal(true).optional().describe('An earlier try has erased it, so the lists are empty.'),
    }),
  },
  ({ timeoutMs, dryRun, citedMessages, citingFacts, idempotencyKey, ...target }, call) =>
    writing(call, { timeoutMs }, async (memory) => {
      const options = { dryRun, citedMessages, citingFacts, idempotencyKey, signal: call.signal, timeoutMs }
      const { receipt, keys, records, urls, repeated } = await loadAndErase(memory, target as EraseTarget, options)
      return {
        ...(receipt && (await onDisk(receipt, { signal: call.signal, timeoutMs }))),
        keys,
        records,
        ...(urls.length > 0 && { urls: [...urls] }),
        repeated,
      }
    }),
)
