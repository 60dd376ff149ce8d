import { z } from 'zod'
import { limits, SOURCES } from '../../core/index.js'

export const name = z.string().min(1).max(limits.nameLength)
/** Not `z.json()`: the core checks values, within its limit of nesting. */
export const json = z.unknown().describe('Any JSON value.')
/** The core reads a time. The pattern only tells the document's readers how one starts. */
export const time = z
  .union([z.string(), z.number()], 'Give an ISO 8601 time or epoch milliseconds')
  .meta({ pattern: '^([+-][0-9]{2})?[0-9]{4}-[0-9]{2}-[0-9]{2}' })
export const source = z.enum(SOURCES).describe('`stated` outranks `observed`, which outranks `inferred`.')
export const timeoutMs = z.int().min(0).max(60_000).default(10_000).describe('How long to wait before a 504.')

export const idempotencyKey = name.optional().describe('Makes a retry harmless: requests that share it count once.')

const step = z.union([name, z.number()])
const evidence = z.strictObject({ messages: z.array(name).optional(), quote: z.string().optional() })
const givenEvidence = evidence.extend({ thread: name.optional().describe('The thread that the messages are in.') })

export const noteProvenance = {
  source: source.optional(),
  saidAt: time.optional().describe('When it was said, if not now: ISO 8601 or epoch milliseconds.'),
  session: name.optional(),
  step: step.optional(),
  evidence: givenEvidence.optional(),
  idempotencyKey: name.optional().describe('Makes a retry harmless: writes that share it count once.'),
}

export const claimProvenance = {
  ...noteProvenance,
  confidence: z.number().min(0).max(1).optional(),
  validFrom: time.optional(),
  validTo: time.optional().describe('Exclusive.'),
}

export const syncPoint = {
  seq: z.int().describe("The place in the space's log. It compares only within one epoch."),
  epoch: z.string(),
}

export const stored = { receipt: z.string().describe('Names the commit. Pass it as `after`.'), ...syncPoint }

export const claim = z.object({
  id: z.string(),
  commit: z.string(),
  key: z.string(),
  op: z.string(),
  value: json.optional(),
  source,
  confidence: z.number(),
  saidAt: z.int(),
  recordedAt: z.int(),
  actor: z.string().optional(),
  session: z.string().optional(),
  step: step.optional(),
  evidence: evidence.optional(),
  idempotencyKey: z.string().optional(),
  validFrom: z.int().optional(),
  validTo: z.int().optional(),
  replaces: z.array(z.string()),
  read: z.object({ claims: z.array(z.string()), at: z.int(), stale: z.boolean() }),
})

export const failure = z.object({
  error: z.object({ code: z.string().describe('Stable: branch on this.'), message: z.string() }),
})
