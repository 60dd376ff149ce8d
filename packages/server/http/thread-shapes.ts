import { z } from 'zod'
import type { Message, ThreadMessage } from '../../prompt/index.js'
import { json, name } from './shapes.js'

/** The library checks each part, and names what is wrong with it. */
const part = z
  .looseObject({ type: z.string() })
  .describe('A text, thinking, tool-call, tool-result, attachment or opaque part.')
export const content = z.union([z.string(), z.array(part)])
const role = z.enum(['user', 'assistant', 'tool'])

export const givenMessage = z.strictObject({ role, content, id: name.optional(), extra: json.optional() })
export const asMessage = (given: z.output<typeof givenMessage>) => given as Message

const anyPart = z.object({ type: z.string() }).meta({ additionalProperties: true })

export const message = z.object({
  id: z.string(),
  role,
  content: z.union([z.string(), z.array(anyPart)]),
  saidAt: z.int(),
  stopped: z.literal(true).optional(),
})

export const withoutReceipt = ({ receipt: _, ...said }: ThreadMessage & { receipt?: unknown }): ThreadMessage => said

export const toolCall = z.object({ type: z.literal('tool-call'), id: z.string(), name: z.string(), input: json })

export const live = z.object({
  status: z.enum(['waiting', 'answering', 'paused', 'failed']),
  question: z.string(),
  by: z.string().optional(),
  parts: z.array(anyPart).describe('What has been streamed and is not yet stored.'),
  calls: z.array(toolCall.extend({ needs: z.enum(['approval', 'input']), approved: z.boolean().optional() })),
  error: z.string().optional(),
})

export const details = {
  title: z.string().optional(),
  archived: z.boolean().optional(),
  pinned: z.boolean().optional(),
  metadata: z.record(z.string(), json).optional(),
}

export const handoff = z
  .string()
  .optional()
  .describe("A client's `handoff(memory)`. Its writes are admitted under this token.")
