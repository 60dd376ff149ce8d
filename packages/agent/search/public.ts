export type { Embed } from './embeddings.js'
export type { Findable, Hit, HitKind } from './hit.js'
export { type SearchOptions, search, warmSearch } from './search.js'
export { type SearchResult, searchHistory } from './search-history.js'
