import { getOrAdd } from '../../core/index.js'
import type { Postings } from './postings.js'

/** For a store that has no database. */
export function memoryPostings(): Postings {
  const lists = new Map<string, Set<number>>()
  return {
    async add(docs) {
      for (const { number, tokens } of docs)
        for (const token of tokens) getOrAdd(lists, token, () => new Set()).add(number)
    },
    async remove(docs) {
      for (const { number, tokens } of docs)
        for (const token of tokens) if (lists.get(token)?.delete(number) && !lists.get(token)?.size) lists.delete(token)
    },
    async lookUp(lookups, limit) {
      return lookups.map(({ token, others = [] }) =>
        [...(lists.get(token) ?? [])]
          .filter((number) => !others.length || others.some((other) => lists.get(other)?.has(number)))
          .slice(-limit),
      )
    },
  }
}
