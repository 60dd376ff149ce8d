// What the reference memory server lacks: ranked search, and who changed what.
import { z } from 'zod'
import { searchHistory } from '../../agent/search/public.js'
import { createMemory } from '../../core/index.js'
import { claimsAbout } from './graph.js'
import type { Toolbox } from './toolbox.js'

const limit = (most: number) => z.number().int().min(1).max(1000).default(most)
const iso = (time: number) => new Date(time).toISOString()
const provenance = { key: z.string(), source: z.string(), saidAt: z.string() }

export function addRecallTools(tools: Toolbox): void {
  const memory = createMemory(tools.replica)
  tools.add('search_memory', {
    description:
      'Search all of memory by words or a question, best match first. Word order and endings need not match.',
    effect: 'reads',
    input: { query: z.string(), limit: limit(10) },
    output: {
      hits: z.array(z.object({ ...provenance, text: z.string(), score: z.number() })),
      partial: z.string().optional().describe('Why messages may be missing from the hits.'),
    },
    async run({ query, limit }) {
      await tools.read()
      const { hits, partial } = await searchHistory(memory, query, { limit })
      return {
        data: {
          hits: hits.map(({ key, text, score, source, saidAt }) => ({ key, text, score, source, saidAt: iso(saidAt) })),
          ...(partial && { partial }),
        },
      }
    },
  })
  tools.add('read_history', {
    description: 'List what was added to and removed from an entity, when and by whom, the latest first.',
    effect: 'reads',
    input: { name: z.string().describe("An entity's name, or a key from search_memory"), limit: limit(50) },
    output: {
      changes: z.array(
        z.object({ ...provenance, op: z.string(), value: z.unknown().optional(), actor: z.string().optional() }),
      ),
    },
    async run({ name, limit }) {
      const changes = claimsAbout(await tools.read(), name)
        .slice(0, limit)
        .map(({ key, op, value, source, saidAt, actor }) => ({ key, op, value, source, saidAt: iso(saidAt), actor }))
      return { data: { changes } }
    },
  })
}
