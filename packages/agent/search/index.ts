// What the other folders may use, beside the public API.
export { noteHitId, remarkItem } from './items.js'
export { indexOf } from './memory-index.js'
export * from './public.js'
export { rarityAmong } from './rank.js'
export { cautionOf, hitUnder, isConsolidated } from './remarks.js'
export { checkCount, checkQuery, LONGEST_QUERY } from './search.js'
export { similarTo } from './similar.js'
export { subjectTerms, termsOf } from './terms.js'
