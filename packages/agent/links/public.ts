export type { LinkEnd } from './link-store.js'
export { type FollowOptions, type Link, type LinkOptions, link, linksOf, unlink } from './links.js'
export { autoLink, linkSimilar, type SimilarOptions } from './similar.js'
