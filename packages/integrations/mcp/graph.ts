// The knowledge graph of the reference MCP memory server, as reads of a view and writes to a draft.
import { compareRecorded, type Draft, fail, type Pin, type StoredRecord } from '../../core/index.js'
import { namesUnder } from '../host.js'
import { ENTITY, type Entity, type Graph, OBSERVATIONS, RELATIONS, type Relation } from './graph-keys.js'

/** Clients expect the order of creation, where a set reads in the order of its members. */
const standing = (view: Pin, key: string): StoredRecord[] =>
  [...(view.state(key)?.standing ?? [])].sort(compareRecorded)

const observationsOf = (view: Pin, name: string) =>
  standing(view, OBSERVATIONS + name).map(({ value }) => value as string)

function relationsOf(view: Pin): Relation[] {
  return standing(view, RELATIONS).map(({ value }) => {
    const { from, to, relationType } = value as Relation
    return { from, to, relationType }
  })
}

const identify = ({ from, to, relationType }: Relation) => JSON.stringify([from, to, relationType])

/** The items that are not among `known`, each once. */
function unseen<T>(items: readonly T[], known: readonly T[], idOf: (item: T) => string = String): T[] {
  const seen = new Set(known.map(idOf))
  return items.filter((item) => !seen.has(idOf(item)) && seen.add(idOf(item)))
}

export function readGraph(view: Pin): Graph {
  const entities = namesUnder(view.keys(), ENTITY)
    .flatMap((name) => standing(view, ENTITY + name))
    .sort(compareRecorded)
    .map(({ key, value }) => {
      const name = key.slice(ENTITY.length)
      return { name, entityType: value as string, observations: observationsOf(view, name) }
    })
  return { entities, relations: relationsOf(view) }
}

/** The matching entities, and every relation that starts or ends at one. */
export function subgraph(view: Pin, matches: (entity: Entity) => boolean): Graph {
  const graph = readGraph(view)
  const entities = graph.entities.filter(matches)
  const names = new Set(entities.map(({ name }) => name))
  return { entities, relations: graph.relations.filter(({ from, to }) => names.has(from) || names.has(to)) }
}

export function createEntities(draft: Draft, entities: readonly Entity[]): Entity[] {
  const created = new Map<string, Entity>()
  for (const { name, entityType, observations } of entities) {
    if (draft.basis.get(ENTITY + name) !== undefined) continue
    const entity = created.get(name) ?? { name, entityType, observations: [] }
    if (!created.has(name)) {
      created.set(name, entity)
      draft.set(ENTITY + name, entityType)
      // Another device may have added these while a former entity of this name was being deleted.
      for (const left of unseen(observationsOf(draft.basis, name), observations))
        draft.remove(OBSERVATIONS + name, left)
    }
    for (const observation of unseen(observations, entity.observations)) {
      entity.observations.push(observation)
      draft.add(OBSERVATIONS + name, observation)
    }
  }
  return [...created.values()]
}

export function createRelations(draft: Draft, relations: readonly Relation[]): Relation[] {
  const created = unseen(relations, relationsOf(draft.basis), identify)
  for (const relation of created) draft.add(RELATIONS, relation)
  return created
}

export function addObservations(draft: Draft, additions: readonly { entityName: string; contents: string[] }[]) {
  return additions.map(({ entityName, contents }) => {
    if (draft.get(ENTITY + entityName) === undefined) fail('not_found', `Entity with name ${entityName} not found`)
    const addedObservations = unseen(contents, draft.get(OBSERVATIONS + entityName) as string[])
    for (const observation of addedObservations) draft.add(OBSERVATIONS + entityName, observation)
    return { entityName, addedObservations }
  })
}

export function deleteEntities(draft: Draft, entityNames: readonly string[]): void {
  const names = new Set(entityNames)
  for (const name of names) {
    if (draft.get(ENTITY + name) === undefined) continue
    draft.retract(ENTITY + name)
    draft.retract(OBSERVATIONS + name)
  }
  deleteRelations(
    draft,
    relationsOf(draft.basis).filter(({ from, to }) => names.has(from) || names.has(to)),
  )
}

export function deleteObservations(draft: Draft, deletions: readonly { entityName: string; observations: string[] }[]) {
  for (const { entityName, observations } of deletions) {
    if (draft.get(ENTITY + entityName) === undefined) continue
    for (const observation of observations) draft.remove(OBSERVATIONS + entityName, observation)
  }
}

export function deleteRelations(draft: Draft, relations: readonly Relation[]): void {
  for (const relation of relations) draft.remove(RELATIONS, relation)
}

/** Every claim on an entity, its observations and its relations, or else on the key of that name. The latest first. */
export function claimsAbout(view: Pin, name: string): StoredRecord[] {
  const touches = ({ value }: StoredRecord) => {
    const relation = value as Partial<Relation> | null | undefined
    return relation?.from === name || relation?.to === name
  }
  const claims = [ENTITY, OBSERVATIONS]
    .flatMap((prefix) => view.claims(prefix + name))
    .concat(view.claims(RELATIONS).filter(touches))
  if (!claims.length && view.schema.declarationOf(name)) claims.push(...view.claims(name))
  return claims.sort(compareRecorded).reverse()
}
