import { z } from 'zod'
import { recall } from '../../agent/recall/recall.js'
import { fail, hashText, isName, isObject, liveLimits, parseJson } from '../../core/index.js'
import {
  type Claim,
  fromAnthropic,
  fromGemini,
  fromOpenAI,
  isClaim,
  LeasedReply,
  leaseReply,
  type Message,
  partsOf,
  type ToolDefinition,
  type Turn,
  toAnthropic,
  toGemini,
  toOpenAI,
  toOpenAIResponses,
  toText,
} from '../../prompt/index.js'
import { type Call, defineRoute } from './route.js'
import { idempotencyKey, json, name, timeoutMs } from './shapes.js'
import { assertMayAnswer, writingThread } from './thread-routes.js'
import { asMessage, givenMessage, handoff, message, toolCall, withoutReceipt } from './thread-shapes.js'

const FORMATS = {
  anthropic: toAnthropic,
  openai: toOpenAI,
  'openai-responses': toOpenAIResponses,
  gemini: toGemini,
  text: toText,
  neutral: ({ tools, system, messages }: Turn) => ({ tools, system, messages }),
}

const reply = z.string().max(100_000).describe('What `lease` gave.')
const step = z
  .int()
  .min(0)
  .default(0)
  .describe('How many steps this reply has stored before. It makes a retry harmless.')
const provider = name
  .optional()
  .describe('With the format `openai`: another provider of Chat Completions, such as `deepseek`.')
const said = {
  provider,
  message: givenMessage.optional(),
  response: json
    .optional()
    .describe(
      "In place of `message`: the provider's response as it came, or the list of its stream's events, with `format`.",
    ),
  format: z.enum(['anthropic', 'openai', 'openai-responses', 'gemini']).optional(),
}

function checkProvider(provider: string | undefined, format: string | undefined): void {
  if (provider !== undefined && format !== 'openai') fail('invalid_argument', 'provider goes with the format "openai".')
}

/** A call with no id is given a random one, with which a retry would be another message. */
function withSteadyIds(message: Message, response: unknown, seed: string): Message {
  const given = JSON.stringify(response)
  const content = partsOf(message).map((part, at) =>
    part.type === 'tool-call' && !given.includes(JSON.stringify(part.id))
      ? { ...part, id: `call_${hashText(`${seed} ${at}`).slice(0, 16)}` }
      : part,
  )
  return { ...message, content }
}

function messageIn(given: z.output<z.ZodObject<typeof said>> & { reply: string }, step: number): Message | undefined {
  const { message, response, format, provider } = given
  checkProvider(provider, format)
  if (response === undefined) return message && asMessage(message)
  if (message || !format) fail('invalid_argument', 'Give either message, or response with its format.')
  if (format === 'anthropic') return fromAnthropic(response as never)
  const read = format === 'gemini' ? fromGemini(response as never) : fromOpenAI(response as never, { provider })
  return withSteadyIds(read, response, `${given.reply} ${step}`)
}

function readReply(text: string): { thread: string; claim: Claim } {
  const fields = parseJson(Buffer.from(text, 'base64url').toString())
  if (isObject(fields) && isName(fields.thread) && isClaim(fields.claim))
    return { thread: fields.thread, claim: fields.claim }
  return fail('invalid_argument', 'reply must be what the route `lease` gave.')
}

function replying<T>(
  call: Call,
  given: { reply: string; timeoutMs: number },
  work: (reply: LeasedReply) => Promise<T>,
) {
  const { thread, claim } = readReply(given.reply)
  return writingThread(call, { ...given, thread }, (handle, wait) => work(new LeasedReply(handle, claim, wait)))
}

async function admit({ hub, space, grant, signal }: Call, given: { handoff?: string | undefined; timeoutMs: number }) {
  const { handoff, timeoutMs } = given
  return handoff === undefined ? [] : (await hub.admit({ space, handoff, grant, signal, timeoutMs })).after
}

export const leaseRoute = defineRoute(
  {
    name: 'lease',
    method: 'POST',
    summary: "Take a thread's waiting turn. Each later call about the reply renews the lease.",
    input: z.strictObject({
      thread: name,
      handoff,
      leaseMs: z
        .int()
        .min(liveLimits.leastLeaseMs)
        .max(liveLimits.mostLeaseMs)
        .default(60_000)
        .describe('Another peer takes over within this time of your last call. Call at least twice in it.'),
      idempotencyKey,
      timeoutMs,
    }),
    output: z.object({
      reply: z.string().optional().describe('Left out if nothing waits, or another peer has it.'),
      approved: z
        .array(toolCall)
        .describe('Calls that the user has approved. Run them, and store their results first.'),
    }),
  },
  async (given, call) => {
    assertMayAnswer(call)
    await admit(call, given)
    return writingThread(call, given, async (thread, wait) => {
      const { leaseMs, idempotencyKey: key } = given
      const lease = key && hashText(JSON.stringify([call.grant?.actor, thread.id, key])).slice(0, 12)
      const { claim, approved = [] } = (await leaseReply(thread, { ...wait, leaseMs, lease })) ?? {}
      return {
        reply: claim && Buffer.from(JSON.stringify({ thread: thread.id, claim })).toString('base64url'),
        approved,
      }
    })
  },
)

export const prepareRoute = defineRoute(
  {
    name: 'prepare',
    method: 'POST',
    summary: "Build a thread's next request in a provider's format. It extends the last one, whoever built that.",
    input: z.strictObject({
      reply: reply.optional(),
      thread: name.optional().describe('In place of `reply`, for a turn that needs no lease.'),
      format: z.enum(Object.keys(FORMATS) as (keyof typeof FORMATS)[]).default('neutral'),
      provider,
      instructions: z.string().optional(),
      tools: z
        .array(z.strictObject({ name, description: z.string(), inputSchema: json, strict: z.boolean().optional() }))
        .max(1000)
        .optional(),
      sections: z
        .array(
          z.strictObject({
            name,
            text: z.string(),
            changes: z.enum(['rarely', 'often']).optional(),
            private: z.boolean().optional().describe('Keeps it from devices. It needs the right `private`.'),
          }),
        )
        .max(1000)
        .optional(),
      messages: z.array(givenMessage).optional().describe('The whole conversation, if you keep it yourself.'),
      recall: z
        .boolean()
        .optional()
        .describe('Add what bears on the new message from notes and earlier conversations.'),
      dates: z.boolean().optional().describe("Tell the model today's date, and when each message was sent."),
      tokenBudget: z.int().min(0).optional(),
      contextWindow: z.int().min(1).optional(),
      after: z.array(name).max(1000).default([]).describe('Receipts whose writes must be in the request.'),
      handoff,
      timeoutMs,
    }),
    output: z.object({
      request: json.describe('Add the model and your settings, and send it. A string for the format `text`.'),
      version: z.string().describe('What the model is told. Pass it as `basedOn` to the writes that come of it.'),
      rebase: z.string().optional().describe('Why it does not extend the last request.'),
      tokens: z.object({ total: z.int(), cached: z.int(), memory: z.int() }),
      pressure: z.object({ ratio: z.number(), high: z.boolean() }).optional(),
    }),
  },
  async (
    { reply, thread: named, format, provider, tools, messages, recall: recalls, after, handoff, ...options },
    call,
  ) => {
    const { timeoutMs } = options
    checkProvider(provider, format)
    if ((reply === undefined) === (named === undefined)) fail('invalid_argument', 'Give either reply or thread.')
    if (reply !== undefined && messages)
      fail('invalid_argument', 'A reply answers the stored thread. Give messages with thread, not with reply.')
    assertMayAnswer(call)
    const { thread, claim } = reply === undefined ? { thread: named as string, claim: undefined } : readReply(reply)
    const handed = await admit(call, { handoff, timeoutMs })
    return writingThread(call, { thread, timeoutMs }, async (handle, wait, memory) => {
      if (claim) await new LeasedReply(handle, claim, wait).resume()
      const turn = await handle.prepare({
        ...options,
        ...wait,
        tools: tools as ToolDefinition[] | undefined,
        messages: messages?.map(asMessage),
        recall: recalls ? recall(memory) : undefined,
        after: [...after, ...handed],
      })
      await memory.sync(wait)
      const { view, rebase, tokens, pressure } = turn
      const request = format === 'openai' ? toOpenAI(turn, { provider }) : FORMATS[format](turn)
      return { request, version: view.version, rebase, tokens, pressure }
    })
  },
)

const piece = z.union([
  z.string(),
  z.strictObject({ type: z.enum(['text', 'thinking']), text: z.string() }),
  z.strictObject({ type: z.literal('tool-call'), id: name, name, input: z.string() }),
  z.strictObject({ type: z.literal('tool-result'), id: name, output: json }),
])

export const streamRoute = defineRoute(
  {
    name: 'stream',
    method: 'POST',
    summary: 'Show the next pieces of a reply on every device. Nothing of them is stored.',
    input: z.strictObject({
      reply,
      pieces: z.array(piece).max(10_000).default([]).describe('With none, it only renews the lease.'),
      n: z
        .int()
        .min(0)
        .default(0)
        .describe('How many calls with pieces this reply has made before. It puts them in order.'),
      step,
      timeoutMs,
    }),
    output: z.object({
      stopped: z.boolean().describe('If so, end the model, and call `finish` with what it has said.'),
    }),
  },
  ({ pieces, n, step, ...given }, call) =>
    replying(call, given, async (reply) => {
      const goesOn = await reply.goesOn()
      const parts = pieces.map((one) => (typeof one === 'string' ? ({ type: 'text', text: one } as const) : one))
      if (goesOn && parts.length) reply.write(n, step, parts)
      return { stopped: !goesOn }
    }),
)

export const stepRoute = defineRoute(
  {
    name: 'step',
    method: 'POST',
    summary: "Store a step of a reply: the model's tool calls before you run them, and then their results.",
    input: z.strictObject({
      reply,
      step,
      ...said,
      approval: z.array(name).optional().describe("The calls that wait for the user's approval."),
      input: z.array(name).optional().describe('The calls whose result a device is to give.'),
      timeoutMs,
    }),
    output: z.object({ message }),
  },
  ({ step, approval, input, ...given }, call) => {
    const message = messageIn(given, step) ?? fail('invalid_argument', 'Give message, or response with its format.')
    return replying(call, given, async (reply) => ({
      message: withoutReceipt(await reply.append(step, message, { approval, input })),
    }))
  },
)

export const finishRoute = defineRoute(
  {
    name: 'finish',
    method: 'POST',
    summary: "Store the model's last message, or show the turn as failed, and let go of the lease.",
    input: z.strictObject({
      reply,
      step,
      ...said,
      error: z.string().optional().describe('Why it failed. Every device can read this.'),
      timeoutMs,
    }),
    output: z.object({ stopped: z.boolean() }),
  },
  ({ step, error, ...given }, call) => {
    const message = messageIn(given, step)
    if (message && error !== undefined) fail('invalid_argument', 'Give a message or an error, not both.')
    return replying(call, given, async (reply) => ({ stopped: await reply.finish(step, message, error) }))
  },
)
