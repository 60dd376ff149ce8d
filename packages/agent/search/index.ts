// What links, packs and recall may use, beside the public API.
export { bounded } from './bounded.js'
export { noteHitId } from './items.js'
export { indexOf } from './memory-index.js'
export * from './public.js'
export { rarityOf } from './rank.js'
export { checkCount, checkQuery, LONGEST_QUERY, type Searchable } from './search.js'
export { similarTo } from './similar.js'
export { subjectTerms, termsOf } from './terms.js'
