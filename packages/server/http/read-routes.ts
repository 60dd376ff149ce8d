import { z } from 'zod'
import { pack } from '../../agent/pack/pack.js'
import { audit, describeClaim, fail, pinOf } from '../../core/index.js'
import { reading } from './lend-memory.js'
import { defineRoute } from './route.js'
import { claim, json, name, syncPoint, time, timeoutMs } from './shapes.js'

/** A large space would otherwise list far more than the text holds. */
const MOST_OMITTED = 100

const next = z.string().optional().describe('The `cursor` of the next page. Left out on the last.')
const version = z.string().describe('Names what was read. Pass it as `basedOn`, or as `version` to read it again.')

export const factsRoute = defineRoute(
  {
    name: 'facts',
    method: 'GET',
    summary: 'Read the keys that have a value, in order. It sees every write that any node has acknowledged.',
    input: z.strictObject({
      key: z.array(name).optional().describe('Only these keys. Repeat the parameter for each.'),
      prefix: z.string().default(''),
      explain: z.boolean().optional().describe('Add the claims behind each value.'),
      asOf: time.optional().describe('What was true at this time.'),
      knownAt: time.optional().describe('What was believed at this time.'),
      version: z.string().optional().describe('Read an earlier answer again, so that its pages hold still.'),
      limit: z.int().min(1).max(10_000).default(1000),
      cursor: name.optional(),
      timeoutMs,
    }),
    output: z.object({
      facts: z.array(z.object({ key: z.string(), kind: z.string(), value: json, claims: z.array(claim).optional() })),
      conflicts: z
        .array(z.object({ key: z.string(), claims: z.array(claim) }))
        .describe('Among the keys of this page.'),
      next,
      version,
      lostRecords: z.int().describe('Records erased, pruned or refused from under this `version`.'),
      ...syncPoint,
    }),
  },
  ({ key: only, prefix, explain, asOf, knownAt, version, limit, cursor = '', timeoutMs }, call) => {
    if (version !== undefined && (asOf ?? knownAt) !== undefined)
      fail('invalid_argument', 'A version holds its own times. Leave out asOf and knownAt.')
    return reading(call, { timeoutMs }, async (memory, point) => {
      const wait = { signal: call.signal, timeoutMs }
      const view = pinOf(version === undefined ? memory.pin({ asOf, knownAt }) : await memory.at(version, wait))
      const keys = [...new Set(only ?? view.keys())].filter((key) => key.startsWith(prefix) && key > cursor).sort()
      const facts = []
      const conflicts = []
      let next: string | undefined
      for (const key of keys) {
        const state = view.state(key)
        if (!state) continue
        const { value, declaration } = state
        if (value !== undefined && facts.length === limit) {
          next = facts.at(-1)?.key
          break
        }
        const rivals = declaration.rule.conflict?.(state)
        if (rivals) conflicts.push({ key, claims: rivals.map(describeClaim) })
        if (value === undefined) continue
        facts.push({
          key,
          kind: declaration.kind,
          value,
          claims: explain ? state.standing.map(describeClaim) : undefined,
        })
      }
      // A conflict past the cursor belongs to the next page.
      const onPage = conflicts.filter(({ key }) => next === undefined || key <= next)
      return { facts, conflicts: onPage, next, version: view.version, lostRecords: view.lostRecords, ...point }
    })
  },
)

export const historyRoute = defineRoute(
  {
    name: 'history',
    method: 'GET',
    summary: 'Who changed what, when and on what read: commits, newest first.',
    input: z.strictObject({
      key: name.optional().describe("Only this key's claims."),
      actor: name.optional(),
      limit: z.int().min(1).max(1000).default(100),
      cursor: z.string().optional(),
      timeoutMs,
    }),
    output: z.object({
      entries: z.array(
        z.object({
          commit: z.string(),
          actor: z.string().optional(),
          session: z.string().optional(),
          recordedAt: z.int(),
          claims: z.array(claim),
          others: z.record(z.string(), z.int()).describe('How many other records the commit holds, by type.'),
        }),
      ),
      next,
      ...syncPoint,
    }),
  },
  ({ timeoutMs, ...options }, call) =>
    reading(call, { timeoutMs, history: options.key === undefined ? 'all' : 'on-demand' }, async (memory, point) => ({
      ...audit(memory, options),
      ...point,
    })),
)

export const packRoute = defineRoute(
  {
    name: 'pack',
    method: 'POST',
    summary: 'Memory as text for a prompt. It waits for the writes that it is told of, or fails: it is never stale.',
    input: z.strictObject({
      query: z.string().max(100_000).optional().describe('What to keep first when the budget is short.'),
      tokenBudget: z.int().min(0).optional(),
      after: z
        .union([name, z.array(name).max(1000)])
        .optional()
        .describe('Receipts whose writes must be in the text.'),
      minSeq: z.int().min(0).optional(),
      epoch: name.optional().describe('The epoch of `minSeq`. After a restore the answer is 409.'),
      handoff: z
        .string()
        .optional()
        .describe("A client's `handoff(memory)`. Its writes are admitted under this token."),
      timeoutMs,
    }),
    output: z.object({
      text: z.string(),
      coveredSeq: z.int(),
      epoch: z.string().optional(),
      freshnessLagMs: z.number(),
      version,
      tokens: z.int(),
      omitted: z.array(z.string()).describe(`The first ${MOST_OMITTED} keys that the budget left out.`),
      omittedCount: z.int(),
    }),
  },
  async ({ handoff, after = [], minSeq: seq = 0, epoch, ...options }, call) => {
    const { hub, space, grant, signal } = call
    const { timeoutMs } = options
    const handed = handoff === undefined ? [] : (await hub.admit({ space, handoff, grant, signal, timeoutMs })).after
    const demand = { after: [after, handed].flat(), minSeq: epoch === undefined ? seq : { seq, epoch } }
    const { omitted, ...packed } = await reading(call, { timeoutMs }, (memory) =>
      pack(memory, { ...options, ...demand, signal }),
    )
    return { ...packed, omitted: omitted.slice(0, MOST_OMITTED), omittedCount: omitted.length }
  },
)
