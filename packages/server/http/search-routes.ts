import { z } from 'zod'
import { HIT_KINDS } from '../../agent/search/hit.js'
import { searchHistory } from '../../agent/search/index.js'
import { pendingNotes, pinOf } from '../../core/index.js'
import { reading, searching } from './lend-memory.js'
import { defineRoute } from './route.js'
import { json, source, syncPoint, timeoutMs } from './shapes.js'

export const searchRoute = defineRoute(
  {
    name: 'search',
    method: 'POST',
    summary:
      'Search facts, notes and all messages, best first: by their words, and by meaning if the server has an embedder.',
    input: z.strictObject({
      query: z.string(),
      limit: z.int().min(1).max(100).default(10),
      kinds: z.array(z.enum(HIT_KINDS)).optional(),
      prefix: z.string().optional().describe('Only keys that start so.'),
      timeoutMs,
    }),
    output: z.object({
      hits: z.array(
        z.object({
          kind: z.enum(HIT_KINDS),
          key: z.string().describe('The key of a fact, or the id of a note or a message.'),
          id: z.string().describe('Tells apart the hits that share a key.'),
          text: z.string(),
          value: json,
          source,
          saidAt: z.int(),
          score: z.number(),
          thread: z.string().optional(),
          role: z.string().optional(),
          outdated: z.array(z.string()).optional().describe('Keys that took a value from it, and no longer hold that.'),
        }),
      ),
      partial: z.string().optional().describe('Set if some messages could not be searched.'),
    }),
  },
  ({ query, ...options }, call) =>
    searching(call, { timeoutMs: options.timeoutMs }, (memory) =>
      searchHistory(memory, query, { ...options, embed: call.embed, signal: call.signal }),
    ),
)

export const pendingNotesRoute = defineRoute(
  {
    name: 'notes',
    method: 'GET',
    summary: 'The notes that no consolidator has made facts of yet, oldest first.',
    input: z.strictObject({ limit: z.int().min(1).max(1000).default(100), timeoutMs }),
    output: z.object({
      notes: z.array(z.object({ id: z.string(), text: z.string(), source, saidAt: z.int(), commit: z.string() })),
      count: z.int().describe('How many there are in all.'),
      ...syncPoint,
    }),
  },
  ({ limit, timeoutMs }, call) =>
    reading(call, { timeoutMs }, async (memory, point) => {
      const notes = pendingNotes(pinOf(memory.pin()))
      return { notes: notes.slice(0, limit), count: notes.length, ...point }
    }),
)
