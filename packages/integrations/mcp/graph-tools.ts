// The nine tools of the reference memory server. Names, arguments and replies are its own.
import { z } from 'zod'
import type { Draft } from '../../core/index.js'
import * as graph from './graph.js'
import { entityType, relationType } from './graph-keys.js'
import type { Toolbox } from './toolbox.js'

const entities = z.array(entityType)
const relations = z.array(relationType)
const texts = z.array(z.string())

export function addGraphTools(tools: Toolbox): void {
  /** These replies show the bare list as text, and name it in the structured content. */
  const creation = async (field: string, write: (draft: Draft) => unknown[]) => {
    const created = await tools.write(write)
    return { data: { [field]: created }, text: JSON.stringify(created, null, 2) }
  }
  const deletion = async (what: string, write: (draft: Draft) => void) => {
    await tools.write(write)
    const message = `${what} deleted successfully`
    return { data: { success: true, message }, text: message }
  }
  const deletes = { effect: 'deletes', output: { success: z.boolean(), message: z.string() } } as const
  const reads = { effect: 'reads', output: { entities, relations } } as const

  tools.add('create_entities', {
    description: 'Add entities to the knowledge graph. A name that already exists is skipped.',
    effect: 'adds',
    input: { entities },
    output: { entities },
    run: (input) => creation('entities', (draft) => graph.createEntities(draft, input.entities)),
  })
  tools.add('create_relations', {
    description: 'Link entities with directed relations. One that already exists is skipped.',
    effect: 'adds',
    input: { relations },
    output: { relations },
    run: (input) => creation('relations', (draft) => graph.createRelations(draft, input.relations)),
  })
  tools.add('add_observations', {
    description: 'Record more about entities that exist.',
    effect: 'adds',
    input: { observations: z.array(z.object({ entityName: z.string(), contents: texts })) },
    output: { results: z.array(z.object({ entityName: z.string(), addedObservations: texts })) },
    run: (input) => creation('results', (draft) => graph.addObservations(draft, input.observations)),
  })
  tools.add('delete_entities', {
    ...deletes,
    description: 'Remove entities, with their observations and every relation that names them.',
    input: { entityNames: texts },
    run: (input) => deletion('Entities', (draft) => graph.deleteEntities(draft, input.entityNames)),
  })
  tools.add('delete_observations', {
    ...deletes,
    description: 'Remove observations from entities, by their exact text.',
    input: { deletions: z.array(z.object({ entityName: z.string(), observations: texts })) },
    run: (input) => deletion('Observations', (draft) => graph.deleteObservations(draft, input.deletions)),
  })
  tools.add('delete_relations', {
    ...deletes,
    description: 'Remove relations. The entities stay.',
    input: { relations },
    run: (input) => deletion('Relations', (draft) => graph.deleteRelations(draft, input.relations)),
  })
  tools.add('read_graph', {
    ...reads,
    description: 'List every entity and relation.',
    input: {},
    run: async () => ({ data: graph.readGraph(await tools.read()) }),
  })
  tools.add('search_nodes', {
    ...reads,
    description: 'Find entities whose name, type or observations contain this exact text, in any case.',
    input: { query: z.string() },
    async run({ query }) {
      const sought = query.toLowerCase()
      const data = graph.subgraph(await tools.read(), ({ name, entityType, observations }) =>
        [name, entityType, ...observations].some((text) => text.toLowerCase().includes(sought)),
      )
      return { data }
    },
  })
  tools.add('open_nodes', {
    ...reads,
    description: 'Get entities by name, with the relations that touch them.',
    input: { names: texts },
    async run({ names }) {
      const sought = new Set(names)
      return { data: graph.subgraph(await tools.read(), ({ name }) => sought.has(name)) }
    },
  })
}
