import { z } from 'zod'
import { fact, set } from '../../core/index.js'

export const ENTITY = 'graph.entity.'
export const OBSERVATIONS = 'graph.observations.'
export const RELATIONS = 'graph.relations'

export const entityType = z.object({
  name: z.string().describe('Its unique name'),
  entityType: z.string().describe('What it is, such as "person" or "project"'),
  observations: z.array(z.string()).describe('What is known about it, one statement each'),
})

export const relationType = z.object({
  from: z.string().describe('The name of the subject entity'),
  to: z.string().describe('The name of the object entity'),
  relationType: z.string().describe('A verb in the active voice, such as "works_at"'),
})

export type Entity = z.infer<typeof entityType>
export type Relation = z.infer<typeof relationType>
export type Graph = { entities: Entity[]; relations: Relation[] }

/** Spread these into a schema to read the graph with `get` and to show it in prompts. */
export const graphKeys = {
  'graph.entity.*': fact(z.string(), { description: 'The type of the named entity' }),
  'graph.observations.*': set(z.string(), { description: 'What is known about the named entity' }),
  'graph.relations': set(relationType, { description: 'Directed links between entities' }),
}
