// What links, packs and recall may use, beside the public API.
export { bounded } from './bounded.js'
export { noteHitId, remarkItem } from './items.js'
export { indexOf } from './memory-index.js'
export * from './public.js'
export { rarityAmong } from './rank.js'
export { checkCount, checkQuery, LONGEST_QUERY, type Searchable } from './search.js'
export { similarTo } from './similar.js'
export { subjectTerms } from './terms.js'
