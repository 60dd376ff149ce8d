// LangGraph's rules for matching items and namespaces, which its package does not export.
import type { ListNamespacesOperation, MatchCondition } from '@langchain/langgraph-checkpoint'
import { isObject, type Json, sameJson } from '../../core/index.js'

const same = (a: unknown, b: unknown) => sameJson(a as Json, b as Json)
const among = (value: unknown, list: unknown) => Array.isArray(list) && list.some((item) => same(item, value))

const OPERATORS = new Map<string, (value: unknown, operand: unknown) => boolean>([
  ['$eq', same],
  ['$ne', (value, operand) => !same(value, operand)],
  ['$gt', (value, operand) => Number(value) > Number(operand)],
  ['$gte', (value, operand) => Number(value) >= Number(operand)],
  ['$lt', (value, operand) => Number(value) < Number(operand)],
  ['$lte', (value, operand) => Number(value) <= Number(operand)],
  ['$in', among],
  ['$nin', (value, operand) => !among(value, operand)],
])

function meets(value: unknown, condition: unknown): boolean {
  if (!isObject(condition) || !Object.keys(condition).every((name) => OPERATORS.has(name)))
    return same(value, condition)
  return Object.entries(condition).every(([name, operand]) => OPERATORS.get(name)?.(value, operand))
}

export function passesFilter(value: Record<string, unknown>, filter: Record<string, unknown> = {}): boolean {
  return Object.entries(filter).every(([field, condition]) => meets(value[field], condition))
}

function fits(namespace: readonly string[], { matchType, path }: MatchCondition): boolean {
  const start = matchType === 'prefix' ? 0 : namespace.length - path.length
  return (
    path.length <= namespace.length && path.every((label, index) => label === '*' || label === namespace[start + index])
  )
}

export function selectNamespaces(all: readonly string[][], operation: ListNamespacesOperation): string[][] {
  const { matchConditions = [], maxDepth, offset = 0, limit = all.length } = operation
  const paths = all
    .filter((namespace) => matchConditions.every((condition) => fits(namespace, condition)))
    .map((namespace) => namespace.slice(0, maxDepth))
  return [...new Map(paths.map((labels) => [labels.join('.'), labels])).values()]
    .sort((a, b) => a.join(':').localeCompare(b.join(':'), 'en'))
    .slice(offset, offset + limit)
}
