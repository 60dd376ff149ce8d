// All that the ledger takes from Yjs. The build puts a private copy behind this module: see prebuild/node.mjs.
export { ContentAny, createID, Doc, findIndexSS, GC, getState, Item, Skip } from 'yjs'
